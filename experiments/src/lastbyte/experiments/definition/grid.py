"""Grids: every combination of some values."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from lastbyte.experiments.definition.presets import LINK_KEYS, LINKS, with_link
from lastbyte.netem.buffers import check_transfer
from lastbyte.netem.shape import check_path
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import EngineError, InputError, located

MAX_CELLS = 100_000


def check_cell_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{cells:,} cells are past the limit of {MAX_CELLS:,}: use fewer values or arms")


def as_list(value: object) -> list[object]:
    if value == []:
        raise InputError("the list is empty: give at least one value")
    return value if isinstance(value, list) else [value]


def expand(grid: Mapping[str, object], arm_count: int = 1) -> list[Conditions]:
    """`grid` maps keys of LINK_KEYS to a value or a list of values, as typed."""
    axes: dict[str, dict[Any, None]] = {}
    for key, setting in LINK_KEYS.items():
        if key in grid:
            with located(key):
                axes[setting.column] = dict.fromkeys(map(setting.kind.parse, as_list(grid[key])))
        elif setting.required and not all(key in LINKS.get(name, ()) for name in axes.get("link", [""])):
            raise InputError(
                f"{key} is missing: every grid needs a transfer, and rtt and bandwidth or a link"
            )
    check_cell_count(arm_count * math.prod(map(len, axes.values())))
    combinations = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return list(dict.fromkeys(checked(Conditions.of(**with_link(columns))) for columns in combinations))


def checked(conditions: Conditions) -> Conditions:
    """Refuses what no engine could honour."""
    try:
        check_path(conditions)
        check_transfer(conditions, conditions, conditions.transfer_bytes)
    except EngineError as error:
        raise InputError(str(error)) from None
    if conditions.clock_start == "tls" and conditions.connections > 1:
        raise InputError(
            'clock_start = "tls" is for one connection, as several end their SYNs apart: remove one'
        )
    return conditions
