"""Which arms the samples can tell apart."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np

from lastbyte.analysis.axes import describe
from lastbyte.analysis.intervals import Estimate
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import HEADLINE_PERCENTS, each_row, estimates, read_estimate
from lastbyte.analysis.wording import listed, printable

_CALIBRATION_ERROR = 0.1  # of modelled CPU time; identical arms were seen to differ by 3%
_MOST_ARMS_IN_PAIRS = 8
_MOST_NAMES = 12


class Verdict(Enum):
    SLOWER = "slower"
    NOT_APART = "not apart"
    FASTER = "faster"
    UNKNOWN = "unknown"


def verdict(study: Study, cell: Any, percent: int = 50) -> Verdict:
    """Against the baseline."""
    return _judge(study, read_estimate(cell, "added", percent=percent), cell, study.baseline_at[cell.point])


def _judge(study: Study, added: Estimate, *cells: Any) -> Verdict:
    # All samples of an arm share its calibration, so no number of them shows that calibration's error.
    cpu_ms = max(np.nan_to_num([cell.client_cpu_ms + cell.server_cpu_ms for cell in cells]))
    doubt_ms = 0 if study.run.manifest.real_time else _CALIBRATION_ERROR * cpu_ms
    if added.low > doubt_ms:
        return Verdict.SLOWER
    if added.high < -doubt_ms:
        return Verdict.FASTER
    return Verdict.NOT_APART if math.isfinite(added.value) else Verdict.UNKNOWN


def not_apart(study: Study) -> Iterator[str]:
    is_one_point = len(study.points) == 1
    arms_at = _unsure_percentiles(study) if is_one_point else _unsure_points(study)
    if cases := [f"{listed(arms, _MOST_NAMES)} at {where}" for where, arms in arms_at.items()]:
        what = "" if is_one_point else " in the median"
        more = "; and more" if len(cases) > _MOST_NAMES else ""
        yield (
            f"Not measurably apart from {printable(study.run.baseline)}{what}: "
            f"{'; '.join(cases[:_MOST_NAMES])}{more}."
        )
    if is_one_point and len(study.compared) <= _MOST_ARMS_IN_PAIRS and (pairs := [*_pairs_not_apart(study)]):
        yield f"Not measurably apart from each other at p50: {'; '.join(pairs)}."


def _unsure_percentiles(study: Study) -> dict[str, list[str]]:
    arms_at = defaultdict(list)
    for cell in each_row(study.compared):
        unsure = [f"p{each}" for each in HEADLINE_PERCENTS if verdict(study, cell, each) is Verdict.NOT_APART]
        if unsure:
            arms_at[listed(unsure)].append(printable(cell.arm))
    return arms_at


def _pairs_not_apart(study: Study) -> Iterator[str]:
    cells = list(each_row(study.compared))
    for later, one in enumerate(cells[:-1], start=1):
        against_one = estimates(replace(study.run, baseline=one.arm), percents=[50])
        for other in cells[later:]:
            added = read_estimate(against_one.loc[other.Index], "added")
            if _judge(study, added, one, other) is Verdict.NOT_APART:
                yield f"{printable(one.arm)} and {printable(other.arm)}"


def _unsure_points(study: Study) -> dict[str, list[str]]:
    arms_at = defaultdict(list)
    for arm, cells in study.compared.groupby("arm", observed=True):
        unsure = [cell for cell in each_row(cells) if verdict(study, cell) is Verdict.NOT_APART]
        if len(unsure) == 1:
            arms_at[describe(unsure[0], study.axes)].append(printable(arm))
        elif unsure:
            arms_at[f"{len(unsure):,} of {len(cells):,} points"].append(printable(arm))
    return arms_at
