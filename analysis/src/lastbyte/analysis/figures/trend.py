"""The median's increase against the transfer size, RTT and rate, or the number that a sweep varies most."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lastbyte.analysis.axes import TRANSFER, WHO_PAYS, describe, split_by
from lastbyte.analysis.figures.chart import Chart
from lastbyte.analysis.figures.measure import Plotted, arm_pens, plotted, selection_note
from lastbyte.analysis.figures.panels import (
    add_legend,
    draw_series,
    label_axes,
    panel_grid,
    scale_x_to,
    zero_line,
)
from lastbyte.analysis.study import Study
from lastbyte.analysis.threshold import THRESHOLD_PCT
from lastbyte.analysis.wording import spread
from lastbyte.schema.setting import Setting

_MOST_PANELS = 9


def trend(study: Study) -> Iterator[Chart]:
    data = plotted(study)
    counts = {
        axis: values.nunique()
        for axis in study.axes
        if pd.api.types.is_numeric_dtype(values := data.cells[axis.column]) and values.notna().all()
    }
    axes = [axis for axis, count in counts.items() if count >= (2 if axis is TRANSFER else 3)]
    if axes:
        main = TRANSFER if TRANSFER in axes else max(axes, key=counts.__getitem__)
        yield from _against(study, data, main, "trend")
        for axis in axes:
            if axis in WHO_PAYS and axis is not main:
                yield from _against(study, data, axis, f"by-{axis.key}")


def _against(study: Study, data: Plotted, axis: Setting, name: str) -> Iterator[Chart]:
    others = [other for other in study.axes if other is not axis]
    links = [link for link in split_by(data.cells, others) if link[axis.column].nunique() > 1]
    if not links:
        return
    shown = spread(links, _MOST_PANELS)
    pens = {arm: pen for arm, pen in arm_pens(study).items() if arm in data.arms}
    titles = [describe(link.iloc[0], others) for link in shown]
    figure, panels = panel_grid(titles, 1.9 if len(shown) > 3 else 2.4)
    x_label = scale_x_to(panels, axis, sorted({x for link in shown for x in link[axis.column]}))
    marked = False
    for panel, link in zip(panels, shown, strict=True):
        for arm, pen in pens.items():
            cells = link[link["arm"] == arm].sort_values(axis.column)
            draw_series(panel, cells[axis.column], cells[data.columns()], pen)
        if data.is_increase:
            zero_line(panel)
            if panel.get_ylim()[1] > THRESHOLD_PCT:
                panel.axhline(THRESHOLD_PCT, color="0.45", linewidth=0.6, linestyle=":", zorder=1)
                marked = True
    label_axes(figure, x_label, f"Median {data.label}")
    add_legend(figure, pens)
    caption = f"The {data.meaning()}, with 95% interval bands."
    caption += f" A thin dotted line marks {THRESHOLD_PCT}%." if marked else ""
    if not all(np.isfinite(link[data.columns()[0]]).all() for link in shown):
        caption += " A median that failed or has too few samples is left out."
    caption += " Each panel has its own vertical scale." if len(shown) > 1 else ""
    caption += selection_note(shown, len(links), "links") + selection_note([*pens], len(data.arms), "arms")
    subject = "Increase" if data.is_increase else "Time"
    yield Chart(name, f"{subject} against {axis.noun}", caption, figure)
