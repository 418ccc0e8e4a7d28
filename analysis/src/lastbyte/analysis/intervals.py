"""Percentiles and their differences, with 95% intervals that assume nothing about the distribution.

The number of samples below a true percentile is binomial, so that percentile lies between two known ranks
with known probability. That holds with ties, and with failures, which are infinite times.
"""

import math
from bisect import bisect_left
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, betaincinv, ndtr, owens_t, rel_entr

Times = NDArray[np.float64]
Ranks = NDArray[np.intp]
Edge = tuple[Ranks, Ranks]  # an arm's ranks, and the baseline's that go with them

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


@lru_cache
def samples_needed_to_compare(percent: float, tail: float = TAIL) -> int:
    return samples_needed(percent, _disc_tails(tail)[0])


def percentile(ranked: Times, percent: float, tail: float = TAIL) -> Estimate:
    size = len(ranked) - 2
    low, high = _interval_ranks(size, percent, tail)
    if low < 1 or high > size:
        return UNSUPPORTED
    return Estimate(_interpolate(ranked, percent), float(ranked[low]), float(ranked[high]))


def share_bounds(counts: ArrayLike, size: int, tail: float = TAIL) -> tuple[Times, Times]:
    """Clopper and Pearson's exact interval for `counts` of `size`."""
    counts = np.asarray(counts)
    low = np.nan_to_num(betaincinv(counts, size - counts + 1, tail), nan=0)
    high = np.nan_to_num(betaincinv(counts + 1, size - counts, 1 - tail), nan=1)
    return low, high


def increase_pct(ranked: Times, baseline: Times, percent: float, tail: float = TAIL) -> Estimate:
    return Comparison(ranked, baseline).changes(percent, tail).increase_pct


def added_ms(ranked: Times, baseline: Times, percent: float, tail: float = TAIL) -> Estimate:
    return Comparison(ranked, baseline).changes(percent, tail).added_ms


def paired_increase_pct(times: Times, baseline_times: Times, percent: float, tail: float = TAIL) -> Estimate:
    """Item k of both arrays is of one round. They are in the order of the rounds, not ranked."""
    return PairedComparison(times, baseline_times).changes(percent, tail).increase_pct


def paired_added_ms(times: Times, baseline_times: Times, percent: float, tail: float = TAIL) -> Estimate:
    return PairedComparison(times, baseline_times).changes(percent, tail).added_ms


class Changes(NamedTuple):
    increase_pct: Estimate
    added_ms: Estimate


class Comparison:
    """Of two arms whose samples are independent.

    An interval is the least and the most that a change can be while the two arms' errors stay in a joint
    region. Each arm's error in rank is taken as a normal score, and the region is a disc. Weighing ranks by
    their probability instead, as a bootstrap does, covers too rarely where both percentiles lie beside a gap.
    """

    def __init__(self, ranked: Times, baseline: Times) -> None:
        self.ranked, self.baseline = ranked, baseline

    def changes(self, percent: float, tail: float = TAIL) -> Changes:
        size = min(len(self.ranked), len(self.baseline)) - 2
        if size < samples_needed_to_compare(percent, tail):
            return Changes(UNSUPPORTED, UNSUPPORTED)
        value, baseline_value = _interpolate(self.ranked, percent), _interpolate(self.baseline, percent)
        if math.isinf(baseline_value):
            return Changes(UNSUPPORTED, UNSUPPORTED)
        (low, low_base), (high, high_base) = self._edges(percent, tail)
        # The value itself stands between the two edges, and belongs to both.
        own = np.concatenate((self.ranked[low], [value], self.ranked[high]))
        base = np.concatenate((self.baseline[low_base], [baseline_value], self.baseline[high_base]))
        with np.errstate(divide="ignore", invalid="ignore"):
            increases, differences = 100 * (own / base - 1), own - base
        return Changes(_span(increases, len(low), least=-100), _span(differences, len(low), least=-math.inf))

    def _edges(self, percent: float, tail: float) -> tuple[Edge, Edge]:
        """Of the region, where the change is least and where it is most."""
        low, high = _disc_ranks(len(self.ranked) - 2, percent, tail)
        baseline_low, baseline_high = _disc_ranks(len(self.baseline) - 2, percent, tail)
        return (low, baseline_high[::-1]), (high, baseline_low[::-1])


