"""Percentiles and their differences, with 95% intervals that assume nothing about the distribution.

The number of samples below a true percentile is binomial, so that percentile lies between two known ranks
with known probability. That holds with ties, and with failures, which are infinite times.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtr

Times = NDArray[np.float64]
Ranks = NDArray[np.intp]

TAIL = 0.025  # the chance of a miss on each side
_QUARTER_CIRCLE = np.linspace(0, np.pi / 2, 64)


class Estimate(NamedTuple):
    """NaN: the samples cannot support it. Infinite: failed samples reach this far."""

    value: float
    low: float
    high: float


UNSUPPORTED = Estimate(math.nan, math.nan, math.nan)


def rank(times: Times) -> Times:
    """The form that the functions below take: item k is the k-th fastest time, between 0 and infinity."""
    return np.concatenate(([0.0], np.sort(times), [np.inf]))


def samples_needed(percent: float, tail: float = TAIL) -> int:
    """The fewest samples for which a percentile has an interval."""
    return math.ceil(math.log(tail) / math.log(max(percent, 100 - percent) / 100))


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
    """The least and the most that the change can be while the two arms' errors stay in a joint region.

    Each arm's error in rank is taken as a normal score, and the region is a disc. Weighing ranks by their
    probability instead, as a bootstrap does, covers too rarely where both percentiles lie beside a gap.
    """
    size, baseline_size = len(ranked) - 2, len(baseline) - 2
    if min(size, baseline_size) < samples_needed(percent, _disc_tails(tail)[0]):
        return UNSUPPORTED
    value, baseline_value = _interpolate(ranked, percent), _interpolate(baseline, percent)
    if math.isinf(baseline_value):
        return UNSUPPORTED
    low, high = _disc_ranks(size, percent, tail)
    baseline_low, baseline_high = _disc_ranks(baseline_size, percent, tail)
    with np.errstate(divide="ignore", invalid="ignore"):
        lows = change(ranked[low], baseline[baseline_high[::-1]])
        highs = change(ranked[high], baseline[baseline_low[::-1]])
        estimate, least = change(np.array([value, 0.0]), np.array([baseline_value, np.inf]))
    # Two failures compare as NaN, which could be anything: it counts against both bounds.
    return Estimate(float(estimate), float(np.fmax(lows, least).min()), float(np.fmin(highs, np.inf).max()))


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


@lru_cache(maxsize=4096)
def _disc_ranks(size: int, percent: float, tail: float) -> tuple[Ranks, Ranks]:
    """One arm's intervals along a quarter of the disc's edge. The other arm goes along it backwards."""
    tails = _disc_tails(tail)
    return _count_below(size, percent, tails), _count_below(size, percent, 1 - tails) + 1


@lru_cache
def _disc_tails(tail: float) -> Times:
    """The radius suits the hardest case, a gap beside both percentiles.

    The pairs of errors that give the true change then form a right angle, not a line. The interval misses
    when the errors lie further than the radius from it: beside an edge, beyond the corner, or inside.
    """
    radii = np.linspace(6, 1, 5001)
    misses = ndtr(-radii) + np.exp(-(radii**2) / 2) / 4 + ndtr(-radii) ** 2
    radius = radii[np.searchsorted(misses, 2 * tail) - 1]
    return np.asarray(ndtr(-radius * np.cos(_QUARTER_CIRCLE)))
