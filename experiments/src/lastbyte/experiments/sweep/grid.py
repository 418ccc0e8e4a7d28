"""Grids: every combination of some values."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from lastbyte.experiments.errors import InputError
from lastbyte.experiments.sweep.keys import GRID_KEYS, queue_parser
from lastbyte.experiments.sweep.names import located
from lastbyte.netem.buffers import check_transfer
from lastbyte.netem.job import EngineError
from lastbyte.netem.link import Link
from lastbyte.netem.shape import check_link

MAX_CELLS = 100_000
_LINK_COLUMNS = tuple(field.name for field in fields(Link))


@dataclass(frozen=True, kw_only=True)
class Point:
    """One combination of a grid's values. A cell is one arm at one point."""

    link: Link
    transfer_bytes: int
    client_slowdown: float = 1.0
    server_slowdown: float = 1.0

    def columns(self) -> dict[str, Any]:
        return vars(self.link) | {name: value for name, value in vars(self).items() if name != "link"}

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> Self:
        link = Link(**{name: value for name, value in columns.items() if name in _LINK_COLUMNS})
        return cls(link=link, **{name: value for name, value in columns.items() if name not in _LINK_COLUMNS})


def check_cell_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{cells:,} cells are past the limit of {MAX_CELLS:,}: use fewer values or arms")


def as_list(value: object) -> list[object]:
    if value == []:
        raise InputError("the list is empty: give at least one value")
    return value if isinstance(value, list) else [value]


def expand(grid: Mapping[str, object], arm_count: int = 1) -> list[Point]:
    """`grid` maps names of GRID_KEYS to a value or a list of values, as typed."""
    axes = {}
    for name, key in GRID_KEYS.items():
        if name in grid:
            with located(name):
                axes[key.column] = dict.fromkeys(map(key.parse, as_list(grid[name])))
        elif key.required:
            raise InputError(f"{name} is missing: every grid needs rtt, bandwidth and transfer")
    check_cell_count(arm_count * math.prod(map(len, axes.values())))
    combinations = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return list(dict.fromkeys(map(_point, combinations)))


def _point(columns: dict[str, Any]) -> Point:
    columns.setdefault("uplink_mbps", columns["bandwidth_mbps"])
    columns.setdefault("client_initcwnd", columns.get("initcwnd", Link.initcwnd))
    if "queue_bytes" in columns:
        with located("queue"):
            columns["queue_bytes"] = queue_parser(columns.get("mtu", Link.mtu))(columns["queue_bytes"])
    point = Point.from_columns(columns)
    try:
        check_link(point.link)
        check_transfer(point.link, point.transfer_bytes)
    except EngineError as error:
        raise InputError(str(error)) from None
    return point
