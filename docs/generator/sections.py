"""Generated sections of a page, which stand between two comments that name them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1]


def with_section(page: str, name: str, content: str) -> str:
    begin, end = f"<!-- generated: {name} -->\n", "<!-- end -->\n"
    pattern = re.compile(f"{re.escape(begin)}.*?{re.escape(end)}", re.DOTALL)
    if not pattern.search(page):
        raise LookupError(f"the page has no section {name!r}: add the lines\n{begin}{end}")
    return pattern.sub(lambda _: f"{begin}{content.strip()}\n{end}", page)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])
