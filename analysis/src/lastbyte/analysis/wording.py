"""Numbers and names as readers see them."""

import math
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from lastbyte.analysis.intervals import Estimate
from lastbyte.schema.spelling import plain_number

Item = TypeVar("Item")

TOO_FEW = "too few samples"
FAILED = "failed"


def printable(name: object) -> str:
    """Spells out control characters, which would act on a terminal or break a table."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(name))


def paragraphs(note: str | None) -> list[str]:
    """Of a user's text, which blank lines divide."""
    parts = re.split(r"\n\s*\n", note or "")
    return [printable(" ".join(part.split())) for part in parts if part.strip()]


def rounded_size(byte_count: float) -> str:
    return f"{plain_number(round(byte_count / 1000, 1))} KB"


def duration(seconds: float) -> str:
    scale, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 300 else (1, "s")
    return f"{seconds / scale:,.1f} {unit}"


def milliseconds(value: float) -> str:
    """Without the unit, which a heading or a sentence gives once."""
    return f"{value:z,.{0 if abs(value) >= 1000 else 1 if abs(value) >= 10 else 2}f}"


def signed_milliseconds(value: float) -> str:
    return ("" if value < 0 and milliseconds(value) != "0.00" else "+") + milliseconds(value)


def signed_percent(value: float) -> str:
    return f"{value:+z,.{0 if abs(value) >= 100 else 1}f}"


def share(percent: float) -> str:
    """Only none reads as 0, and only all as 100."""
    if 0 < percent < 0.1:
        return "<0.1"
    return ">99" if 99.5 <= percent < 100 else f"{percent:.{1 if 0 < percent < 9.95 else 0}f}"


def bounds(estimate: Estimate, render: Callable[[float], str]) -> str:
    """Empty if they say no more than the rounded value does. Failed samples leave a bound open."""
    low, high = (render(end) if math.isfinite(end) else "?" for end in (estimate.low, estimate.high))
    value, reach = render(estimate.value), max(estimate.value - estimate.low, estimate.high - estimate.value)
    last_digit = 10.0 ** -len(value.partition(".")[2])
    return "" if low == high == value or reach < last_digit / 2 else f"{low} to {high}"


def with_interval(estimate: Estimate, render: Callable[[float], str], unit: str = "") -> str:
    if not math.isfinite(estimate.value):
        return TOO_FEW if math.isnan(estimate.value) else FAILED
    interval = bounds(estimate, render)
    return f"{render(estimate.value)}{unit}" + (interval and f" ({interval})")


def time_text(estimate: Estimate) -> str:
    return with_interval(estimate, milliseconds, " ms")


def added_text(estimate: Estimate) -> str:
    return with_interval(estimate, signed_milliseconds, " ms")


def increase_text(estimate: Estimate) -> str:
    return with_interval(estimate, signed_percent, "%")


def listed(items: Sequence[str], limit: int = 6) -> str:
    shown = [*items[:limit], f"{len(items) - limit:,} more"] if len(items) > limit else items
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"


def spread(items: Sequence[Item], limit: int) -> list[Item]:
    """At most `limit` items, evenly from the first to the last."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(limit, len(items)))]
