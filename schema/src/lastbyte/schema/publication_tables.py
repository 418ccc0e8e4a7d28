"""Reading a sweep's [paper] and [[published]] tables, and finding the cells that they name."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from lastbyte.schema import units
from lastbyte.schema.arm import Arm
from lastbyte.schema.band import Band
from lastbyte.schema.conditions import CONDITIONS, Conditions, varying_keys
from lastbyte.schema.errors import InputError, located
from lastbyte.schema.names import label, match_keys, match_name
from lastbyte.schema.publication import (
    BARS,
    DISTRIBUTION,
    UNITS,
    Combination,
    Exhibit,
    Metric,
    Publication,
    PublishedValue,
    Statistic,
)

MAX_EXHIBITS = 30
MAX_VALUES = 2000

_PERCENTILE = re.compile(r"[pP](\d+(?:\.\d+)?)")
_VALUE_KEYS = ["source", "arm", "quantity", "metric", "baseline", "versus", "combine", "link", *CONDITIONS]
_EXHIBIT_KEYS = ["values", "plot", "percentiles", "note"]
_NUMERIC = [key for key, each in CONDITIONS.items() if each.kind.dtype not in ("category", "boolean")]

Table = dict[str, Any]


@dataclass(frozen=True)
class Cells:
    """Those of a sweep that the tables may name."""

    points: Mapping[int, tuple[Conditions | None, Collection[str]]]  # by place, with the arms that run there
    baseline: str
    links: Mapping[str, Table] = field(default_factory=dict)  # the keys that each named link stands for
    settings: Mapping[str, Arm] = field(default_factory=dict)  # by arm

    @property
    def arms(self) -> list[str]:
        return list(dict.fromkeys(arm for _, arms in self.points.values() for arm in arms))

    def at(self, table: Table, around: Table | None = None) -> "Cells":
        """The points that have the table's conditions. `around` is the table that it is a row of."""
        points, whole = self.points, (around or {}) | table
        named = _arms(whole, self.arms) if "arm" in whole else []
        if "link" in table:
            with located("link"):
                table = self.links[match_name(table["link"], self.links, "link")] | table
        for key in filter(table.__contains__, CONDITIONS):
            wanted = [CONDITIONS[key].parse(typed) for typed in _listed(table, key)]
            if named and all(self.set_by(arm, key) is not None for arm in named):
                continue
            if any(conditions is None for conditions, _ in points.values()):
                raise InputError(f"{key}: a population has no points to choose among: remove {key}")
            for typed, value in zip(_listed(table, key), wanted, strict=True):
                if not any(_has(point, key, value) for point, _ in points.values()):
                    among = " that its table's own keys pick" * bool(around and key in around)
                    raise InputError(f"{key}: no point{among} has {typed}: use {self._choices(key, points)}")
            points = {
                place: entry for place, entry in points.items() if any(_has(entry[0], key, v) for v in wanted)
            }
        return replace(self, points=points)

    def set_by(self, arm: str, key: str) -> Any:
        return self.settings[arm].overrides.get(CONDITIONS[key].column) if arm in self.settings else None

    def running(self, arms: Collection[str]) -> list[int]:
        return [place for place, (_, there) in self.points.items() if all(arm in there for arm in arms)]

    def varying(self, places: Collection[int]) -> list[str]:
        return varying_keys([point for place in places if (point := self.points[place][0])])

    @staticmethod
    def _choices(key: str, points: Mapping[int, Any]) -> str:
        each = CONDITIONS[key]
        spelled = dict.fromkeys(each.spell(getattr(point, each.column)) for point, _ in points.values())
        return " or ".join(list(spelled)[:10])


