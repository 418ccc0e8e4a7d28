"""The transfer size from which an arm's increase stays small."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lastbyte.analysis.axes import describe, split_by
from lastbyte.analysis.intervals import Estimate
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import read_estimate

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
    found = []
    for arm, cells in study.compared.sort_values("transfer_bytes").groupby("arm", observed=True):
        for every_size in sorted(split_by(cells, study.link_axes), key=lambda link: link["point"].min()):
            known = np.flatnonzero(every_size["ttlb_p50_increase_pct"].notna())
            if len(known) < 2:
                continue
            # An unknown increase between known ones stays in: nothing is claimed across it.
            link = every_size.iloc[known[0] : known[-1] + 1]
            sizes, largest = link["transfer_bytes"], link.iloc[-1]
            found.append(
                Threshold(
                    arm=str(arm),
                    link=describe(largest, study.link_axes),
                    from_bytes=_stays_under_from(sizes, link["ttlb_p50_increase_pct"]),
                    surely_from_bytes=_stays_under_from(sizes, link["ttlb_p50_increase_high_pct"]),
                    smallest_bytes=int(sizes.iloc[0]),
                    largest_bytes=int(sizes.iloc[-1]),
                    at_largest=read_estimate(largest, "increase"),
                )
            )
    return found


def _stays_under_from(sizes: pd.Series, increases: pd.Series) -> int | None:
    last_run = int(np.cumprod(increases.to_numpy()[::-1] < THRESHOLD_PCT).sum())
    return int(sizes.iloc[-last_run]) if last_run else None
