"""Who pays in a run of populations: each arm's cost by the RTT, rate and transfer size that were drawn."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from lastbyte.analysis.axes import WHO_PAYS
from lastbyte.analysis.figures.chart import Chart
from lastbyte.analysis.figures.measure import arm_pens, selection_note
from lastbyte.analysis.figures.panels import (
    Pen,
    add_legend,
    draw_intervals,
    interval_edges,
    name_rows,
    panel_grid,
    short_name,
    stripe_rows,
)
from lastbyte.analysis.intervals import Times, percentile, rank
from lastbyte.analysis.lost_round_trips import round_trip_shares
from lastbyte.analysis.run import Run
from lastbyte.analysis.study import Study
from lastbyte.analysis.wording import share
from lastbyte.schema.setting import Setting

_MOST_BANDS = 8
_FEWEST_ROUNDS = 30
_MEASURES = ("Median time added (ms)", "Median increase (%)", "Lose a round trip (%)")


def who_pays(study: Study) -> Iterator[Chart]:
    run = study.run
    if not run.sweep.populations or not run.shared_rounds:
        return
    cell_of = {run.cells["arm"][cell]: cell for cell in run.shared_rounds}
    pens = {arm: pen for arm, pen in arm_pens(study).items() if arm in cell_of}
    of_baseline = run.of_each_sample(run.cells["arm"] == run.baseline)
    for axis in WHO_PAYS:
        values = run.link(axis.column)
        starts = _band_starts(values[of_baseline])
        if len(starts) < 2:
            continue
        band = np.searchsorted(starts[1:], values, side="right")
        members = [band == number for number in range(len(starts))]
        found = np.array([_costs(run.only(each)) for each in members])
        labels = [
            f"{name}\n{share(100 * each[of_baseline].mean())}% of connections"
            for name, each in zip(_band_names(axis, starts, values, members), members, strict=True)
        ]
        height = 0.3 + len(starts) * max(0.36, 0.11 * len(pens))
        figure, panels = panel_grid([""] * len(_MEASURES), height, share_y=True)
        for measure, (panel, title) in enumerate(zip(panels, _MEASURES, strict=True)):
            name_rows(panel, labels)
            stripe_rows(panel, len(labels))
            _draw(panel, {pen: found[:, cell_of[arm], measure] for arm, pen in pens.items()})
            panel.set_xlabel(title)
        add_legend(figure, {arm: pen._replace(linestyle="solid") for arm, pen in pens.items()})
        caption = (
            f"What a typical connection adds to its time with {short_name(run.baseline)}, in each band of "
            f"{axis.noun}: the median of the rounds' differences. Bars are 95% intervals, cut at the edges. "
            "The bands can differ in their other conditions too."
        )
        caption += selection_note([*pens], len(study.compared), "arms")
        yield Chart(f"by-{axis.key}", f"By {axis.noun}", caption, figure)


def _costs(run: Run) -> Times:
    """For each cell and each of the measures, a value and its bounds."""
    times = run.all_times("ttlb_ms")
    costs = np.full((len(run.cells), len(_MEASURES), 3), np.nan)
    for cell, rounds in run.shared_rounds.items():
        own, base = (times[rows] for rows in rounds)
        with np.errstate(invalid="ignore"):
            for measure, change in enumerate((own - base, 100 * (own / base - 1))):
                ranked = rank(np.where(own == base, 0, change))  # two failures are alike
                costs[cell, measure] = percentile(ranked, 50, run.comparison_tail(cell))
    costs[:, -1] = round_trip_shares(run, times)[:, 0]
    return costs


def _draw(panel: Axes, series: dict[Pen, Times]) -> None:
    """Each series has a row of value, low and high for each band."""
    edges = interval_edges(np.concatenate(list(series.values())))
    for number, (pen, estimate) in enumerate(series.items()):
        draw_intervals(panel, estimate, 0.8 / len(series) * (number - (len(series) - 1) / 2), pen, edges)
    panel.axvline(0, color="0.45", linewidth=0.6, zorder=1)
    panel.set_xlim(edges)
    panel.locator_params("x", nbins=5)


def _band_starts(values: Times) -> list[float]:
    """The values themselves where they are few, or else round numbers. Thin bands join a neighbour."""
    starts = np.unique(values)
    if len(starts) > _MOST_BANDS:
        steps = np.array([float(f"{step}e{power}") for power in range(-3, 10) for step in (1, 2, 5)])
        inner = steps[(steps > starts[0]) & (steps <= starts[-1])]
        if len(inner) < 2:  # a narrow range
            inner = np.unique([float(f"{each:.2g}") for each in np.percentile(values, [25, 50, 75])])
        starts = np.append(starts[0], inner[inner > starts[0]])
    while len(starts) > 1:
        counts = np.diff(np.searchsorted(np.sort(values), [*starts, np.inf]))
        thinnest = int(counts.argmin())
        if len(starts) <= _MOST_BANDS and counts[thinnest] >= _FEWEST_ROUNDS:
            break
        before, _, after = np.pad(counts, 1, constant_values=len(values) + 1)[thinnest : thinnest + 3]
        starts = np.delete(starts, thinnest + (after < before))
    return list(starts)


def _band_names(
    axis: Setting, starts: list[float], values: Times, members: list[np.ndarray]
) -> Iterator[str]:
    for (start, end), each in zip(pairwise([*starts, None]), members, strict=True):
        if np.ptp(values[each]) == 0:
            yield axis.spell(values[each][0])
        elif end is None:
            yield f"{axis.spell(start)} or more"
        else:
            yield (
                f"under {axis.spell(end)}"
                if start == starts[0]
                else f"{axis.spell(start)} to {axis.spell(end)}"
            )
