"""Runs one sweep on all three engines, with the same luck, and judges whether their times agree."""

import math
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from lastbyte.analysis.intervals import TAIL, Estimate, percentile, rank
from lastbyte.experiments.block import PreparedArm
from lastbyte.experiments.errors import InputError, RunError
from lastbyte.experiments.prepare import calibrated, prepare_arms
from lastbyte.experiments.running.measure import measure_block
from lastbyte.experiments.running.runner import check_engine_fits, most_lanes
from lastbyte.experiments.running.schedule import Schedule, point_of
from lastbyte.experiments.sweep.grid import Point
from lastbyte.experiments.sweep.model import Sweep
from lastbyte.netem.engines import choose, open_engine
from lastbyte.netem.job import Engine, Job, Outcome
from lastbyte.netem.virtual.engine import NetemInGuests

Cell = tuple[Point, str]
Times = dict[Cell, list[float]]  # to the last byte, by sample; infinite for a failure

TOLERANCE = 0.01
TOLERANCE_MS = {"relay": 2.0, "netem": 4.0}  # a guest in real time pays for each of its system calls
_MOST_GUESTS = 32


class _Guests(NetemInGuests):
    """Guests share cores, so a repeat's set-up would disturb the others. Their tolerance is wider instead."""

    def run(self, job: Job) -> Outcome:
        return replace(super().run(job), disturbed_ports=frozenset())


@dataclass(frozen=True)
class Comparison:
    point: Point
    arm: str
    medians_ms: Mapping[str, Estimate]  # of the time to the last byte, by engine
    excess_ms: Mapping[str, Estimate]  # the median of a sample's time less its time on `virtual`, by engine

    @property
    def is_random(self) -> bool:
        return bool(self.point.link.loss_pct or self.point.link.jitter_ms)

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
) -> list[Comparison]:
    """`tail` is the chance that an interval misses, on each side."""
    if sweep.samples < (fewest := math.ceil(-math.log2(tail))):
        raise InputError(f"samples: a median's interval needs at least {fewest}")
    check_engine_fits(sweep, "relay")
    for name in ("virtual", "relay"):
        choose(name)
    arms = prepare_arms(sweep.arms, notify)
    seed = secrets.randbits(63) if seed is None else seed
    times_ms = {}
    for name in ("virtual", *TOLERANCE_MS):
        engine = (
            _Guests(_MOST_GUESTS, notify)
            if name == "netem"
            else open_engine(name, max_slots=most_lanes(sweep), notify=notify)
        )
        notify(f"Measuring {sweep.cells * sweep.samples:,} samples on {name}")
        times_ms[name] = measure_times_ms(sweep, arms, engine, seed)
    return compare_times(sweep, times_ms, tail)


def compare_times(sweep: Sweep, times_ms: Mapping[str, Times], tail: float) -> list[Comparison]:
    """`times_ms` is by engine, `virtual` among them."""

    def median(values: list[float]) -> Estimate:
        return percentile(rank(np.array(values)), 50, tail)

    def compare(cell: Cell) -> Comparison:
        found = {engine: cells[cell] for engine, cells in times_ms.items()}
        excess = {engine: list(map(_excess_ms, times, found["virtual"])) for engine, times in found.items()}
        return Comparison(
            *cell,
            medians_ms={engine: median(times) for engine, times in found.items()},
            excess_ms={engine: median(values) for engine, values in excess.items()},
        )

    return [compare((point, arm)) for point, arms in sweep.points.items() for arm in arms]


def _excess_ms(theirs: float, ours: float) -> float:
    return 0.0 if theirs == ours else theirs - ours  # two failures are alike


def measure_times_ms(sweep: Sweep, arms: Mapping[str, PreparedArm], engine: Engine, seed: int) -> Times:
    """Closes the engine."""
    schedule = Schedule(
        replace(sweep, precision_pct=None),
        arms if engine.real_time else calibrated(arms),
        [],
        real_time=engine.real_time,
        seed=seed,
    )
    # Guests get long blocks, as one's set-up delays the others on its core.
    slots = 1 if isinstance(engine, NetemInGuests) else engine.slots
    blocks = list(iter(lambda: schedule.next_block(slots), None))
    times_ms: Times = defaultdict(lambda: [math.inf] * sweep.samples)
    stopping = threading.Event()
    with ThreadPoolExecutor(engine.slots) as threads, closing(engine):
        try:
            results = threads.map(lambda block: measure_block(engine, block, "local", stopping), blocks)
            for block, result in zip(blocks, results, strict=True):
                if result.error:
                    raise RunError(result.error)
                for sample, values in result.measured:
                    if values["status"] == "ok":
                        cell = point_of(block, sample.transfer_bytes), sample.arm
                        times_ms[cell][sample.index] = values["ttlb_ms"]
        finally:
            stopping.set()
    return times_ms
