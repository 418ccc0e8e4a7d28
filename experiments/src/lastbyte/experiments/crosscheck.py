"""Runs one sweep on all three engines, with the same luck, and judges whether their times agree."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from lastbyte.analysis.intervals import TAIL, Estimate, percentile, rank
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.rounds import Block, drawn_seed
from lastbyte.experiments.running.measure import BlockResult
from lastbyte.experiments.running.schedule import Schedule
from lastbyte.experiments.running.testbed import most_lanes, open_testbed
from lastbyte.netem.engines import ENGINES, EngineKind, choose
from lastbyte.netem.job import Engine, Job, Outcome
from lastbyte.netem.virtual.engine import NetemInGuests
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError

Cell = tuple[Conditions, str]
TimesByCell = dict[Cell, list[float]]  # to the last byte, by sample; infinite for a failure

TOLERANCE = 0.01
TOLERANCE_MS = {"relay": 2.0, "netem": 4.0}  # a guest in real time pays for each of its system calls
_MOST_GUESTS = 32


class _Guests(NetemInGuests):
    """Guests share cores, so a repeat's set-up would disturb the others. Their tolerance is wider instead."""

    def run(self, job: Job) -> Outcome:
        return replace(super().run(job), disturbed_turns=frozenset())


class _ByPacketOrder:
    """An engine that draws luck as a stock netem must, so that a seed means the same on all three."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def run(self, job: Job) -> Outcome:
        return self._engine.run(replace(job, by_flight=False))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)


_IN_GUESTS = replace(ENGINES["netem"], open=_Guests)


@dataclass(frozen=True)
class Agreement:
    conditions: Conditions
    arm: str
    medians_ms: Mapping[str, Estimate]  # of the time to the last byte, by engine
    excess_ms: Mapping[str, Estimate]  # the median of a sample's time less its time on `virtual`, by engine

    @property
    def is_random(self) -> bool:
        return self.conditions.draws_lots

    def agrees(self, engine: str) -> bool:
        """With `virtual`. Where the link draws lots, intervals decide: the excess's, and the medians'."""
        ours, theirs, excess = self.medians_ms["virtual"], self.medians_ms[engine], self.excess_ms[engine]
        tolerance_ms = max(TOLERANCE * ours.value, TOLERANCE_MS[engine])
        close = abs(theirs.value - ours.value) <= tolerance_ms
        if not self.is_random:
            return close
        overlapping = theirs.low <= ours.high and ours.low <= theirs.high
        return (close or overlapping) and excess.low <= tolerance_ms and excess.high >= -tolerance_ms


def compare_engines(
    sweep: Sweep, notify: Callable[[str], None], tail: float = TAIL, seed: int | None = None
) -> list[Agreement]:
    """`tail` is the chance that an interval misses, on each side."""
    if sweep.mixture:
        raise InputError("engines are compared cell by cell: give a sweep with grids, not populations")
    if sweep.samples < (fewest := math.ceil(-math.log2(tail))):
        raise InputError(f"samples: a median's interval needs at least {fewest}")
    engines = (ENGINES["virtual"], ENGINES["relay"], _IN_GUESTS)
    for engine in engines[:2]:
        choose(engine.name)
        most_lanes(sweep, engine, None)
    seed = drawn_seed() if seed is None else seed
    times_ms = {engine.name: measure_times_ms(sweep, engine, seed, notify) for engine in engines}
    return compare_times(sweep, times_ms, tail)


def compare_times(sweep: Sweep, times_ms: Mapping[str, TimesByCell], tail: float) -> list[Agreement]:
    """`times_ms` is by engine, `virtual` among them."""

    def median(values: list[float]) -> Estimate:
        return percentile(rank(np.array(values)), 50, tail)

    def compare(cell: Cell) -> Agreement:
        found = {engine: cells[cell] for engine, cells in times_ms.items()}
        excess = {engine: list(map(_excess_ms, times, found["virtual"])) for engine, times in found.items()}
        return Agreement(
            *cell,
            medians_ms={engine: median(times) for engine, times in found.items()},
            excess_ms={engine: median(values) for engine, values in excess.items()},
        )

    return [compare((point, arm)) for point, arms in sweep.points.items() for arm in arms]


def _excess_ms(theirs: float, ours: float) -> float:
    return 0.0 if theirs == ours else theirs - ours  # two failures are alike


def measure_times_ms(
    sweep: Sweep, engine: EngineKind, seed: int, notify: Callable[[str], None]
) -> TimesByCell:
    times_ms: TimesByCell = defaultdict(lambda: [math.inf] * sweep.samples)

    def take(result: BlockResult) -> None:
        for sample in result.samples:
            times_ms[sample.trial.round.conditions, sample.trial.arm][sample.trial.round.number] = (
                sample.ttlb_ms
            )

    by_order = replace(engine, open=lambda *options: cast(Engine, _ByPacketOrder(engine.open(*options))))
    notify(f"Measuring {sweep.cells * sweep.samples:,} samples on {engine.name}")
    for part, lanes in _parts_for_guests(sweep) if engine is _IN_GUESTS else [(sweep, None)]:
        with open_testbed(part, by_order, notify, lanes=lanes) as testbed:
            next_block = Schedule(replace(part, precision_pct=None), testbed, seed).next_block
            testbed.run(_in_long_blocks(next_block) if engine is _IN_GUESTS else next_block, take)
    return times_ms


def _in_long_blocks(next_block: Callable[[int], Block | None]) -> Callable[[int], Block | None]:
    """A guest's set-up delays the others on its core."""
    return lambda _slots: next_block(1)


def _parts_for_guests(sweep: Sweep) -> Iterator[tuple[Sweep, int]]:
    """Each with the guests that may run at once.

    QUIC answers each packet in a program, where TCP does so in the kernel. A guest is slow at that, and
    waiting for a neighbour too would lengthen every round trip. So there each guest has a core to itself.
    """
    points_by_guests: defaultdict[int, dict[Conditions, tuple[str, ...]]] = defaultdict(dict)
    for point, arms in sweep.points.items():
        has_quic = any(sweep.arms[arm].meeting(point).transport == "quic" for arm in arms)
        points_by_guests[len(os.sched_getaffinity(0)) if has_quic else _MOST_GUESTS][point] = arms
    return ((replace(sweep, points=points), guests) for guests, points in points_by_guests.items())
