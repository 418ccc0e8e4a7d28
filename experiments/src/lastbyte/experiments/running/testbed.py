"""An open engine with a sweep's arms ready for it. Every command that measures goes through here."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass

from lastbyte.analysis.manifest import Manifest, Platform
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.drivers.other.installed import file_hashes
from lastbyte.experiments.drivers.other.refusals import Need, engine_needs
from lastbyte.experiments.rounds import Block, PreparedArm
from lastbyte.experiments.running.costs import real_time_lanes, saved_by_virtual_time_s, sent_bytes
from lastbyte.experiments.running.machine import code_difference, describe_installation
from lastbyte.experiments.running.measure import BlockResult
from lastbyte.experiments.running.prepare import calibrated, check_programs, prepare_arms, with_versions
from lastbyte.experiments.running.workers import LocalWorkers, Notify, Workers
from lastbyte.netem.engines import ENGINES, EngineKind, choose, engine_name
from lastbyte.netem.kernel import check_first_flight
from lastbyte.schema.errors import InputError, RunError, argument

_TICK_S = 0.5


@dataclass(frozen=True)
class Testbed:
    platform: Platform
    arms: dict[str, PreparedArm]
    _workers: Workers

    @property
    def programs(self) -> dict[str, str]:
        """The versions of those that arms name, and the hashes of the files that each arm's commands name."""
        found = {name: version for arm in self.arms.values() for name, version in arm.versions.items()}
        for name, arm in self.arms.items():
            found |= {f"{file} of {name}": digest for file, digest in file_hashes(arm.settings).items()}
        return found

    def run(
        self,
        next_block: Callable[[int], Block | None],
        take: Callable[[BlockResult], None],
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        """Runs blocks until none is under way and `next_block`, given the slots, has no more.

        After an error or an interrupt, `take` still gets all that was measured.
        """
        running: set[Future[BlockResult]] = set()
        try:
            while self._fill_slots(next_block, running):
                for future in wait(running, _TICK_S, FIRST_COMPLETED).done:
                    running.remove(future)
                    take(result := future.result())
                    if result.error:
                        raise RunError(result.error)
                tick()
        except BaseException:
            self._workers.close()
            for future in running:
                if future.done() and not future.cancelled() and not future.exception():
                    take(future.result())
            raise

    def _fill_slots(
        self, next_block: Callable[[int], Block | None], running: set[Future[BlockResult]]
    ) -> bool:
        slots = self._workers.slots()
        while len(running) < slots and (block := next_block(slots)):
            running.add(self._workers.submit(block))
        return bool(running)


@contextmanager
def open_testbed(
    sweep: Sweep,
    engine: str | EngineKind,
    notify: Notify,
    *,
    cluster: str | None = None,
    lanes: int | None = None,
    earlier: Manifest | None = None,
    calibrate: bool = True,
) -> Iterator[Testbed]:
    """`earlier` is a run to go on with, or to replay: its engine and its calibrations are kept."""
    engine = engine_name(engine) if isinstance(engine, str) else engine
    arms = prepare_arms(sweep.arms, notify)
    check_programs(sweep, arms)
    arms = with_versions(arms)
    for table in sweep.mixture.tables if sweep.mixture else ():
        notify(str(table))
    with closing(_connect(cluster, lanes, notify)) as workers:
        if isinstance(engine, str):
            requested = earlier.engine if earlier else engine_for(sweep, engine)
            name, why = workers.choose_engine(requested, saved_by_virtual_time_s(sweep, arms, lanes))
            if requested != engine:
                why = "the earlier run in this folder used it" if earlier else next(_needs(sweep))[1].reason
            notify(f"Engine: {name} ({why})")
            engine = ENGINES[name]
        platform = workers.start(engine, most_lanes(sweep, engine, lanes))
        for name, met in sweep.conditions_met():
            check_first_flight(platform.engine_details, met, sent_bytes(arms[name], met.transfer_bytes))
        if calibrate and not platform.real_time:
            # Wherever the guests run, the CPU times that they charge are calibrated here.
            if reason := code_difference(here := describe_installation(), platform):
                raise RunError(f"a worker differs from this machine, which calibrates for it: {reason}")
            platform = platform.model_copy(update=dict(here))
            arms = calibrated(sweep, arms, earlier.calibration if earlier else {})
        yield Testbed(platform, arms, workers)


def _needs(sweep: Sweep) -> Iterator[tuple[str, Need]]:
    return (
        (name, need)
        for name, met in sweep.met_by_other_programs()
        if (need := engine_needs(sweep.arms[name], met))
    )


def engine_for(sweep: Sweep, requested: str) -> str:
    """Narrows "auto" to an engine whose clock the arms' programs can run on."""
    if requested != "auto" or not (first := next(_needs(sweep), None)):
        return requested
    if first[1].real_time:
        return choose(requested, real_time_only=True)[0]
    return next(name for name, kind in ENGINES.items() if not kind.real_time)


def most_lanes(sweep: Sweep, engine: EngineKind, asked: int | None) -> int | None:
    """Refuses a sweep that this engine cannot honour."""
    for name, need in _needs(sweep):
        if need.real_time != engine.real_time:
            raise InputError(
                f"arms.{name}: {need.reason}, not on the {engine.name} engine: "
                f"choose another {argument('engine')}, or give this arm a sweep of its own"
            )
    limits = [engine.lanes_for(conditions) for _, conditions in sweep.conditions_met()]
    limits += [real_time_lanes(arm) for arm in sweep.arms.values() if engine.real_time]
    return min(filter(None, [asked, *limits]), default=None)


def _connect(cluster: str | None, lanes: int | None, notify: Notify) -> Workers:
    if lanes is not None and not (isinstance(lanes, int) and lanes >= 1):
        raise InputError(f"{argument('lanes')} is {lanes!r}: give a whole number from 1")
    if cluster is None:
        return LocalWorkers(notify)
    if lanes:
        raise InputError(
            f"{argument('lanes')} is for this machine: on a cluster, the workers' threads set the lanes"
        )
    try:
        from lastbyte.experiments.running.cluster import ClusterWorkers
    except ModuleNotFoundError as error:
        raise RunError(f"{argument('cluster')} needs {error.name}: run `pip install distributed`") from None
    return ClusterWorkers(cluster, notify)
