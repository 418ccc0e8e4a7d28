"""A page's icons. A browser asks for them only once the page has loaded, so they are no part of its time."""

from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

_DEFAULT_ICON = "/favicon.ico"


class _References(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.icons: set[str] = set()
        self.others: set[str] = set()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        target = urlsplit(urljoin("https://origin/", given.get("href") or given.get("src", "")))
        is_icon = tag == "link" and "icon" in given.get("rel", "").lower().split()
        if target.scheme == "https":
            (self.icons if is_icon else self.others).add(unquote(target.path))


def icon_paths(page: Path) -> list[str]:
    """Those that the page does not also show."""
    references = _References()
    references.feed(page.read_text(errors="replace"))
    return sorted({_DEFAULT_ICON, *references.icons} - references.others - {"/"})
