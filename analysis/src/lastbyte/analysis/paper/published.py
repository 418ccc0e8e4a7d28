"""The published values, and the rule that judges ours against them."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from lastbyte.analysis.intervals import Estimate
from lastbyte.schema.spelling import plain_number

Unit = Literal["%", " ms", "x"]

CITATION = (
    "Kampanakis and Childs-Klein, “The impact of data-heavy, post-quantum TLS 1.3 on the Time-To-Last-Byte "
    "of real-world connections” (MADweb 2024, IACR ePrint 2024/176)"
)

_STATED_PCT = 5
_ROUNDED_PCT = 10
_ROUNDING_POINTS = 0.5
RULE = (
    f"Each published value stands for a band: a stated time within {_STATED_PCT}%; a rounded value within "
    f"{_ROUNDED_PCT}% of itself, and a rounded percentage at least within {_ROUNDING_POINTS} points; a "
    "range or a bound as it is. Ours agrees if its whole 95% interval lies in the band, is compatible if "
    "the two overlap, and differs if they do not."
)


class Verdict(StrEnum):
    AGREES = "agrees"
    COMPATIBLE = "compatible"
    DIFFERS = "differs"
    UNKNOWN = "too few samples"


@dataclass(frozen=True)
class Published:
    text: str
    unit: Unit
    low: float
    high: float
    value: float | None = None  # None for a range or a bound

    def verdict(self, ours: Estimate) -> Verdict:
        if math.isnan(ours.value):
            return Verdict.UNKNOWN
        if ours.high < self.low or ours.low > self.high:
            return Verdict.DIFFERS
        return Verdict.AGREES if self.low <= ours.low and ours.high <= self.high else Verdict.COMPATIBLE

    def difference(self, ours: float) -> float:
        """From the value, or else from the nearest point of the range."""
        return ours - (min(max(ours, self.low), self.high) if self.value is None else self.value)


def stated_ms(value: float) -> Published:
    margin = value * _STATED_PCT / 100
    return Published(f"{plain_number(value)} ms", " ms", value - margin, value + margin, value)


def rounded(word: str, value: float, unit: Unit) -> Published:
    margin = max(value * _ROUNDED_PCT / 100, _ROUNDING_POINTS if unit == "%" else 0)
    return Published(
        f"{word} {plain_number(value)}{unit}".strip(), unit, value - margin, value + margin, value
    )


def between_pct(low: float, high: float) -> Published:
    return Published(f"{low} to {high}%", "%", low, high)


def under_pct(high: float) -> Published:
    return Published(f"under {high}%", "%", -math.inf, high)


PERCENTS = (50, 75, 90)

CHAIN_COST_RATIO = rounded("almost", 2, "x")  # Figure 1
# The increase by figure and transfer size in KiB, at all three percentiles.
INCREASES = {
    2: {0: rounded("about", 3, "%"), 200: rounded("about", 1, "%")},
    3: {0: rounded("about", 33, "%"), 200: rounded("about", 6, "%")},
    4: {200: between_pct(20, 30)},
    5: {200: between_pct(4, 5)},
}
FAST_BOUND = under_pct(5)  # the abstract, for Figure 2's link
SLOW_HANDSHAKE = rounded("", 32, "%")  # the abstract, for Figure 3's link
SLOW_BOUND = under_pct(15)  # from 50 KiB
JITTERY_HANDSHAKE = Published("high (taken as over 5%)", "%", 5, math.inf)
SLOW_CLASSICAL = stated_ms(2364)  # at 200 KiB, as are all below
LOSSY_CLASSICAL = dict(zip(PERCENTS, map(stated_ms, (4644, 7093, 10178)), strict=True))
LOSSY_POST_QUANTUM = dict(zip(PERCENTS, map(stated_ms, (6010, 8883, 12378)), strict=True))
SLOW_CURVE_START = rounded("near", 2000, " ms")
FAST_CURVES_P80 = rounded("near", 1000, " ms")
