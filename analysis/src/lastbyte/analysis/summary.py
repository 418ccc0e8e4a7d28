"""The summary of a run: a row a cell, with percentiles and increases over the baseline."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from lastbyte.analysis.intervals import (
    UNSUPPORTED,
    Comparison,
    Estimate,
    PairedComparison,
    Ranks,
    Times,
    percentile_of_rows,
    rank,
)
from lastbyte.analysis.lost_round_trips import round_trip_shares
from lastbyte.analysis.run import Run

METRICS = ("ttlb", "handshake", "ttfb")
PERCENTS = (50, 75, 90, 95, 99)
HEADLINE_PERCENTS = (50, 95, 99)

Measure = Literal["time", "increase", "added"]
_MEASURES: dict[Measure, str] = {"time": "{}_ms", "increase": "_increase{}_pct", "added": "_added{}_ms"}
_BYTE_COLUMNS = ["handshake_bytes_up", "handshake_bytes_down"]
_SAMPLES_AT_ONCE = 20_000  # so that a comparison's tables stay in the processor's cache
_CPU_COLUMNS = ["client_cpu_ms", "server_cpu_ms"]


def estimate_columns(measure: Measure, metric: str = "ttlb", percent: int = 50) -> list[str]:
    """The columns of a value and its bounds, such as ttlb_p50_ms, ttlb_p50_low_ms and ttlb_p50_high_ms."""
    return [f"{metric}_p{percent}{_MEASURES[measure].format(bound)}" for bound in ("", "_low", "_high")]


def read_estimate(cell: Any, measure: Measure, metric: str = "ttlb", percent: int = 50) -> Estimate:
    """From a row of a summary."""
    return Estimate(*(float(getattr(cell, name)) for name in estimate_columns(measure, metric, percent)))


def share_columns(way: str, metric: str = "ttlb") -> list[str]:
    """`way` is "lost" or "gained"."""
    return [f"{metric}_{way}_round_trip{bound}_pct" for bound in ("", "_low", "_high")]


def read_share(cell: Any, way: str, metric: str = "ttlb") -> Estimate:
    return Estimate(*(float(getattr(cell, name)) for name in share_columns(way, metric)))


def each_row(cells: pd.DataFrame) -> Iterator[Any]:
    """Rows with their columns as attributes, whose types only the caller knows."""
    return iter(cells.itertuples())


def summarize(run: Run, metrics: Sequence[str] = METRICS) -> pd.DataFrame:
    """Indexed as `run.cells` is."""
    return pd.concat([_counts(run), *(estimates(run, metric) for metric in metrics)], axis="columns")


def _counts(run: Run) -> pd.DataFrame:
    samples, has_request = run.samples, run.link("transfer_bytes") > 0
    finished, shook_hands = run.reached("ttlb_ms"), run.reached("handshake_ms")
    early_arms = [name for name, arm in run.sweep.arms.items() if arm.early_data]
    sent_early = shook_hands & run.of_each_sample(run.cells["arm"].isin(early_arms)) & has_request
    counted = {
        "samples": 1,
        "failures": ~finished,
        "disturbed": samples["disturbed"].astype("int64"),
        "handshake_failures": ~shook_hands,
        "ttfb_failures": ~run.reached("ttfb_ms") & run.can_have_first_byte(),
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
    paired = {cell: len(rows) for cell, (rows, _) in run.shared_rounds.items()}
    totals = totals.reindex(run.cells.index, fill_value=0)
    totals["paired_rounds"] = [paired.get(cell, 0) for cell in totals.index]
    return totals.join(pd.concat(typical, axis="columns").astype("float64"))


def estimates(run: Run, metric: str = "ttlb", percents: Sequence[int] = PERCENTS) -> pd.DataFrame:
    """The columns of one metric."""
    run = run.measuring(metric)
    times = run.all_times(f"{metric}_ms")
    rows = run.rows
    table = np.full((len(rows), len(percents), len(_MEASURES), len(UNSUPPORTED)), np.nan)
    for cells, tail, (own,) in _alike({cell: (own,) for cell, own in enumerate(rows)}, run.tails.__getitem__):
        ranked = rank(times[own])
        table[cells, :, 0] = np.stack([percentile_of_rows(ranked, each, tail) for each in percents], axis=1)
    apart = {
        cell: (rows[cell], rows[base])
        for cell, base in run.baseline_of.items()
        if cell not in run.shared_rounds
    }
    for pairs, compare in (apart, _unpaired), (run.shared_rounds, PairedComparison):
        for cells, tail, (own, base) in _alike(pairs, run.comparison_tail):
            comparison = compare(times[own], times[base])
            table[cells, :, 1:] = np.stack(
                [comparison.changes_of_rows(each, tail) for each in percents], axis=1
            )
    names = [
        name
        for percent, measure in product(percents, _MEASURES)
        for name in estimate_columns(measure, metric, percent)
    ]
    return pd.DataFrame(
        np.hstack([each.reshape(len(rows), -1) for each in (table, round_trip_shares(run, times))]),
        columns=[*names, *share_columns("lost", metric), *share_columns("gained", metric)],
    )


def _unpaired(times: Times, baseline_times: Times) -> Comparison:
    return Comparison(rank(times), rank(baseline_times))


def _alike(
    rows: Mapping[int, tuple[Ranks, ...]], tail_of: Callable[[int], float]
) -> Iterator[tuple[list[int], float, list[Ranks]]]:
    """Batches of the cells that have equal sizes and tails, with their rows of samples stacked."""
    groups = defaultdict(list)
    for cell, sides in rows.items():
        groups[tail_of(cell), tuple(map(len, sides))].append(cell)
    for (tail, sizes), cells in groups.items():
        step = 1 + _SAMPLES_AT_ONCE // (1 + max(sizes))
        for batch in (cells[start : start + step] for start in range(0, len(cells), step)):
            yield batch, tail, [np.array(side) for side in zip(*map(rows.__getitem__, batch), strict=True)]
