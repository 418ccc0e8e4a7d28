"""Every published value beside ours."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from lastbyte.analysis.intervals import UNSUPPORTED, Estimate, percentile, rank
from lastbyte.analysis.paper import published
from lastbyte.analysis.paper.cells import (
    CHAINS,
    CLASSICAL,
    FAST,
    FAST_LOSSY,
    JITTERY,
    LARGE,
    LOSSY,
    SIZES_KIB,
    SLOW,
    SLOW_NEAR,
    PaperCells,
    PaperChain,
    PaperLink,
)
from lastbyte.analysis.paper.published import PERCENTS, Published, Verdict
from lastbyte.analysis.summary import read_estimate
from lastbyte.analysis.tables import Table
from lastbyte.analysis.wording import (
    increase_text,
    signed_milliseconds,
    signed_percent,
    time_text,
    with_interval,
)


@dataclass(frozen=True)
class Comparison:
    figure: int
    quantity: str
    published: Published
    ours: Estimate

    @property
    def verdict(self) -> Verdict:
        return self.published.verdict(self.ours)


def comparisons(paper: PaperCells) -> Iterator[Comparison]:
    """The post-quantum arm is the one with the 16 KB chain throughout."""

    def increase(link: PaperLink, size_kib: int, percent: int = 50) -> Estimate:
        return read_estimate(paper.cell(LARGE, link, size_kib), "increase", percent=percent)

    def time(chain: PaperChain, link: PaperLink, percent: int) -> Estimate:
        return percentile(rank(paper.times(chain, link, 200)), percent, paper.tail)

    for percent in PERCENTS:
        quantity = f"Handshake increase, 16 KB over 8 KB, p{percent}"
        yield Comparison(1, quantity, published.CHAIN_COST_RATIO, chain_cost_ratio(paper, percent))

    for size, value in published.INCREASES[2].items():
        yield Comparison(2, f"Increase at {size} KiB, p50", value, increase(FAST, size))
    largest = _largest([increase(FAST, size) for size in SIZES_KIB])
    yield Comparison(2, "Largest increase, p50 (abstract)", published.FAST_BOUND, largest)

    yield Comparison(3, "Increase at 0 KiB, p50 (abstract)", published.SLOW_HANDSHAKE, increase(SLOW, 0))
    for size, value in published.INCREASES[3].items():
        yield Comparison(3, f"Increase at {size} KiB, p50", value, increase(SLOW, size))
    largest = _largest([increase(SLOW, size) for size in SIZES_KIB[1:]])
    yield Comparison(3, "Largest increase from 50 KiB, p50", published.SLOW_BOUND, largest)
    for percent in PERCENTS:
        quantity = f"Classical at 200 KiB, p{percent}"
        yield Comparison(3, quantity, published.SLOW_CLASSICAL, time(CLASSICAL, SLOW, percent))

    for percent in PERCENTS:
        quantity = f"Increase at 200 KiB, p{percent}"
        yield Comparison(4, quantity, published.INCREASES[4][200], increase(LOSSY, 200, percent))
    for percent, value in published.LOSSY_CLASSICAL.items():
        yield Comparison(4, f"Classical at 200 KiB, p{percent}", value, time(CLASSICAL, LOSSY, percent))
    for percent, value in published.LOSSY_POST_QUANTUM.items():
        yield Comparison(4, f"Post-quantum at 200 KiB, p{percent}", value, time(LARGE, LOSSY, percent))

    for (size, value), percent in product(
        [(0, published.JITTERY_HANDSHAKE), *published.INCREASES[5].items()], PERCENTS
    ):
        yield Comparison(5, f"Increase at {size} KiB, p{percent}", value, increase(JITTERY, size, percent))

    quantity = "Start of the 1 Mbit/s curve, taken as p10"
    yield Comparison(6, quantity, published.SLOW_CURVE_START, time(LARGE, SLOW_NEAR, 10))
    for name, link in (("5% loss", FAST_LOSSY), ("jitter", JITTERY)):
        yield Comparison(6, f"1 Gbit/s with {name}, p80", published.FAST_CURVES_P80, time(LARGE, link, 80))


def chain_cost_ratio(paper: PaperCells, percent: int) -> Estimate:
    """The time that the 16 KB chain adds over the time that the 8 KB chain adds.

    The three percentiles share the chance of a miss, and the ratio's extremes lie at their intervals' ends.
    """
    classical, small, large = (
        percentile(paper.pooled_handshakes(chain), percent, paper.tail / len(CHAINS)) for chain in CHAINS
    )
    if not all(map(math.isfinite, (*classical, *small, *large))):
        return UNSUPPORTED
    if small.low <= classical.high and classical.low <= small.high:  # the divisor could be zero
        return UNSUPPORTED
    value = (large.value - classical.value) / (small.value - classical.value)
    ends = [(c - a) / (b - a) for a, b, c in product(classical[1:], small[1:], large[1:])]
    return Estimate(value, min(ends), max(ends))


def _largest(estimates: list[Estimate]) -> Estimate:
    if any(math.isnan(one.value) for one in estimates):
        return UNSUPPORTED
    return Estimate(*map(max, zip(*estimates, strict=True)))


def comparison_table(rows: list[Comparison]) -> Table:
    return Table(
        ["Figure", "Quantity", "Published", "Ours (95% interval)", "Difference", "Verdict"],
        [
            [str(row.figure), row.quantity, row.published.text, _ours(row), _difference(row), row.verdict]
            for row in rows
        ],
        text_columns=2,
    )


def _ours(row: Comparison) -> str:
    if row.published.unit == "x":
        return with_interval(row.ours, "{:.2f}".format, "x")
    return increase_text(row.ours) if row.published.unit == "%" else time_text(row.ours)


def _difference(row: Comparison) -> str:
    if not math.isfinite(row.ours.value):
        return ""
    difference, value = row.published.difference(row.ours.value), row.published.value
    if value is None and difference == 0:
        return "inside"
    if value is not None and row.published.unit == " ms":
        return f"{signed_milliseconds(difference)} ms ({signed_percent(100 * difference / value)}%)"
    return f"{signed_percent(difference)} points" if row.published.unit == "%" else f"{difference:+z.2f}"
