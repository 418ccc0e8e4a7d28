"""A paper's figures and tables, drawn from our samples, with stars at its own values."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lastbyte.analysis.axes import describe, split_by, varying_axes
from lastbyte.analysis.figures import distributions
from lastbyte.analysis.figures.chart import Chart
from lastbyte.analysis.figures.measure import selection_note
from lastbyte.analysis.figures.panels import (
    PENS,
    Pen,
    add_legend,
    draw_series,
    label_axes,
    mark_if_empty,
    name_rows,
    panel_grid,
    scale_x_to,
    short_name,
    zero_line,
)
from lastbyte.analysis.published.ours import Ours
from lastbyte.analysis.published.section import METRIC_WORDS
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import each_row
from lastbyte.analysis.wording import printable, spread
from lastbyte.schema.band import Band
from lastbyte.schema.conditions import CONDITIONS
from lastbyte.schema.publication import BARS, DISTRIBUTION, Exhibit, Publication, PublishedValue
from lastbyte.schema.setting import Setting

_MOST_PANELS = 9
_MOST_ARMS = 30
_STAR = Pen("#000000", "*", "none", 12, "none")
_RANGE = Pen("#000000", "|", "solid", 8)
# The markers nest, so that all show where the percentiles coincide.
_PERCENT_PENS = (
    PENS[5]._replace(marker="o", linestyle="solid", markersize=6, fillstyle="none"),
    PENS[1]._replace(markersize=3.5),
    PENS[2]._replace(markersize=2.5, linestyle=PENS[3].linestyle),
    *PENS[3:5],
)


def paper_figures(study: Study, publication: Publication) -> Iterator[Chart]:
    ours = Ours(study.run)
    for number, exhibit in enumerate(publication.exhibits, start=1):
        drawing = _Drawing(study, ours, exhibit)
        draw = {BARS: _bars, DISTRIBUTION: _distributions}.get(exhibit.plot, _lines)
        figure, caption = draw(drawing)
        add_legend(figure, drawing.legend | drawing.marks)
        if drawing.marks:
            caption += " The paper's values are outlined in black"
            caption += "." if exhibit.plot == BARS else ", in their curves' colours. Those at one spot nest."
        title = ": ".join(filter(None, [printable(exhibit.source), drawing.shared_words()]))
        yield Chart(f"paper-{number}", title, caption, figure)


@dataclass
class _Drawing:
    study: Study
    ours: Ours
    exhibit: Exhibit
    legend: dict[str, Any] = field(default_factory=dict)
    marks: dict[str, Pen] = field(default_factory=dict)  # the legend's entries for published values

    def __post_init__(self) -> None:
        cells, wanted = self.study.cells, set(self.exhibit.cells)
        self.cells = cells[[cell in wanted for cell in cells[["point", "arm"]].itertuples(False)]]
        self._marked: Counter[object] = Counter()
        points = self.cells.drop_duplicates("point")
        self.axes = varying_axes(points) if len(points) > 1 else []
        self.pens = dict(zip(spread(self.exhibit.percents, len(_PERCENT_PENS)), _PERCENT_PENS, strict=False))

    def shared_words(self) -> str:
        """Of the conditions that tell the run's points apart, those that hold throughout."""
        columns = self.cells[[axis.column for axis in self.study.axes]].nunique(dropna=False)
        return describe(self.cells.iloc[0], [axis for axis in self.study.axes if columns[axis.column] == 1])

    @property
    def label(self) -> str:
        statistic = self.exhibit.statistic
        ending = {"time": "(ms)", "increase": "increase (%)", "added": "added (ms)"}[statistic.quantity]
        words = METRIC_WORDS[statistic.metric]
        return f"{words[0].upper()}{words[1:]} {ending}"

    @property
    def meaning(self) -> str:
        statistic = self.exhibit.statistic
        words, baseline = METRIC_WORDS[statistic.metric], printable(statistic.baseline)
        return {
            "time": f"The {words}",
            "increase": f"The increase in {words} over {baseline}",
            "added": f"The {words} added to {baseline}",
        }[statistic.quantity]

    def estimates(self, cells: Sequence[pd.DataFrame], percent: float) -> np.ndarray:
        """A row of value, low and high for each arm's cell, or its cells to pool."""
        statistic = self.exhibit.statistic
        return np.array(
            [self.ours.estimate(statistic, one["arm"].iloc[0], list(one["point"]), percent) for one in cells]
        )

    def published(self, cells: pd.DataFrame, percent: float) -> list[PublishedValue]:
        """The values that are of just what is drawn for these cells of one arm."""
        return [
            value
            for value in self.exhibit.values
            if (value.arm, value.percent) == (cells["arm"].iloc[0], percent)
            and (value.statistic, set(value.points)) == (self.exhibit.statistic, set(cells["point"]))
        ]

    def mark(self, panel: Axes, band: Band, place: float, color: str, *, upright: bool) -> None:
        """A star for a value, a capped line for a range, and an arrowhead for a bound."""
        ends = [end for end in (band.low, band.high) if math.isfinite(end)]
        if band.value is not None:
            name, pen, ends = "published", _STAR, [band.value]
        elif len(ends) == 2:
            name, pen = "published range", _RANGE._replace(marker="_" if upright else "|")
        else:
            over = math.isinf(band.high)
            name = f"published: {'over' if over else 'under'}"
            pen = _STAR._replace(marker=("v^" if upright else "<>")[over], markersize=6)
        self.marks[name] = pen
        across, spot = [place] * len(ends), (panel, place, *ends)
        pen = pen._replace(
            markersize=pen.markersize * 0.6 ** self._marked[spot]
        )  # so that none hides another
        self._marked[spot] += 1
        x, y = (across, ends) if upright else (ends, across)
        style = pen._replace(fillstyle="full")._asdict()
        panel.plot(
            x,
            y,
            **style,
            markerfacecolor=(color, 0.45),
            markeredgecolor="black",
            markeredgewidth=0.6,
            zorder=1.9,
            gid="published",
        )


