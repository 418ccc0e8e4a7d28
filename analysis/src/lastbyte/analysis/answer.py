"""The answer that a run gives: a table with a row an arm, and what it takes to read it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lastbyte.analysis.axes import describe
from lastbyte.analysis.intervals import Estimate, samples_needed_to_compare
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import (
    HEADLINE_PERCENTS,
    Measure,
    each_row,
    estimate_columns,
    read_estimate,
    read_share,
    share_columns,
)
from lastbyte.analysis.tables import LOSES, UNKNOWN, Table, population_title
from lastbyte.analysis.verdicts import Verdict, not_apart, verdict
from lastbyte.analysis.wording import (
    FAILED,
    bounds,
    listed,
    milliseconds,
    printable,
    share,
    signed_milliseconds,
    signed_percent,
    spread,
)
from lastbyte.schema.spelling import counted

_MOST_CELLS_IN_FULL = 9
_MOST_ARMS = 100
_WIDE_PCT, _USELESS_PCT = 5, 50  # widths of an increase's interval
_UNCLEAR = "unclear"
_MARKS = {
    "*": f"rough, as the interval spans {_WIDE_PCT}% or more",
    _UNCLEAR: "the interval is wide and holds zero",
}
_BASELINE_FAILED = "baseline failed"
_PERCENT_HEADINGS = [f"p{percent}" for percent in HEADLINE_PERCENTS]


@dataclass(frozen=True)
class Answer:
    title: str
    table: Table
    verdicts: list[str]
    legend: str


def is_overview(study: Study) -> bool:
    """Whether there are too many points to show each."""
    return len(study.points) > 2 and len(study.cells) > _MOST_CELLS_IN_FULL


def answer(study: Study) -> Answer:
    if is_overview(study):
        return _overview(study)
    title = "Time to last byte"
    if not study.compared.empty:
        title += f", and what each arm adds to {printable(study.run.baseline)}"
    cells = spread(list(each_row(study.cells)), _MOST_ARMS)
    rows = [[describe(cell, study.axes), *_row(study, cell)] for cell in cells]
    table = _table(rows, left_out=len(study.cells) - len(rows))
    legend = []
    if any("\n(" in text for row in table.rows for text in row):
        legend.append("Brackets hold 95% intervals, in percent for an increase.")
    if len(rows) > _MOST_CELLS_IN_FULL and any(_UNCLEAR in row for row in table.rows):
        legend.append(f"{_UNCLEAR}: {_MARKS[_UNCLEAR]}.")
    return Answer(title, table, list(not_apart(study)), " ".join([*legend, *_legend(study, table)]))


def population_table(study: Study) -> Table | None:
    if not study.populations:
        return None
    return _table(
        [
            [population_title(name, part), *_row(part, cell)]
            for name, part in study.populations.items()
            for cell in spread(list(each_row(part.cells)), _MOST_ARMS)
        ]
    )


def point_tally(study: Study) -> Table | None:
    """At how many points each arm's median is slower or faster, and where it costs the most."""
    if not is_overview(study) or study.compared.empty:
        return None
    rows = []
    for arm, cells in _by_arm(study.compared):
        verdicts = [verdict(study, cell) for cell in each_row(cells)]
        slower, counts = cells[[each is Verdict.SLOWER for each in verdicts]], Counter(verdicts)
        where = "" if slower.empty else describe(_worst(cells, *estimate_columns("increase")[:2]), study.axes)
        rows.append([printable(arm), where, *(f"{counts[each]:,}" for each in Verdict)])
    headings = ["Arm", "Worst point", *(each.value.capitalize() for each in Verdict)]
    kept = len(headings) - all(row[-1] == "0" for row in rows)
    return Table(headings[:kept], [row[:kept] for row in rows], 2)


def _table(rows: list[list[str]], left_out: int = 0) -> Table:
    """Each row starts with its group, and ends with its lost round trips. Both may be empty throughout."""
    headings = ["", "Arm", *_PERCENT_HEADINGS, LOSES]
    grouped = any(row[0] for row in rows)
    kept = slice(not grouped, None if any(row[-1] for row in rows) else -1)
    return Table(headings[kept], [row[kept] for row in rows], 1 + grouped, left_out, grouped)


def _legend(study: Study, table: Table) -> Iterator[str]:
    if LOSES in table.headings:
        yield (
            "A connection loses a round trip if it ends at least half of one later than its extra bytes and "
            "CPU time explain."
        )
        if any(row[-1].endswith("gain") for row in table.rows):
            yield "A gain is the reverse."
    lacking = [
        f"{samples_needed_to_compare(percent, min(study.run.tails)):,} for p{percent}"
        for percent in HEADLINE_PERCENTS
        if any(row[table.headings.index(f"p{percent}")].endswith(UNKNOWN) for row in table.rows)
    ]
    if lacking:
        yield f"{UNKNOWN}: samples are too few, as it takes {listed(lacking)}."


def _row(study: Study, cell: Any) -> list[str]:
    return [
        _name(cell.arm, cell.failures),
        *(_percentile(study, cell, percent) for percent in HEADLINE_PERCENTS),
        _round_trips(read_share(cell, "lost"), read_share(cell, "gained").value),
    ]


def _name(arm: str, failures: int) -> str:
    return _lines(printable(arm), f"{failures:,} failed" if failures else "")


