import base64
import math
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from markdown_it import MarkdownIt
from synthetic_results import change_samples, fixed_times, grid, paper_points, write_populations, write_result

from lastbyte.analysis.figures.chart import figure_style
from lastbyte.analysis.figures.distributions import distributions
from lastbyte.analysis.figures.heat_maps import heat_map, round_trip_map
from lastbyte.analysis.figures.trend import trend
from lastbyte.analysis.figures.who_pays import who_pays
from lastbyte.analysis.report import write_report
from lastbyte.analysis.results import load_samples, load_summary
from lastbyte.analysis.study import Study

pytestmark = pytest.mark.filterwarnings("error")

SIZES = [0, 51200, 204800]
ALWAYS = {"distributions", "handshake-bytes"}
PAPER = {f"paper-{number}" for number in range(1, 7)}
OLD_PAPER = {"points": paper_points(), "before_publications": True}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def figure_names(path):
    return {file.stem for file in path.glob("figures/*")}


def drawn(view, path):
    with figure_style():
        (chart,) = view(Study.load(path))
    return chart.figure.axes


def some_fail(cell):
    """Cells that fail wholly, in part and not at all, and cells with few samples or none."""
    kind = int(cell["rtt_ms"] + cell["chain_bytes"] / 500 + cell["transfer_bytes"] / 1024) % 5
    return [[math.inf] * 50, [70] * 27 + [math.inf] * 23, np.linspace(70, 90, 50), [80] * 3, []][kind]


def test_the_command_writes_a_self_contained_report_of_the_paper(tmp_path):
    write_result(tmp_path, paper_points(), real_time=False, source="paper", before_publications=True)
    lastbyte = Path(sys.executable).with_name("lastbyte")
    done = subprocess.run([lastbyte, "report", tmp_path], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == (f"{tmp_path / 'report.html'}\n", "")
    names = PAPER | ALWAYS | {"trend", "heat-map"}
    assert figure_names(tmp_path) == names

    page = Page((tmp_path / "report.html").read_text())
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    embedded = {base64.b64decode(one.partition(",")[2]) for one in page.addresses if "image/png" in one}
    assert embedded == {file.read_bytes() for file in tmp_path.glob("figures/*.png")}
    order = [
        "added to classical",
        "CPU time is modelled",
        "Who pays",
        "stays under",
        "Beside the paper",
        "Method",
        "Some CPU",
    ]
    assert sorted(order, key=page.text.index) == order

    readme = Page(MarkdownIt().enable("table").render((tmp_path / "README.md").read_text()))
    assert set(readme.addresses) == {f"figures/{name}.{kind}" for name in names for kind in ("png", "pdf")}
    assert "table" in readme.tags
    assert "lastbyte run paper --engine relay --samples 50 --seed 1" in readme.text
    for pdf in tmp_path.glob("figures/*.pdf"):
        assert pdf.read_bytes().startswith(b"%PDF")
        assert b"/Type3" not in pdf.read_bytes()


SWEEPS = {
    "one cell": ({"arms": {"only": 2500}}, ALWAYS | {"arms"}),
    "one sample": ({"samples": 1}, ALWAYS),
    "identical times": ({"times": fixed_times(lambda cell: 70)}, ALWAYS | {"arms"}),
    "no sample yet": ({"times": fixed_times(lambda cell: [])}, set()),
    "all failed": (
        {"points": grid(transfer_bytes=SIZES), "times": fixed_times(lambda cell: math.inf)},
        set(),
    ),
    "one arm, two axes": (
        {"arms": {"only": 2500}, "points": grid(rtt_ms=[0.0, 20.0], transfer_bytes=SIZES)},
        ALWAYS | {"trend", "heat-map"},
    ),
    "arms that never meet": (
        {"points": [grid(rtt_ms=10.0, arms=[["classical"]])[0], grid(rtt_ms=20.0, arms=[["large"]])[0]]},
        ALWAYS | {"arms"},
    ),
    "many arms": (
        {
            "arms": {f"{kb}kb": kb * 1000 for kb in range(2, 14)},
            "points": grid(initcwnd=[4, 10], bandwidth_mbps=1e3),
        },
        ALWAYS | {"arms", "round-trips"},
    ),
    "many axes": (
        {
            "samples": 8,
            "points": grid(
                queue_bytes=[None, 30_000],
                loss_burst=[None, 2.0],
                congestion=["cubic", "bbr"],
                loss_pct=1.0,
                mtu=[1280, 1500],
                transfer_bytes=[0, 1024],
            ),
        },
        ALWAYS | {"trend", "heat-map"},
    ),
    "round trips and sizes": (
        {"samples": 8, "points": grid(rtt_ms=[10.0, 20.0, 40.0], transfer_bytes=[0, 1024])},
        ALWAYS | {"trend", "by-rtt", "heat-map"},
    ),
    "ragged": (
        {
            "points": grid(rtt_ms=[1.0, 2.0, 3.0, 4.0, 5.0], transfer_bytes=[0, 1024, 2048]),
            "times": fixed_times(some_fail),
        },
        None,
    ),
    "ragged paper": (OLD_PAPER | {"times": fixed_times(some_fail)}, None),
    "paper, all failed": (OLD_PAPER | {"times": fixed_times(lambda cell: math.inf)}, PAPER),
}


@pytest.mark.parametrize("sweep", SWEEPS)
def test_any_sweep_gets_the_views_that_suit_it(tmp_path, sweep):
    options, views = SWEEPS[sweep]
    page = Page(write_report(write_result(tmp_path, **options)).read_text())
    assert not re.search(r"\b(nan|inf|None)\b|<NA>", page.text.rpartition("lastbyte report")[2])
    assert figure_names(tmp_path) == views if views is not None else figure_names(tmp_path) >= ALWAYS


def test_a_folder_of_format_1_still_opens(tmp_path):
    """A real run, kept as it was written. Never regenerate it."""
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "result")
    assert len(load_samples(folder)) == 32
    assert load_summary(folder)["ttlb_p50_ms"].round(1).tolist() == [102.5, 112.1, 210.7, 179.7]
    text = Page(write_report(folder).read_text()).text
    assert "-14.7%" in text
    assert "--seed" not in text


