import json
import os
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest
from prerequisites import ANY_ENGINE
from running import TWO_ARMS, assert_exactly, exported, lastbyte, sweep_file

from lastbyte.analysis.results import load_samples
from lastbyte.experiments.definition.file import load_sweep
from lastbyte.experiments.running.runner import run_sweep
from lastbyte.netem import buffers, real_time
from lastbyte.netem.commands import lane_commands
from lastbyte.netem.job import Turn
from lastbyte.schema.errors import EngineError, InputError

RELAY = ("--engine", "relay", "--no-report")
QUICKLY = ("--engine", ANY_ENGINE, "--no-report")


def medians(samples, column, *by):
    assert set(samples["status"]) == {"ok"}
    return samples.groupby(list(by), observed=True)[column].median()


@pytest.mark.real_time
def test_a_run_measures_real_handshakes_and_reports_them(tmp_path):
    sweep = sweep_file(tmp_path, rtt="100 ms", transfer=["0 KiB", "1 KiB"])
    done = lastbyte("run", sweep, "--samples", 7, "--engine", "relay", cwd=tmp_path)

    (result,) = (tmp_path / "results").iterdir()
    assert str(result.relative_to(tmp_path) / "report.html") in done.stdout
    samples = exported(result)
    assert_exactly(samples, cells=4, each=7)
    assert set(zip(samples["arm"], samples["group"], strict=True)) == {
        ("classical", "X25519"),
        ("hybrid", "X25519MLKEM768"),
    }
    round_trips = medians(samples, "ttlb_ms", "transfer_bytes") / 100
    assert 2 < round_trips[0] < 2.3
    assert 3 < round_trips[1024] < 3.3
    assert not any(b"PRIVATE KEY" in path.read_bytes() for path in result.rglob("*") if path.is_file())


def test_a_large_chain_costs_a_round_trip_only_with_a_small_window(tmp_path):
    grid = {"rtt": "100 ms", "bandwidth": "1 Gbit/s", "initcwnd": [10, 20], "transfer": 0}
    sweep = {"samples": 7, "arms": {"large": {"signature": "Ed25519", "chain_size": "16 KB"}}, "grid": grid}
    times = medians(load_samples(run_sweep(sweep, tmp_path, engine=ANY_ENGINE)), "handshake_ms", "initcwnd")
    assert times[10] - times[20] == pytest.approx(100, abs=15)


@pytest.mark.real_time
def test_no_chain_size_waits_for_a_delayed_ack(tmp_path):
    arms = {
        f"{size}": {"signature": "Ed25519", "chain_size": f"{size} KB"}
        for size in (1, 3, 4, 5, 8, 12, 17, 33)
    }
    grid = {"rtt": "2 ms", "bandwidth": "1 Gbit/s", "transfer": "1 KiB"}
    result = run_sweep({"samples": 9, "arms": arms, "grid": grid}, tmp_path, engine="relay")
    assert medians(load_samples(result), "ttlb_ms", "arm").max() < 40


def test_time_outs_stay_as_rows(tmp_path):
    sweep = sweep_file(tmp_path, head='timeout = "0.3 s"', loss="100%")
    lastbyte("run", sweep, "--samples", 3, "--out", tmp_path / "out", *QUICKLY)
    samples = exported(tmp_path / "out")
    assert_exactly(samples, cells=2, each=3)
    assert set(samples["status"]) == {"timeout"}
    assert samples["ttlb_ms"].isna().all()


def test_more_samples_and_cells_extend_a_run(tmp_path):
    out = tmp_path / "out"
    lastbyte("run", sweep_file(tmp_path), "--samples", 3, "--out", out, *QUICKLY)
    first = load_samples(out)
    wider = sweep_file(tmp_path, rtt=["20 ms", "5 ms"])
    lastbyte("run", wider, "--samples", 5, "--out", out, "--no-report")

    samples = load_samples(out)
    assert_exactly(samples, cells=4, each=5)
    assert len(first.merge(samples, on=["arm", "rtt_ms", "sample", "ttlb_ms"])) == len(first)
    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["engine"] == ANY_ENGINE
    assert [session["samples"] for session in manifest["sessions"]] == [6, 14]


