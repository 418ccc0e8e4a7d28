"""A result folder in memory: its cells in the sweep's order, and each cell's samples."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from lastbyte.analysis.columns import CELL_COLUMNS, POINT_COLUMNS, SAMPLE_COLUMNS
from lastbyte.analysis.errors import FolderError
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.intervals import Times


@dataclass(frozen=True)
class Run:
    manifest: dict[str, Any]
    cells: pd.DataFrame  # `point` and CELL_COLUMNS, indexed from 0; those with no sample yet too
    samples: pd.DataFrame  # `cell` and the other SAMPLE_COLUMNS, sorted by cell and sample

    @classmethod
    def load(cls, path: Path | str) -> Self:
        folder = ResultFolder(Path(path))
        manifest = folder.read_manifest()
        try:
            planned = _planned_cells(manifest["sweep"])
        except (KeyError, TypeError, ValueError) as error:
            raise FolderError(f"{folder.manifest_path} does not describe its sweep ({error!r})") from None
        samples = folder.read_samples()
        found_number = _number_rows(samples, CELL_COLUMNS)
        found = samples.loc[np.unique(found_number, return_index=True)[1], list(CELL_COLUMNS)]
        # The manifest gives the order; a cell that it does not list comes last.
        both = pd.concat([planned, found], ignore_index=True).astype(CELL_COLUMNS)
        number = _number_rows(both, CELL_COLUMNS)
        cells = both.iloc[np.unique(number, return_index=True)[1]].reset_index(drop=True)
        arms = dict.fromkeys([*manifest["sweep"]["arms"], *cells["arm"]])
        cells["arm"] = cells["arm"].cat.set_categories(list(arms))
        cells["point"] = _number_rows(cells, POINT_COLUMNS)
        samples = samples.drop(columns=list(CELL_COLUMNS)).assign(cell=number[len(planned) :][found_number])
        return cls(manifest, cells, samples.sort_values(["cell", "sample"], ignore_index=True))

    @property
    def sweep(self) -> dict[str, Any]:
        sweep: dict[str, Any] = self.manifest["sweep"]
        return sweep

    @cached_property
    def arms(self) -> list[str]:
        return list(self.cells["arm"].unique().sort_values())

    @property
    def baseline(self) -> str:
        return str(self.sweep["baseline"])

    @cached_property
    def arm_settings(self) -> pd.DataFrame:
        """A row an arm. A setting that shares its name with a measurement gets the prefix `requested_`."""
        rows = []
        for arm in self.arms:
            chain = self.manifest["chains"].get(arm, {})
            as_built = {name: chain.get(name) for name in ("signature", "chain_bytes")}
            rows.append(self.sweep["arms"].get(arm, {}) | as_built)
        settings = pd.DataFrame(rows, index=self.arms, dtype=object).map(_scalar).convert_dtypes()
        return settings.rename(columns={name: f"requested_{name}" for name in SAMPLE_COLUMNS})

    def described_cells(self) -> pd.DataFrame:
        """Each cell's arm, point and arm settings."""
        settings = self.arm_settings.loc[self.cells["arm"]].reset_index(drop=True)
        texts = settings.select_dtypes(["string", "object"]).columns
        return self.cells[list(CELL_COLUMNS)].join(settings.astype(dict.fromkeys(texts, "category")))

    def times(self, metric: str) -> list[Times]:
        """One time column, split by cell. A failed sample is infinitely slow."""
        times = np.where(self.samples["status"] == "ok", self.samples[metric], np.inf)
        return np.split(times, np.searchsorted(self.samples["cell"], self.cells.index[1:]))


def _planned_cells(sweep: dict[str, Any]) -> pd.DataFrame:
    rows = [{**point, "arm": arm} for point in sweep["points"] for arm in point["arms"]]
    return pd.DataFrame(rows)[list(CELL_COLUMNS)].astype(CELL_COLUMNS)


def _number_rows(frame: pd.DataFrame, columns: dict[str, str]) -> np.ndarray:
    """Equal rows get equal numbers, in the order of their first appearance."""
    return frame.groupby(list(columns), dropna=False, sort=False, observed=True).ngroup().to_numpy()


def _scalar(setting: object) -> object:
    return " ".join(map(str, setting)) if isinstance(setting, list) else setting
