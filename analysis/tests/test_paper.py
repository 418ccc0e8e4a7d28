import math

import numpy as np
import pytest
from synthetic_results import ARMS, fixed_times, paper_points, write_result

from lastbyte.analysis.intervals import UNSUPPORTED, Estimate
from lastbyte.analysis.paper.cells import CLASSICAL, find_paper_cells
from lastbyte.analysis.paper.published import between_pct, rounded, stated_ms, under_pct
from lastbyte.analysis.paper.section import paper_section
from lastbyte.analysis.study import Study


def paper_in(path, points=None, **options):
    return find_paper_cells(Study.load(write_result(path, points or paper_points(), **options)))


def test_the_paper_is_recognised_by_content(tmp_path):
    assert paper_in(tmp_path, samples=1, name="anything")


@pytest.mark.parametrize(
    ("is_deviation", "jitter_ms", "found"),
    [(False, 8.75, True), (False, 5.16, False), (True, 8.75, False), (True, 5.16, True)],
)
def test_the_papers_jitter_is_found_in_the_folders_own_terms(tmp_path, is_deviation, jitter_ms, found):
    points = [point | {"jitter_ms": point["jitter_ms"] and jitter_ms} for point in paper_points()]
    assert bool(paper_in(tmp_path, points, samples=1, jitter_is_rtt_deviation=is_deviation)) == found


@pytest.mark.parametrize(
    "options",
    [
        {"points": paper_points()[1:]},
        {"points": paper_points(initcwnd=10)},
        {"points": paper_points(loss_unit="packet")},
        {"points": paper_points(congestion="bbr")},
        {"points": paper_points(queue_bytes=30_000)},
        {"points": paper_points(client_slowdown=4.0)},
        {"arms": ARMS | {"large": 14_000}},
        {"settings": {"hybrid": {"signature": "ML-DSA-44"}}},
        {"settings": {"hybrid": {"group": "X25519"}}},
        {"settings": {"large": {"client_signature": "P-256"}}},
        {"settings": {"large": {"tickets": 2}}},
        {"settings": {"large": {"client_hello": "browser"}}},
        {"settings": {"large": {"record_size": "1400 B"}}},
        {"baseline": "hybrid"},
    ],
)
def test_the_name_alone_does_not_make_it_the_paper(tmp_path, options):
    assert paper_in(tmp_path, samples=1, name="paper", **options) is None


@pytest.mark.parametrize(
    ("published", "ours", "verdict"),
    [
        (stated_ms(1000), (1000, 950, 1050), "agrees"),
        (stated_ms(1000), (1000, 940, 1050), "compatible"),
        (stated_ms(1000), (1100, 1050, 1200), "compatible"),
        (stated_ms(1000), (1100, 1051, 1200), "differs"),
        (stated_ms(1000), (math.inf, 2000, math.inf), "differs"),
        (stated_ms(1000), UNSUPPORTED, "too few samples"),
        (rounded("about", 33, "%"), (30, 29.8, 30), "agrees"),
        (rounded("about", 1, "%"), (0.6, 0.5, 0.7), "agrees"),
        (rounded("about", 1, "%"), (0.1, 0, 0.4), "differs"),
        (between_pct(20, 30), (19, 18, 19.9), "differs"),
        (under_pct(15), (-5, -6, 14), "agrees"),
    ],
)
def test_verdicts_follow_the_stated_rule(published, ours, verdict):
    assert published.verdict(Estimate(*ours)) == verdict


def test_the_table_takes_each_value_from_its_own_cell(tmp_path):
    def ttlb_ms(cell):
        link = (cell["bandwidth_mbps"], cell["rtt_ms"], cell["loss_pct"], cell["jitter_ms"])
        base = {(1, 200, 0, 0): 2364, (1, 200, 10, 0): 4644, (1000, 35, 0, 8.75): 250}.get(link, 100)
        increase = {(1, 200, 0, 0): 0.33 if cell["transfer_bytes"] == 0 else 0.06}.get(link, 0.2)
        return base * (1 + increase * {"classical": 0, "hybrid": 0.5, "large": 1}[cell["arm"]])

    section = paper_section(paper_in(tmp_path, times=fixed_times(ttlb_ms)))
    rows = {(int(figure), quantity): rest for figure, quantity, *rest in section.table.rows}
    assert rows[1, "Handshake increase, 16 KB over 8 KB, p50"][1:] == [
        "2.00x",
        "+0.00",
        "agrees",
    ]
    assert rows[2, "Increase at 200 KiB, p50"] == [
        "about 1%",
        "+20.0%",
        "+19.0 points",
        "differs",
    ]
    assert {rest[-1] for (figure, _), rest in rows.items() if figure == 3} == {"agrees"}
    assert rows[4, "Classical at 200 KiB, p50"][-1] == "agrees"
    assert rows[4, "Classical at 200 KiB, p75"][-2:] == ["-2,449 ms (-34.5%)", "differs"]
    assert rows[6, "1 Gbit/s with jitter, p80"][1] == "300.0 ms"
    assert list(section.evidence) == [2, 4, 5, 6]
    assert section.outcome.endswith("The differences are in Figures 2, 4, 5 and 6.")


def test_few_samples_give_no_verdict(tmp_path):
    rows = paper_section(paper_in(tmp_path, samples=3)).table.rows
    assert {row[-1] for row in rows if row[0] != "1"} == {"too few samples"}


def test_pooling_weighs_links_equally(tmp_path):
    times = fixed_times(
        lambda cell: np.full(500 if cell["loss_pct"] else 50, cell["rtt_ms"] + cell["chain_bytes"])
    )
    paper = paper_in(tmp_path, times=times)
    assert len(paper.pooled_handshakes(CLASSICAL)) - 2 == 8 * 50
