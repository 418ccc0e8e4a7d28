"""Measuring one block on one engine. This is all that a worker does, here or on another machine."""

import threading
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from lastbyte.experiments import endpoints
from lastbyte.experiments.block import Block, Sample
from lastbyte.experiments.running.estimate import estimate
from lastbyte.netem.job import Engine, Job

MAX_DISTURBED_TRIES = 30
MAX_FRUITLESS_JOBS = 3


@dataclass(frozen=True)
class BlockResult:
    worker: str
    measured: list[tuple[Sample, dict[str, Any]]]  # with MEASURED_COLUMNS and "disturbed"
    error: str | None = None


def measure_block(engine: Engine, block: Block, worker: str, stopping: threading.Event) -> BlockResult:
    """Repeat what a fault or a disturbance spoiled, here, so that a round's arms share their worker."""
    measured: dict[Sample, dict[str, Any]] = {}
    disturbed: Counter[Sample] = Counter()
    remaining, fruitless_jobs, error = block, 0, None
    while remaining.samples and not error and not stopping.is_set():
        outcome = engine.run(_job(remaining))
        fruitless_jobs += 1
        for each in endpoints.read_samples(remaining, outcome):
            fruitless_jobs = 0
            if each.disturbed:
                disturbed[each.sample] += 1
            # A fault can be the very cause of a failure, which then says nothing about the link.
            elif each.values["status"] == "ok" or not stopping.is_set():
                measured[each.sample] = each.values | {"disturbed": disturbed[each.sample]}
        remaining = replace(block, samples=tuple(each for each in remaining.samples if each not in measured))

        if fruitless_jobs == MAX_FRUITLESS_JOBS:
            error = f"{MAX_FRUITLESS_JOBS} tries in a row gave no sample: {outcome.fault or 'no output'}"
        elif any(disturbed[each] >= MAX_DISTURBED_TRIES for each in remaining.samples):
            error = (
                f"the {engine.name} engine could not keep up with a link of {block.link.bandwidth_mbps:g} "
                f"Mbit/s in {MAX_DISTURBED_TRIES} tries: stop other work on this machine, "
                "or use --engine virtual"
            )
    # Whole rounds only: the rest may be run on another day or machine.
    unfinished = {(each.transfer_bytes, each.index) for each in remaining.samples}
    whole = [pair for pair in measured.items() if (pair[0].transfer_bytes, pair[0].index) not in unfinished]
    return BlockResult(worker, whole, error)


def _job(block: Block) -> Job:
    counts = Counter((sample.arm, sample.transfer_bytes) for sample in block.samples)
    lane_s = packets = 0.0
    for (arm, transfer_bytes), count in counts.items():
        cost = estimate(block.link, block.arms[arm], transfer_bytes, block.timeout_s)
        lane_s += count * cost.lane_s
        packets += count * cost.packets
    job = endpoints.build_job(block)
    return replace(job, packets_per_s=packets / lane_s, connections_per_s=len(block.samples) / lane_s)