def test_a_changed_experiment_is_refused_and_changes_nothing(tmp_path):
    out = tmp_path / "out"
    lastbyte("run", sweep_file(tmp_path), "--samples", 1, "--out", out, *QUICKLY)
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    for changes, flags, reason in [
        ({"arms": TWO_ARMS.replace("ML-DSA-44", "ML-DSA-65")}, QUICKLY, "arms.hybrid.signature"),
        ({"head": 'timeout = "9 s"'}, QUICKLY, "timeout"),
        ({}, ("--engine", "netem"), f"engine is {ANY_ENGINE}"),
    ]:
        assert (
            reason in lastbyte("run", sweep_file(tmp_path, **changes), "--out", out, *flags, status=2).stderr
        )
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before


def test_links_that_were_built_otherwise_are_not_added_to(tmp_path):
    command = "run", sweep_file(tmp_path, jitter="1 ms"), "--samples", 1, "--out", tmp_path / "out", *QUICKLY
    lastbyte(*command)
    path = tmp_path / "out/manifest.json"
    path.write_text(path.read_text().replace(" 707us", " 500us"))
    assert "built with other commands" in lastbyte(*command, status=2).stderr


def test_the_paper_sweep_keeps_the_link_of_the_stored_run():
    stored = json.loads((Path(__file__).parents[2] / "results/paper/manifest.json").read_text())
    (jittery,) = {replace(point, transfer_bytes=0) for point in load_sweep("paper").points if point.jitter_ms}
    shaper = lane_commands(Turn.of(jittery))["link"]["tc"][0].partition(" delay ")[2]
    assert shaper == "17500us 4375us distribution paretonormal rate 1000000000bit"
    assert any(lane["commands"]["link"]["tc"][0].endswith(shaper) for lane in stored["lanes"])


def test_another_version_does_not_add_to_a_run(tmp_path):
    command = "run", sweep_file(tmp_path), "--samples", 1, "--out", tmp_path / "out", *QUICKLY
    lastbyte(*command)
    path = tmp_path / "out/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"lastbyte_version": "0.0.1"}))
    assert "its lastbyte is 0.0.1" in lastbyte(*command, status=2).stderr


def test_certificate_files_may_move_but_not_change(tmp_path):
    def run(site, status=0):
        sweep = sweep_file(tmp_path, arms=f'arms.mirror.like = "{site}/chain.pem"')
        return lastbyte(
            "run", sweep, "--samples", 1, "--out", tmp_path / "out", *QUICKLY, status=status
        ).stderr

    for site in ("site", "other"):
        lastbyte("certs", "--signature", "Ed25519", "--out", tmp_path / site)
    run("site")
    (tmp_path / "site").rename(tmp_path / "moved")
    manifest = json.loads((path := tmp_path / "out/manifest.json").read_text())
    path.write_text(json.dumps(manifest))
    assert "Nothing to measure" in run("moved")
    assert "have changed" in run("other", status=2)
    assert "cannot read" in run("~no-such-user", status=2)


def test_a_folder_with_other_files_is_refused(tmp_path):
    assert "other files" in lastbyte("run", sweep_file(tmp_path), "--out", tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("changes", "key"),
    [({"arms": TWO_ARMS + 'chain_size = "1 KB"'}, "arms.hybrid: chain_size"), ({"rtt": 35}, "rtt")],
)
def test_wrong_input_is_refused_before_anything_runs(tmp_path, changes, key):
    refusal = lastbyte("run", sweep_file(tmp_path, **changes), "--out", tmp_path / "out", status=2)
    assert key in refusal.stderr
    assert not (tmp_path / "out").exists()


