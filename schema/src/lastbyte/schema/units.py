"""Quantities as people type them. What could mean two things is refused, with the choices."""

import re
from collections.abc import Mapping
from decimal import Decimal

from lastbyte.schema.errors import InputError

_QUANTITY = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]{1,2})?)\s*(\D*)", re.IGNORECASE)


def _units(*rows: tuple[str, int | str]) -> dict[str, Decimal]:
    return {name: Decimal(scale) for names, scale in rows for name in names.split()}


_MILLISECONDS = _units(
    ("us μs usec", "0.001"),
    ("ms msec millisecond milliseconds", 1),
    ("s sec secs second seconds", 1000),
    ("min minute minutes", 60_000),
)
_BYTES = _units(
    ("b byte bytes", 1),
    ("kb", 10**3), ("mb", 10**6), ("gb", 10**9), ("tb", 10**12),
    ("kib", 2**10), ("mib", 2**20), ("gib", 2**30), ("tib", 2**40),
)  # fmt: skip
_MEGABITS_PER_S = {
    prefix + spelling: Decimal(scale)
    for prefix, scale in {"": "0.000001", "k": "0.001", "m": "1", "g": "1000"}.items()
    for spelling in ("bit", "bits", "bit/s", "bits/s", "bit/sec", "bps", "b/s")
}
_PERCENT = _units(("% percent", 1))
_PACKETS = _units(("p pkt pkts packet packets segment segments", 1))
_SWITCH = dict.fromkeys(("true", "yes", "on", "t", "y", "1"), True)
_SWITCH |= dict.fromkeys(("false", "no", "off", "f", "n", "0"), False)


def _split(value: object, example: str) -> tuple[Decimal, str]:
    text = str(value).strip()
    if re.search(r"\d,\d", text):
        raise InputError(
            f"the comma in {text!r} is ambiguous: write decimals with a point ({text.replace(',', '.')}), "
            f"thousands without a mark ({text.replace(',', '')}), and several values as a list"
        )
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise InputError(f"{text!r} is not a quantity: write one such as {example}")
    if (amount := Decimal(match[1])) < 0:
        raise InputError(f"{text!r} is negative: write a quantity such as {example}")
    return abs(amount), "".join(match[2].split())


def _convert(value: object, units: Mapping[str, Decimal], *usual: str) -> Decimal:
    amount, unit = _split(value, f'"10 {usual[0]}"')
    if not unit and amount == 0:
        return amount
    if unit.casefold() not in units:
        problem = f"unknown unit {unit!r} in {value!r}" if unit else f"{value} has no unit"
        raise InputError(f"{problem}: write " + " or ".join(f'"{amount} {name}"' for name in usual))
    return amount * units[unit.casefold()]


def milliseconds(value: object) -> float:
    return float(_convert(value, _MILLISECONDS, "ms", "s"))


def seconds(value: object) -> float:
    return float(_convert(value, _MILLISECONDS, "s", "ms") / 1000)


def megabits_per_s(value: object) -> float:
    amount, unit = _split(value, '"10 Mbit/s"')
    if match := re.fullmatch(r"([kKmMgG]?)B(?i:ps|/s)", unit):
        bits = f"{match[1]}bit/s"
        raise InputError(
            f'{value!r} could mean bits or bytes: write "{amount} {bits}", or "{amount * 8} {bits}" for bytes'
        )
    return float(_convert(value, _MEGABITS_PER_S, "Mbit/s", "Gbit/s", "kbit/s"))


def byte_count(value: object) -> int:
    """KB is 1,000 bytes and KiB 1,024. A fraction of a byte is rounded."""
    return round(_convert(value, _BYTES, "KiB", "KB", "MiB", "B"))


def percent(value: object) -> float:
    amount, unit = _split(value, '"1%"')
    if not unit and 0 < amount <= 1:
        share = f"{(amount * 100).normalize():f}"
        raise InputError(f'{value} could be a percentage or a fraction: write "{amount}%" or "{share}%"')
    return float(_convert(value, _PERCENT, "%"))


def number(value: object) -> float:
    """A factor, such as 4 or "4x"."""
    amount, unit = _split(value, "2")
    if unit.casefold() not in ("", "x"):
        raise InputError(f"{value!r} is not a plain number: write it in digits alone, such as 1000 or 0.5")
    return float(amount)


def packets(value: object) -> float:
    """A count whose unit goes without saying, such as 10 or "10 packets"."""
    amount, unit = _split(value, "10")
    return float(_convert(value, _PACKETS, "packets") if unit else amount)


def whole(amount: float) -> int:
    if not amount.is_integer():
        raise InputError(f"{amount:g} is not a whole number: write {round(amount)}")
    return int(amount)


def switch(value: object) -> bool:
    if (word := str(value).strip().casefold()) not in _SWITCH:
        raise InputError(f"{value!r} is neither true nor false: write one of those")
    return _SWITCH[word]


def buffer_bytes(value: object, packet_bytes: int) -> int:
    """A size in bytes or in full packets."""
    units = _BYTES | {name: Decimal(packet_bytes) for name in _PACKETS}
    size = round(_convert(value, units, "packets", "KiB"))
    # With no room to spare, microseconds would decide whether an ACK displaces the last packet.
    in_packets = _split(value, "")[1].casefold() in _PACKETS
    return size + packet_bytes // 2 if in_packets else size
