"""Runs one sweep on all three engines, and judges whether their median times agree."""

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
from lastbyte.experiments.running.runner import check_engine_fits
from lastbyte.experiments.running.schedule import Schedule, point_of
from lastbyte.experiments.sweep.grid import Point
from lastbyte.experiments.sweep.model import Sweep
from lastbyte.netem.engines import choose, open_engine
from lastbyte.netem.job import Engine
from lastbyte.netem.virtual.engine import NetemInGuests

Cell = tuple[Point, str]

TOLERANCE = 0.01
TOLERANCE_MS = {"relay": 2.0, "netem": 4.0}  # a guest in real time pays for each of its system calls
_MOST_GUESTS = 32


@dataclass(frozen=True)
class Comparison:
    point: Point
    arm: str
    medians_ms: Mapping[str, Estimate]  # of the time to the last byte, by engine

    @property
    def is_random(self) -> bool:
        return bool(self.point.link.loss_pct or self.point.link.jitter_ms)

    def agrees(self, engine: str) -> bool:
        """With `virtual`. Where the link draws lots, it is enough that the medians' intervals overlap."""
        ours, theirs = self.medians_ms["virtual"], self.medians_ms[engine]
        close = abs(theirs.value - ours.value) <= max(TOLERANCE * ours.value, TOLERANCE_MS[engine])
        return close or (self.is_random and theirs.low <= ours.high and ours.low <= theirs.high)


def compare_engines(sweep: Sweep, notify: Callable[[str], None], tail: float = TAIL) -> list[Comparison]:
    """`tail` is the chance that an interval misses, on each side."""
    if sweep.samples < (fewest := math.ceil(-math.log2(tail))):
        raise InputError(f"samples: a median's interval needs at least {fewest}")
    check_engine_fits(sweep, "relay")
    for name in ("virtual", "relay"):
        choose(name)
    arms = prepare_arms(sweep.arms, notify)
    medians: dict[Cell, dict[str, Estimate]] = defaultdict(dict)
    for name in ("virtual", *TOLERANCE_MS):
        engine = NetemInGuests(_MOST_GUESTS, notify) if name == "netem" else open_engine(name, notify=notify)
        notify(f"Measuring {sweep.cells * sweep.samples:,} samples on {name}")
        for cell, times_ms in _measure(sweep, arms, engine).items():
            medians[cell][name] = percentile(rank(np.array(times_ms)), 50, tail)
    return [
        Comparison(point, arm, medians[point, arm]) for point, names in sweep.points.items() for arm in names
    ]


def _measure(sweep: Sweep, arms: Mapping[str, PreparedArm], engine: Engine) -> dict[Cell, list[float]]:
    schedule = Schedule(
        replace(sweep, precision_pct=None),
        arms if engine.real_time else calibrated(arms),
        [],
        real_time=engine.real_time,
        seed=secrets.randbits(63),
    )
    # Guests get long blocks, as one's set-up delays the others on its core.
    slots = 1 if isinstance(engine, NetemInGuests) else engine.slots
    blocks = list(iter(lambda: schedule.next_block(slots), None))
    times_ms: dict[Cell, list[float]] = defaultdict(list)
    stopping = threading.Event()
    with ThreadPoolExecutor(engine.slots) as threads, closing(engine):
        try:
            results = threads.map(lambda block: measure_block(engine, block, "local", stopping), blocks)
            for block, result in zip(blocks, results, strict=True):
                if result.error:
                    raise RunError(result.error)
                for sample, values in result.measured:
                    time_ms = values["ttlb_ms"] if values["status"] == "ok" else math.inf
                    times_ms[point_of(block, sample.transfer_bytes), sample.arm].append(time_ms)
        finally:
            stopping.set()
    return times_ms
