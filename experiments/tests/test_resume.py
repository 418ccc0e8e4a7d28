"""What a later run into the same folder may change, and what it must not pool."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from prerequisites import ANY_ENGINE
from running import lastbyte

from lastbyte.analysis.cautions import cautions
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.results import load_summary
from lastbyte.analysis.study import Study
from lastbyte.experiments.running.machine import difference
from lastbyte.experiments.running.runner import run_sweep
from lastbyte.schema.errors import InputError

GRID = {"rtt": "2 ms", "bandwidth": "1 Gbit/s", "transfer": 0}
ARM = {"signature": "Ed25519"}
FIXED = {"samples": 1000, "arms": {"a": ARM, "b": ARM}, "grid": GRID}
FIRST = FIXED | {"precision": "50%"}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    return run_sweep(FIRST, tmp_path_factory.mktemp("first"), engine=ANY_ENGINE)


@pytest.fixture
def folder(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "out")


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    "later",
    [
        FIXED | {"samples": 50},
        FIRST | {"samples": 100_000},
        FIRST | {"baseline": "b"},
        FIXED | {"samples": 6, "grid": GRID | {"rtt": "3 ms"}},
        FIXED | {"samples": 6, "arms": {"c": ARM, "b": ARM}},
    ],
    ids=["no precision", "higher limit", "other baseline", "other point", "other arms"],
)
def test_no_statistic_changes_without_new_samples(folder, later):
    before = load_summary(folder)
    run_sweep(later, folder)
    after = load_summary(folder).head(2)
    pd.testing.assert_frame_equal(after.loc[:, "samples":], before.loc[:, "samples":])
    assert not any("unfinished" in text for text in cautions(Study.load(folder)))


def test_a_folder_of_an_earlier_version_is_left_as_it_is(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "analysis/tests/format-1", tmp_path / "old")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    with pytest.raises(InputError, match="can only be read: use another `out`"):
        run_sweep(FIRST, folder)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_another_baseline_is_asked_of_the_analysis(first_run):
    added = [load_summary(first_run, baseline)["ttlb_p50_added_ms"].sum() for baseline in (None, "b")]
    assert added[0] == -added[1]
    assert "pick a baseline from a, b" in lastbyte("report", first_run, "--baseline", "c", status=2).stderr


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda manifest: manifest["engine_details"].update(config_and_patch_sha256="0"), "config_and_patch"),
        (lambda manifest: manifest["engine_details"]["tcp"].update(sack="7"), "tcp.sack is 7"),
        (lambda manifest: manifest["machine"].update(cpu_id="model 0"), "CPU model"),
        (lambda manifest: manifest["connection"].update(key_shares=7), "TLS choices"),
        (lambda manifest: manifest["chains"]["a"].update(chain_bytes=7), "chain_bytes of arms.a"),
        (lambda manifest: manifest["lanes"][0]["commands"].popitem(), "other commands"),
    ],
)
def test_unlike_samples_are_not_pooled(folder, edit, reason):
    edit_manifest(folder, edit)
    with pytest.raises(InputError, match=reason):
        run_sweep(FIRST, folder)


@pytest.mark.parametrize("key", ["cpu", "cpu_id", "kernel_build"])
def test_a_worker_s_machine_matters_only_in_real_time(first_run, key):
    first = ResultFolder(first_run).read_manifest().model_copy(update={"real_time": True})
    other = first.model_copy(update={"machine": first.machine.model_copy(update={"cores": 99})}, deep=True)
    other.engine_details["tcp"]["available_congestion_control"] += " vegas"
    assert difference(first, other) is None
    other = other.model_copy(update={"machine": first.machine.model_copy(update={key: "another"})})
    assert "is another" in difference(first, other)
    assert difference(first.model_copy(update={"real_time": False}), other) is None
