"""Result folders as DataFrames, for notebooks. docs/results.md describes the columns."""

from pathlib import Path

import pandas as pd

from lastbyte.analysis.errors import as_run_error
from lastbyte.analysis.run import Run
from lastbyte.analysis.summary import summarize


@as_run_error()
def load_samples(path: Path | str) -> pd.DataFrame:
    """A row a sample, in the sweep's order, with its conditions, arm settings and measurements.

    Failed samples are rows too, and their `status` is not "ok". Dropping them makes an arm look faster than
    it is: `load_summary` ranks them as slowest. Raises FolderError if the folder holds no readable result.
    """
    run = Run.load(path)
    cells = run.described_cells().iloc[run.samples["cell"]].reset_index(drop=True)
    return cells.assign(**{name: run.samples[name] for name in run.samples.columns.drop("cell")})


@as_run_error()
def load_summary(path: Path | str, baseline: str | None = None) -> pd.DataFrame:
    """A row a cell, with counts, percentiles and increases over the baseline arm, and their 95% intervals.

    A run of populations has a row for each arm with `population` "all", and then those of each population.
    A value that the samples cannot support is NaN, and one that falls among the failed samples is infinite.
    `baseline` names another arm to compare with. Raises FolderError if the folder holds no readable result.
    """
    parts = Run.load(path, baseline).by_population()
    rows = (run.described_cells().assign(population=name).join(summarize(run)) for name, run in parts.items())
    return pd.concat(rows, ignore_index=True).astype(
        {"population": pd.CategoricalDtype([*filter(None, parts)])}
    )
