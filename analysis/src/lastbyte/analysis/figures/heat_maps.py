"""Heat maps: a measure over two axes, and the round trips that each chain loses, by window or transport."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colorizer import Colorizer
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from lastbyte.analysis.axes import INITCWND, TRANSFER, columns_of, describe, split_by
from lastbyte.analysis.figures.chart import Chart
from lastbyte.analysis.figures.measure import arm_pens, plotted, selection_note
from lastbyte.analysis.figures.panels import label_axes, panel_grid, short_name, tick_labels
from lastbyte.analysis.intervals import Estimate
from lastbyte.analysis.round_trips import FEWEST_ROUND_TRIPS, round_trip_links
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import each_row
from lastbyte.analysis.wording import FAILED, bounds, milliseconds, rounded_size, signed_percent, spread
from lastbyte.schema.conditions import CONDITIONS, Transport
from lastbyte.schema.setting import Setting, settings_of

_COLOURS = "YlGnBu"  # darkens steadily, so it reads in grey too
_SIGNED_COLOURS = "PuOr"  # darkens away from zero; the cells' text gives the sign in grey
_MOST_PANELS = 4
_MOST_ROWS_WITH_TEXT = 16
_MOST_TICKS = 16


def heat_map(study: Study) -> Iterator[Chart]:
    data = plotted(study)
    if not (plane := _fullest_plane(data.cells.drop_duplicates("point"), study.axes)):
        return
    y_axis, x_axis, points = plane
    cells = data.cells[data.cells["point"].isin(points["point"])]
    present = set(cells["arm"])
    arms = spread([arm for arm in arm_pens(study) if arm in present], _MOST_PANELS)
    if not arms:
        return
    cells = cells[cells["arm"].isin(arms)]
    (column_at, xs), (row_at, ys) = (_places(cells[axis.column]) for axis in (x_axis, y_axis))
    (x_labels, x_title), (y_labels, y_title) = tick_labels(x_axis, xs), tick_labels(y_axis, ys)
    most_columns = 2 if len(xs) <= 4 and len(arms) != 3 else 1
    height = 0.5 + 0.34 * min(len(ys), _MOST_ROWS_WITH_TEXT)
    fixed = describe(points.iloc[0], [axis for axis in study.axes if axis not in (x_axis, y_axis)])
    titles = [short_name(arm) + (f", {fixed}" if fixed else "") for arm in arms]
    figure, panels = panel_grid(titles, max(height, 1.3), most_columns)
    estimates = cells[data.columns()].to_numpy()
    scale = _scale_for(estimates[:, 0])
    render = signed_percent if data.is_increase else milliseconds
    for panel, arm in zip(panels, arms, strict=True):
        own = (cells["arm"] == arm).to_numpy()
        grid = np.full((len(ys), len(xs), 3), np.nan)
        grid[row_at[own], column_at[own]] = estimates[own]
        mesh = _draw_grid(panel, grid[..., 0], scale, x_labels, y_labels)
        if len(xs) <= 8 and len(ys) <= _MOST_ROWS_WITH_TEXT:
            for row, column in zip(row_at[own], column_at[own], strict=True):
                one = Estimate(*grid[row, column])
                if math.isfinite(one.value):
                    _write(
                        panel,
                        row,
                        column,
                        scale.to_rgba(np.array(one.value)),
                        render(one.value),
                        bounds(one, render),
                    )
                else:
                    _write(panel, row, column, (1, 1, 1), "unknown" if math.isnan(one.value) else FAILED)
    label_axes(figure, x_title, y_title)
    figure.colorbar(mesh, ax=panels, label=f"Median {data.label}", aspect=10 * figure.get_figheight())
    caption = f"The {data.meaning()}{f' at {fixed}' if fixed else ''}."
    caption += (
        " Small print gives 95% intervals."
        if any(" to " in text.get_text() for panel in panels for text in panel.texts)
        else ""
    )
    caption += selection_note(arms, len(present), "arms")
    yield Chart("heat-map", f"Heat map of {y_axis.noun} and {x_axis.noun}", caption, figure)


def _scale_for(values: np.ndarray) -> Colorizer:
    finite = values[np.isfinite(values)]
    reach = np.abs(finite).max(initial=0) or 1
    if finite.min(initial=0) < -0.05 * reach:
        return Colorizer(_SIGNED_COLOURS, Normalize(-reach, reach))
    return Colorizer(_COLOURS, Normalize(0, reach))


def _fullest_plane(
    points: pd.DataFrame, axes: Sequence[Setting]
) -> tuple[Setting, Setting, pd.DataFrame] | None:
    """Two axes, and the most points that differ in them alone and fill over half of their rectangle."""
    planes = []
    for pair in combinations(axes, 2):
        others = columns_of([axis for axis in axes if axis not in pair])
        groups = points.groupby(others or np.zeros(len(points)), dropna=False, observed=True, sort=False)
        count = groups["point"].transform("size")
        rows, columns = (groups[axis.column].transform("nunique", dropna=False) for axis in pair)
        usable = count[(rows > 1) & (columns > 1) & (count >= 4) & (2 * count > rows * columns)]
        if len(usable):
            number = groups.ngroup()
            best = number.loc[usable.index].iloc[usable.argmax()]
            # The trend figure has already shown the transfer size.
            planes.append(((TRANSFER not in pair, usable.max()), pair, points[number == best]))
    if not planes:
        return None
    _, pair, plane = max(planes, key=lambda plane: plane[0])
    y_axis, x_axis = sorted(pair, key=lambda axis: plane[axis.column].nunique(dropna=False))
    return y_axis, x_axis, plane


def _places(values: pd.Series) -> tuple[np.ndarray, list[object]]:
    places, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
    return places, list(distinct)


def round_trip_map(study: Study) -> Iterator[Chart]:
    if not (links := round_trip_links(study)):
        return
    cells = max(links, key=len)
    arms = list(cells.sort_values(["chain_bytes", "arm"]).drop_duplicates("arm")["arm"])
    column_at, windows = _places(cells["initcwnd"])
    lost = np.full((len(arms), len(windows)), np.nan)
    lost[[arms.index(arm) for arm in cells["arm"]], column_at] = cells["round_trips"] - FEWEST_ROUND_TRIPS
    sizes = {cell.arm: rounded_size(cell.chain_bytes) for cell in each_row(cells)}
    # Sizes name the rows well enough when the arms differ in nothing else.
    settings = study.run.arm_settings.loc[arms].drop(columns=["chain_size", "chain_bytes"], errors="ignore")
    by_size = len(settings.drop_duplicates()) == 1 and len(set(sizes.values())) == len(arms)
    labels = [sizes[arm] if by_size else f"{short_name(arm)} ({sizes[arm]})" for arm in arms]
    figure, (panel,) = panel_grid([""], 0.3 + 0.27 * max(min(len(arms), 24), 5))
    x_labels, x_title = tick_labels(INITCWND, windows)
    scale = Colorizer(_COLOURS, Normalize(0, max(np.nanmax(lost), 1) * 1.15))
    mesh = _draw_grid(panel, lost, scale, x_labels, labels, 24)
    if max(lost.shape) <= 24:
        for row, column in np.argwhere(np.isfinite(lost)):
            count = float(lost[row, column])
            _write(panel, row, column, scale.to_rgba(np.array(count)), f"{count:+.0f}".replace("+0", "0"))
    label_axes(figure, x_title, "Certificate chain")
    figure.colorbar(mesh, label="Round trips lost", ticks=range(int(np.nanmax(lost)) + 1), aspect=30)
    link = describe(cells.iloc[0], [axis for axis in study.axes if axis is not INITCWND])
    off_ms = (
        cells[["handshake_p50_low_ms", "handshake_p50_high_ms"]].T - cells["round_trips"] * cells["rtt_ms"]
    ).abs()
    caption = (
        f"The round trips that the median handshake takes beyond the {FEWEST_ROUND_TRIPS} of TCP and TLS"
        f"{f' at {link}' if link else ''}. Every median's 95% interval lies within "
        f"{milliseconds(off_ms.max().max())} ms of that many whole round trips."
    )
    caption += selection_note([cells], len(links), "links")
    yield Chart("round-trips", "Where a round trip is lost", caption, figure)


def transport_map(study: Study) -> Iterator[Chart]:
    """Chain size against the transport and its settings, with a panel for each link."""
    cells = study.cells[study.cells["arm"].isin(study.plain_arms) & (study.cells["rtt_ms"] > 0)]
    chain_bytes = study.arms["chain_bytes"].reindex(cells["arm"].unique()).dropna().sort_values()
    if CONDITIONS["transport"] not in study.axes or chain_bytes.nunique() < 2:
        return
    arms = spread(list(chain_bytes.index), _MOST_ROWS_WITH_TEXT)
    cells = cells[cells["arm"].isin(arms)]
    across = [axis for axis in study.axes if axis.key in settings_of(Transport)]
    others = [axis for axis in study.axes if axis not in across]
    links = spread(every_link := split_by(cells, others), _MOST_PANELS)
    titles = [describe(link.iloc[0], others) if others else "" for link in links]
    figure, panels = panel_grid(titles, 0.8 + 0.3 * len(arms), 1)
    scale = Colorizer(_COLOURS, Normalize(0, 3))
    labels = [f"{short_name(arm)} ({rounded_size(chain_bytes[arm])})" for arm in arms]
    for panel, link in zip(panels, links, strict=True):
        columns = spread(split_by(link, across), 6)
        trips = np.full((len(arms), len(columns), 3), np.nan)
        for place, column in enumerate(columns):
            times_ms = column[["ttlb_p50_ms", "ttlb_p50_low_ms", "ttlb_p50_high_ms"]]
            trips[[arms.index(arm) for arm in column["arm"]], place] = times_ms.div(column["rtt_ms"], axis=0)
        with np.errstate(invalid="ignore"):  # where all failed
            lost = trips[..., 0] - np.fmin.reduce(trips[..., 0])
        names = [textwrap.fill(describe(column.iloc[0], across), 18) for column in columns]
        mesh = _draw_grid(panel, lost, scale, names, labels)
        for row, place in np.argwhere(np.isfinite(lost)):
            one, render = Estimate(*trips[row, place]), "{:.1f}".format
            _write(
                panel,
                row,
                place,
                scale.to_rgba(np.array(lost[row, place])),
                render(one.value),
                bounds(one, render),
            )
    label_axes(figure, "Transport", "Certificate chain")
    figure.colorbar(mesh, ax=panels, label="Round trips lost", extend="max", aspect=40)
    caption = "The median time to the last byte, in round trips. "
    caption += "Colour shows those lost against the column's fastest, and small print gives 95% intervals."
    caption += selection_note(links, len(every_link), "links") + selection_note(
        arms, len(chain_bytes), "arms"
    )
    yield Chart("transports", "Where each transport loses a round trip", caption, figure)


def _draw_grid(
    panel: Axes,
    values: np.ndarray,
    scale: Colorizer,
    x_labels: Sequence[str],
    y_labels: Sequence[str],
    most_ticks: int = _MOST_TICKS,
) -> QuadMesh:
    panel.grid(False)
    mesh = panel.pcolormesh(values, colorizer=scale, edgecolors="white", linewidth=0.4)
    for axis, labels in ((panel.xaxis, x_labels), (panel.yaxis, y_labels)):
        places = spread(range(len(labels)), most_ticks)
        axis.set_ticks([place + 0.5 for place in places], [labels[place] for place in places])
    panel.tick_params(length=0)
    panel.tick_params("x", labelrotation=45 if len(x_labels) > 8 and max(map(len, x_labels)) > 4 else 0)
    panel.spines[:].set_visible(False)
    return mesh


def _write(
    panel: Axes, row: int, column: int, background: ArrayLike, text: str, small_print: str = ""
) -> None:
    colour = "white" if np.dot(np.asarray(background)[:3], (0.3, 0.59, 0.11)) < 0.52 else "black"
    lines = [(0.64, text, 8), (0.27, small_print, 5.5)] if small_print else [(0.5, text, 8)]
    for height, line, points in lines:
        panel.text(
            column + 0.5, row + height, line, size=points, color=colour, ha="center", va="center"
        ).set_in_layout(False)