def test_a_report_of_populations_says_who_pays_and_what_is_assumed(tmp_path):
    html = write_report(write_populations(tmp_path)).read_text()
    assert figure_names(tmp_path) == ALWAYS | {"arms", "by-rtt", "by-bandwidth", "by-transfer"}
    for page in map(Page, (html, MarkdownIt().enable("table").render((tmp_path / "README.md").read_text()))):
        order = ["Loses a round trip", "Who pays", "about 110 ms", "Assumed for fixed users.", "--seed 1"]
        assert sorted(order, key=page.text.index) == order
        assert not re.search(r"\b(nan|inf|None)\b|<NA>", page.text.partition("Loses")[2])


@pytest.mark.parametrize("rounds", [0, 1])
def test_a_report_of_populations_needs_no_samples(tmp_path, rounds):
    change_samples(write_populations(tmp_path), lambda rows: rows[rows["sample"] < rounds])
    assert "The run is unfinished" in write_report(tmp_path).read_text()


def test_who_pays_plots_each_band_s_own_rounds(tmp_path):
    with figure_style():
        by_rtt, by_rate, _ = who_pays(Study.load(write_populations(tmp_path)))
    added, _, lost = by_rate.figure.axes
    bands = [label.get_text().splitlines()[0] for label in added.get_yticklabels()]
    assert bands == ["3 Mbit/s", "10 Mbit/s", "30 Mbit/s"]
    assert added.lines[0].get_xdata() == pytest.approx([44 / 3, 44 / 10, 44 / 30])  # 5,500 B more
    assert [list(line.get_xdata()) for line in lost.lines[:2]] == [[0] * 3, [100] * 3]
    rtts = load_samples(tmp_path)["rtt_ms"]
    label = by_rtt.figure.axes[0].get_yticklabels()[2].get_text()
    assert label == f"50 ms to 100 ms\n{rtts.between(50, 100, 'left').mean():.0%} of connections"


