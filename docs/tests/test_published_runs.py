"""results/, and the tool that rewrites it."""

import re

import pytest
from prerequisites import needs_engine

from docs.generator import published_runs, trust
from docs.generator.trust import RESULTS
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.published.judging import judge
from lastbyte.analysis.published.ours import Ours
from lastbyte.analysis.run import Run
from lastbyte.experiments.definition.file import load_sweep, parse_sweep


def test_the_table_of_studies_is_that_of_the_published_runs():
    assert trust.page() == trust.PAGE.read_text()


def test_the_published_runs_stay_small():
    assert 0 < published_runs.published_bytes() < published_runs.MOST_BYTES


@pytest.mark.parametrize("name", trust.STUDIES)
def test_a_published_run_has_its_sweeps_values(name):
    stored = ResultFolder(RESULTS / name).read_manifest().sweep
    assert stored.publication == load_sweep(name).publication([point.conditions for point in stored.points])


@pytest.mark.parametrize(("name", "far_off"), [("paquin-2020", ["frodo-640"]), ("sosnowski-2023", [])])
def test_the_handshake_studies_hold_as_the_manual_says(name, far_off):
    run = Run.load(RESULTS / name)
    lossy, missed = [], []
    for each in judge(run.sweep.publication, Ours(run)):
        theirs = each.published
        if run.sweep.points[theirs.points[0]].conditions.loses:
            lossy.append(each.verdict in ("agrees", "compatible"))
        elif theirs.percent == 50 and each.ours.value != pytest.approx(theirs.band.value, rel=0.03, abs=2):
            missed.append(theirs.arm)
    assert sum(lossy) >= 0.85 * len(lossy) > 0
    assert missed == far_off


def test_a_run_is_replaced_whole_and_keeps_its_seed(tmp_path, monkeypatch):
    needs_engine("virtual")
    grid = {"rtt": "9 ms", "bandwidth": "1 Gbit/s", "transfer": 0}
    sweep = parse_sweep({"samples": 2, "arms": {"a": {"signature": "Ed25519"}}, "grid": grid})
    monkeypatch.setattr(published_runs, "load_sweep", lambda _: sweep)
    folder, seeds = tmp_path / "run", []
    for _ in range(2):
        published_runs.run_again("any", folder, tmp_path / "unfinished")
        assert not (folder / "stale").exists()
        (folder / "stale").touch()
        seeds.append(ResultFolder(folder).read_manifest().seed)
    assert seeds[0] == seeds[1]
    pictures = re.findall(r'<img src="(.*?)"', (folder / "report.html").read_text())
    assert pictures
    assert all((folder / each).is_file() for each in pictures)
