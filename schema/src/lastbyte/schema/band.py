"""A published value as it is typed, and the band that it stands for."""

import math
import re
from dataclasses import dataclass
from typing import Literal, Self

from lastbyte.schema import units
from lastbyte.schema.errors import InputError
from lastbyte.schema.spelling import plain_number

Unit = Literal[" ms", "%", "x"]

STATED_PCT = 5
ROUNDED_PCT = 10
ROUNDING_POINTS = 0.5

_FORM = re.compile(r"(?:(about|almost|near|under|over)\s+)?(.+?)(?:\s+to\s+(.+))?", re.IGNORECASE)
_SIGNS = {  # as papers print them
    r"^\s*[~≈]": "about ",
    r"^\s*<": "under ",
    r"^\s*>": "over ",
    r"(?<=[\d%sx])\s*[-\N{EN DASH}]\s*(?=\d)": " to ",
    r"\N{MULTIPLICATION SIGN}": "x",
}
_EXAMPLES = {" ms": ("431 ms", "400 to 450 ms"), "%": ("6%", "20 to 30%"), "x": ("2x", "1.5 to 2x")}


@dataclass(frozen=True)
class Band:
    text: str
    unit: Unit
    low: float
    high: float
    value: float | None = None  # None for a range or a bound

    @classmethod
    def parse(cls, typed: object, unit: Unit) -> Self:
        one, span = _EXAMPLES[unit]
        advice = f'write "{one}", "about {one}", "under {one}", "over {one}" or "{span}"'
        text = str(typed)[:200]
        for sign, words in _SIGNS.items():
            text = re.sub(sign, words, text)
        match = _FORM.fullmatch(" ".join(text.split())[:100])
        if not match or (match[1] and match[3]) or "±" in text:
            raise InputError(f"{typed!r} is not a value: {advice}")
        word, first, second = (match[1] or "").lower(), match[2], match[3]
        if second:
            # The first end may leave its unit to the second.
            first += re.sub(r".*[\d.]", "", second) if first[-1].isdecimal() else ""
            low, high = _amount(first, unit), _amount(second, unit)
            if low > high:
                raise InputError(f"{typed!r} runs backwards: put the lower end first")
            return cls(f"{plain_number(low)} to {plain_number(high)}{unit}", unit, low, high)
        value = _amount(first, unit)
        text = f"{word} {plain_number(value)}{unit}".strip()
        if word in ("under", "over"):
            return cls(text, unit, *((-math.inf, value) if word == "under" else (value, math.inf)))
        margin = abs(value) * (STATED_PCT if unit == " ms" and not word else ROUNDED_PCT) / 100
        margin = max(margin, ROUNDING_POINTS if unit == "%" else 0)
        return cls(text, unit, value - margin, value + margin, value)

    def difference(self, ours: float) -> float:
        """From the value, or else from the nearest point of the range."""
        return ours - (min(max(ours, self.low), self.high) if self.value is None else self.value)


def _amount(typed: str, unit: Unit) -> float:
    read = {" ms": units.milliseconds, "%": units.percent, "x": units.number}[unit]
    return -read(typed[1:]) if typed[0] in "-\N{MINUS SIGN}" else read(typed)
