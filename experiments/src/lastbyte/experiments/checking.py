"""Runs a sweep until its limits are decided, and says how they were."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from lastbyte.analysis.axes import describe, varying_axes
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.gate import Ruling
from lastbyte.analysis.wording import printable, signed_milliseconds, signed_percent, with_interval
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.running.runner import run_sweep
from lastbyte.experiments.running.schedule import gate_of
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError
from lastbyte.schema.limits import Limit
from lastbyte.schema.spelling import counted

Rulings = list[tuple[Conditions | None, Ruling]]  # each with its point

_MOST_LINES = 40
_WORST_FIRST = ("over", "undecided", "within")


def check_limits(sweep: Sweep, limits: Sequence[Limit], engine: str, out: Path | None) -> Rulings:
    if len(sweep.arms) < 2:
        raise InputError("there is nothing to check: give the sweep a baseline and another arm")
    if lone := next((point for point, arms in sweep.points.items() if sweep.baseline not in arms), None):
        raise InputError(
            f"the baseline, {sweep.baseline}, does not run at {lone}: add it to that grid's arms"
        )
    sweep = replace(sweep, limits=tuple(limits), precision_pct=None)
    with tempfile.TemporaryDirectory(prefix="lastbyte-") as scratch:
        folder = ResultFolder(run_sweep(sweep, out or scratch, engine=engine))
        numbers = {point.conditions: place for place, point in enumerate(folder.read_manifest().sweep.points)}
        samples = pd.concat(folder.iter_samples(("point", "arm", "sample", "status", "ttlb_ms")))
    samples["ttlb_ms"] = samples["ttlb_ms"].where(samples["status"] == "ok", np.inf)
    cells = samples.sort_values("sample").groupby(["point", "arm"], observed=True)["ttlb_ms"]
    gate = gate_of(sweep)
    return [
        (point, ruling)
        for point, arms in sweep.series.items()
        for ruling in gate.rulings({arm: cells.get_group((numbers[point], arm)).to_numpy() for arm in arms})
    ]


def describe_rulings(sweep: Sweep, rulings: Rulings) -> str:
    axes = varying_axes(pd.DataFrame([vars(point) for point in sweep.points])) if sweep.points else []
    lines = []
    for point, ruling in sorted(rulings, key=lambda pair: _WORST_FIRST.index(pair[1].outcome))[:_MOST_LINES]:
        limit, where = ruling.limit, f" at {describe(point, axes)}" if axes else ""
        change = with_interval(
            ruling.change, signed_percent if limit.in_percent else signed_milliseconds, limit.unit
        )
        lines.append(
            f"{ruling.outcome:<10}{printable(ruling.arm)}{where}: {limit}; "
            f"measured {change} in {ruling.rounds:,} rounds"
        )
    if len(rulings) > len(lines):
        lines.append(f"... and {len(rulings) - len(lines):,} more")
    counts: Counter[str] = Counter(ruling.outcome for _, ruling in rulings)
    tally = ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in _WORST_FIRST if counts[outcome])
    advice = " To decide the rest, raise --samples." if counts["undecided"] else ""
    return "\n".join(
        [*lines, f"\n{counted(len(rulings), 'limit')} against {printable(sweep.baseline)}: {tally}.{advice}"]
    )
