"""What an arm's ClientHello is made of. Sizes include the record's header."""

from dataclasses import replace

from lastbyte.schema import kinds
from lastbyte.schema.algorithms import GROUPS

BROWSER, LEAN = "browser", "lean"
NATIVE = "native"  # of a client that is not ours: it follows from that client, and is never typed

# Chromium 156 sends 1,917, 1,949, 1,981 or 2,013 bytes to "localhost", by the length that it draws for its
# ECH GREASE. This is 1,949 without the shares for X25519MLKEM768 and X25519.
BROWSER_BYTES_WITHOUT_SHARES = 693
_SHARE_HEADER_BYTES = 4

_NAME = kinds.one_of(BROWSER, LEAN)
SIZE = kinds.BYTES.within("1 B", "16 KiB")  # one record


def _parse(value: object) -> str | int:
    is_name = isinstance(value, str) and not any(map(str.isdigit, value))
    parsed: str | int = (_NAME if is_name else SIZE).parse(value)
    return parsed


KIND = replace(
    _NAME,
    parse=_parse,
    spell=lambda value: value if isinstance(value, str) else SIZE.spell(value),
    metavar="NAME|SIZE",
    range=f"{_NAME.range}, or a size to {SIZE.spell(SIZE.most)}",
    to_column=lambda value: value if isinstance(value, str) else f"{value} B",
)


def browser_shares(group: str, first_key_share: str | None) -> list[str]:
    """X25519 stands beside a post-quantum share, unless it would avert the retry that was asked for."""
    first = first_key_share or group
    return [first] if GROUPS[first].kind == "classical" or group == "X25519" else [first, "X25519"]


def browser_bytes(shares: list[str]) -> int:
    """Without a ticket."""
    return BROWSER_BYTES_WITHOUT_SHARES + sum(
        _SHARE_HEADER_BYTES + GROUPS[name].client_share_bytes for name in shares
    )