class PairedComparison(Comparison):
    """Of two arms that met the same rounds, whose errors in rank therefore go together.

    A pair of ranks is tested as the place of the two true percentiles by two uncorrelated scores. As many
    rounds must be below in one arm alone as in the other alone (McNemar's test), and the mean of the two
    ranks must suit the percentile. The region is a disc of these scores.
    """

    def __init__(self, times: Times, baseline_times: Times) -> None:
        super().__init__(rank(times), rank(baseline_times))
        # Stable sorts break ties by the round, alike in both arms and whatever its luck.
        places = np.empty(len(times), np.intp)
        places[np.argsort(times, kind="stable")] = np.arange(1, len(times) + 1)
        self._places = places[np.argsort(baseline_times, kind="stable")]  # by the baseline's rank

    def _edges(self, percent: float, tail: float) -> tuple[Edge, Edge]:
        size = len(self._places)
        counts, gap_squared, mean_score_squared, independent = _rank_pairs(size, percent, tail)
        first, width = counts[0], len(counts)
        rows = np.maximum(np.arange(1, counts[-1] + 1) - first, 0)
        columns = np.minimum(np.maximum(self._places[: counts[-1]] - first, 0), width)
        rounds = np.bincount(rows * (width + 1) + columns, minlength=width * (width + 1))
        below_in_both = rounds.reshape(width, -1)[:, :-1].cumsum(0).cumsum(1)
        discordant = counts[:, None] + counts - 2 * below_in_both
        correlation = np.maximum(1 - discordant / independent, 0)
        distance = gap_squared / np.maximum(discordant, 1) + mean_score_squared * 2 / (1 + correlation)
        inside = distance <= _radius(tail, round(float(correlation.trace()) / width, 2)) ** 2
        reached = inside.any(axis=1)
        baseline, inside = counts[reached], inside[reached]
        fewest, most = counts[inside.argmax(axis=1)], counts[::-1][inside[:, ::-1].argmax(axis=1)]
        # With k samples below it, a percentile lies between ranks k and k + 1.
        return (fewest, baseline + 1), (most + 1, baseline)


def _span(changes: Times, middle: int, least: float) -> Estimate:
    """Two failures compare as NaN, which could be anything: it counts against its bound."""
    low, high = float(changes[: middle + 1].min()), float(changes[middle:].max())
    return Estimate(
        float(changes[middle]), least if math.isnan(low) else low, math.inf if math.isnan(high) else high
    )


@lru_cache(maxsize=256)
def _rank_pairs(size: int, percent: float, tail: float) -> tuple[Ranks, Times, Times, Times]:
    """The counts of samples that may lie below a percentile, and three tables over two such counts.

    They hold the square of their difference, the squared score of their mean, and the discordant rounds
    that independent arms would have.
    """
    low, high = _interval_ranks(size, percent, float(ndtr(-_radius(tail, correlation=1))))
    counts = np.arange(max(low, 1), min(high, size))
    means, expected = np.arange(2 * counts[0], 2 * counts[-1] + 1) / 2, size * percent / 100
    nearer = means - np.clip(means - expected, -0.5, 0.5)  # a correction for continuity
    score_squared = 2 * (rel_entr(nearer, expected) + rel_entr(size - nearer, size - expected))
    gaps = np.arange(1.0 - len(counts), len(counts))
    by_sum = partial(sliding_window_view, window_shape=len(counts))
    return counts, by_sum(gaps**2)[::-1], by_sum(score_squared), by_sum(2 * means * (1 - means / size))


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
    return np.asarray(ndtr(-_radius(tail, correlation=0) * np.cos(_QUARTER_CIRCLE)))


@lru_cache(maxsize=4096)
def _radius(tail: float, correlation: float) -> float:
    """It suits the hardest case, a gap beside both percentiles.

    The pairs of errors that give the true change then form an angle, not a line: a right one for independent
    arms, and a sharper one the more they go together. The interval misses when the errors lie further than
    the radius from it: beside an edge, beyond the corner, or inside.
    """

    def misses(radius: float) -> float:
        beside = ndtr(-radius)
        beyond = math.exp(-(radius**2) / 2) * (math.pi - angle) / (2 * math.pi)
        inside = beside - 2 * owens_t(radius, 1 / math.tan(angle / 2)) if angle else 0
        return float(beside + beyond + inside)

    angle, radii = math.acos(correlation), np.linspace(6, 1, 5001)
    return float(radii[bisect_left(radii, 2 * tail, key=misses) - 1])
