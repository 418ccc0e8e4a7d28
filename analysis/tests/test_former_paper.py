"""Results of `paper` from before a sweep could state published values."""

import csv
from pathlib import Path

import pytest
from synthetic_results import ARMS, paper_points, write_result

from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.published.section import paper_section
from lastbyte.analysis.study import Study

STORED = Path(__file__).with_name("stored")


def publication_in(path, points=None, **options):
    write_result(path, points or paper_points(), **{"samples": 1, "before_publications": True} | options)
    return ResultFolder(path).read_manifest().sweep.publication


@pytest.mark.parametrize("name", ["paper-format-1", "paper-format-2"])
def test_stored_runs_keep_their_verdicts(name):
    """Real runs, with 50 samples a cell. The CSV is what the built-in comparison made of each."""
    study = Study.load(STORED / name)
    rows = paper_section(study, study.run.sweep.publication).table.rows
    with (STORED / f"{name}.csv").open() as file:
        assert [(row[4], row[6]) for row in rows] == [
            (ours, verdict) for *_, ours, verdict in csv.reader(file)
        ]


def test_arms_are_known_by_their_settings(tmp_path):
    publication = publication_in(tmp_path, name="anything")
    assert {value.arm for exhibit in publication.exhibits for value in exhibit.values} == {
        "classical",
        "large",
    }
    assert publication.exhibits[0].values[0].statistic.versus == "hybrid"


def test_further_points_do_not_blur_the_papers_own(tmp_path):
    publication = publication_in(tmp_path, paper_points(mtu=9000) + paper_points())
    assert min(point for exhibit in publication.exhibits for point, _ in exhibit.cells) == len(paper_points())


def test_a_new_result_has_only_what_its_sweep_states(tmp_path):
    assert publication_in(tmp_path, before_publications=False) is None


@pytest.mark.parametrize(
    ("is_deviation", "jitter_ms", "found"),
    [(False, 8.75, True), (False, 5.16, False), (True, 8.75, False), (True, 5.16, True)],
)
def test_the_papers_jitter_is_found_in_the_folders_own_terms(tmp_path, is_deviation, jitter_ms, found):
    points = [point | {"jitter_ms": point["jitter_ms"] and jitter_ms} for point in paper_points()]
    assert bool(publication_in(tmp_path, points, jitter_is_rtt_deviation=is_deviation)) == found


@pytest.mark.parametrize(
    "options",
    [
        {"points": paper_points()[1:]},
        {"points": [paper_points()[0] | {"arms": ["classical", "large"]}, *paper_points()[1:]]},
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
    ],
)
def test_the_name_alone_does_not_make_it_the_paper(tmp_path, options):
    assert publication_in(tmp_path, name="paper", **options) is None
