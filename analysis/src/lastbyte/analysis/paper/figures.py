"""The paper's six figures, drawn from our samples."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from lastbyte.analysis.axes import TRANSFER, describe
from lastbyte.analysis.figures import distributions
from lastbyte.analysis.figures.chart import Chart
from lastbyte.analysis.figures.panels import (
    PENS,
    Pen,
    add_legend,
    draw_series,
    label_axes,
    mark_if_empty,
    panel_grid,
    scale_x_to,
    zero_line,
)
from lastbyte.analysis.intervals import increase_pct
from lastbyte.analysis.paper.cells import (
    CLASSICAL,
    DISTRIBUTION_LINKS,
    KIB,
    LARGE,
    SIZES_KIB,
    SMALL,
    TREND_LINKS,
    PaperCells,
    PaperLink,
)
from lastbyte.analysis.paper.published import FAST_CURVES_P80, INCREASES, PERCENTS
from lastbyte.analysis.summary import read_estimate
from lastbyte.schema.conditions import CONDITIONS

_PUBLISHED_VALUE = Pen("#D55E00", "*", "none", 11, "none")
_PUBLISHED_RANGE = Pen("#D55E00", "_", "solid", 11)
# The markers nest, so that all three show where the percentiles coincide.
_PERCENT_PENS = {
    50: PENS[0]._replace(markersize=7.5, fillstyle="none"),
    75: PENS[1]._replace(markersize=4),
    90: PENS[2]._replace(markersize=3, linestyle=PENS[3].linestyle),
}


def paper_figures(paper: PaperCells) -> Iterator[Chart]:
    yield _pooled_handshakes(paper)
    for number, link in TREND_LINKS.items():
        yield _increase_against_size(paper, number, link)
    yield _distributions(paper)


def _link_name(link: PaperLink, without: str = "") -> str:
    name = describe(
        link, [axis for axis in CONDITIONS.values() if axis.column in link._fields and axis.column != without]
    )
    return name.replace("no loss, ", "")


def _pooled_handshakes(paper: PaperCells) -> Chart:
    figure, (panel,) = panel_grid([""], 2.3)
    baseline = paper.pooled_handshakes(CLASSICAL)
    legend: dict[str, Artist] = {}
    for offset, chain, pen in ((-0.18, SMALL, PENS[2]), (0.18, LARGE, PENS[1])):
        ranked = paper.pooled_handshakes(chain)
        increases = np.array([increase_pct(ranked, baseline, percent, paper.tail) for percent in PERCENTS])
        value, low, high = np.where(np.isfinite(increases), increases, np.nan).T
        places = np.arange(len(PERCENTS)) + offset
        legend[chain.label] = panel.bar(places, value, 0.34, color=pen.color)[0]
        panel.errorbar(
            places, value, (value - low, high - value), fmt="none", color="black", capsize=2.5, linewidth=0.8
        )
        for place in places[np.isnan(value)]:
            panel.text(place, 0, " unknown", rotation=90, ha="center", va="bottom", color="0.4")
    panel.set_xlim(-0.6, len(PERCENTS) - 0.4)
    zero_line(panel)
    panel.set_xticks(range(len(PERCENTS)), [f"{percent}th" for percent in PERCENTS])
    panel.grid(False, axis="x")
    label_axes(figure, "Percentile", "Handshake time increase (%)")
    add_legend(figure, legend)
    caption = (
        "The increase in handshake time over classical, with 95% intervals. Eight links at 1 Mbit/s are "
        f"pooled: 35 and 200 ms, each with 0, 1, 3 and 10% loss ({len(baseline) - 2:,} classical samples in "
        "all). An interval is wide where its percentile lies beside the gap that a retransmission timer "
        "leaves."
    )
    return Chart("paper-1", "Figure 1: the handshake alone", caption, figure)


def _increase_against_size(paper: PaperCells, number: int, link: PaperLink) -> Chart:
    figure, panels = panel_grid(
        [f"{chain.label}, {_link_name(link)}" for chain in (SMALL, LARGE)], 2.3, share_y=True
    )
    sizes = [size * KIB for size in SIZES_KIB]
    x_label = scale_x_to(panels, TRANSFER, sizes)
    legend: dict[str, Pen] = {}
    for panel, chain in zip(panels, (SMALL, LARGE), strict=True):
        for percent, pen in _PERCENT_PENS.items():
            series = [
                read_estimate(paper.cell(chain, link, size), "increase", percent=percent)
                for size in SIZES_KIB
            ]
            draw_series(panel, sizes, series, pen)
            if any(math.isfinite(one.value) for one in series):
                legend[f"{percent}th percentile"] = pen
        mark_if_empty(panel, not legend)
    pen = _draw_published(panels[1], number)
    legend["published range" if pen is _PUBLISHED_RANGE else "published"] = pen
    for panel in panels:
        zero_line(panel)
    label_axes(figure, x_label, "TTLB increase (%)")
    add_legend(figure, legend)
    caption = "The increase in time to last byte over classical, with 95% interval bands."
    if link.loss_pct == link.jitter_ms == 0:
        caption += " On a steady link the three percentiles nearly coincide."
    return Chart(f"paper-{number}", f"Figure {number}: {_link_name(link)}", caption, figure)


def _draw_published(panel: Axes, number: int) -> Pen:
    """A star for a value, and a capped bar for a range."""
    for size, published in INCREASES[number].items():
        values = [published.low, published.high] if published.value is None else [published.value]
        pen = _PUBLISHED_RANGE if published.value is None else _PUBLISHED_VALUE
        panel.plot([size * KIB] * len(values), values, **pen._asdict(), zorder=3)
    return pen


def _distributions(paper: PaperCells) -> Chart:
    figure, (panel,) = panel_grid([""], 2.9)
    pens = dict(zip(DISTRIBUTION_LINKS, PENS, strict=True))
    distributions.draw_distributions(
        panel, [(paper.times(LARGE, link, 200), pen) for link, pen in pens.items()], paper.tail
    )
    label_axes(figure, distributions.X_LABEL, distributions.Y_LABEL)
    panel.plot(FAST_CURVES_P80.value or 0, 0.8, **_PUBLISHED_VALUE._asdict())
    legend = {_link_name(link, "rtt_ms"): pen for link, pen in pens.items()}
    add_legend(figure, legend | {"published": _PUBLISHED_VALUE})
    caption = (
        "The time to last byte of 200 KiB with the 16 KB chain, at 35 ms. The star marks where the paper's "
        f"lossy and jittery 1 Gbit/s curves pass. {distributions.READING}"
    )
    return Chart("paper-6", "Figure 6: distribution functions", caption, figure)
