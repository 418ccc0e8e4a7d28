"""Percentiles and their differences, with 95% intervals that assume nothing about the distribution.

The number of samples below a true percentile is binomial, so that percentile lies between two known ranks
with known probability. That holds with ties, and with failures, which are infinite times.

Where a function takes rows, each is a cell of the same size. Thousands of small cells are slow one by one.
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
    ends = np.ones((*np.shape(times)[:-1], 1))
    return np.concatenate((0 * ends, np.sort(times), np.inf * ends), axis=-1)


def samples_needed(percent: float, tail: float = TAIL) -> int:
    """The fewest samples for which a percentile has an interval."""
    return math.ceil(math.log(tail) / math.log(max(percent, 100 - percent) / 100))


@lru_cache
def samples_needed_to_compare(percent: float, tail: float = TAIL) -> int:
    return samples_needed(percent, _disc_tails(tail)[0])


def percentile(ranked: Times, percent: float, tail: float = TAIL) -> Estimate:
    return Estimate(*percentile_of_rows(ranked[None], percent, tail)[0].tolist())


def percentile_of_rows(ranked: Times, percent: float, tail: float = TAIL) -> Times:
    """For each row, the three parts of an estimate."""
    size = ranked.shape[1] - 2
    low, high = _interval_ranks(size, percent, tail)
    if low < 1 or high > size:
        return np.full((len(ranked), len(UNSUPPORTED)), np.nan)
    return np.column_stack((_interpolate(ranked, percent), ranked[:, low], ranked[:, high]))


def share_bounds(counts: ArrayLike, size: int | Ranks, tail: float | Times = TAIL) -> tuple[Times, Times]:
    """Clopper and Pearson's exact interval for `counts` of `size`."""
    counts = np.asarray(counts)
    low = np.nan_to_num(betaincinv(counts, size - counts + 1, tail), nan=0)
    high = np.nan_to_num(betaincinv(counts + 1, size - counts, 1 - tail), nan=1)
    return np.asarray(low, float), np.asarray(high, float)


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
        """Of one cell each, or of rows."""
        self.ranked, self.baseline = np.atleast_2d(ranked, baseline)

    def changes(self, percent: float, tail: float = TAIL) -> Changes:
        (increase, added), *_ = self.changes_of_rows(percent, tail).tolist()
        return Changes(Estimate(*increase), Estimate(*added))

    def changes_of_rows(self, percent: float, tail: float = TAIL) -> Times:
        """For each row, the parts of its two changes."""
        size = min(self.ranked.shape[1], self.baseline.shape[1]) - 2
        if size < samples_needed_to_compare(percent, tail):
            return np.full((len(self.ranked), len(Changes._fields), len(UNSUPPORTED)), np.nan)
        value, baseline_value = _interpolate(self.ranked, percent), _interpolate(self.baseline, percent)
        (low, low_base), (high, high_base) = self._edges(percent, tail)
        row, middle = np.arange(len(value))[:, None], low.shape[-1]
        # The value itself stands between the two edges, and belongs to both.
        own = np.column_stack((self.ranked[row, low], value, self.ranked[row, high]))
        base = np.column_stack((self.baseline[row, low_base], baseline_value, self.baseline[row, high_base]))
        with np.errstate(divide="ignore", invalid="ignore"):
            increases, differences = 100 * (own / base - 1), own - base
        spans = np.stack(
            (_span(increases, middle, least=-100), _span(differences, middle, least=-math.inf)), 1
        )
        spans[np.isinf(baseline_value)] = np.nan
        return spans

    def _edges(self, percent: float, tail: float) -> tuple[Edge, Edge]:
        """Of the region, where the change is least and where it is most."""
        low, high = _disc_ranks(self.ranked.shape[1] - 2, percent, tail)
        baseline_low, baseline_high = _disc_ranks(self.baseline.shape[1] - 2, percent, tail)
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
        order, baseline_order = np.atleast_2d(
            *(np.argsort(each, kind="stable") for each in (times, baseline_times))
        )
        places, row = np.empty_like(order), np.arange(len(order))[:, None]
        places[row, order] = np.arange(1, order.shape[1] + 1)
        self._places = places[row, baseline_order]  # by the baseline's rank

    def _edges(self, percent: float, tail: float) -> tuple[Edge, Edge]:
        """The tables have a cell, a count below in the baseline, and a count below in the arm."""
        cells, size = self._places.shape
        counts, gap_squared, mean_score_squared, independent = _rank_pairs(size, percent, tail)
        first, width, cell = counts[0], len(counts), np.arange(cells)[:, None]
        rows = np.maximum(np.arange(1, counts[-1] + 1) - first, 0) + width * cell
        columns = np.minimum(np.maximum(self._places[:, : counts[-1]] - first, 0), width)
        rounds = np.bincount((rows * (width + 1) + columns).ravel(), minlength=cells * width * (width + 1))
        below_in_both = rounds.reshape(cells, width, -1)[..., :-1].cumsum(1).cumsum(2)
        discordant = counts[:, None] + counts - 2 * below_in_both
        correlation = np.maximum(1 - discordant / independent, 0)
        distance = gap_squared / np.maximum(discordant, 1) + mean_score_squared * 2 / (1 + correlation)
        traces = correlation.diagonal(axis1=1, axis2=2).copy().sum(axis=1).tolist()
        radii_squared = np.array([_radius(tail, round(trace / width, 2)) ** 2 for trace in traces])
        inside = distance <= radii_squared[:, None, None]
        # A count that the region does not reach repeats one that it does.
        reached = inside.any(axis=2)
        kept = np.where(reached, np.arange(width), reached.argmax(axis=1)[:, None])
        fewest, most = counts[inside.argmax(axis=2)], counts[::-1][inside[..., ::-1].argmax(axis=2)]
        # With k samples below it, a percentile lies between ranks k and k + 1.
        return (fewest[cell, kept], counts[kept] + 1), (most[cell, kept] + 1, counts[kept])


def _span(changes: Times, middle: int, least: float) -> Times:
    """Two failures compare as NaN, which could be anything: it counts against its bound."""
    low, high = changes[:, : middle + 1].min(axis=1), changes[:, middle:].max(axis=1)
    low[np.isnan(low)], high[np.isnan(high)] = least, math.inf
    return np.column_stack((changes[:, middle], low, high))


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


def _interpolate(ranked: Times, percent: float) -> Times:
    """Of rows. As numpy and pandas do by default, except that theirs gives NaN beside an infinity."""
    whole, share = divmod(1 + (ranked.shape[1] - 3) * percent / 100, 1)
    below, above = ranked[:, int(whole)], ranked[:, int(whole) + 1]
    if share == 0:
        return below
    gap = np.subtract(above, below, out=np.zeros(len(below)), where=below != above)
    return np.asarray(below + share * gap)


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