def parse_publication(tables: Mapping[str, object], cells: Cells) -> Publication | None:
    """`tables` may have the keys "paper" and "published"."""
    if "published" not in tables:
        if "paper" in tables:
            raise InputError("paper has no values: add a [[published]] table, or remove [paper]")
        return None
    with located("paper"):
        paper = match_keys(tables.get("paper", {}), ["authors", "citation", "note"])
        about = {key: _text(paper, key) for key in ("authors", "citation", "note")}
    listed = _listed(tables, "published")
    if len(listed) > MAX_EXHIBITS:
        raise InputError(
            f"published: {len(listed)} tables are past the limit of {MAX_EXHIBITS}: use `values`"
        )
    exhibits: list[Exhibit] = []
    for number, table in enumerate(listed, start=1):
        with located(f"published {number}" if len(listed) > 1 else "published"):
            exhibits.append(_exhibit(table, cells, MAX_VALUES - sum(len(each.values) for each in exhibits)))
    return Publication(**about, exhibits=tuple(exhibits))


def _exhibit(typed: object, cells: Cells, room: int) -> Exhibit:
    table, percentiles = _keys_and_percentiles(typed, [*_VALUE_KEYS, *_EXHIBIT_KEYS])
    if "source" not in table:
        raise InputError('source is missing: say where the values stand, such as source = "Table 2"')
    chosen, values = cells.at(table), list[PublishedValue]()
    for number, row in enumerate(_listed(table, "values") if "values" in table else [{}], start=1):
        with located(f"value {number}" if "values" in table else None):
            own, own_percentiles = _keys_and_percentiles(row, _VALUE_KEYS)
            values += _values(table | own, percentiles | own_percentiles, chosen.at(own, table), cells.arms)
        if len(values) > room:
            raise InputError(f"the values are past the limit of {MAX_VALUES:,}: split the sweep")

    drawn = _statistic({"quantity": values[0].statistic.quantity} | table, cells, cells.arms, drawn=True)
    arms = _arms(table, cells.arms) if "arm" in table else cells.arms
    shown = [
        (place, arm)
        for arm in arms
        if arm not in drawn.other_arms
        for place in chosen.running([arm, *drawn.other_arms])
    ]
    if not shown:
        raise InputError(f'no arm runs beside {drawn.baseline} at these points: draw quantity = "time"')
    percents = [value.percent for value in values]
    if "percentiles" in table:
        with located("percentiles"):
            percents += [_percent(each) for each in _listed(table, "percentiles")]
    return Exhibit(
        source=_source(table),
        note=_text(table, "note"),
        plot=_plot(table, chosen, {place for place, _ in shown}, drawn),
        statistic=drawn,
        percents=tuple(sorted(set(percents))),
        cells=tuple(shown),
        values=tuple(values),
    )


def _values(
    table: Table, percentiles: Mapping[float, object], cells: Cells, arms: list[str]
) -> Iterator[PublishedValue]:
    if not percentiles:
        raise InputError('it has no value: give one for a percentile, such as p50 = "431 ms"')
    statistic = _statistic(table, cells, arms)
    named = _arms(table, arms) if "arm" in table else [arm for arm in arms if arm not in statistic.other_arms]
    if len(named) != 1:
        raise InputError(f"arm: a value is of one arm: name one of {', '.join(named or arms)}")
    (arm,) = named
    for key in filter(table.__contains__, CONDITIONS):
        if (own := cells.set_by(arm, key)) not in (None, *map(CONDITIONS[key].parse, _listed(table, key))):
            raise InputError(
                f"{key}: {arm} sets its own, {CONDITIONS[key].spell(own)}: write that, or leave it out"
            )
    if statistic.metric == "ttfb" and any(
        cells.settings[each].runs_other_programs
        for each in cells.settings.keys() & {arm, *statistic.other_arms}
    ):
        raise InputError("metric: the wire does not show other programs' first byte: write another")
    if len(needed := {arm, *statistic.other_arms}) <= len(statistic.other_arms):
        raise InputError(f"this compares an arm with itself: name another arm, baseline or versus than {arm}")
    if not (places := cells.running(needed)):
        raise InputError(
            f"no point with these conditions runs {' and '.join(sorted(needed))}: add it to a grid"
        )
    if len(places) > 1 and not statistic.combine:
        raise InputError(
            f"{len(places):,} points fit: pick one by {' and '.join(cells.varying(places))}, "
            'or write combine = "pooled" or "largest"'
        )
    if statistic.metric == "ttfb" and any(_has(cells.points[each][0], "transfer", 0) for each in places):
        raise InputError('metric: with no transfer there is no first byte: write "handshake"')
    for percent, typed in percentiles.items():
        with located(f'p{percent:g}, a value of quantity = "{statistic.quantity}"'):
            if Band.parse(typed, UNITS[statistic.quantity]).high <= 0 and statistic.quantity == "time":
                raise InputError(f"{typed} is no time: write one above zero")
        yield PublishedValue(
            source=_source(table),
            arm=arm,
            points=tuple(places),
            statistic=statistic,
            percent=percent,
            typed=str(typed),
        )


