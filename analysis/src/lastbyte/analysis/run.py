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
from lastbyte.analysis.precision import Rule, cell_tail, rules_of

# The connection worked, but not as its arm asked, so none of its times are the arm's.
_NOT_AS_ASKED = r"wrong_(?!length)"
_LONGEST_HTTP_HEADER = 64


@dataclass(frozen=True)
class Run:
    manifest: dict[str, Any]
    cells: pd.DataFrame  # `point` and CELL_COLUMNS, indexed from 0; those with no sample yet too
    samples: pd.DataFrame  # `cell` and the other SAMPLE_COLUMNS, sorted by cell and sample
    baseline: str

    @classmethod
    def load(cls, path: Path | str, baseline: str | None = None) -> Self:
        folder = ResultFolder(Path(path))
        manifest = folder.read_manifest()
        arms = manifest["sweep"]["arms"]
        if baseline is not None and baseline not in arms:
            raise FolderError(f"{folder.path} has no arm {baseline}: pick a baseline from {', '.join(arms)}")
        try:
            cells = _planned_cells(manifest["sweep"])
        except (OverflowError, TypeError, ValueError) as error:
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
        samples = samples.sort_values(["cell", "sample"], ignore_index=True)
        _complete_rejected_early_data(samples, cells, arms)
        for name, kind in SAMPLE_COLUMNS.items():
            if kind == "category" and name in samples:
                samples[name] = _sorted_categories(samples[name].astype("category"))
        cells["arm"] = cells["arm"].cat.set_categories(list(arms))
        cells["point"] = _number_rows(cells, POINT_COLUMNS)
        return cls(manifest, cells, samples, baseline or manifest["sweep"]["baseline"])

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

    @cached_property
    def counts(self) -> list[int]:
        """Of each cell's samples."""
        return list(map(int, np.bincount(self.samples["cell"], minlength=len(self.cells))))

    @cached_property
    def rules(self) -> list[list[Rule]]:
        """Of each cell."""
        cells = ((point, arm) for point in self.sweep["points"] for arm in point["arms"])
        return [rules_of(self.sweep, *cell, count) for cell, count in zip(cells, self.counts, strict=True)]

    @cached_property
    def tails(self) -> list[float]:
        """What to ask of each cell's intervals, for them to miss on either side at most 2.5% of the time."""
        return list(map(cell_tail, self.rules, self.counts))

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

    def of_each_sample(self, by_cell: pd.Series) -> np.ndarray:
        return np.asarray(by_cell.to_numpy()[self.samples["cell"]])

    def reached(self, metric: str) -> pd.Series:
        """Whether each sample got as far as this time, whatever became of it later."""
        status: pd.Series = self.samples["status"]
        if metric == "ttlb_ms":
            return status == "ok"
        not_as_asked = status.cat.categories[status.cat.categories.astype("str").str.match(_NOT_AS_ASKED)]
        # With no transfer, the handshake is all there is to fail.
        failed_later: pd.Series = (
            (self.samples[metric] <= 1000 * self.sweep["timeout_s"])
            & ~status.isin(not_as_asked)
            & self.of_each_sample(self.cells["transfer_bytes"] > 0)
        )
        return (status == "ok") | failed_later

    def times(self, metric: str) -> list[Times]:
        """One time column, split by cell. A time that was not reached is infinite."""
        times = self.samples[metric].where(self.reached(metric)).fillna(np.inf).to_numpy()
        return np.split(times, np.searchsorted(self.samples["cell"], self.cells.index[1:]))

    @cached_property
    def unsaved_last_bytes(self) -> pd.DataFrame:
        """The samples that `_complete_rejected_early_data` could not give their last time."""
        return self.samples[self.reached("ttlb_ms") & self.samples["ttlb_ms"].isna()]


def _planned_cells(sweep: dict[str, Any]) -> pd.DataFrame:
    rows = [{**point, "arm": arm} for point in sweep["points"] for arm in point["arms"]]
    return pd.DataFrame(rows)[list(CELL_COLUMNS)].astype(CELL_COLUMNS)


def _complete_rejected_early_data(samples: pd.DataFrame, cells: pd.DataFrame, arms: dict[str, Any]) -> None:
    """Release 0.1.0 saved these as failures, with no last byte. In a lone record, it came with the first."""
    rejected = (samples["status"] == "wrong_early_data") & ~samples["early_data_accepted"].fillna(True)
    if not rejected.any():
        return
    own = cells.loc[samples.loc[rejected, "cell"]]
    record_bytes = pd.to_numeric(
        [arms[arm]["record_size"].removesuffix(" B") for arm in own["arm"]], "coerce"
    )
    one_record = own["transfer_bytes"].to_numpy() + _LONGEST_HTTP_HEADER <= record_bytes
    samples.loc[rejected, "ttlb_ms"] = samples.loc[rejected, "ttfb_ms"].where(one_record)
    samples["status"] = samples["status"].astype("str").mask(rejected, "ok")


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
    """A path may hold bytes that are not UTF-8, which no table can."""
    if not isinstance(setting, str | list | dict):
        return setting
    text = " ".join(map(str, setting)) if isinstance(setting, list) else str(setting)
    return text.encode(errors="backslashreplace").decode()
