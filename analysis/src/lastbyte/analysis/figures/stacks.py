"""Handshake time against chain size, with a line for each pair of programs."""

from collections.abc import Iterator

from lastbyte.analysis.axes import describe
from lastbyte.analysis.figures.chart import Chart
from lastbyte.analysis.figures.measure import selection_note
from lastbyte.analysis.figures.panels import PENS, add_legend, draw_series, label_axes, panel_grid
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import estimate_columns
from lastbyte.analysis.wording import spread

_MOST_PANELS = 4
_PROGRAMS = ["server", "client", "server_command", "client_command", "client_hello"]


def stacks(study: Study) -> Iterator[Chart]:
    """Only where the arms differ in their programs and their chain's size, and in nothing else."""
    arms = study.run.arm_settings.loc[study.plain_arms]
    others = arms.drop(columns=[*_PROGRAMS, "chain_size", "chain_bytes"])
    names = arms["server"].astype(str) + " to " + arms["client"].astype(str)
    sizes = arms["chain_bytes"].groupby(names, sort=False)
    if len(others.drop_duplicates()) != 1 or not 1 < len(sizes) <= len(PENS):
        return
    if sizes.nunique().min() < 2 or not sizes.nunique().equals(sizes.count().astype("int64")):
        return
    cells = study.cells[study.cells["arm"].isin(arms.index)]
    points = list(cells["point"].unique())
    shown = [cells[cells["point"] == point].set_index("arm") for point in spread(points, _MOST_PANELS)]
    figure, panels = panel_grid([describe(each.iloc[0], study.axes) for each in shown], 2.4, 2)
    # Each is smaller than the last, so that lines which coincide all show.
    pens = {
        name: pen._replace(markersize=2 + 1.6 * (len(sizes) - place), fillstyle="none")
        for place, (name, pen) in enumerate(zip(names.unique(), PENS, strict=False))
    }
    for panel, at_point in zip(panels, shown, strict=True):
        for name, chain_bytes in sizes:
            line = chain_bytes[chain_bytes.index.isin(at_point.index)].sort_values()
            estimates = at_point.loc[line.index, estimate_columns("time", "handshake")]
            draw_series(panel, line.to_numpy(float) / 1000, estimates, pens[str(name)])
    label_axes(figure, "Certificate chain (KB)", "Median handshake time (ms)")
    add_legend(figure, pens)
    caption = "The median handshake time of each server and client, with bands for 95% intervals. "
    caption += "Only the marked sizes were measured." + selection_note(shown, len(points), "points")
    yield Chart("stacks", "Where each stack loses a round trip", caption, figure)
