"""Grids of panels, and what is drawn on them: series with their interval bands, scales and legends."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from lastbyte.analysis.axes import value_of
from lastbyte.analysis.wording import printable, spread
from lastbyte.schema.setting import Setting
from lastbyte.schema.spelling import plain_number

WIDTH_INCHES = 7.0  # both columns of a paper
BAND_OPACITY = 0.18
_LONGEST_NAME = 32


class Pen(NamedTuple):
    color: str
    marker: str
    linestyle: Any
    markersize: float = 3.5
    fillstyle: str = "full"


# Okabe and Ito's colours, which differ in lightness too. Markers and dashes repeat what colour says.
PENS = (
    Pen("#000000", "o", "solid"),
    Pen("#0072B2", "s", (0, (4, 1.5))),
    Pen("#E69F00", "^", "solid"),
    Pen("#D55E00", "D", (0, (1, 1.2))),
    Pen("#56B4E9", "v", (0, (5, 1.2, 1, 1.2))),
    Pen("#009E73", "X", (0, (2, 1.2))),
)


def short_name(name: object) -> str:
    """Long names lose their middle, as they tend to differ at the ends."""
    text, half = printable(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def panel_grid(
    titles: Sequence[str], height: float = 2.0, most_columns: int = 3, share_y: bool = False
) -> tuple[Figure, list[Axes]]:
    """`height` is that of one row, in inches."""
    rows = math.ceil(len(titles) / most_columns)
    columns = math.ceil(len(titles) / rows)
    figure = Figure(figsize=(WIDTH_INCHES, 0.5 + rows * height), layout=ConstrainedLayoutEngine(wspace=0.04))
    panels: list[Axes] = list(figure.subplots(rows, columns, sharey=share_y, squeeze=False).flat)
    for unused in panels[len(titles) :]:
        unused.remove()
    for panel, title in zip(panels, titles, strict=False):
        panel.set_title(_wrap_at_commas(title, 100 // columns), y=1)  # a fixed y saves a search for room
    return figure, panels[: len(titles)]


def _wrap_at_commas(title: str, width: int) -> str:
    unbreakable = re.sub(r"(?<!,) ", "\N{NO-BREAK SPACE}", title)
    return textwrap.fill(unbreakable, width).replace("\N{NO-BREAK SPACE}", " ")


def label_axes(figure: Figure, x_label: str, y_label: str) -> None:
    if len(figure.axes) == 1:
        figure.axes[0].set(xlabel=x_label, ylabel=y_label)
    else:
        figure.supxlabel(x_label)
        figure.supylabel(y_label)


def add_legend(figure: Figure, entries: Mapping[Any, Pen | Artist]) -> None:
    handles = [Line2D([], [], **one._asdict()) if isinstance(one, Pen) else one for one in entries.values()]
    labels = [short_name(label) for label in entries]
    columns = max(1, 116 // (max(map(len, labels)) + 6))
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, columnspacing=1.2)


def draw_series(panel: Axes, x: ArrayLike, estimates: ArrayLike, pen: Pen) -> None:
    """`estimates` has a row of value, low and high for each x. An open bound runs off the panel."""
    value, low, high = np.asarray(estimates, float).T
    known = np.isfinite(value)
    if not known.any():
        return
    panel.plot(x, np.where(known, value, np.nan), **pen._asdict())
    for bound in (low, high):
        panel.update_datalim(np.column_stack((x, bound))[known])
    far = 1e3 * (np.abs(value[known]).max() + 1)
    limits = panel.dataLim.frozen()
    bottom, top = (np.nan_to_num(bound, posinf=far, neginf=-far) for bound in (low, high))
    panel.fill_between(x, bottom, top, where=list(known), color=pen.color, alpha=BAND_OPACITY, linewidth=0)
    panel.dataLim.set(limits)


def name_rows(panel: Axes, names: Sequence[str]) -> None:
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.4, -0.6)
    panel.tick_params("y", length=0)
    panel.grid(False, axis="y")


def stripe_rows(panel: Axes, count: int) -> None:
    for row in range(0, count, 2):
        panel.axhspan(row - 0.5, row + 0.5, color="0.96", linewidth=0, zorder=0)


def interval_edges(estimates: np.ndarray) -> tuple[float, float]:
    """They hold zero and every value, but a few wide intervals must not squeeze all else."""
    values, ends = (np.append(each[np.isfinite(each)], 0) for each in (estimates[:, 0], estimates))
    reach = np.ptp(values) or np.ptp(ends) or 1
    left, right = max(ends.min(), values.min() - reach / 2), min(ends.max(), values.max() + reach / 2)
    return left - 0.05 * reach, right + 0.05 * reach


def draw_intervals(
    panel: Axes, estimates: ArrayLike, offset: float, pen: Pen, edges: tuple[float, float]
) -> None:
    """`estimates` has a value, low and high for each of the panel's rows."""
    value, low, high = np.asarray(estimates, float).T
    rows = np.where(np.isfinite(value), np.arange(len(value)) + offset, np.nan)
    panel.plot(value, rows, **pen._replace(linestyle="none")._asdict())
    panel.hlines(rows, low.clip(*edges), high.clip(*edges), color=pen.color, linewidth=0.9)


def mark_if_empty(panel: Axes, is_empty: bool) -> None:
    if is_empty:
        text = "too few samples,\nor too many failed"
        panel.text(0.5, 0.5, text, transform=panel.transAxes, ha="center", va="center", color="0.4")


def zero_line(panel: Axes) -> None:
    panel.axhline(0, color="0.45", linewidth=0.6, zorder=1)


def tick_labels(axis: Setting, values: Sequence[Any]) -> tuple[list[str], str]:
    """The labels, and the axis's title, which takes their unit if they share one."""
    labels = [axis.spell(value_of(value)) for value in values]
    parts = [re.fullmatch(r"([\d.,]+) ?(\D+)", label) for label in labels]
    if all(parts) and len(units := {part[2] for part in parts if part}) == 1:
        return [part[1] for part in parts if part], f"{axis.title} ({units.pop()})"
    return labels, axis.title


def scale_x_to(panels: Sequence[Axes], axis: Setting, values: Sequence[float], linear_to: float = 12) -> str:
    """Puts ticks at the measured values, on a logarithmic scale if they span more. Returns the title."""
    least = min(value for value in values if value > 0)
    ticks = spread(values, 7 if len(panels) > 1 else 12)
    labels, title = tick_labels(axis, ticks)
    crowded = len(panels) > 1 and sum(map(len, labels)) > 24
    for panel in panels:
        if values[-1] > linear_to * least and values[0] > 0:
            panel.set_xscale("log")
        elif values[-1] > linear_to * least:
            panel.set_xscale("symlog", linthresh=least, linscale=0.5)
        panel.set_xticks(ticks, labels, rotation=45 if crowded else 0)
        panel.xaxis.set_minor_locator(NullLocator())
    return title


def scale_x_to_times(panel: Axes, fastest_ms: float, slowest_ms: float) -> None:
    wide = panel.get_position().width > 0.5
    if slowest_ms > 5 * fastest_ms > 0:
        panel.set_xscale("log")
        decades = math.log10(slowest_ms / fastest_ms)
        steps = (1, 2, 5) if wide or decades < 1.3 else (1, 3) if decades < 2.2 else (1,)
        panel.xaxis.set_major_locator(LogLocator(subs=steps))
        panel.xaxis.set_minor_locator(NullLocator())
    else:
        panel.xaxis.set_major_locator(MaxNLocator(9 if wide else 4, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3))
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: plain_number(value)))
