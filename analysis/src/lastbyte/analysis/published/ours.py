"""Our estimate of any statistic that a paper may have published."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from lastbyte.analysis.intervals import (
    UNSUPPORTED,
    Comparison,
    Estimate,
    PairedComparison,
    Times,
    percentile,
    rank,
)
from lastbyte.analysis.run import Run
from lastbyte.schema.publication import Statistic


class Ours:
    def __init__(self, run: Run) -> None:
        self.run = run
        cells = zip(run.cells["point"], run.cells["arm"], strict=True)
        self._cells = {cell: number for number, cell in enumerate(cells)}
        self._views: dict[tuple[str, str], _View] = {}

    def estimate(self, statistic: Statistic, arm: str, points: Sequence[int], percent: float) -> Estimate:
        tail = self.tail([arm, *statistic.other_arms], points)
        if statistic.combine != "largest":
            return self._pooled(statistic, arm, points, percent, tail)
        each = [self._pooled(statistic, arm, [point], percent, tail) for point in points]
        if any(math.isnan(one.value) for one in each):
            return UNSUPPORTED
        # Any one of the lower bounds could be too high, so they share the chance of a miss.
        lows = [self._pooled(statistic, arm, [point], percent, tail / len(points)).low for point in points]
        low = max((one for one in lows if not math.isnan(one)), default=-math.inf)
        return Estimate(max(one.value for one in each), low, max(one.high for one in each))

    def tail(self, arms: Sequence[str], points: Sequence[int]) -> float:
        return min(self.run.tails[self._cells[cell]] for cell in product(points, arms))

    def times(self, statistic: Statistic, arm: str, points: Sequence[int]) -> Times:
        by_cell = self._view(statistic).by_cell
        return _pool([by_cell[self._cells[point, arm]] for point in points])

    def _pooled(
        self, statistic: Statistic, arm: str, points: Sequence[int], percent: float, tail: float
    ) -> Estimate:
        if statistic.quantity == "time":
            return percentile(rank(self.times(statistic, arm, points)), percent, tail)
        if statistic.versus:
            return self._ratio(statistic, (arm, statistic.versus), points, percent, tail)
        changes = self._comparison(statistic, arm, points).changes(percent, tail)
        return changes.increase_pct if statistic.quantity == "increase" else changes.added_ms

    def _comparison(self, statistic: Statistic, arm: str, points: Sequence[int]) -> Comparison:
        view = self._view(statistic)
        shared = [view.run.shared_rounds.get(self._cells[point, arm]) for point in points]
        if all(shared):
            own, base = (_pool([view.times[rows[side]] for rows in shared if rows]) for side in (0, 1))
            return PairedComparison(own, base)
        return Comparison(*(rank(self.times(statistic, one, points)) for one in (arm, statistic.baseline)))

    def _ratio(
        self, statistic: Statistic, arms: tuple[str, str], points: Sequence[int], percent: float, tail: float
    ) -> Estimate:
        """The time that the first arm adds over the time that the second adds."""
        over, under = (self._comparison(statistic, arm, points) for arm in arms)
        if isinstance(over, PairedComparison) and isinstance(under, PairedComparison):
            return quotient(*(each.changes(percent, tail / 2).added_ms for each in (over, under)))
        ranked = (over.ranked[0], under.ranked[0], under.baseline[0])
        return _ratio_of_unpaired(*(percentile(each, percent, tail / len(ranked)) for each in ranked))

    def _view(self, statistic: Statistic) -> "_View":
        if (key := (statistic.metric, statistic.baseline)) not in self._views:
            self._views[key] = _View(replace(self.run, baseline=statistic.baseline), statistic.metric)
        return self._views[key]


class _View:
    """One time column of a run, paired with the paper's baseline whatever the report's is."""

    def __init__(self, run: Run, metric: str) -> None:
        self.run = run.measuring(metric)
        self.times, self.by_cell = self.run.all_times(f"{metric}_ms"), self.run.times(f"{metric}_ms")


def _pool(times: Sequence[Times]) -> Times:
    """Each point gives equally many, so that none outweighs another."""
    size = min(map(len, times))
    return np.concatenate([one[:size] for one in times])


def quotient(over: Estimate, under: Estimate) -> Estimate:
    """If the divisor could be zero, the interval is open on the far side.

    It then leaves out the quotients of the other sign, which a divisor beyond zero would give.
    """
    if not all(map(math.isfinite, (*over, *under))) or not under.value:
        return UNSUPPORTED
    value = over.value / under.value
    if not under.low <= 0 <= under.high:
        ends = [a / b for a, b in product(over[1:], under[1:])]
        return Estimate(value, min(ends), max(ends))
    if over.low <= 0 <= over.high:  # it could be anything
        return UNSUPPORTED
    nearest = min(over[1:], key=abs) / (under.high if under.value > 0 else under.low)
    return Estimate(value, nearest, math.inf) if value > 0 else Estimate(value, -math.inf, nearest)


def _ratio_of_unpaired(over: Estimate, under: Estimate, base: Estimate) -> Estimate:
    """From three percentiles. Its extremes lie at their intervals' ends."""
    if not all(map(math.isfinite, (*base, *under, *over))):
        return UNSUPPORTED
    if under.low <= base.high and base.low <= under.high:  # the divisor could be zero
        return UNSUPPORTED
    ends = [(c - a) / (b - a) for a, b, c in product(base[1:], under[1:], over[1:])]
    return Estimate((over.value - base.value) / (under.value - base.value), min(ends), max(ends))
