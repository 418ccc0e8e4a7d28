"""Tables of plain text, which the terminal, the page and the README each lay out in their own way."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import Any

import pandas as pd

from lastbyte.analysis.axes import TRANSFER, describe, split_by
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import HEADLINE_PERCENTS, each_row, read_estimate, read_share
from lastbyte.analysis.threshold import THRESHOLD_PCT, thresholds
from lastbyte.analysis.wording import (
    increase_text,
    milliseconds,
    printable,
    share,
    signed_percent,
    spread,
    with_interval,
)
from lastbyte.schema.conditions import BY_COLUMN
from lastbyte.schema.programs import Programs
from lastbyte.schema.setting import settings_of
from lastbyte.schema.spelling import counted, size

LOSES = "Loses a round trip"
UNKNOWN = "n/a"
_MOST_ROWS = 2000
_MOST_MEDIANS = 120


@dataclass(frozen=True)
class Table:
    """An entry may have several lines. Brackets at its end, or around a line, hold an interval."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int  # the rest hold numbers
    left_out: int = 0  # rows
    grouped: bool = False  # whether the first column can stand as a heading over its rows


def _failures(cell: Any, metric: str) -> int:
    return int(cell.failures if metric == "ttlb" else getattr(cell, f"{metric}_failures"))


def _cell_time(cell: Any, metric: str = "ttlb", percent: int = 50) -> str:
    if cell.samples == 0:
        return "not run"
    if _failures(cell, metric) == cell.samples:
        return "all failed"
    return with_interval(read_estimate(cell, "time", metric, percent), milliseconds)


def _cell_increase(study: Study, cell: Any, metric: str = "ttlb", percent: int = 50) -> str:
    if cell.arm == study.run.baseline:
        return "baseline"
    if cell.Index not in study.compared.index:
        return "no baseline"
    if math.isinf(read_estimate(study.baseline_at[cell.point], "time", metric, percent).value):
        return "baseline failed"
    return (
        with_interval(read_estimate(cell, "increase", metric, percent), signed_percent)
        if cell.samples
        else ""
    )


def _cell_share(cell: Any, way: str, metric: str) -> str:
    found = read_share(cell, way, metric)
    return "" if math.isnan(found.value) else with_interval(found, share)


def population_title(name: str, part: Study) -> str:
    return f"{printable(name)}, {counted(part.cells['samples'].max(), 'round')}"


