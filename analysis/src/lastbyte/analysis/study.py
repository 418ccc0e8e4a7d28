"""A run with its summary: what the answer, tables and figures are made from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from lastbyte.analysis.axes import TRANSFER, varying_axes
from lastbyte.analysis.intervals import Times
from lastbyte.analysis.run import Run
from lastbyte.analysis.summary import summarize
from lastbyte.schema.setting import Setting


@dataclass(frozen=True)
class Study:
    run: Run
    cells: pd.DataFrame  # the run's cells with their summary, by point and then by arm

    @classmethod
    def load(cls, path: Path, baseline: str | None = None) -> Self:
        return cls.of(Run.load(path, baseline))

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(run, run.cells.join(summarize(run, ("ttlb", "handshake"))).sort_values(["point", "arm"]))

    @cached_property
    def populations(self) -> dict[str, Self]:
        """None of a run that has only one."""
        parts = self.run.by_population().items() if len(self.run.sweep.populations) > 1 else []
        return {name: self.of(part) for name, part in parts if name and part is not self.run}

    @cached_property
    def points(self) -> pd.DataFrame:
        return self.cells.drop_duplicates("point")

    @cached_property
    def axes(self) -> list[Setting]:
        """Those that vary."""
        return varying_axes(self.points)

    @property
    def link_axes(self) -> list[Setting]:
        return [axis for axis in self.axes if axis is not TRANSFER]

    @cached_property
    def baseline_at(self) -> dict[Any, Any]:
        """The baseline's cell, by point."""
        return {cell.point: cell for cell in self.cells[self.cells["arm"] == self.run.baseline].itertuples()}

    @cached_property
    def compared(self) -> pd.DataFrame:
        """The cells of other arms, at points where the baseline runs too."""
        return self.cells[
            (self.cells["arm"] != self.run.baseline) & self.cells["point"].isin(self.baseline_at)
        ]

    @cached_property
    def ttlb_ms(self) -> list[Times]:
        return self.run.times("ttlb_ms")

    @cached_property
    def plain_arms(self) -> list[str]:
        """Those with an ordinary full handshake under the point's own conditions."""
        samples = self.run.samples
        unusual_cells = samples.loc[(samples["hello_retry"] | samples["resumed"]).fillna(False), "cell"]
        unusual = set(self.run.cells.loc[unusual_cells.unique(), "arm"])
        unusual |= {
            name for name, arm in self.run.sweep.arms.items() if arm.client_signature or arm.overrides
        }
        return [arm for arm in self.run.arms if arm not in unusual]

    @cached_property
    def arms(self) -> pd.DataFrame:
        """A row an arm: its settings, and what its handshake typically takes."""
        by_arm = self.cells.groupby("arm", observed=True)
        typical = by_arm[["handshake_bytes_up", "handshake_bytes_down"]].median()
        return self.run.arm_settings.join(typical)
