"""The grid's axes: which of them vary, and how their values read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lastbyte.analysis.wording import plain_number, rate, size


@dataclass(frozen=True)
class Axis:
    column: str
    title: str
    render: Callable[[Any], str]
    template: str = "{}"  # makes a value understood without the title
    absent: str | None = None  # the phrase for zero or for no value
    unremarkable: bool = False  # whether `absent` goes without saying

    @property
    def noun(self) -> str:
        """The title as it reads inside a sentence."""
        title = self.title.partition(" (")[0]
        return title if title.isupper() else title[0].lower() + title[1:]

    def value(self, value: Any) -> str:
        return "none" if pd.isna(value) else self.render(value)

    def is_absent(self, value: Any) -> bool:
        return self.absent is not None and (pd.isna(value) or value == 0)

    def phrase(self, value: Any) -> str:
        return str(self.absent) if self.is_absent(value) else self.template.format(self.render(value))


def _in(unit: str) -> Callable[[float], str]:
    return lambda value: plain_number(value) + unit


TRANSFER = Axis("transfer_bytes", "Transfer size", size)
INITCWND = Axis("initcwnd", "Initial window (segments)", plain_number, "initcwnd {}")
AXES = (
    Axis("bandwidth_mbps", "Bandwidth", rate),
    Axis("uplink_mbps", "Uplink", rate, "{} up"),
    Axis("rtt_ms", "Round-trip time", _in(" ms")),
    Axis("loss_pct", "Loss in each direction", _in("%"), "{} loss", "no loss"),
    Axis("loss_burst", "Mean loss burst", plain_number, "bursts of {}", "independent losses", True),
    Axis("loss_unit", "Loss unit", {"packet": "packet", "gso": "GSO buffer"}.__getitem__, "loss by {}"),
    Axis("jitter_ms", "Jitter", _in(" ms"), "{} jitter", "no jitter", True),
    Axis("jitter_distribution", "Jitter distribution", str, "jitter shape {}"),
    Axis("queue_bytes", "Queue limit", size, "{} queue", "unlimited queue", True),
    Axis("mtu", "MTU (bytes)", plain_number, "MTU {}"),
    Axis("congestion", "Congestion control", str.upper),
    INITCWND,
    Axis("client_initcwnd", "Client's initial window (segments)", plain_number, "client initcwnd {}"),
    Axis("client_slowdown", "Client's CPU time", _in("x"), "client CPU {}"),
    Axis("server_slowdown", "Server's CPU time", _in("x"), "server CPU {}"),
    TRANSFER,
)

_DEFAULTS_TO = {"uplink_mbps": "bandwidth_mbps", "client_initcwnd": "initcwnd"}
_QUALIFIES = {"loss_burst": "loss_pct", "loss_unit": "loss_pct", "jitter_distribution": "jitter_ms"}


def _telling_values(points: pd.DataFrame, column: str) -> pd.Series:
    """Leaves out the values that merely follow another axis, or qualify a loss or jitter of zero."""
    if column in _DEFAULTS_TO and points[column].equals(points[_DEFAULTS_TO[column]]):
        return points[column].iloc[:0]
    return points.loc[points[_QUALIFIES[column]] > 0, column] if column in _QUALIFIES else points[column]


def varying_axes(points: pd.DataFrame) -> list[Axis]:
    """The axes that it takes to tell these points apart."""
    axes = [axis for axis in AXES if _telling_values(points, axis.column).nunique(dropna=False) > 1]
    if axes and not points.duplicated(columns_of(axes)).any():
        return axes
    return [axis for axis in AXES if points[axis.column].nunique(dropna=False) > 1]


def shared_conditions(points: pd.DataFrame) -> str:
    """What holds at all of these points."""
    varying = varying_axes(points)
    phrases = []
    for axis in AXES:
        values = _telling_values(points, axis.column)
        if axis in varying or values.empty:
            continue
        value = values.iloc[0]
        usual = (
            axis.is_absent(value) if axis.unremarkable else axis.column.endswith("slowdown") and value == 1
        )
        if not usual:
            phrases.append(axis.phrase(value))
    return ", ".join(phrases)


def describe(point: Any, axes: Sequence[Axis]) -> str:
    """A row's place on these axes, such as "1 Mbit/s, 200 ms, 10% loss"."""
    values = [(axis, getattr(point, axis.column)) for axis in axes]
    notable = [(axis, value) for axis, value in values if not (axis.unremarkable and axis.is_absent(value))]
    return ", ".join(axis.phrase(value) for axis, value in notable or values)


def columns_of(axes: Sequence[Axis]) -> list[str]:
    return [axis.column for axis in axes]


def split_by(cells: pd.DataFrame, axes: Sequence[Axis]) -> list[pd.DataFrame]:
    """Groups of the cells that agree on these axes, in the sweep's order."""
    if not axes:
        return [cells]
    return [group for _, group in cells.groupby(columns_of(axes), dropna=False, sort=False, observed=True)]
