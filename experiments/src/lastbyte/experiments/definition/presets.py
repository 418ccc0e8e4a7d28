"""Named links, such as "lte"."""

import tomllib
from pathlib import Path
from typing import Any

from lastbyte.schema.conditions import CONDITIONS
from lastbyte.schema.kinds import one_of
from lastbyte.schema.setting import Setting, parse_values

LINKS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("links.toml").read_text())
LINK = Setting(
    key="link",
    column="link",
    kind=one_of(*LINKS),
    help=f"A named link, which other keys may change: {', '.join(LINKS)}.",
    default=None,
)
LINK_KEYS = {"link": LINK} | CONDITIONS
_COLUMNS = {name: parse_values(CONDITIONS, typed) for name, typed in LINKS.items()}


def with_link(columns: dict[str, Any]) -> dict[str, Any]:
    """Puts a named link's values in place of its name, where `columns` has none of its own."""
    own = dict(columns)
    return _COLUMNS[own.pop("link")] | own if "link" in own else own
