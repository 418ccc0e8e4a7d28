"""How benchmarks print: Markdown for docs/speed.md, padded so that it also reads well in a terminal."""

from collections.abc import Iterable, Sequence


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    """The first `labels` columns are words. The others are figures, and align to the right."""
    lines = [headings, *rows]
    widths = [max(2, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * (width - 1) + ("-" if column < labels else ":") for column, width in enumerate(widths)]
    for line in (headings, rule, *lines[1:]):
        cells = [
            cell.ljust(width) if column < labels else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(line, widths, strict=True))
        ]
        print("|", " | ".join(cells), "|")
    print(flush=True)