def test_a_real_clock_cannot_make_the_cpu_faster(tmp_path):
    sweep = sweep_file(tmp_path, client_slowdown=0)
    assert "client_slowdown" in lastbyte("run", sweep, "--out", tmp_path / "out", *RELAY, status=2).stderr


def test_a_transfer_that_the_hosts_tcp_memory_would_slow_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(buffers, "_host_tcp_pages", lambda: 1000)
    with pytest.raises(InputError, match="tcp_mem"):
        run_sweep(sweep_file(tmp_path, transfer="10 MiB"), tmp_path / "out", engine="relay")


@pytest.mark.real_time
def test_a_first_flight_that_the_kernel_would_cut_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(real_time, "caps_first_window", lambda _: True)
    run_sweep(sweep_file(tmp_path, head="samples = 1", initcwnd=50), tmp_path / "small", engine="relay")
    with pytest.raises(EngineError, match="cut initcwnd from 50 to 45"):
        run_sweep(sweep_file(tmp_path, initcwnd=50, transfer="70 KB"), tmp_path / "large", engine="relay")


def test_a_dry_run_lists_the_cells_and_writes_nothing(tmp_path):
    plan = lastbyte("run", "paper", "--dry-run", "--samples", 10, cwd=tmp_path).stdout
    assert "70 cells of 10 samples" in plan
    assert "Estimated time" in plan
    assert list(tmp_path.iterdir()) == []


def test_precision_stops_steady_points_early_and_their_arms_together(tmp_path):
    sweep = sweep_file(
        tmp_path, head='samples = 150\nprecision = "2%"', rtt="300 ms", jitter=["0 ms", "120 ms"]
    )
    samples = load_samples(run_sweep(sweep, tmp_path / "out", engine=ANY_ENGINE))
    counts = samples.groupby(["jitter_ms", "arm"], observed=True).size()
    assert counts[0, "classical"] == counts[0, "hybrid"] < 150
    assert counts[120, "classical"] == counts[120, "hybrid"] == 150

    run_sweep(sweep, tmp_path / "out")
    assert len(load_samples(tmp_path / "out")) == len(samples)


def test_compare_mirrors_a_chain_without_its_key(tmp_path):
    lastbyte("certs", "--signature", "P-256", "--out", tmp_path / "site")
    (tmp_path / "site/key.pem").unlink()
    flags = (
        "--plan",
        "drop-in",
        "--rtt",
        "10ms",
        "--transfer",
        "1KiB",
        "--samples",
        12,
        "--engine",
        ANY_ENGINE,
    )
    table = lastbyte(
        "compare", "--like", tmp_path / "site/chain.pem", *flags, "--out", tmp_path / "out"
    ).stdout

    assert "drop-in" in table
    down = medians(exported(tmp_path / "out"), "handshake_bytes_down", "arm")
    assert down["hybrid"] - down["classical"] == pytest.approx(1088, abs=10)  # an ML-KEM-768 ciphertext
    assert down["drop-in"] - down["hybrid"] > 3 * 2300  # three ML-DSA-44 signatures


def test_doctor_names_engines_and_paths_that_exist():
    found = json.loads(lastbyte("doctor", "--json").stdout)
    assert found["engines"].keys() == {"netem", "virtual", "relay"}
    assert found["engines"]["relay"]["usable"] is True
    assert all(each["reason"] for each in found["engines"].values())
    assert found["paths"].keys() == {"core_library", "provider", "server", "client", "openssl_prefix"}
    assert all(Path(path).exists() for path in found["paths"].values())


def test_a_file_in_the_way_of_the_folder_is_named(tmp_path):
    sweep = sweep_file(tmp_path)
    assert "another --out" in lastbyte("run", sweep, "--out", sweep / "out", status=2).stderr


def test_the_version_is_the_package_s():
    assert lastbyte("--version").stdout == f"lastbyte {version('lastbyte')}\n"


def test_help_imports_nothing_heavy():
    imports = lastbyte("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "typer" in imports
    assert [name for name in ("numpy", "pydantic", "cryptography") if name in imports] == []
