"""Kinds of value: how each is typed, bounded, stored and read out."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from lastbyte.schema import spelling, units
from lastbyte.schema.errors import InputError
from lastbyte.schema.names import match_name


@dataclass(frozen=True)
class Kind:
    parse: Callable[[object], Any]  # from what the user typed
    dtype: str  # of its column, in pandas
    spell: Callable[[Any], str] = str  # for readers
    metavar: str = "VALUE"
    range: str = ""  # in words
    unbounded: Callable[[object], Any] | None = None  # `parse` without the range, where there is one
    least: Any = None
    most: Any = None
    takes_list: bool = False  # whether a list is one value
    to_column: Callable[[Any], Any] | None = None  # where the column does not hold the value as it is

    def within(self, least: str, most: str) -> Self:
        low, high = self.parse(least), self.parse(most)

        def parse(value: object) -> Any:
            if not low <= (parsed := self.parse(value)) <= high:
                raise InputError(f"{value} is past the limit: use {least} to {most}")
            return parsed

        return replace(
            self, parse=parse, unbounded=self.parse, range=f"{least} to {most}", least=low, most=high
        )


def one_of(*choices: str, spell: Callable[[str], str] = str) -> Kind:
    return Kind(
        lambda value: match_name(value, choices, "value"), "category", spell, "NAME", ", ".join(choices)
    )


def _in(unit: str) -> Callable[[float], str]:
    return lambda value: spelling.plain_number(value) + unit


def _count(value: object) -> int:
    if isinstance(value, bool):
        raise InputError(f"this is a count: write a number such as {int(value)}")
    return units.whole(units.number(value))


def _file(value: object) -> Path:
    if not isinstance(value, str | Path) or "\0" in str(value):
        raise InputError(f'{value!r} is not a path: write one such as "fullchain.pem"')
    # Links stay links, since renewal tools move them to each new certificate.
    return Path(os.path.expanduser(value))  # noqa: PTH111 (Path's own raises on an unknown user)


MILLISECONDS = Kind(units.milliseconds, "float64", _in(" ms"))
SECONDS = Kind(units.seconds, "float64", _in(" s"))
RATE = Kind(units.megabits_per_s, "float64", spelling.rate)
PERCENT = Kind(units.percent, "float64", _in("%"))
FACTOR = Kind(units.number, "float64", _in("x"))
PACKETS = Kind(units.packets, "float64", spelling.plain_number, "N")
SEGMENTS = Kind(lambda value: units.whole(units.packets(value)), "int32", spelling.plain_number, "N")
COUNT = Kind(_count, "Int64", spelling.plain_number, "N")
BYTES = Kind(units.byte_count, "int64", spelling.size, "SIZE")
BYTES_WITH_UNIT = replace(BYTES, dtype="category", to_column="{} B".format)
SWITCH = Kind(units.switch, "boolean", lambda value: str(value).lower(), range="true, false")
FILE = Kind(_file, "category", metavar="FILE", to_column=spelling.path_text)
