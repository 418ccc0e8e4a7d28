"""A run beside published values."""

import json
import math

import numpy as np
import pytest
from markdown_it import MarkdownIt
from synthetic_results import fixed_times, grid, write_result

from lastbyte.analysis.errors import FolderError
from lastbyte.analysis.figures.chart import figure_style
from lastbyte.analysis.intervals import UNSUPPORTED, Estimate
from lastbyte.analysis.published.figures import paper_figures
from lastbyte.analysis.published.judging import Judged, verdict
from lastbyte.analysis.published.ours import quotient
from lastbyte.analysis.published.section import paper_section
from lastbyte.analysis.report import write_report
from lastbyte.analysis.study import Study
from lastbyte.schema.band import Band

pytestmark = pytest.mark.filterwarnings("error")

POINTS = grid(rtt_ms=[100.0, 200.0, 400.0])
ADDED_MS = {"classical": 0, "hybrid": 10, "large": 30}
TIMES = fixed_times(lambda cell: cell["rtt_ms"] + ADDED_MS[cell["arm"]])


def study_of(path, table, report_baseline=None, **options):
    options = {"points": POINTS, "times": TIMES, "published": [{"source": "Table 1"} | table]} | options
    return Study.load(write_result(path, **options), report_baseline)


def rows_of(study):
    return paper_section(study, study.run.sweep.publication).table.rows


def marks_of(study):
    """For each panel, where its published values stand."""
    with figure_style():
        (chart,) = paper_figures(study, study.run.sweep.publication)
    return [
        [line.get_xydata().tolist() for line in panel.lines if line.get_gid() == "published"]
        for panel in chart.figure.axes
    ]


@pytest.mark.parametrize(
    ("typed", "unit", "ours", "expected"),
    [
        ("1000 ms", " ms", (1000, 950, 1050), "agrees"),
        ("1000 ms", " ms", (1000, 940, 1050), "compatible"),
        ("1 s", " ms", (1100, 1050, 1200), "compatible"),
        ("1000 ms", " ms", (1100, 1051, 1200), "differs"),
        ("near 1000 ms", " ms", (1090, 1051, 1100), "agrees"),
        ("1000 ms", " ms", (math.inf, 2000, math.inf), "differs"),
        ("1000 ms", " ms", UNSUPPORTED, "too few samples"),
        ("about 33%", "%", (30, 29.8, 30), "agrees"),
        ("about 1%", "%", (0.6, 0.5, 0.7), "agrees"),
        ("about 1%", "%", (0.1, 0, 0.4), "differs"),
        ("-20%", "%", (-21, -22, -18), "agrees"),
        ("20 to 30%", "%", (19, 18, 19.9), "differs"),
        ("-5% to -2%", "%", (-3, -4, -2), "agrees"),
        ("under 15%", "%", (-5, -6, 14), "agrees"),
        ("Over 2x", "x", (1, 0.5, 1.9), "differs"),
    ],
)
def test_verdicts_follow_the_stated_rule(typed, unit, ours, expected):
    assert verdict(Band.parse(typed, unit), Estimate(*ours)) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"rtt": "200 ms", "p50": "200 ms"}, ["230.0 ms", "+30.0 ms (+15.0%)", "differs"]),
        ({"rtt": "200 ms", "quantity": "increase", "p75": "15%"}, ["+15.0%", "+0.0 points", "agrees"]),
        ({"rtt": "400 ms", "quantity": "added", "p50": "under 40 ms"}, ["+30.0 ms", "inside", "agrees"]),
        (
            {"rtt": "400 ms", "quantity": "added", "baseline": "hybrid", "p50": "20 ms"},
            ["+20.0 ms", "+0.00 ms (+0.0%)", "agrees"],
        ),
        (
            {"rtt": "0.1 s", "quantity": "ratio", "versus": "hybrid", "p50": "2x"},
            ["3.00x", "+1.00", "differs"],
        ),
        (
            {"quantity": "increase", "combine": "largest", "p50": "under 20%"},
            ["+30.0%", "+10.0 points", "differs"],
        ),
        ({"combine": "pooled", "p50": "230 ms"}, ["230.0 ms", "+0.00 ms (+0.0%)", "agrees"]),
        ({"rtt": "200 ms", "p99.9": "230 ms"}, ["too few samples", "", "too few samples"]),
    ],
)
@pytest.mark.parametrize("report_baseline", [None, "large"])
def test_each_value_comes_from_its_own_cells(tmp_path, value, expected, report_baseline):
    (row,) = rows_of(study_of(tmp_path, {"arm": "large"} | value, report_baseline))
    assert row[4:] == expected


