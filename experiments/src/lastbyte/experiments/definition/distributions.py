"""How a population draws one key: from equally likely values, from shares, or between quantiles."""

import bisect
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lastbyte.experiments.definition.grid import as_list
from lastbyte.schema import kinds, units
from lastbyte.schema.errors import InputError
from lastbyte.schema.kinds import Kind
from lastbyte.schema.spelling import plain_number

_QUANTILE = re.compile(r"[pP](\d+(?:[._]\d+)?)")
_ROUNDING_PCT = 1.0  # thirds may be written as 33%


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]
    bounds: tuple[float, ...]  # each value's chance, added up
    words: str

    def draw(self, uniform: float) -> Any:
        return self.values[bisect.bisect(self.bounds, uniform)]

    @property
    def extremes(self) -> Sequence[Any]:
        """The values that are likeliest to be refused."""
        ordered = all(isinstance(value, int | float) for value in self.values)
        return sorted({min(self.values), max(self.values)}) if ordered else list(dict.fromkeys(self.values))


@dataclass(frozen=True)
class Quantiles:
    values: tuple[float, ...]
    shares: tuple[float, ...]  # below each value, from 0 to 1
    words: str

    def draw(self, uniform: float) -> float:
        """Times, rates and sizes spread over orders of magnitude, so it is their logarithm that is even."""
        step = bisect.bisect(self.shares, uniform)
        low, high = self.values[step - 1 : step + 1]
        way = (uniform - self.shares[step - 1]) / (self.shares[step] - self.shares[step - 1])
        value = low * (high / low) ** way if low else high * way
        return round(value) if isinstance(low, int) else min(max(float(f"{value:.4g}"), low), high)

    @property
    def extremes(self) -> Sequence[float]:
        return self.values[0], self.values[-1]


Distribution = Choice | Quantiles


def parse_distribution(kind: Kind, typed: object) -> Distribution:
    if kind is kinds.SWITCH and str(typed).strip().endswith("%"):
        share = kinds.PERCENT.within("0%", "100%").parse(typed)
        return _choice([True, False], [share, 100 - share], f"{plain_number(share)}% of connections")
    if not isinstance(typed, dict):
        values = [kind.parse(value) for value in as_list(typed)]
        words = ", ".join(map(kind.spell, values)) + (", equally likely" if len(values) > 1 else "")
        return _choice(values, [1] * len(values), words)
    table = _with_dots_restored(typed)
    if table and all(map(_QUANTILE.fullmatch, table)):
        return _quantiles(kind, table)
    values, shares = [kind.parse(value) for value in table], parse_shares(list(table.values()))
    parts = (
        f"{kind.spell(value)} for {plain_number(share)}%" for value, share in zip(values, shares, strict=True)
    )
    return _choice(values, shares, ", ".join(parts))


def parse_shares(typed: Sequence[object]) -> list[float]:
    shares = [units.percent(share) for share in typed]
    if abs(sum(shares) - 100) > _ROUNDING_PCT:
        raise InputError(f"the shares add up to {plain_number(sum(shares))}%: make that 100%")
    return shares


def added_up(weights: Sequence[float]) -> tuple[float, ...]:
    """Bounds in which `bisect` finds the place of a uniform draw."""
    totals = list(itertools.accumulate(weights))
    return tuple(total / totals[-1] for total in totals)


def _choice(values: Sequence[Any], weights: Sequence[float], words: str) -> Choice:
    possible = [(value, weight) for value, weight in zip(values, weights, strict=True) if weight]
    return Choice(tuple(value for value, _ in possible), added_up([weight for _, weight in possible]), words)


def _with_dots_restored(table: Mapping[Any, object]) -> dict[str, object]:
    """TOML reads the key p99.9 as a table p99 with the key 9."""
    flat: dict[str, object] = {}
    for key, value in table.items():
        flat |= (
            {f"{key}.{digits}": inner for digits, inner in value.items()}
            if isinstance(value, dict)
            else {str(key): value}
        )
    return flat


def _quantiles(kind: Kind, table: Mapping[str, object]) -> Quantiles:
    if kind.most is None:
        raise InputError("quantiles need a number with a range: give a list, or shares")
    points = sorted((float(key[1:].replace("_", ".")), kind.parse(value)) for key, value in table.items())
    percents, values = zip(*points, strict=True)
    if (percents[0], percents[-1]) != (0, 100):
        raise InputError("quantiles must run from p0 to p100: give the least and the greatest value")
    for (low_percent, low), (percent, value) in itertools.pairwise(points):
        if percent == low_percent:
            raise InputError(f"p{percent:g} is given twice: keep one")
        if value < low:
            raise InputError(f"p{percent:g} is below p{low_percent:g}: quantiles cannot fall")
    words = ", ".join(f"p{percent:g} {kind.spell(value)}" for percent, value in points)
    return Quantiles(values, tuple(percent / 100 for percent in percents), words)
