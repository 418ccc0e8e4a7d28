"""The transfer size from which an arm's increase stays small."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile

from lastbyte.analysis.axes import columns_of, describe, value_of
from lastbyte.analysis.intervals import Estimate
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import each_row, estimate_columns, read_estimate

THRESHOLD_PCT = 10


@dataclass(frozen=True)
class Threshold:
    """For one arm on one link. Sizes are None where even the largest transfer does not qualify."""

    arm: str
    link: str
    from_bytes: int | None  # the median's increase is under the threshold here and at every larger size
    surely_from_bytes: int | None  # so is the top of its interval
    smallest_bytes: int
    largest_bytes: int
    at_largest: Estimate


def thresholds(study: Study) -> list[Threshold]:
    """One for each arm and link with a known increase at two sizes or more."""
    columns = ["point", "transfer_bytes", *columns_of(study.link_axes), *estimate_columns("increase")]
    found = []
    for arm, cells in study.compared.sort_values("transfer_bytes").groupby("arm", observed=True):
        # Plain rows, as thousands of small frames are slow.
        links = defaultdict(list)
        for cell in each_row(cells[columns]):
            links[tuple(value_of(getattr(cell, axis.column)) for axis in study.link_axes)].append(cell)
        for every_size in sorted(links.values(), key=lambda link: min(cell.point for cell in link)):
            increases = [read_estimate(cell, "increase") for cell in every_size]
            known = [place for place, increase in enumerate(increases) if not math.isnan(increase.value)]
            if len(known) < 2:
                continue
            # An unknown increase between known ones stays in: nothing is claimed across it.
            link, increases = every_size[known[0] : known[-1] + 1], increases[known[0] : known[-1] + 1]
            sizes = [int(cell.transfer_bytes) for cell in link]
            found.append(
                Threshold(
                    arm=str(arm),
                    link=describe(link[-1], study.link_axes),
                    from_bytes=_stays_under_from(sizes, [each.value for each in increases]),
                    surely_from_bytes=_stays_under_from(sizes, [each.high for each in increases]),
                    smallest_bytes=sizes[0],
                    largest_bytes=sizes[-1],
                    at_largest=increases[-1],
                )
            )
    return found


def _stays_under_from(sizes: list[int], increases: list[float]) -> int | None:
    last_run = len(list(takewhile(lambda increase: increase < THRESHOLD_PCT, reversed(increases))))
    return sizes[-last_run] if last_run else None