def _statistic(table: Table, cells: Cells, arms: list[str], *, drawn: bool = False) -> Statistic:
    """`drawn`: for a figure, which shows what ratios and largest values are made from."""

    def choice(key: str, choices: Collection[str], default: str | None = None) -> Any:
        with located(key):
            return match_name(table[key], choices, "value") if key in table else default

    quantity, versus = choice("quantity", UNITS, "time"), choice("versus", arms)
    combine = choice("combine", get_args(Combination))
    if drawn:
        quantity, versus = "increase" if quantity == "ratio" else quantity, None
        combine = None if combine == "largest" else combine
    if (quantity == "ratio") != bool(versus):
        raise InputError('quantity = "ratio" goes with versus, the arm whose added time is the divisor')
    return Statistic(
        quantity=quantity,
        metric=choice("metric", get_args(Metric), "ttlb"),
        baseline=choice("baseline", arms, cells.baseline),
        versus=versus,
        combine=combine,
    )


def _plot(table: Table, cells: Cells, places: Collection[int], drawn: Statistic) -> str:
    axes = [
        key
        for key in cells.varying(places)
        if key in _NUMERIC and not drawn.combine
        if not any(_has(cells.points[place][0], key, None) for place in places)
    ]
    if "plot" not in table:
        return axes[0] if len(axes) == 1 else BARS
    with located("plot"):
        return match_name(table["plot"], [BARS, *[DISTRIBUTION] * (not drawn.combine), *axes], "value")


def _keys_and_percentiles(typed: object, keys: list[str]) -> tuple[Table, dict[float, object]]:
    if not isinstance(typed, dict):
        raise InputError(f"expected a table of keys, such as arm, rtt and p50, not {typed!r}")
    others, percentiles = {}, {}
    for key, value in typed.items():
        if not (match := _PERCENTILE.fullmatch(str(key))):
            others[key] = value
        elif isinstance(value, dict):
            raise InputError(f'a key with a dot needs quotes: write "{key}.{next(iter(value), 9)}"')
        elif (percent := _percent(match[1])) in percentiles:
            raise InputError(f"{key} is given twice: keep one")
        else:
            percentiles[percent] = value
    return match_keys(others, keys), percentiles


def _has(point: Conditions | None, key: str, value: Any) -> bool:
    if point and hasattr(value, "in_bytes"):  # a queue's size depends on the point's other conditions
        value = value.in_bytes(vars(point))
    return point is not None and bool(getattr(point, CONDITIONS[key].column) == value)


def _percent(typed: object) -> float:
    if not 0 < (percent := units.number(typed)) < 100:
        raise InputError(f"{typed} is no percentile: use one above 0 and below 100")
    return percent


def _arms(table: Table, arms: list[str]) -> list[str]:
    names = _listed(table, "arm")
    with located("arm"):
        return list(dict.fromkeys(match_name(name, arms, "arm") for name in names))


def _listed(table: Mapping[str, object], key: str) -> list[object]:
    if (value := table[key]) == []:
        raise InputError(f"{key}: the list is empty: give at least one value")
    return value if isinstance(value, list) else [value]


def _source(table: Table) -> str:
    with located("source"):
        return label(table["source"])


def _text(table: Mapping[str, object], key: str) -> str | None:
    if (text := table.get(key)) is None or (isinstance(text, str) and text.strip()):
        return text
    raise InputError(f"{key}: write some text, in quotes")
