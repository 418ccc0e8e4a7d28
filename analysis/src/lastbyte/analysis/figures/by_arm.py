"""Figures with a row an arm: its percentiles, and the bytes of its handshake."""

from collections.abc import Iterator, Sequence

import numpy as np

from lastbyte.analysis.axes import describe
from lastbyte.analysis.figures.chart import Chart
from lastbyte.analysis.figures.measure import plotted, selection_note
from lastbyte.analysis.figures.panels import (
    PENS,
    add_legend,
    draw_intervals,
    interval_edges,
    label_axes,
    name_rows,
    panel_grid,
    short_name,
    stripe_rows,
)
from lastbyte.analysis.study import Study
from lastbyte.analysis.wording import spread

_MOST_ARMS = 50
_MOST_PANELS = 4


def percentiles_by_arm(study: Study) -> Iterator[Chart]:
    """For few points, or for more arms than lines can tell apart."""
    data = plotted(study)
    points = list(data.cells["point"].unique())
    if not points or (len(points) > _MOST_PANELS and len(data.arms) < len(PENS)):
        return
    arms = spread(data.arms, _MOST_ARMS)
    shown = [data.cells[data.cells["point"] == point] for point in spread(points, _MOST_PANELS)]
    pens = {
        percent: pen
        for percent, pen in zip((50, 95), PENS[1:], strict=False)
        if any(np.isfinite(cells[data.columns(percent)[0]]).any() for cells in shown)
    }
    titles = [describe(cells.iloc[0], study.axes) for cells in shown]
    figure, panels = panel_grid(titles, _height(arms) + 0.3, _MOST_PANELS, share_y=True)
    left, right = interval_edges(np.concatenate([cells[data.columns(p)] for cells in shown for p in pens]))
    edges = (left if data.is_increase else 0, right)
    for panel, cells in zip(panels, shown, strict=True):
        name_rows(panel, [short_name(arm) for arm in arms])
        stripe_rows(panel, len(arms))
        for number, (percent, pen) in enumerate(pens.items()):
            estimates = cells.set_index("arm")[data.columns(percent)].reindex(arms)
            draw_intervals(panel, estimates, 0.36 * (number - (len(pens) - 1) / 2), pen, edges)
        panel.axvline(0, color="0.45", linewidth=0.6, zorder=1)
        panel.set_xlim(edges)
        panel.locator_params("x", nbins=10 // len(panels) + 2)
    label_axes(figure, data.label, "")
    add_legend(figure, {f"{p}th percentile": pen._replace(linestyle="solid") for p, pen in pens.items()})
    caption = f"The {data.meaning('percentiles of the')}, with bars for 95% intervals, cut at the edges."
    caption += selection_note(shown, len(points), "points") + selection_note(arms, len(data.arms), "arms")
    yield Chart("arms", "Arm by arm", caption, figure)


def handshake_bytes(study: Study) -> Iterator[Chart]:
    known = study.arms.dropna(subset="handshake_bytes_down")
    if known.empty:
        return
    arms = spread(list(known.index), _MOST_ARMS)
    up, down = (known.loc[arms, f"handshake_bytes_{way}"].to_numpy() / 1000 for way in ("up", "down"))
    figure, (panel,) = panel_grid([""], _height(arms))
    name_rows(panel, [short_name(arm) for arm in arms])
    rows = np.arange(len(arms))
    sent = panel.barh(rows, up, 0.62, color=PENS[2].color)
    received = panel.barh(rows, down, 0.62, left=up, color=PENS[1].color)
    labels = [f"{1000 * one:,.0f} + {1000 * other:,.0f} B" for one, other in zip(up, down, strict=True)]
    panel.bar_label(received, labels, padding=3, size=7)
    panel.set_xlim(0, 1.24 * (up + down).max())
    label_axes(figure, "TLS bytes in the handshake (KB)", "")
    add_legend(figure, {"Client to server": sent[0], "Server to client": received[0]})
    caption = "The median bytes of each arm's handshake, without TCP and IP headers or retransmissions."
    caption += selection_note(arms, len(known), "arms")
    yield Chart("handshake-bytes", "Bytes of the handshake", caption, figure)


def _height(arms: Sequence[str]) -> float:
    return 0.55 + 0.2 * max(len(arms), 3)
