"""Distribution functions of the time to last byte."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from lastbyte.analysis.axes import describe
from lastbyte.analysis.figures.chart import Chart
from lastbyte.analysis.figures.measure import arm_pens, selection_note
from lastbyte.analysis.figures.panels import (
    BAND_OPACITY,
    Pen,
    add_legend,
    label_axes,
    panel_grid,
    scale_x_to_times,
)
from lastbyte.analysis.intervals import Times, share_bounds
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import each_row

X_LABEL, Y_LABEL = "Time to last byte (ms)", "Share of connections finished"
READING = "Bands are pointwise 95% intervals. A curve that ends below 1 does so by its share of failures."
_MOST_PANELS = 6
_MOST_STEPS = 250


def distributions(study: Study) -> Iterator[Chart]:
    pens = arm_pens(study)
    cells = study.cells[study.cells["arm"].isin(pens) & study.cells["ttlb_min_ms"].notna()]
    if cells.empty:
        return
    by_point = cells.assign(spread=cells["ttlb_p90_ms"].fillna(cells["ttlb_max_ms"]) / cells["ttlb_min_ms"])
    interest = by_point.groupby("point").agg(arms=("arm", "size"), spread=("spread", "median"))
    chosen = sorted(interest.sort_values(["arms", "spread"], ascending=False).index[:_MOST_PANELS])
    points = [cells[cells["point"] == point] for point in chosen]
    titles = [describe(point.iloc[0], study.axes) for point in points]
    figure, panels = panel_grid(titles, 1.9 if len(points) > 3 else 2.4, share_y=True)
    for panel, point in zip(panels, points, strict=True):
        curves = [(study.ttlb_ms[cell.Index], pens[cell.arm]) for cell in each_row(point)]
        draw_distributions(panel, curves, min(study.run.tails[cell] for cell in point.index))
    label_axes(figure, X_LABEL, Y_LABEL)
    drawn = {arm for point in points for arm in point["arm"]}
    add_legend(figure, {arm: pen for arm, pen in pens.items() if arm in drawn})
    caption = f"The share of connections that had finished by each time. {READING}"
    caption += selection_note(
        points, len(study.points), "points, those with the most arms and the widest spread"
    )
    caption += selection_note([*drawn], len(study.run.arms), "arms")
    yield Chart("distributions", "Distribution functions", caption, figure)


def draw_distributions(panel: Axes, curves: Sequence[tuple[Times, Pen]], tail: float) -> None:
    finished = [np.sort(times[np.isfinite(times)]) for times, _ in curves]
    every_time = np.concatenate(finished)
    if len(every_time):
        scale_x_to_times(panel, every_time.min(), every_time.max())
    for number, (ordered, (times, pen)) in enumerate(zip(finished, curves, strict=True)):
        if not len(ordered):
            continue
        counts = np.unique(np.linspace(1, len(ordered), _MOST_STEPS).round().astype(int))
        x = np.concatenate((ordered[:1], ordered[counts - 1], [every_time.max()]))
        counts = np.concatenate(([0], counts, counts[-1:]))
        share = counts / len(times)
        # Markers stand at different heights, so that those of curves that coincide stay visible.
        marked = np.searchsorted(share, share[-1] * (np.array([0.2, 0.6]) + 0.06 * number))
        panel.plot(x, share, drawstyle="steps-post", markevery=list(marked), **pen._asdict())
        low, high = share_bounds(counts, len(times), tail)
        panel.fill_between(
            x[:-1], low[:-1], high[:-1], step="post", color=pen.color, alpha=BAND_OPACITY, linewidth=0
        )
    panel.set_ylim(0, 1.02)
