"""A result folder in memory: its cells in the sweep's order, and each cell's samples."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from lastbyte.analysis.columns import CELL_COLUMNS, CONDITION_COLUMNS, SAMPLE_COLUMNS
from lastbyte.analysis.errors import FolderError
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.intervals import Ranks, Times
from lastbyte.analysis.manifest import Manifest, SweepRecord
from lastbyte.analysis.precision import cell_tail
from lastbyte.schema.arm import ARM_SETTINGS, Arm
from lastbyte.schema.conditions import CONDITIONS, Conditions
from lastbyte.schema.names import ALL
from lastbyte.schema.sampling import Rule

# The connection worked, but not as its arm asked, so none of its times are the arm's.
_NOT_AS_ASKED = r"wrong_(?!length)"
_OWN_COLUMNS = {name: kind for name, kind in SAMPLE_COLUMNS.items() if name not in CELL_COLUMNS}
_MAY_BE_EMPTY = {name: kind.replace("int", "Int") for name, kind in CONDITION_COLUMNS.items()}


@dataclass(frozen=True)
class Run:
    """In a run of populations a cell is an arm. Its conditions are empty, as each sample has its own."""

    manifest: Manifest
    cells: pd.DataFrame  # CELL_COLUMNS with the point's own conditions; those with no sample yet too
    cells_as_met: pd.DataFrame  # the same, with each arm's own conditions in place of its point's
    samples: pd.DataFrame  # `cell` and the other SAMPLE_COLUMNS, sorted by cell and sample
    baseline: str
    tails: list[
        float
    ]  # what to ask of each cell's intervals, to miss on either side at most 2.5% of the time

    @classmethod
    def load(cls, path: Path | str, baseline: str | None = None) -> Self:
        folder = ResultFolder(Path(path))
        manifest = folder.read_manifest()
        sweep = manifest.sweep
        if baseline is not None and baseline not in sweep.arms:
            raise FolderError(f"{path} has no arm {baseline}: pick a baseline from {', '.join(sweep.arms)}")
        try:
            cells, as_met = _planned_cells(sweep, as_met=False), _planned_cells(sweep, as_met=True)
        except (OverflowError, TypeError, ValueError) as error:
            raise FolderError(f"{folder.manifest_path} does not describe its sweep ({error!r})") from None
        drawn = CONDITION_COLUMNS if sweep.populations else {}
        known = as_met.drop(columns=list(drawn))
        samples = pd.concat(_by_cell(batch, known) for batch in folder.iter_samples(manifest.columns))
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
        for each in CONDITIONS.values():
            if each.column in drawn and each.column not in samples:
                samples[each.column] = samples[each.follows] if each.follows else each.value_in_old_results
        samples = samples.reindex(columns=["cell", *drawn, *_OWN_COLUMNS]).astype(drawn | _OWN_COLUMNS)
        for name in samples.select_dtypes("category"):
            samples[name] = _sorted_categories(samples[name])
        tails = list(map(cell_tail, _rules(sweep), _counts(samples, cells)))
        return cls(manifest, cells, as_met, samples, baseline or sweep.baseline, tails)

    def only(self, chosen: pd.Series | np.ndarray) -> Self:
        """Some of the samples. Their intervals stay as wide as the whole run's stopping asks."""
        return replace(self, samples=self.samples[chosen].reset_index(drop=True))

    def can_have_first_byte(self) -> pd.Series:
        """With no transfer there is none, and the wire does not show that of other programs."""
        ours = [name for name, arm in self.sweep.arms.items() if not arm.runs_other_programs]
        timed: pd.Series = self.of_each_sample(self.cells["arm"].isin(ours)) & (
            self.link("transfer_bytes") > 0
        )
        return timed

    def measuring(self, metric: str) -> Self:
        """The samples that can have this time."""
        return self.only(self.can_have_first_byte()) if metric == "ttfb" else self

    def by_population(self) -> dict[str | None, Self]:
        """The whole run first."""
        names = [each.name for each in self.sweep.populations]
        parts: dict[str | None, Self] = {
            name: self.only(self.samples["population"] == name) for name in names
        }
        return {ALL: self, **parts} if parts else {None: self}

    @property
    def sweep(self) -> SweepRecord:
        return self.manifest.sweep

    @cached_property
    def arms(self) -> list[str]:
        return list(self.cells["arm"].unique().sort_values())

    @cached_property
    def counts(self) -> list[int]:
        """Of each cell's samples."""
        return _counts(self.samples, self.cells)

    @cached_property
    def rows(self) -> list[Ranks]:
        """Each cell's rows of `samples`."""
        return [np.arange(*ends) for ends in pairwise(accumulate(self.counts, initial=0))]

    @cached_property
    def rules(self) -> list[list[Rule]]:
        """Of each cell."""
        return _rules(self.sweep)

    @cached_property
    def baseline_of(self) -> dict[int, int]:
        """By cell, the baseline's cell at its point, if that is another one."""
        points, is_baseline = self.cells["point"].tolist(), (self.cells["arm"] == self.baseline).tolist()
        at = {point: cell for cell, point in enumerate(points) if is_baseline[cell]}
        return {cell: at[point] for cell, point in enumerate(points) if at.get(point, cell) != cell}

    def comparison_tail(self, cell: int) -> float:
        return min(self.tails[cell], self.tails[self.baseline_of[cell]])

    @cached_property
    def shared_rounds(self) -> dict[int, tuple[Ranks, Ranks]]:
        """By cell, its rows of `samples` and the baseline's, round by round.

        Only for a cell in which they are most of what the smaller of the two has.
        """
        numbers = self.samples["sample"].to_numpy()
        seeds = self.samples["seed"].to_numpy("int64", na_value=-1)
        shared = {}
        for cell, baseline in self.baseline_of.items():
            own, base = self.rows[cell], self.rows[baseline]
            _, first, second = np.intersect1d(numbers[own], numbers[base], True, return_indices=True)
            own, base = own[first], base[second]
            alike = (seeds[own] == seeds[base]) & (seeds[own] >= 0)
            if 2 * alike.sum() > min(self.counts[cell], self.counts[baseline]):
                shared[cell] = own[alike], base[alike]
        return shared

    @cached_property
    def arm_settings(self) -> pd.DataFrame:
        """A row an arm. A setting that shares its name with a measurement gets the prefix `requested_`."""
        rows = []
        for name in self.arms:
            arm, chain = self.sweep.arms[name], self.manifest.chains[name]
            asked = {key: each.to_column(getattr(arm, key)) for key, each in ARM_SETTINGS.items()}
            rows.append(asked | {"signature": chain.signature, "chain_bytes": chain.chain_bytes})
        types = {key: each.kind.dtype for key, each in ARM_SETTINGS.items()} | {"chain_bytes": "Int64"}
        settings = pd.DataFrame(rows, index=self.arms, dtype=object).astype(types)
        return settings.rename(columns={name: f"requested_{name}" for name in SAMPLE_COLUMNS})

    def described_cells(self) -> pd.DataFrame:
        """Each cell's arm, the conditions that it met, and its settings.

        Of drawn conditions, it has those in which all of its samples agree.
        """
        settings = self.arm_settings.loc[self.cells["arm"]].reset_index(drop=True)
        cells = self.cells_as_met
        if self.sweep.populations:
            drawn = self.samples.groupby("cell")[list(CONDITION_COLUMNS)]
            agreed = drawn.first().astype(_MAY_BE_EMPTY).where(drawn.nunique(dropna=False) == 1)
            cells = cells[["point", "arm"]].join(agreed)
        return cells.drop(columns="point").join(settings).assign(point=cells["point"])

    def of_each_sample(self, by_cell: pd.Series) -> np.ndarray:
        return np.asarray(by_cell.to_numpy()[self.samples["cell"]])

    def link(self, column: str) -> np.ndarray:
        """Of each sample, a condition that no arm can set for itself."""
        return (
            self.samples[column].to_numpy()
            if column in self.samples
            else self.of_each_sample(self.cells[column])
        )

    def met(self, column: str) -> Times:
        """Of each sample, a number that an arm may set for itself, or NaN where its transport has none."""
        if column in self.samples:
            return self.samples[column].to_numpy("float64", na_value=np.nan)
        return self.of_each_sample(self.cells_as_met[column].astype("float64"))

    def reached(self, metric: str) -> pd.Series:
        """Whether each sample got as far as this time, whatever became of it later."""
        status: pd.Series = self.samples["status"]
        if metric == "ttlb_ms":
            return status == "ok"
        not_as_asked = status.cat.categories[status.cat.categories.astype("str").str.match(_NOT_AS_ASKED)]
        # With no transfer, the handshake is all there is to fail.
        failed_later: pd.Series = (
            (self.samples[metric] <= 1000 * self.sweep.timeout_s)
            & ~status.isin(not_as_asked)
            & (self.link("transfer_bytes") > 0)
        )
        return (status == "ok") | failed_later

    def all_times(self, metric: str) -> Times:
        """One time column. A time that was not reached is infinite."""
        return self.samples[metric].where(self.reached(metric)).fillna(np.inf).to_numpy()

    def times(self, metric: str) -> list[Times]:
        """The same, split by cell."""
        return np.split(self.all_times(metric), np.cumsum(self.counts)[:-1])


