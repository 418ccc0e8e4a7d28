"""Running a sweep into a result folder."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.console import Console

from lastbyte.analysis.folder import ResultFolder
from lastbyte.experiments.block import Block, PreparedArm
from lastbyte.experiments.errors import InputError, RunError
from lastbyte.experiments.prepare import calibrated, prepare_arms
from lastbyte.experiments.running import manifest as manifests
from lastbyte.experiments.running.estimate import sent_bytes
from lastbyte.experiments.running.machine import code_difference, describe_machine
from lastbyte.experiments.running.measure import BlockResult
from lastbyte.experiments.running.plan import virtual_saves_s
from lastbyte.experiments.running.progress import showing_progress
from lastbyte.experiments.running.schedule import Schedule, count_by_cell
from lastbyte.experiments.running.store import SampleWriter, claim, fresh_folder
from lastbyte.experiments.running.workers import LocalWorkers, Notify, Workers
from lastbyte.experiments.sweep.file import load_sweep, parse_sweep
from lastbyte.experiments.sweep.model import Sweep
from lastbyte.experiments.sweep.names import located, match_name
from lastbyte.netem.buffers import lanes_that_fit_host
from lastbyte.netem.engines import ENGINE_NAMES
from lastbyte.netem.kernel import check_first_flight

_TICK_S = 0.5


def run_sweep(
    sweep: str | Path | Mapping[str, Any] | Sweep,
    out: str | Path | None = None,
    *,
    engine: str = "auto",
    cluster: str | None = None,
    lanes: int | None = None,
    quiet: bool = False,
) -> Path:
    """Measure the samples that the folder `out` still lacks, and return its path.

    `sweep` is a file, a shipped sweep's name, or a dict with a sweep file's keys. Without `out`, a new
    folder is made under results/. `cluster` is a Dask scheduler's address, and `lanes` caps the
    connections that run at once on this machine. Raises InputError, or RunError, EngineError or OSError.
    """
    if not isinstance(sweep, Sweep):
        sweep = parse_sweep(sweep) if isinstance(sweep, Mapping) else load_sweep(sweep)
    engine = engine_name(engine)
    if cluster and lanes:
        raise InputError("--lanes is for this machine: on a cluster, the workers' threads set the lanes")
    lanes = most_lanes(sweep, lanes)
    console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
    arms = prepare_arms(sweep.arms, console.print)

    with (
        claim(Path(out) if out else fresh_folder()) as folder,
        closing(_connect(cluster, lanes, console.print)) as workers,
    ):
        manifest, arms = _open(sweep, arms, engine, lanes, folder, workers, console.print)
        schedule = Schedule(
            sweep, arms, folder.iter_samples(), real_time=manifest["real_time"], seed=manifest["seed"]
        )
        if schedule.wanted_samples:
            folder.write_manifest(manifest)
            with showing_progress(schedule, console) as show_progress:
                _run_session(schedule, workers, folder, manifest, show_progress)
        else:
            console.print("Nothing to measure: the folder has every sample already")
        folder.merge_parts()
    return folder.path


def engine_name(given: str) -> str:
    with located("--engine"):
        return match_name(given, ["auto", *ENGINE_NAMES], "engine")


def most_lanes(sweep: Sweep, asked: int | None = None) -> int:
    fitting = min(lanes_that_fit_host(point.link, point.transfer_bytes) for point in sweep.points)
    return max(1, min(asked or fitting, fitting))


def check_engine_fits(sweep: Sweep, engine: str) -> None:
    for point in sweep.points if engine != "virtual" else ():
        for key in ("client_slowdown", "server_slowdown"):
            if getattr(point, key) < 1:
                raise InputError(f"{key}: the {engine} engine cannot go below 1: use --engine virtual")
        if not lanes_that_fit_host(point.link, point.transfer_bytes):
            raise InputError(
                "transfer: this host's net.ipv4.tcp_mem would slow it down: use --engine virtual"
            )


def check_kernel_fits(sweep: Sweep, arms: Mapping[str, PreparedArm], engine_details: dict[str, Any]) -> None:
    for point, names in sweep.points.items():
        for name in names:
            check_first_flight(engine_details, point.link, sent_bytes(arms[name], point.transfer_bytes))


def _connect(cluster: str | None, lanes: int | None, notify: Notify) -> Workers:
    if cluster is None:
        return LocalWorkers(notify, lanes)
    try:
        from lastbyte.experiments.running.cluster import ClusterWorkers
    except ModuleNotFoundError as error:
        raise RunError(f"--cluster needs {error.name}: run `pip install distributed`") from None
    return ClusterWorkers(cluster, notify)


def _open(
    sweep: Sweep,
    arms: dict[str, PreparedArm],
    engine: str,
    lanes: int,
    folder: ResultFolder,
    workers: Workers,
    notify: Notify,
) -> tuple[manifests.Manifest, dict[str, PreparedArm]]:
    """Start the engine and draw up the manifest, unless the folder holds a run unlike this one."""
    earlier = folder.read_manifest() if folder.manifest_path.exists() else None
    if earlier:
        manifests.check_same_experiment(earlier, sweep, engine)
        engine, why = workers.choose_engine(earlier["engine"])[0], "the earlier run in this folder used it"
    else:
        engine, why = workers.choose_engine(engine, virtual_saves_s(sweep, arms, lanes))
    check_engine_fits(sweep, engine)
    notify(f"Engine: {engine} ({why})")
    description = workers.start(engine)
    check_kernel_fits(sweep, arms, description["engine_details"])
    if not description["real_time"]:
        # Wherever the guests run, the CPU times that they charge are calibrated here.
        if reason := code_difference(describe_machine(), description):
            raise RunError(f"a worker differs from this machine, which calibrates for it: {reason}")
        description = description | describe_machine()
    if earlier:
        manifests.check_same_machine(earlier, description)
    manifest = earlier or manifests.new_manifest(description)
    if not manifest["real_time"]:
        arms = calibrated(arms, manifest["calibration"])
    manifest = manifests.extended(manifest, sweep, arms, count_by_cell(folder.iter_samples()))
    if earlier:
        manifests.check_same_set_up(earlier, manifest)
    if (baseline := manifest["sweep"]["baseline"]) != sweep.baseline:
        notify(f"This folder's baseline stays {baseline}. `lastbyte report` and `export` take --baseline.")
    return manifest, arms


def _run_session(
    schedule: Schedule,
    workers: Workers,
    folder: ResultFolder,
    manifest: manifests.Manifest,
    show_progress: Callable[[], None],
) -> None:
    writer = SampleWriter(folder)
    running: dict[Future[BlockResult], Block] = {}
    started, started_s = manifests.now(), time.monotonic()
    try:
        while _submit(schedule, workers, running):
            for future in wait(running, _TICK_S, FIRST_COMPLETED).done:
                block, result = running.pop(future), future.result()
                writer.add(block, result)
                if result.error:
                    raise RunError(result.error)
                schedule.record(block, result.measured)
            writer.save_if_due()
            show_progress()
    finally:
        workers.close()
        for future, block in running.items():
            if future.done() and not future.cancelled() and not future.exception():
                writer.add(block, future.result())
        writer.save()
        wall_s = round(time.monotonic() - started_s, 2)
        session = {
            "started": started,
            "wall_s": wall_s,
            "samples": writer.samples,
            "disturbed": writer.disturbed,
        }
        folder.write_manifest(manifest | {"sessions": [*manifest["sessions"], session]})


def _submit(schedule: Schedule, workers: Workers, running: dict[Future[BlockResult], Block]) -> bool:
    """Fill the free slots. False once all is done."""
    slots = workers.slots()
    while len(running) < slots and (block := schedule.next_block(slots)):
        running[workers.submit(block)] = block
    return bool(running)
