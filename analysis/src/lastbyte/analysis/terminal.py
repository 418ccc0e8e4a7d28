"""A run's answer, for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from lastbyte.analysis.answer import answer, is_overview
from lastbyte.analysis.cautions import cautions
from lastbyte.analysis.findings import findings, scope
from lastbyte.analysis.published.judging import judge, outcome
from lastbyte.analysis.published.ours import Ours
from lastbyte.analysis.study import Study
from lastbyte.analysis.tables import Table, medians_by_point, medians_by_population

_Lines = list[tuple[str, ...]]  # of one row


def print_summary(path: Path, console: Console) -> None:
    """The answer comes last, so that it stays on the screen."""
    study = Study.load(path)
    if is_overview(study):
        _print_table("Median time to last byte, point by point", medians_by_point(study), console)
    if study.populations:
        _print_table("Median time to last byte, by population", medians_by_population(study), console)
    for finding in findings(study):
        _say(finding.text, console)
        for detail in finding.details:
            _say(detail, console, bullet="  - ")
        console.print()
    if publication := study.run.sweep.publication:
        _say(outcome(publication, judge(publication, Ours(study.run))), console, "bold")
        console.print()
    _say(scope(study), console)
    for caution in cautions(study):
        _say(caution, console, "yellow")
    console.print()
    found = answer(study)
    _print_table(found.title, found.table, console)
    for sentence in found.verdicts:
        _say(sentence, console)
    _say(found.legend, console, "dim")


def _say(text: str, console: Console, style: str = "", bullet: str = "") -> None:
    for line in textwrap.wrap(
        text,
        console.width,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    ):
        console.print(Text(line, style))


def _print_table(title: str, table: Table, console: Console) -> None:
    _say(title, console, "bold")
    console.print(Text("\n").join(_lay_out(table, console.width)))
    if table.left_out:
        _say(
            f"{table.left_out:,} more rows are left out: `lastbyte export --summary` has all.", console, "dim"
        )
    console.print()


def _lay_out(table: Table, room: int) -> Iterator[Text]:
    """Where room is short, a row's names stand on a line of their own."""
    start, names = int(table.grouped), table.text_columns - table.grouped
    headings = _split([heading.replace(" round", "\nround") for heading in table.headings[start:]])
    rows = [_split(row[start:]) for row in table.rows]
    lines = [line for row in (headings, *rows) for line in row]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    if sum(widths) + len(widths) - 1 > room:
        widths[:names] = [0] * names
    gap = min(3, max(1, (room - sum(widths)) // (len(widths) - 1)))

    def lay(row: _Lines, style: str = "") -> Iterator[Text]:
        if not any(widths[:names]) and not style:
            yield Text("  ".join(filter(None, (text for line in row for text in line[:names]))))
        for line in row:
            text = Text(style=style)
            for column, (entry, width) in enumerate(zip(line, widths, strict=True)):
                padding = " " * (width - cell_len(entry))
                if column >= names:
                    text.append(padding + entry + " " * gap, "dim" if entry.startswith("(") else "")
                elif width:
                    text.append(entry + padding + " " * gap)
            text.rstrip()
            yield text

    yield from lay(headings, "bold")
    yield Text("─" * min(room, sum(widths) + gap * (sum(map(bool, widths)) - 1)), "dim")
    for group, members in groupby(zip(table.rows, rows, strict=True), lambda pair: pair[0][:start]):
        if any(group):
            yield Text(group[0], "bold cyan")
        for _, row in members:
            yield from lay(row)


def _split(row: Sequence[str]) -> _Lines:
    return list(zip_longest(*(entry.split("\n") for entry in row), fillvalue=""))