def test_each_metric_has_its_own_column(tmp_path):
    values = [{"metric": metric} for metric in ("handshake", "ttlb")]
    table = {"arm": "large", "rtt": "100 ms", "p50": "1 ms", "values": values}
    study = study_of(tmp_path, table, times=lambda _, count, __: (np.full(count, 70.0), np.full(count, 90.0)))
    assert [(row[2], row[4]) for row in rows_of(study)] == [
        ("p50 handshake time", "70.0 ms"),
        ("p50 TTLB", "90.0 ms"),
    ]


def test_pooling_weighs_points_equally(tmp_path):
    times = fixed_times(lambda cell: np.full(500 if cell["rtt_ms"] == 400 else 50, cell["rtt_ms"]))
    (row,) = rows_of(study_of(tmp_path, {"arm": "large", "combine": "pooled", "p50": "1 ms"}, times=times))
    assert row[4] == "200.0 ms"


@pytest.mark.parametrize(
    ("over", "under", "expected"),
    [
        ((20, 10, 30), (10, 5, 20), (2, 0.5, 6)),
        ((20, 10, 30), (10, -5, 20), (2, 0.5, math.inf)),
        ((20, 10, 30), (-2, -5, 20), (-10, -math.inf, -2)),
        ((20, -1, 30), (10, -5, 20), UNSUPPORTED),
        ((20, 10, 30), (0, 0, 0), UNSUPPORTED),
    ],
)
def test_a_ratios_interval_opens_where_its_divisor_could_be_zero(over, under, expected):
    assert quotient(Estimate(*over), Estimate(*under)) == pytest.approx(expected, nan_ok=True)


def test_an_open_ratio_does_not_rule_out_the_other_sign(tmp_path):
    table = {"arm": "large", "rtt": "100 ms", "quantity": "ratio", "versus": "hybrid", "p50": "2x"}
    (value,) = study_of(tmp_path, table).run.sweep.publication.exhibits[0].values
    assert Judged(value, Estimate(-10, -math.inf, -2)).verdict == "too few samples"
    assert Judged(value, Estimate(10, 3, math.inf)).verdict == "differs"


def test_stars_stand_in_their_own_arms_panel_and_only_for_what_is_drawn(tmp_path):
    values = [
        {"arm": "large", "rtt": "200 ms", "p50": "12%"},
        {"arm": "hybrid", "rtt": "400 ms", "p50": "1 to 2%"},
        {"arm": "large", "rtt": "100 ms", "quantity": "time", "p50": "130 ms"},
    ]
    marks = marks_of(study_of(tmp_path, {"quantity": "increase", "values": values}))
    assert marks == [[[[400, 1], [400, 2]]], [[[200, 12]]]]


@pytest.mark.parametrize(("plot", "spot"), [("bars", [99, 1]), ("distribution", [99, 0.8])])
def test_other_plots_have_stars_too(tmp_path, plot, spot):
    table = {"rtt": "100 ms", "plot": plot, "values": [{"arm": "hybrid", "p80": "99 ms"}]}
    assert marks_of(study_of(tmp_path, table)) == [[[spot]]]


def test_the_sweeps_own_words_stay_text(tmp_path):
    text = "<script>x</script> *a* | [b](c) $d$"
    table = {"source": text, "note": text, "arm": "large", "rtt": "100 ms", "p50": "1 ms"}
    study_of(tmp_path, table, paper=dict.fromkeys(["authors", "citation", "note"], text))
    html = write_report(tmp_path).read_text()
    for page in html, MarkdownIt().enable("table").render((tmp_path / "README.md").read_text()):
        assert "<script>" not in page
        assert page.count("&lt;script&gt;x&lt;/script&gt; *a* | [b](c) $d$") >= 6


@pytest.mark.parametrize(
    "damage", [{"points": [7]}, {"points": []}, {"arm": "gone"}, {"typed": "fast"}, {"percent": 150.0}]
)
def test_damaged_values_are_refused(tmp_path, damage):
    study_of(tmp_path, {"arm": "large", "rtt": "100 ms", "p50": "1 ms"})
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["sweep"]["publication"]["exhibits"][0]["values"][0] |= damage
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(FolderError, match="is damaged"):
        Study.load(tmp_path)
