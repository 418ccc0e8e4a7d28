"""A grid's axes: which conditions vary among its points, and a point's place on them in words."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from lastbyte.schema.conditions import CONDITIONS, in_words
from lastbyte.schema.setting import Setting

TRANSFER, INITCWND = CONDITIONS["transfer"], CONDITIONS["initcwnd"]
WHO_PAYS = (CONDITIONS["rtt"], CONDITIONS["bandwidth"], TRANSFER)


def value_of(entry: Any) -> Any:
    """A table's entry as a setting holds it."""
    return None if pd.isna(entry) else entry


def _telling_values(points: pd.DataFrame, axis: Setting) -> pd.Series:
    """Leaves out the values that merely follow another axis, or qualify a loss or jitter of zero."""
    values = points[axis.column]
    if axis.follows and values.equals(points[axis.follows]):
        return values.iloc[:0]
    return values[points[list(axis.qualifies)].any(axis="columns")] if axis.qualifies else values


def varying_axes(points: pd.DataFrame) -> list[Setting]:
    """The axes that it takes to tell these points apart."""
    axes = [axis for axis in CONDITIONS.values() if _telling_values(points, axis).nunique(dropna=False) > 1]
    if axes and not points.duplicated(columns_of(axes)).any():
        return axes
    return [axis for axis in CONDITIONS.values() if points[axis.column].nunique(dropna=False) > 1]


def shared_conditions(points: pd.DataFrame) -> str:
    """What holds at all of these points."""
    varying, phrases = varying_axes(points), []
    for axis in CONDITIONS.values():
        if axis in varying or (telling := _telling_values(points, axis)).empty:
            continue
        if not axis.goes_without_saying(value := value_of(telling.iloc[0])):
            phrases.append(axis.in_words(value))
    return ", ".join(phrases)


def describe(point: Any, axes: Sequence[Setting]) -> str:
    """A row's place on these axes. That it has no jitter, or the like, is said only if nothing else is."""
    values = {axis.column: value_of(getattr(point, axis.column)) for axis in axes}
    notable = [
        axis for axis in axes if values[axis.column] or not (axis.quiet and (axis.nothing or axis.usual))
    ]
    return in_words(values, notable or axes)


def columns_of(axes: Sequence[Setting]) -> list[str]:
    return [axis.column for axis in axes]


def split_by(cells: pd.DataFrame, axes: Sequence[Setting]) -> list[pd.DataFrame]:
    """Groups of the cells that agree on these axes, in the sweep's order."""
    if not axes:
        return [cells]
    return [group for _, group in cells.groupby(columns_of(axes), dropna=False, sort=False, observed=True)]
