"""A published run's cells, measured again with one thing changed."""

import sys
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from experiments.bench.variations.flights import flight_times
from lastbyte.analysis.intervals import Times
from lastbyte.analysis.study import Study
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.explain.packets import read_connections
from lastbyte.experiments.rounds import ROUNDS_A_CACHE, Block, Round, Sample, Trial, round_seed
from lastbyte.experiments.running.testbed import open_testbed
from lastbyte.netem.engines import ENGINES
from lastbyte.schema.conditions import Conditions

Cell = tuple[int, str]  # a point and an arm

_STEADY_SAMPLES = 100  # where only CPU time varies


@dataclass(frozen=True)
class Variation:
    name: str
    conditions: Mapping[str, Any] = field(default_factory=dict)  # by column
    arms: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # settings by arm
    jitter_factor: float = 1
    habits: Collection[str] | None = None  # of plain TCP flights, which then stand in for TLS
    tapped: bool = False  # timed from the ClientHello to the Finished, as they leave the link


def measure(study: Study, cells: Collection[Cell], variation: Variation) -> dict[Cell, Times]:
    """Each cell's times to last byte, in the order of the rounds."""
    print(f"{study.run.sweep.name}: {variation.name}", file=sys.stderr, flush=True)
    trials = {cell: _trials(study, cell, variation) for cell in cells}
    if variation.habits is not None:
        return _plain(study, trials, variation.habits)
    return _with_tls(study, trials, variation)


def _trials(study: Study, cell: Cell, variation: Variation) -> list[Trial]:
    (point, arm), sweep = cell, study.run.sweep
    usual = sweep.points[point].conditions
    assert usual
    changed = replace(usual, jitter_ms=usual.jitter_ms * variation.jitter_factor, **variation.conditions)
    count = sweep.samples if usual.draws_lots else 10 if variation.tapped else _STEADY_SAMPLES
    # The published run's own seeds, so that luck changes as little as it can.
    rounds = (Round(point, n, round_seed(study.run.manifest.seed, usual, n), changed) for n in range(count))
    return [Trial(each, arm, sweep.arms[arm].meeting(changed)) for each in rounds]


def _with_tls(study: Study, trials: Mapping[Cell, list[Trial]], variation: Variation) -> dict[Cell, Times]:
    arms = {arm: replace(study.run.sweep.arms[arm], **variation.arms.get(arm, {})) for _, arm in trials}
    points: dict[Conditions, tuple[str, ...]] = {
        own[0].round.conditions: tuple(arms) for own in trials.values()
    }
    sweep = Sweep(name=variation.name, baseline=next(iter(arms)), arms=arms, points=points)
    samples: list[Sample] = []
    with open_testbed(sweep, "virtual", lambda _: None) as testbed:
        size = 1 if variation.tapped else 5 * ROUNDS_A_CACHE  # a recording is of a whole job
        blocks = (
            Block(
                arms={arm: testbed.arms[arm]},
                trials=tuple(own[start : start + size]),
                timeout_s=study.run.sweep.timeout_s,
                recorded=variation.tapped,
            )
            for (_, arm), own in trials.items()
            for start in range(0, len(own), size)
        )
        testbed.run(lambda _: next(blocks, None), lambda result: samples.extend(result.samples))
    time_of: Callable[[Sample], float] = _tapped_ms if variation.tapped else lambda sample: sample.ttlb_ms
    by_trial = {sample.trial: time_of(sample) for sample in samples}
    return {cell: np.array([by_trial[trial] for trial in own]) for cell, own in trials.items()}


def _tapped_ms(sample: Sample) -> float:
    """A tap on the cable lies behind the client's netem, as the server does."""
    assert sample.recording
    (packets,) = read_connections(sample.recording.captures, sample.trial.conditions.mtu)
    size = sample.values["handshake_bytes_up"]
    sent = [each for each in packets if each.sender == "client" and each.payload and each.stop <= size]
    arrivals_ms = [each.arrived_ms for each in sent if each.arrived_ms is not None]
    return max(arrivals_ms) - min(arrivals_ms)


def _plain(study: Study, trials: Mapping[Cell, list[Trial]], habits: Collection[str]) -> dict[Cell, Times]:
    with closing(ENGINES["virtual"].open(None, lambda _: None)) as engine, ThreadPoolExecutor() as pool:

        def times(own: list[Trial]) -> Times:
            up, down = (int(study.arms[f"handshake_bytes_{way}"][own[0].arm]) for way in ("up", "down"))
            return flight_times(
                engine, own[0].conditions, (up, down), habits, [each.round.seed for each in own]
            )

        return dict(zip(trials, pool.map(times, trials.values()), strict=True))
