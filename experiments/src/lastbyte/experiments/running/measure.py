"""Measuring one block on one engine. This is all that a worker does, here or on another machine."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from lastbyte.experiments.drivers import Driver, driver_for
from lastbyte.experiments.rounds import Block, Sample, Trial
from lastbyte.experiments.running.costs import expected_cost
from lastbyte.netem.job import Engine, Job, virtual_engine
from lastbyte.schema.errors import RunError

MAX_DISTURBED_TRIES = 30
MAX_FRUITLESS_JOBS = 3
_FEWEST_TRIALS_A_JOB = 64  # their share of a job's set-up is small beside the lane's


@dataclass(frozen=True)
class BlockResult:
    worker: str
    samples: list[Sample]  # their values also count the tries that were "disturbed"
    error: str | None = None


def measure_block(engine: Engine, block: Block, worker: str, stopping: threading.Event) -> BlockResult:
    """Repeat what a fault or a disturbance spoiled, here, so that a round's arms share their worker."""
    measured: dict[Trial, Sample] = {}
    error = None
    try:
        for driver, trials in _by_job(block):
            for sample in _measure(engine, driver, replace(block, trials=trials), stopping):
                measured[sample.trial] = sample
    except RunError as cause:
        error = str(cause)
    # Whole rounds only: the rest may be run on another day or machine.
    unfinished = {trial.round for trial in block.trials if trial not in measured}
    return BlockResult(
        worker, [each for trial, each in measured.items() if trial.round not in unfinished], error
    )


def _by_job(block: Block) -> Iterator[tuple[Driver, tuple[Trial, ...]]]:
    drivers = {name: driver_for(arm.settings) for name, arm in block.arms.items()}
    jobs: dict[tuple[Driver, Hashable], list[Trial]] = defaultdict(list)
    for trial in block.trials:
        jobs[drivers[trial.arm], drivers[trial.arm].job_key(trial)].append(trial)
    return ((driver, tuple(trials)) for (driver, _), trials in jobs.items())


def _measure(engine: Engine, driver: Driver, block: Block, stopping: threading.Event) -> Iterator[Sample]:
    disturbed: Counter[Trial] = Counter()
    fruitless_jobs = 0
    waiting, most_trials = deque(block.trials), len(block.trials)
    while waiting and not stopping.is_set():
        block = replace(block, trials=tuple(waiting.popleft() for _ in range(min(most_trials, len(waiting)))))
        outcome = engine.run(_with_load(driver.job(block), block) if engine.real_time else driver.job(block))
        done, reached = set(), 0
        for sample in driver.samples(block, outcome):
            reached += 1
            if sample.disturbed:
                disturbed[sample.trial] += 1
            # A fault can be the very cause of a failure, which then says nothing about the link.
            elif sample.values["status"] == "ok" or not stopping.is_set():
                sample.values["disturbed"] = disturbed[sample.trial]
                done.add(sample.trial)
                yield sample
        waiting.extendleft(trial for trial in reversed(block.trials) if trial not in done)
        fruitless_jobs = 0 if reached else fruitless_jobs + 1
        # A time-out ends its job. If each new job were given all the rest, the cost would be quadratic.
        most_trials = max(_FEWEST_TRIALS_A_JOB, 4 * reached)

        if fruitless_jobs == MAX_FRUITLESS_JOBS:
            raise RunError(
                f"{MAX_FRUITLESS_JOBS} tries in a row gave no sample: {outcome.fault or 'no output'}"
            )
        if spoiled := next(
            (trial for trial in block.trials if disturbed[trial] >= MAX_DISTURBED_TRIES), None
        ):
            raise RunError(
                f"the {engine.name} engine could not keep up with a link of "
                f"{spoiled.conditions.bandwidth_mbps:g} Mbit/s in {MAX_DISTURBED_TRIES} tries: "
                "stop other work on this machine"
                + f", or use {virtual_engine()}"
                * (block.arms[spoiled.arm].settings.client != "chromium")
            )


def _with_load(job: Job, block: Block) -> Job:
    lane_s = packets = 0.0
    for (arm, conditions), count in Counter((trial.arm, trial.conditions) for trial in block.trials).items():
        cost = expected_cost(conditions, block.arms[arm], block.timeout_s)
        lane_s += count * cost.lane_s
        packets += count * cost.packets
    return replace(job, packets_per_s=packets / lane_s, connections_per_s=len(block.trials) / lane_s)
