"""The summary of a run: a row a cell, with percentiles and increases over the baseline."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from lastbyte.analysis.intervals import UNSUPPORTED, Estimate, added_ms, increase_pct, percentile, rank
from lastbyte.analysis.run import Run

METRICS = ("ttlb", "handshake", "ttfb")
PERCENTS = (50, 75, 90, 99)

Measure = Literal["time", "increase", "added"]
_MEASURES: dict[Measure, str] = {"time": "{}_ms", "increase": "_increase{}_pct", "added": "_added{}_ms"}
_MEDIAN_COLUMNS = ["handshake_bytes_up", "handshake_bytes_down", "client_cpu_ms", "server_cpu_ms"]


def estimate_columns(measure: Measure, metric: str = "ttlb", percent: int = 50) -> list[str]:
    """The columns of a value and its bounds, such as ttlb_p50_ms, ttlb_p50_low_ms and ttlb_p50_high_ms."""
    return [f"{metric}_p{percent}{_MEASURES[measure].format(bound)}" for bound in ("", "_low", "_high")]


def estimate(cell: Any, measure: Measure, metric: str = "ttlb", percent: int = 50) -> Estimate:
    """Reads one from a row of a summary."""
    return Estimate(*(float(getattr(cell, name)) for name in estimate_columns(measure, metric, percent)))


def each_row(cells: pd.DataFrame) -> Iterator[Any]:
    """Rows with their columns as attributes, whose types only the caller knows."""
    return iter(cells.itertuples())


def summarize(run: Run, metrics: Sequence[str] = METRICS) -> pd.DataFrame:
    """Indexed as `run.cells` is."""
    return pd.concat([_counts(run), *(_percentiles(run, metric) for metric in metrics)], axis="columns")


def _counts(run: Run) -> pd.DataFrame:
    samples = run.samples.assign(samples=1, failures=run.samples["status"] != "ok")
    totals = (
        samples.astype({"disturbed": "int64"}).groupby("cell")[["samples", "failures", "disturbed"]].sum()
    )
    succeeded = samples[~samples["failures"]].groupby("cell")
    typical = succeeded[_MEDIAN_COLUMNS].median().astype("float64")
    typical["retransmits_mean"] = succeeded["retransmits"].mean().astype("float64")
    typical["ttlb_min_ms"] = succeeded["ttlb_ms"].min()
    typical["ttlb_max_ms"] = succeeded["ttlb_ms"].max()
    return totals.reindex(run.cells.index, fill_value=0).join(typical)


def _percentiles(run: Run, metric: str) -> pd.DataFrame:
    # A time that successes lack, such as the first byte's with no transfer, has no percentiles.
    ranked = [rank(times[:0] if np.isnan(times).any() else times) for times in run.times(f"{metric}_ms")]
    is_baseline = run.cells["arm"] == run.baseline
    baseline_at = {point: ranked[cell] for cell, point in enumerate(run.cells["point"]) if is_baseline[cell]}
    table = np.empty((len(ranked), len(PERCENTS), len(_MEASURES), len(UNSUPPORTED)))
    for row, times, point in zip(table, ranked, run.cells["point"], strict=True):
        baseline = baseline_at.get(point, times)
        for entry, percent in zip(row, PERCENTS, strict=True):
            entry[0] = percentile(times, percent, run.tail)
            entry[1] = UNSUPPORTED if baseline is times else increase_pct(times, baseline, percent, run.tail)
            entry[2] = UNSUPPORTED if baseline is times else added_ms(times, baseline, percent, run.tail)
    names = [
        name
        for percent, measure in product(PERCENTS, _MEASURES)
        for name in estimate_columns(measure, metric, percent)
    ]
    return pd.DataFrame(table.reshape(len(ranked), -1), columns=names)