def _percentile(study: Study, cell: Any, percent: int) -> str:
    time, increase = (read_estimate(cell, measure, percent=percent) for measure in ("time", "increase"))
    if not math.isfinite(time.value):
        return UNKNOWN if math.isnan(time.value) else FAILED
    if cell.Index not in study.run.baseline_of:
        return _lines(_time(time.value), _bracket(bounds(time, _short_ms)))
    if math.isnan(increase.value):
        baseline = read_estimate(study.baseline_at[cell.point], "time", percent=percent)
        return _lines(_time(time.value), _BASELINE_FAILED if math.isinf(baseline.value) else UNKNOWN)
    added = read_estimate(cell, "added", percent=percent)
    change = f"{_added(added.value)} {signed_percent(increase.value)}%"
    interval = _bracket(bounds(increase, _rough_end if _is_wide(increase) else signed_percent))
    is_useless = increase.low <= 0 <= increase.high and increase.high - increase.low >= _USELESS_PCT
    if len(study.cells) > _MOST_CELLS_IN_FULL:  # a long table keeps to the changes
        return _UNCLEAR if is_useless else _lines(change, interval)
    return _lines(_time(time.value), _UNCLEAR if is_useless else change, interval)


def _rough_end(percent: float) -> str:
    """Decimals say nothing about an end of a wide interval, unless they show its side of zero."""
    return f"{percent:+,.0f}" if abs(percent) >= 1 else signed_percent(percent)


def _round_trips(lost: Estimate, gained_pct: float) -> str:
    if math.isnan(lost.value):
        return ""
    return _lines(f"{share(lost.value)}%", _bracket(bounds(lost, share)), _gained(gained_pct))


def _overview(study: Study) -> Answer:
    """Points are not a population, so their samples are never pooled."""
    is_increase = not study.compared.empty
    measure: Measure = "increase" if is_increase else "time"
    arms, rows = study.compared if is_increase else study.cells, []
    for arm, cells in _by_arm(arms):
        lost, gained = (cells[share_columns(way)[0]].mean() for way in ("lost", "gained"))
        rows.append(
            [
                "",
                _name(arm, cells["failures"].sum()),
                *(_across_points(cells, measure, percent) for percent in HEADLINE_PERCENTS),
                "" if math.isnan(lost) else _lines(f"{share(lost)}%", _gained(gained)),
            ]
        )
    table = _table(rows, left_out=arms["arm"].nunique() - len(rows))
    title = "Time to last byte"
    if is_increase:
        title = f"Time to last byte added to {printable(study.run.baseline)}"
    legend = [
        "The first figures are medians of an arm's points.",
        "Extremes are the surest ones, and a noisy point may lie beyond them.",
        *(["Round trips are averaged over the points."] if LOSES in table.headings else []),
        *_legend(study, table),
    ]
    figures = " ".join(text for row in rows for text in row[2:])
    legend += [f"{mark}: {meaning}." for mark, meaning in _MARKS.items() if mark in figures]
    for percent in HEADLINE_PERCENTS:
        if 0 < (unknown := arms[estimate_columns(measure, percent=percent)[0]].isna().sum()) < len(arms):
            legend.append(f"p{percent} leaves out {counted(unknown, 'cell')} in which it is unknown.")
    return Answer(
        f"{title}, over {len(study.points):,} points", table, list(not_apart(study)), " ".join(legend)
    )


def _by_arm(cells: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
    return spread(list(cells.groupby("arm", observed=True)), _MOST_ARMS)


def _across_points(cells: pd.DataFrame, measure: Measure, percent: int) -> str:
    columns = value, low, high = estimate_columns(measure, percent=percent)
    known = cells.dropna(subset=value)
    if known.empty:
        is_too_few = cells[estimate_columns("time", percent=percent)[0]].isna().any()
        return UNKNOWN if is_too_few else _BASELINE_FAILED
    typical = Estimate(*np.median(known[columns], axis=0))
    render: Callable[[Estimate], str] = _rough_increase if measure == "increase" else _rough_time
    extremes = {"worst": _worst(known, value, low)}
    if measure == "increase":
        below = known[known[value] <= typical.value]
        extremes["best"] = below.iloc[np.argmin(below[high])]
        is_sure = {"worst": extremes["worst"][low] > 0, "best": extremes["best"][high] < 0}
        extremes = {name: cell for name, cell in extremes.items() if is_sure[name]}
    first = usual = render(typical)
    if "%" in usual:
        added_ms = np.median(known[estimate_columns("added", percent=percent)[0]])
        first = f"{_added(float(added_ms))} {usual}"
    texts = {name: render(Estimate(*cell[columns])) for name, cell in extremes.items()}
    return _lines(first, *(f"{name} {text}" for name, text in texts.items() if text != usual))


def _rough_increase(increase: Estimate) -> str:
    """For a figure that stands without its interval."""
    if math.isinf(increase.value):
        return FAILED
    if not _is_wide(increase):
        return f"{signed_percent(increase.value)}%"
    return _UNCLEAR if increase.low <= 0 <= increase.high else f"{increase.value:+,.0f}%*"


def _rough_time(time: Estimate) -> str:
    if math.isinf(time.value):
        return FAILED
    return _time(time.value) + ("*" if 100 * (time.high - time.low) >= _WIDE_PCT * time.value else "")


def _is_wide(increase: Estimate) -> bool:
    return increase.high - increase.low >= _WIDE_PCT


def _worst(cells: pd.DataFrame, value: str, low: str) -> Any:
    """The highest of many noisy values is mostly noise, so the intervals pick it."""
    return cells.loc[cells.loc[cells[value] >= np.nanmedian(cells[value]), low].idxmax()]


def _added(value_ms: float) -> str:
    return f"{value_ms:+,.0f} ms" if abs(value_ms) >= 100 else f"{signed_milliseconds(value_ms)} ms"


def _short_ms(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else milliseconds(value)


def _time(value_ms: float) -> str:
    return f"{_short_ms(value_ms)} ms"


def _gained(share_pct: float) -> str:
    return f"{share(share_pct)}% gain" if share_pct else ""


def _bracket(text: str) -> str:
    return text and f"({text})"


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
