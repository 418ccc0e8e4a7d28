"""Percentiles and their differences, with 95% intervals that assume nothing about the distribution.

The number of samples below a true percentile is binomial, so that percentile lies between two known ranks
with known probability. That holds with ties, and with failures, which are infinite times.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

Times = NDArray[np.float64]
Ranks = NDArray[np.intp]

TAIL = 0.025  # the chance of a miss on each side
_LATTICE_POINTS_IN_TAIL = 25  # at least


class Estimate(NamedTuple):
    """NaN: the samples cannot support it. Infinite: failed samples reach this far."""

    value: float
    low: float
    high: float


UNSUPPORTED = Estimate(math.nan, math.nan, math.nan)


def rank(times: Times) -> Times:
    """The form that the functions below take: item k is the k-th fastest time, between 0 and infinity."""
    return np.concatenate(([0.0], np.sort(times), [np.inf]))


@lru_cache
def samples_needed(percent: float, arms: int = 1, tail: float = TAIL) -> int:
    """The fewest samples an arm for which a percentile, or its change between two arms, has an interval."""
    beyond = max(percent, 100 - percent) / 100
    return next(size for size in count(1) if (1 - beyond**size) ** arms >= 1 - tail)


def percentile(ranked: Times, percent: float, tail: float = TAIL) -> Estimate:
    size = len(ranked) - 2
    low, high = _interval_ranks(size, percent, tail)
    if low < 1 or high > size:
        return UNSUPPORTED
    return Estimate(_interpolate(ranked, percent), float(ranked[low]), float(ranked[high]))


def increase_pct(ranked: Times, baseline: Times, percent: float, tail: float = TAIL) -> Estimate:
    return Estimate(*(100 * (ratio - 1) for ratio in _compare(np.divide, ranked, baseline, percent, tail)))


def added_ms(ranked: Times, baseline: Times, percent: float, tail: float = TAIL) -> Estimate:
    return _compare(np.subtract, ranked, baseline, percent, tail)


def _compare(
    change: Callable[[Times, Times], Times], ranked: Times, baseline: Times, percent: float, tail: float
) -> Estimate:
    """Melds the two arms' intervals: each bound weighs every pair of ranks by its binomial probability."""
    size, baseline_size = len(ranked) - 2, len(baseline) - 2
    if min(size, baseline_size) < samples_needed(percent, 2, tail):
        return UNSUPPORTED
    value, baseline_value = _interpolate(ranked, percent), _interpolate(baseline, percent)
    if math.isinf(baseline_value):
        return UNSUPPORTED
    below = _lattice_ranks(size, percent, tail)[0]
    baseline_below = _lattice_ranks(baseline_size, percent, tail)[1]
    outside = int(tail * len(below))
    with np.errstate(divide="ignore", invalid="ignore"):
        lows = change(ranked[below], baseline[1:][baseline_below])
        highs = change(ranked[1:][below], baseline[baseline_below])
        estimate, least = change(np.array([value, 0.0]), np.array([baseline_value, np.inf]))
    # Two failures compare as NaN, which could be anything: it counts against both bounds.
    low = np.partition(np.fmax(lows, least), outside)[outside]
    high = np.partition(np.fmin(highs, np.inf), -1 - outside)[-1 - outside]
    return Estimate(float(estimate), float(low), float(high))


def _interpolate(ranked: Times, percent: float) -> float:
    """As numpy and pandas do by default, except that theirs gives NaN beside an infinity."""
    whole, share = divmod(1 + (len(ranked) - 3) * percent / 100, 1)
    below, above = float(ranked[int(whole)]), float(ranked[int(whole) + 1])
    return below if share == 0 or below == above else below + share * (above - below)


def _count_below(size: int, percent: float, probabilities: Times) -> Ranks:
    """Quantiles of the number of samples that fall below the true percentile."""
    mean, reach = size * percent / 100, 3 * math.sqrt(size)  # six standard deviations at least
    counts = np.arange(max(0, math.floor(mean - reach)), min(size, math.ceil(mean + reach)) + 1)
    return counts[np.searchsorted(bdtr(counts, size, percent / 100), probabilities)]


@lru_cache(maxsize=4096)
def _interval_ranks(size: int, percent: float, tail: float) -> tuple[int, int]:
    low, high = _count_below(size, percent, np.array([tail, 1 - tail]))
    return int(low), int(high) + 1


@lru_cache(maxsize=256)
def _lattice_ranks(size: int, percent: float, tail: float) -> tuple[Ranks, Ranks]:
    """A Fibonacci lattice covers the unit square evenly, so a comparison needs no random numbers."""
    step, points = 1, 1
    while points * tail < _LATTICE_POINTS_IN_TAIL:
        step, points = points, step + points
    ranks = _count_below(size, percent, (np.arange(points) + 0.5) / points)
    return ranks, ranks[np.arange(points) * step % points]
