"""When a cell's sampling stops, and what that asks of its intervals."""

import math
from collections.abc import Mapping, Sequence

from lastbyte.analysis.intervals import TAIL, Estimate, Times, percentile, rank
from lastbyte.schema.sampling import Rule

_FIRST_LOOK = 50
_GROWTH = 1.5


def followed(rules: Sequence[Rule], count: int) -> list[Rule]:
    """Those that gave the cell a sample. The others have no say in its statistics."""
    return [rule for rule in rules if rule.after < count]


def cell_tail(rules: Sequence[Rule], count: int) -> float:
    """The chance of a miss is shared among all the counts at which these rules could have left the cell."""
    earlier = stops = {0}
    for rule in followed(rules, count):
        earlier = stops if rule.after >= min(stops) else {rule.after}  # else it was interrupted
        stops = {max(one, other) for one in earlier for other in _stops(rule)}
    return TAIL / (len(stops) if count >= min(stops) else max(len(stops), len(earlier)))


def next_target(ttlb_ms_by_arm: Mapping[str, Times], precision_pct: float, limit: int) -> int | None:
    """The count of samples that all arms of one point are to reach next, or None to stop.

    The arrays have equal lengths, and failures are infinite. The rule looks only at fixed counts, so an
    interrupted run decides as an unbroken one does.
    """
    size = min(map(len, ttlb_ms_by_arm.values()))
    if size in looks(limit):
        medians = (percentile(rank(times), 50, stopping_tail(limit)) for times in ttlb_ms_by_arm.values())
        if all(is_settled(median, precision_pct) for median in medians):
            return None
    return next((look for look in looks(limit) if look > size), None)


def stopping_tail(limit: int) -> float:
    """The looks share the chance of a miss, so an interval holds at whichever of them the run stops.

    An ordinary interval would not: a run tends to stop just when chance has made it too narrow.
    """
    return TAIL / len(looks(limit))


def is_settled(median: Estimate, precision_pct: float) -> bool:
    """Whether more samples are needless: the median is known well enough, or is known to be a failure."""
    if math.isinf(median.value):
        return math.isinf(median.low)
    return max(median.value - median.low, median.high - median.value) <= median.value * precision_pct / 100


def _stops(rule: Rule) -> list[int]:
    return looks(rule.samples) if rule.precision_pct or rule.gated else [rule.samples]


def looks(limit: int) -> list[int]:
    """The counts of samples at which a run that may stop early decides whether to."""
    counts = [min(_FIRST_LOOK, limit)]
    while counts[-1] < limit:
        counts.append(min(math.ceil(counts[-1] * _GROWTH), limit))
    return counts