def _rules(sweep: SweepRecord) -> list[list[Rule]]:
    return [rules for point in sweep.points for rules in point.rules.values()]


def _counts(samples: pd.DataFrame, cells: pd.DataFrame) -> list[int]:
    return list(map(int, np.bincount(samples["cell"], minlength=len(cells))))


def _stated(conditions: Conditions | None, arm: Arm | None) -> dict[str, object]:
    if conditions is None:
        return dict.fromkeys(CONDITION_COLUMNS) | (arm.overrides if arm else {})
    return vars(arm.meeting(conditions) if arm else conditions)


def _planned_cells(sweep: SweepRecord, *, as_met: bool) -> pd.DataFrame:
    """`as_met`: with each arm's own conditions in place of its point's."""
    rows = [
        {"point": number, "arm": arm, **_stated(point.conditions, sweep.arms[arm] if as_met else None)}
        for number, point in enumerate(sweep.points)
        for arm in point.rules
    ]
    types = CELL_COLUMNS | (_MAY_BE_EMPTY if sweep.populations else {})
    cells = pd.DataFrame(rows)[list(types)].astype(types)
    return cells.assign(arm=cells["arm"].cat.set_categories(list(sweep.arms)))


def _by_cell(samples: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Puts the number of each sample's cell in place of the many columns that describe it."""
    columns = [name for name in cells.columns if name in samples]
    number = _number_rows(samples, columns)
    found = samples.loc[np.unique(number, return_index=True)[1], columns]
    cell_of_found = _number_rows(pd.concat([cells[columns], found]), columns)[len(cells) :]
    return samples.drop(columns=columns).assign(cell=cell_of_found[number]).copy()


def _sorted_categories(column: pd.Series) -> pd.Series:
    """Or their order would depend on how the samples were saved."""
    return column.cat.reorder_categories(column.cat.categories.sort_values())


def _number_rows(frame: pd.DataFrame, columns: Iterable[str]) -> np.ndarray:
    """Equal rows get equal numbers, in the order of their first appearance."""
    return frame.groupby(list(columns), dropna=False, sort=False, observed=True).ngroup().to_numpy()
