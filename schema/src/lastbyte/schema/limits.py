"""A limit on what an arm may add to a percentile of the time to last byte."""

import re
from dataclasses import dataclass
from typing import Self

from lastbyte.schema import units
from lastbyte.schema.errors import InputError, located
from lastbyte.schema.spelling import plain_number


@dataclass(frozen=True)
class Limit:
    percent: float
    most: float
    in_percent: bool  # of the baseline's time; or else in milliseconds

    @classmethod
    def parse(cls, typed: str) -> Self:
        match = re.fullmatch(r"\s*p(\d{1,2}(?:\.\d+)?)\s*=\s*\+?(.+?)\s*", typed, re.IGNORECASE)
        if not match or not float(match[1]):
            raise InputError(f"{typed!r} is not a limit: write one such as p95=5% or p50=10ms")
        with located(typed):
            if match[2][-1].isdecimal():
                raise InputError(f"{match[2]} has no unit: write {match[2]}% or {match[2]}ms")
            in_percent = match[2].endswith("%")
            return cls(
                float(match[1]), (units.percent if in_percent else units.milliseconds)(match[2]), in_percent
            )

    @property
    def unit(self) -> str:
        return "%" if self.in_percent else " ms"

    def __str__(self) -> str:
        return f"p{self.percent:g} at most +{plain_number(self.most)}{self.unit}"
