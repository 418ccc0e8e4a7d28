"""A run's findings and its table of medians, for a terminal."""

import math
import textwrap
from pathlib import Path
from typing import Any

import pandas as pd
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from lastbyte.analysis.axes import TRANSFER, describe, split_by
from lastbyte.analysis.cautions import cautions
from lastbyte.analysis.findings import findings, scope
from lastbyte.analysis.study import Study
from lastbyte.analysis.tables import cell_increase, cell_time
from lastbyte.analysis.wording import printable, spread
from lastbyte.schema.spelling import size

_Row = tuple[str, ...]

_MOST_ROWS = 100
_LONGEST_NAME = 28
_HEADINGS = ("Size", "Arm", "Median TTLB, ms", "Increase, %", "Handshake", "Failed")


def print_summary(path: Path, console: Console) -> None:
    """The words come last, so that they are on the screen however long the table is."""
    study = Study.load(path)
    shown = _cells_to_show(study)
    _print_table(study, shown, console)
    notes = "Brackets hold 95% intervals. Handshake: TLS bytes, both directions."
    if len(shown) < len(study.cells):
        notes += f" Shown: {len(shown):,} of {len(study.cells):,} cells; `lastbyte export --summary` has all."
    console.print(Text(notes, "dim"))
    console.print(Text(f"\n{scope(study)}\n"))
    for finding in findings(study):
        console.print(Text(finding.text))
        for detail in finding.details:
            item = textwrap.fill(detail, console.width, initial_indent="  - ", subsequent_indent="    ")
            console.print(Text(item))
    for caution in cautions(study):
        console.print(Text(f"\n{caution}", "yellow"))


def _cells_to_show(study: Study) -> pd.DataFrame:
    """Whole points, so that every increase stands beside its baseline."""
    if len(study.cells) <= _MOST_ROWS:
        return study.cells
    points = spread(list(study.points["point"]), max(1, _MOST_ROWS // 2 // len(study.run.arms)))
    return study.cells[study.cells["point"].isin(points)].head(_MOST_ROWS)


def _lay_out(
    study: Study, cells: pd.DataFrame, size_column: bool
) -> tuple[_Row, dict[str, list[_Row]], list[int]]:
    """The headings, the rows under each title, and the columns' widths."""
    axes, skipped = (study.link_axes, 0) if size_column else (study.axes, 1)
    groups = {
        describe(group.iloc[0], axes): [row[skipped:] for row in _rows(study, group)]
        for group in split_by(cells, axes)
    }
    every_row = [_HEADINGS[skipped:], *(row for rows in groups.values() for row in rows)]
    widths = [min(max(map(cell_len, column)), _LONGEST_NAME) for column in zip(*every_row, strict=True)]
    return every_row[0], groups, widths


def _print_table(study: Study, cells: pd.DataFrame, console: Console) -> None:
    """A table a link, with the same column widths. Where room is short, sizes move into the titles."""
    headings, groups, widths = _lay_out(study, cells, size_column=TRANSFER in study.axes)
    if sum(widths) + len(widths) - 1 > console.width:
        headings, groups, widths = _lay_out(study, cells, size_column=False)
    gap = 2 if sum(widths) + 2 * (len(widths) - 1) <= console.width else 1
    while sum(widths) + gap * (len(widths) - 1) > console.width and max(widths) > 1:
        widths[widths.index(max(widths))] -= 1

    def print_rows(rows: list[_Row], style: str = "") -> None:
        columns = (
            Column(width=width, overflow="fold", justify="left" if heading in _HEADINGS[1:4] else "right")
            for heading, width in zip(headings, widths, strict=True)
        )
        table = Table.grid(*columns, padding=(0, gap))
        for row in rows:
            table.add_row(*map(Text, row), style=style)
        console.print(table)

    print_rows([headings], "bold")
    for title, rows in groups.items():
        if title:
            console.print(Text(title, "bold cyan"))
        print_rows(rows)


def _rows(study: Study, link: pd.DataFrame) -> list[_Row]:
    cells = link.sort_values(["transfer_bytes", "arm"])
    repeated = cells["transfer_bytes"].duplicated()
    return [_row(study, cell, repeat) for cell, repeat in zip(cells.itertuples(), repeated, strict=True)]


def _row(study: Study, cell: Any, same_size: bool) -> _Row:
    handshake_bytes = cell.handshake_bytes_up + cell.handshake_bytes_down
    return (
        "" if same_size else size(cell.transfer_bytes),
        printable(cell.arm),
        cell_time(cell),
        cell_increase(study, cell),
        "" if math.isnan(handshake_bytes) else f"{handshake_bytes:,.0f} B",
        f"{cell.failures:,}",
    )
