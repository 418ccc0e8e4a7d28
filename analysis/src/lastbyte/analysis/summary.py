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
_BYTE_COLUMNS = ["handshake_bytes_up", "handshake_bytes_down"]
_CPU_COLUMNS = ["client_cpu_ms", "server_cpu_ms"]


def estimate_columns(measure: Measure, metric: str = "ttlb", percent: int = 50) -> list[str]:
    """The columns of a value and its bounds, such as ttlb_p50_ms, ttlb_p50_low_ms and ttlb_p50_high_ms."""
    return [f"{metric}_p{percent}{_MEASURES[measure].format(bound)}" for bound in ("", "_low", "_high")]


def read_estimate(cell: Any, measure: Measure, metric: str = "ttlb", percent: int = 50) -> Estimate:
    """From a row of a summary."""
    return Estimate(*(float(getattr(cell, name)) for name in estimate_columns(measure, metric, percent)))


def each_row(cells: pd.DataFrame) -> Iterator[Any]:
    """Rows with their columns as attributes, whose types only the caller knows."""
    return iter(cells.itertuples())


def summarize(run: Run, metrics: Sequence[str] = METRICS) -> pd.DataFrame:
    """Indexed as `run.cells` is."""
    return pd.concat([_counts(run), *(_percentiles(run, metric) for metric in metrics)], axis="columns")


def _counts(run: Run) -> pd.DataFrame:
    samples, has_request = run.samples, run.cells["transfer_bytes"] > 0
    finished, shook_hands = run.reached("ttlb_ms"), run.reached("handshake_ms")
    early_arms = [name for name, arm in run.sweep.arms.items() if arm.early_data]
    sent_early = shook_hands & run.of_each_sample(run.cells["arm"].isin(early_arms) & has_request)
    counted = {
        "samples": 1,
        "failures": ~finished,
        "disturbed": samples["disturbed"].astype("int64"),
        "handshake_failures": ~shook_hands,
        "ttfb_failures": ~run.reached("ttfb_ms") & run.of_each_sample(has_request),
        "early_data_rejected": sent_early & ~samples["early_data_accepted"].fillna(True).astype(bool),
    }
    totals = pd.DataFrame(counted).groupby(samples["cell"]).sum()
    succeeded = samples[finished].groupby("cell")
    typical = [
        samples.loc[shook_hands, ["cell", *_BYTE_COLUMNS]].groupby("cell").median(),
        succeeded[_CPU_COLUMNS].median(),
        succeeded.agg(
            retransmits_mean=("retransmits", "mean"),
            ttlb_min_ms=("ttlb_ms", "min"),
            ttlb_max_ms=("ttlb_ms", "max"),
        ),
    ]
    return totals.reindex(run.cells.index, fill_value=0).join(
        pd.concat(typical, axis="columns").astype("float64")
    )


def _percentiles(run: Run, metric: str) -> pd.DataFrame:
    # With no transfer there is no first byte.
    exists = (run.cells["transfer_bytes"] > 0) | (metric != "ttfb")
    ranked = [
        rank(times if has else times[:0])
        for times, has in zip(run.times(f"{metric}_ms"), exists, strict=True)
    ]
    baseline_at = {cell.point: cell.Index for cell in each_row(run.cells) if cell.arm == run.baseline}
    table = np.full((len(ranked), len(PERCENTS), len(_MEASURES), len(UNSUPPORTED)), np.nan)
    for cell, point in enumerate(run.cells["point"]):
        baseline = baseline_at.get(point, cell)
        tail = min(run.tails[cell], run.tails[baseline])
        for entry, percent in zip(table[cell], PERCENTS, strict=True):
            entry[0] = percentile(ranked[cell], percent, run.tails[cell])
            if baseline != cell:
                entry[1] = increase_pct(ranked[cell], ranked[baseline], percent, tail)
                entry[2] = added_ms(ranked[cell], ranked[baseline], percent, tail)
    names = [
        name
        for percent, measure in product(PERCENTS, _MEASURES)
        for name in estimate_columns(measure, metric, percent)
    ]
    return pd.DataFrame(table.reshape(len(ranked), -1), columns=names)
