"""The stopping rule of a sweep's `precision`."""

import math
from collections.abc import Mapping

from lastbyte.analysis.intervals import Estimate, Times, percentile, rank

_FIRST_LOOK = 50
_GROWTH = 1.5
# Stopping as soon as the 95% interval looks narrow would favour intervals that are too narrow by chance.
_STOPPING_TAIL = 0.005


def next_target(ttlb_ms_by_arm: Mapping[str, Times], precision_pct: float, limit: int) -> int | None:
    """The count of samples that all arms of one point are to reach next, or None to stop.

    The arrays have equal lengths, and failures are infinite. The rule looks only at fixed counts, so an
    interrupted run decides as an unbroken one does.
    """
    size = min(map(len, ttlb_ms_by_arm.values()))
    if size >= limit:
        return None
    look = _FIRST_LOOK
    while look < size:
        look = math.ceil(look * _GROWTH)
    if look == size:
        medians = (percentile(rank(times), 50, _STOPPING_TAIL) for times in ttlb_ms_by_arm.values())
        if all(is_settled(median, precision_pct) for median in medians):
            return None
        look = math.ceil(look * _GROWTH)
    return min(look, limit)


def is_settled(median: Estimate, precision_pct: float) -> bool:
    """Whether more samples are needless: the median is known well enough, or is known to be a failure."""
    if math.isinf(median.value):
        return math.isinf(median.low)
    return max(median.value - median.low, median.high - median.value) <= median.value * precision_pct / 100
