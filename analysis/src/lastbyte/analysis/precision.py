"""The stopping rule of a sweep's `precision`."""

import math
from collections.abc import Mapping

from lastbyte.analysis.intervals import TAIL, Estimate, Times, percentile, rank

_FIRST_LOOK = 50
_GROWTH = 1.5


def next_target(ttlb_ms_by_arm: Mapping[str, Times], precision_pct: float, limit: int) -> int | None:
    """The count of samples that all arms of one point are to reach next, or None to stop.

    The arrays have equal lengths, and failures are infinite. The rule looks only at fixed counts, so an
    interrupted run decides as an unbroken one does.
    """
    size, looks = min(map(len, ttlb_ms_by_arm.values())), _looks(limit)
    if size in looks:
        medians = (percentile(rank(times), 50, stopping_tail(limit)) for times in ttlb_ms_by_arm.values())
        if all(is_settled(median, precision_pct) for median in medians):
            return None
    return next((look for look in looks if look > size), None)


def stopping_tail(limit: int) -> float:
    """The looks share the chance of a miss, so an interval holds at whichever of them the run stops.

    An ordinary interval would not: a run tends to stop just when chance has made it too narrow.
    """
    return TAIL / len(_looks(limit))


def is_settled(median: Estimate, precision_pct: float) -> bool:
    """Whether more samples are needless: the median is known well enough, or is known to be a failure."""
    if math.isinf(median.value):
        return math.isinf(median.low)
    return max(median.value - median.low, median.high - median.value) <= median.value * precision_pct / 100


def _looks(limit: int) -> list[int]:
    looks = [min(_FIRST_LOOK, limit)]
    while looks[-1] < limit:
        looks.append(min(math.ceil(looks[-1] * _GROWTH), limit))
    return looks