def medians_by_point(study: Study) -> Table:
    """Of whole points, so that every increase stands beside its baseline."""
    points = spread(list(study.points["point"]), max(1, _MOST_MEDIANS // len(study.run.arms)))
    shown = study.cells[study.cells["point"].isin(points)].head(_MOST_MEDIANS)
    rows = []
    for link in split_by(shown, study.link_axes):
        cells = link.sort_values(["transfer_bytes", "arm"])
        for cell, repeated in zip(each_row(cells), cells["transfer_bytes"].duplicated(), strict=True):
            transfer = size(cell.transfer_bytes) if TRANSFER in study.axes and not repeated else ""
            rows.append([describe(cell, study.link_axes), transfer, *_median_row(study, cell)])
    return _median_table(rows, len(study.cells) - len(rows))


def medians_by_population(study: Study) -> Table:
    rows = [
        [population_title(name, part), "", *_median_row(part, cell)]
        for name, part in study.populations.items()
        for cell in each_row(part.cells)
    ]
    return _median_table(rows, 0)


def _median_row(study: Study, cell: Any) -> list[str]:
    time, lost = _cell_time(cell), read_share(cell, "lost").value
    return [
        printable(cell.arm),
        *([time, ""] if study.compared.empty else [time.partition(" (")[0], _cell_increase(study, cell)]),
        "" if math.isnan(lost) else f"{share(lost)}%",
        f"{cell.failures:,}" if cell.failures else "",
    ]


def _median_table(rows: list[list[str]], left_out: int) -> Table:
    headings = ["", "Size", "Arm", "p50, ms", "Increase, %", LOSES, "Failed"]
    kept = [0, *(column for column in range(1, len(headings)) if any(row[column] for row in rows))]
    headings, *rows = ([row[column] for column in kept] for row in (headings, *rows))
    return Table(headings, rows, headings.index("Arm") + 1, left_out, grouped=True)


def cell_table(study: Study, metric: str) -> Table:
    headings = ["Point", "Arm", "Samples", "Failed", "Disturbed"]
    has_rejections = study.cells["early_data_rejected"].any()
    headings += ["Early data rejected"] if has_rejections else []
    headings += [text for percent in HEADLINE_PERCENTS for text in (f"p{percent}, ms", "Increase, %")]
    ways = ("lost", "gained") if study.run.shared_rounds else ()
    headings += [f"Round trip {way}, %" for way in ways]
    rows = []
    for cell in each_row(study.cells.head(_MOST_ROWS)):
        row = [describe(cell, study.axes), printable(cell.arm)]
        row += [f"{count:,}" for count in (cell.samples, _failures(cell, metric), cell.disturbed)]
        row += [f"{cell.early_data_rejected:,}"] if has_rejections else []
        for percent in HEADLINE_PERCENTS:
            row += [_cell_time(cell, metric, percent), _cell_increase(study, cell, metric, percent)]
        rows.append(row + [_cell_share(cell, way, metric) for way in ways])
    skipped = 0 if study.axes else 1
    return Table(
        headings[skipped:],
        [row[skipped:] for row in rows],
        2 - skipped,
        len(study.cells) - len(rows),
        grouped=not skipped,
    )


def arm_table(study: Study) -> Table:
    """Of the further settings, only those in which the arms differ, and any programs that are not ours."""
    arms = study.arms
    main = {"requested_group": "Group", "signature": "Signature"}
    counts = {
        "chain_bytes": "Chain, B",
        "handshake_bytes_up": "Client sends, B",
        "handshake_bytes_down": "Server sends, B",
    }
    further = [name for name in arms.columns if name not in {*main, *counts, "chain_size"}]
    programs = {name: each.default for name, each in settings_of(Programs).items()}
    differing = [name for name in further if arms[name].nunique(dropna=False) > 1 or name in programs]
    usual = {name: mode(map(_setting, arms[name])) for name in differing} | programs

    def other_settings(arm: str, settings: pd.Series) -> Iterator[str]:
        for name in differing:
            if name == "chain_length" or _setting(settings[name]) != _setting(usual[name]):
                yield f"{name.removeprefix('requested_')} = {_setting(settings[name])}"
        for column, value in study.run.sweep.arms[arm].overrides.items():
            yield f"{BY_COLUMN[column].key} = {_setting(value)}"

    rows = [
        [
            printable(arm),
            *("" if pd.isna(settings.get(name)) else printable(settings[name]) for name in main),
            ", ".join(other_settings(str(arm), settings)),
            *("" if pd.isna(settings.get(name)) else f"{settings[name]:,.0f}" for name in counts),
        ]
        for arm, settings in arms.iterrows()
    ]
    others = "Other settings" if any(row[3] for row in rows) else ""
    return Table(["Arm", *main.values(), others, *counts.values()], rows, 4)


def _setting(value: Any) -> str:
    text = "none" if pd.isna(value) else printable(value)
    return text.lower() if pd.api.types.is_bool(value) else text


def threshold_table(study: Study) -> Table:
    found = thresholds(study)
    rows = [
        [
            printable(one.arm),
            one.link,
            *(
                "not reached" if start is None else size(start)
                for start in (one.from_bytes, one.surely_from_bytes)
            ),
            size(one.largest_bytes),
            increase_text(one.at_largest),
        ]
        for one in spread(found, _MOST_ROWS)
    ]
    under = f"Under {THRESHOLD_PCT}% from"
    headings = ["Arm", "Link", under, "With its whole interval", "Largest transfer", "Increase there"]
    return Table(headings, rows, 2, len(found) - len(rows))
