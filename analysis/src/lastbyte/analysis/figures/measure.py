"""What the figures of a run plot: increases where there is a baseline to compare with, or else times."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from lastbyte.analysis.figures.panels import PENS, Pen, short_name
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import estimate_columns
from lastbyte.analysis.wording import spread


@dataclass(frozen=True)
class Plotted:
    cells: pd.DataFrame
    is_increase: bool
    baseline: str

    @property
    def label(self) -> str:
        return "TTLB increase (%)" if self.is_increase else "TTLB (ms)"

    def meaning(self, statistic: str = "median") -> str:
        over = f"increase over {short_name(self.baseline)} in the " if self.is_increase else ""
        return f"{over}{statistic} time to last byte"

    @property
    def arms(self) -> list[str]:
        return list(self.cells["arm"].unique().sort_values())

    def columns(self, percent: int = 50) -> list[str]:
        return estimate_columns("increase" if self.is_increase else "time", percent=percent)


def plotted(study: Study) -> Plotted:
    """Leaves out the points at which nothing is known."""
    is_increase = bool(study.compared["ttlb_p50_increase_pct"].notna().any())
    cells = study.compared if is_increase else study.cells
    known = cells["ttlb_p50_increase_pct" if is_increase else "ttlb_p50_ms"].abs() < float("inf")
    return Plotted(cells[cells["point"].isin(cells.loc[known, "point"])], is_increase, study.run.baseline)


def arm_pens(study: Study) -> dict[str, Pen]:
    """The same in every figure. Of too many arms, those kept range from the fastest to the slowest."""
    others = [arm for arm in study.run.arms if arm != study.run.baseline]
    if len(others) >= len(PENS):
        cost = study.compared.groupby("arm", observed=True)["ttlb_p50_increase_pct"].median()
        others = spread(list(cost.reindex(others).sort_values().index), len(PENS) - 1)
    return dict(zip([study.run.baseline, *others], PENS, strict=False))


def selection_note(shown: Sequence[object], available: int, plural: str) -> str:
    return f" Shown: {len(shown):,} of {available:,} {plural}." if len(shown) < available else ""