def _each(cells: pd.DataFrame) -> list[pd.DataFrame]:
    return [cells.iloc[[row]] for row in range(len(cells))]


def _by_arm(cells: pd.DataFrame) -> list[pd.DataFrame]:
    return [own for _, own in cells.groupby("arm", observed=True)]


def _namer(drawing: _Drawing, axes: Sequence[Setting]) -> Callable[[Any], str]:
    return lambda cell: ", ".join(filter(None, [short_name(cell.arm), describe(cell, axes)]))


def _percentile_name(percent: float) -> str:
    return "median" if percent == 50 else f"p{percent:g}"


def _lines(drawing: _Drawing) -> tuple[Figure, str]:
    axis = CONDITIONS[drawing.exhibit.plot]
    others = [other for other in drawing.axes if other is not axis]
    series = [
        own.sort_values(axis.column) for link in split_by(drawing.cells, others) for own in _by_arm(link)
    ]
    shown, name = spread(series, _MOST_PANELS), _namer(drawing, others)
    figure, panels = panel_grid([name(own.iloc[0]) for own in shown], 2.3, share_y=True)
    x_label = scale_x_to(panels, axis, sorted(set(drawing.cells[axis.column])), linear_to=25)
    times = []
    for panel, own in zip(panels, shown, strict=True):
        known = False
        for percent, pen in drawing.pens.items():
            estimates = drawing.estimates(_each(own), percent)
            draw_series(panel, own[axis.column], estimates, pen)
            times += list(estimates[np.isfinite(estimates[:, 0]), 0])
            known |= bool(np.isfinite(estimates[:, 0]).any())
            drawing.legend[_percentile_name(percent)] = pen
            for cell in _each(own):
                for value in drawing.published(cell, percent):
                    drawing.mark(panel, value.band, cell[axis.column].iloc[0], pen.color, upright=True)
        mark_if_empty(panel, not known)
        if drawing.exhibit.statistic.quantity != "time":
            zero_line(panel)
    if drawing.exhibit.statistic.quantity == "time" and times and max(times) > 20 * min(times) > 0:
        panels[0].set_yscale("log")
        panels[0].yaxis.set_major_formatter("{x:,g}")
    label_axes(figure, x_label, drawing.label)
    caption = f"{drawing.meaning}, with 95% interval bands."
    return figure, caption + selection_note(shown, len(series), "panels")