def test_the_trend_plots_each_arms_increase(tmp_path):
    times = fixed_times(lambda cell: 100 + cell["transfer_bytes"] / 512 + (cell["chain_bytes"] - 2500) / 100)
    (panel,) = drawn(trend, write_result(tmp_path, grid(transfer_bytes=SIZES[::-1]), times=times))
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("Transfer size (KiB)", "Median TTLB increase (%)")
    hybrid, large = (line.get_xydata() for line in panel.lines[:2])
    assert hybrid == pytest.approx(np.column_stack((SIZES, [55, 27.5, 11])))
    assert large[:, 1] == pytest.approx([135, 67.5, 27])


def test_heat_map_cells_sit_at_their_labels(tmp_path):
    times = fixed_times(lambda cell: 100 + (cell["arm"] == "b") * (cell["rtt_ms"] + cell["loss_pct"]))
    points = grid(rtt_ms=[20.0, 10.0], loss_pct=[3.0, 0.0, 1.0])
    panel, _ = drawn(heat_map, write_result(tmp_path, points, {"a": 2500, "b": 8000}, times=times))
    assert [label.get_text() for label in panel.get_xticklabels()] == ["0", "1", "3"]
    assert [label.get_text() for label in panel.get_yticklabels()] == ["10", "20"]
    assert panel.collections[0].get_array().round(6).tolist() == [[10, 11, 13], [20, 21, 23]]


def test_the_map_counts_lost_round_trips(tmp_path):
    panel, _ = drawn(round_trip_map, write_result(tmp_path, grid(initcwnd=[20, 2, 10], bandwidth_mbps=1e3)))
    assert panel.collections[0].get_array().tolist() == [[1, 0, 0], [2, 0, 0], [2, 1, 0]]


def test_failures_keep_a_distribution_from_reaching_one(tmp_path):
    times = fixed_times(lambda cell: [70, 80, 90, math.inf])
    (panel,) = drawn(distributions, write_result(tmp_path, arms={"only": 2500}, times=times))
    assert panel.lines[0].get_xydata()[1:4].tolist() == [[70, 0.25], [80, 0.5], [90, 0.75]]
    assert panel.lines[0].get_ydata().max() == 0.75


def test_names_stay_plain_text(tmp_path):
    names = [
        "<script>alert(1)</script>",
        r"$\nosuch{$",
        "_a|b *c* [d](e) &lt;",
        "../../{{ 7*7 }} 量子",
        "1. www.x.org",
    ]
    folder, text = tmp_path / "result", "# ```\n\n# </pre><u>\nsamples = 50"
    write_result(
        folder, grid(transfer_bytes=SIZES), dict.fromkeys(names, 2500), name="<u>x</u> `y`", text=text
    )
    with matplotlib.rc_context({"text.usetex": True}):
        html = write_report(folder).read_text()
    markdown = MarkdownIt().enable("table").render((folder / "README.md").read_text())
    for page in map(Page, (html, markdown)):
        assert not page.tags & {"script", "u", "em", "ol"}
        assert all(name in page.text for name in [*names, "<u>x</u> `y`", text])
    assert list(tmp_path.iterdir()) == [folder]
    assert figure_names(folder) == ALWAYS | {"trend", "arms"}
    (panel,) = drawn(trend, folder)
    assert [text.get_text() for text in panel.figure.legends[0].get_texts()] == names[1:]


def test_a_second_report_replaces_only_its_own_files(tmp_path):
    write_report(write_result(tmp_path, samples=1))
    first = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    (tmp_path / "figures" / "trend.png").write_text("from a sweep that has since changed")
    write_report(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == first

    own_files = [tmp_path / "README.md", tmp_path / "figures" / "mine.png"]
    for file in own_files:
        file.write_text("mine")
    write_report(tmp_path)
    assert [file.read_text() for file in own_files] == ["mine", "mine"]


def test_a_heat_map_names_the_slice_that_it_shows(tmp_path):
    points = grid(rtt_ms=[10.0, 20.0], loss_pct=[0.0, 1.0], transfer_bytes=[1024, 2048])
    panel, _ = drawn(heat_map, write_result(tmp_path, points, {"a": 2500, "b": 8000}))
    assert panel.get_title() == "b, 1 KiB"
