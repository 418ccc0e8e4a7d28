"""A page's icons. A browser asks for them only once the page has loaded, so they are no part of its time."""

from collections import Counter
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

_DEFAULT_ICON = "/favicon.ico"


class _References(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.icons: Counter[str] = Counter()
        self.others: set[str] = set()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        target = urlsplit(urljoin("https://origin/", given.get("href") or given.get("src", "")))
        is_icon = tag == "link" and "icon" in given.get("rel", "").lower().split()
        if target.scheme == "https":
            (self.icons if is_icon else self.others).update([unquote(target.path)])


def icon_paths(page: Path) -> list[str]:
    """Those that the page, its style sheets and its scripts name for no other purpose."""
    references, text = _References(), page.read_text(errors="replace")
    references.feed(text)
    for path in references.others:
        if path.endswith((".css", ".js")):
            for file in (folder / path.lstrip("/") for folder in (page.parent, *page.parent.glob("*.*/"))):
                text += file.read_text(errors="replace") if file.is_file() else ""
    icons = {_DEFAULT_ICON, *references.icons} - references.others - {"/"}
    return sorted(each for each in icons if text.count(each.rpartition("/")[2]) <= references.icons[each])