def _bars(drawing: _Drawing) -> tuple[Figure, str]:
    pooled = bool(drawing.exhibit.statistic.combine)
    points = split_by(drawing.cells, [] if pooled else drawing.axes)
    shown = spread(points, _MOST_PANELS)
    every_arm = list(drawing.cells["arm"].unique().sort_values())
    arms = spread(every_arm, _MOST_ARMS)
    titles = ["" if pooled else describe(point.iloc[0], drawing.axes) for point in shown]
    figure, panels = panel_grid(titles, 0.9 + 0.11 * len(arms) * (1 + len(drawing.pens)), share_y=True)
    thickness = 0.75 / len(drawing.pens)
    for panel, point in zip(panels, shown, strict=True):
        name_rows(panel, [short_name(arm) for arm in arms])
        cells = _by_arm(point[point["arm"].isin(arms)])
        rows = np.array([arms.index(own["arm"].iloc[0]) for own in cells])
        for number, (percent, pen) in enumerate(drawing.pens.items()):
            places = rows + thickness * (number - (len(drawing.pens) - 1) / 2)
            estimates = drawing.estimates(cells, percent).reshape(-1, 3)
            value, low, high = np.where(np.isfinite(estimates), estimates, np.nan).T
            panel.barh(places, value, thickness, color=pen.color, alpha=0.75)
            panel.hlines(places, low, high, color="0.25", linewidth=0.8)
            drawing.legend[_percentile_name(percent)] = Pen(pen.color, "s", "none", 7)
            for place in places[np.isnan(value)]:
                panel.text(0, place, " unknown", va="center", color="0.4")
            for place, own in zip(places, cells, strict=True):
                for published in drawing.published(own, percent):
                    drawing.mark(panel, published.band, place, "white", upright=False)
        panel.axvline(0, color="0.45", linewidth=0.6)
    label_axes(figure, drawing.label, "")
    caption = f"{drawing.meaning}, with lines for 95% intervals."
    if pooled:
        caption += (
            f" {drawing.cells['point'].nunique()} points are pooled, with equally many samples of each. An "
            "interval is wide where its percentile lies beside a gap between two groups of samples."
        )
    caption += selection_note(shown, len(points), "points") + selection_note(arms, len(every_arm), "arms")
    return figure, caption


def _distributions(drawing: _Drawing) -> tuple[Figure, str]:
    figure, (panel,) = panel_grid([""], 2.9)
    shown, statistic = spread(list(each_row(drawing.cells)), len(PENS)), drawing.exhibit.statistic
    pens = list(zip(shown, (*PENS[1:], PENS[0]), strict=False))
    distributions.draw_distributions(
        panel,
        [(drawing.ours.times(statistic, cell.arm, [cell.point]), pen) for cell, pen in pens],
        min(drawing.ours.tail([cell.arm], [cell.point]) for cell in shown),
    )
    one_arm = drawing.cells["arm"].nunique() == 1
    for cell, pen in pens:
        words = describe(cell, drawing.axes).replace("no loss, ", "") if one_arm else ""
        drawing.legend[words or _namer(drawing, drawing.axes)(cell)] = pen
        for value in drawing.exhibit.values:
            of_cell = (value.arm, value.points) == (cell.arm, (cell.point,))
            if of_cell and (value.statistic.quantity, value.statistic.metric) == ("time", statistic.metric):
                drawing.mark(panel, value.band, value.percent / 100, pen.color, upright=False)
    words = METRIC_WORDS[statistic.metric]
    label_axes(figure, f"{words[0].upper()}{words[1:]} (ms)", distributions.Y_LABEL)
    whose = f" of {printable(shown[0].arm)}" if one_arm else ""
    caption = f"The distribution of the {words}{whose}. {distributions.READING}"
    return figure, caption + selection_note(shown, len(drawing.cells), "cells")
