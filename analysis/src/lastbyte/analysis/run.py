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
from lastbyte.analysis.intervals import TAIL, Times
from lastbyte.analysis.precision import stopping_tail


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
            cells = _planned_cells(manifest["sweep"])
        except (KeyError, TypeError, ValueError) as error:
            raise FolderError(f"{folder.manifest_path} does not describe its sweep ({error!r})") from None
        samples = pd.concat(_by_cell(batch, cells) for batch in folder.iter_samples())
        if strays := (samples["cell"] >= len(cells)).sum():
            raise FolderError(
                f"{strays:,} samples in {folder.path} are of cells that its manifest does not list: "
                "remove the files under samples/ that came from another run"
            )
        if doubles := samples.duplicated(["cell", "sample"]).sum():
            raise FolderError(
                f"{doubles:,} samples in {folder.path} are there twice: remove the copied files under "
                "samples/"
            )
        for name, kind in SAMPLE_COLUMNS.items():
            if kind == "category" and name in samples:
                samples[name] = _sorted_categories(samples[name].astype("category"))
        cells["arm"] = cells["arm"].cat.set_categories(list(manifest["sweep"]["arms"]))
        cells["point"] = _number_rows(cells, POINT_COLUMNS)
        return cls(manifest, cells, samples.sort_values(["cell", "sample"], ignore_index=True))

    @property
    def sweep(self) -> dict[str, Any]:
        sweep: dict[str, Any] = self.manifest["sweep"]
        return sweep

    @property
    def jitter_is_rtt_deviation(self) -> bool:
        """In older folders, half of `jitter_ms` is netem's own parameter in each direction."""
        return bool(self.manifest.get("jitter_is_rtt_deviation"))

    @cached_property
    def arms(self) -> list[str]:
        return list(self.cells["arm"].unique().sort_values())

    @property
    def baseline(self) -> str:
        return str(self.sweep["baseline"])

    @cached_property
    def tail(self) -> float:
        """What to ask of an interval, for it to miss on either side at most 2.5% of the time."""
        return TAIL if self.sweep["precision_pct"] is None else stopping_tail(self.sweep["samples"])

    @cached_property
    def arm_settings(self) -> pd.DataFrame:
        """A row an arm. A setting that shares its name with a measurement gets the prefix `requested_`."""
        rows = []
        for arm in self.arms:
            as_built = {name: self.manifest["chains"][arm][name] for name in ("signature", "chain_bytes")}
            rows.append(self.sweep["arms"][arm] | as_built)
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


def _by_cell(samples: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Puts the number of each sample's cell in place of the many columns that describe it."""
    number = _number_rows(samples, CELL_COLUMNS)
    found = samples.loc[np.unique(number, return_index=True)[1], list(CELL_COLUMNS)]
    cell_of_found = _number_rows(pd.concat([cells, found]), CELL_COLUMNS)[len(cells) :]
    return samples.drop(columns=list(CELL_COLUMNS)).assign(cell=cell_of_found[number]).copy()


def _sorted_categories(column: pd.Series) -> pd.Series:
    """Or their order would depend on how the samples were saved."""
    return column.cat.reorder_categories(column.cat.categories.sort_values())


def _number_rows(frame: pd.DataFrame, columns: dict[str, str]) -> np.ndarray:
    """Equal rows get equal numbers, in the order of their first appearance."""
    return frame.groupby(list(columns), dropna=False, sort=False, observed=True).ngroup().to_numpy()


def _scalar(setting: object) -> object:
    return " ".join(map(str, setting)) if isinstance(setting, list) else setting
