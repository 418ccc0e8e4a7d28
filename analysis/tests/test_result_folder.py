import json
import math
import shutil

import numpy as np
import pandas as pd
import pytest
from synthetic_results import change_samples, fixed_times, grid, write_result

from lastbyte.analysis.columns import CONDITION_COLUMNS, SAMPLE_COLUMNS
from lastbyte.analysis.errors import FolderError
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.intervals import TAIL
from lastbyte.analysis.precision import cell_tail
from lastbyte.analysis.results import load_samples, load_summary
from lastbyte.schema.sampling import Rule


@pytest.fixture
def scattered(tmp_path):
    """A result in several files, in shuffled order, with its samples as they were at first."""
    write_result(tmp_path, grid(rtt_ms=[200.0, 35.0], queue_bytes=[None, 30_000], loss_burst=[None, 2.0]))
    folder, samples = ResultFolder(tmp_path), load_samples(tmp_path)
    rows = pd.concat(folder.iter_samples()).sample(frac=1, random_state=1).astype(object)
    shutil.rmtree(tmp_path / "samples")
    for part in range(5):
        folder.append(rows.where(rows.notna(), None).iloc[part::5].to_dict("list"))
    return folder, samples


def test_samples_come_in_the_sweeps_order_however_they_were_saved(scattered):
    folder, samples = scattered
    pd.testing.assert_frame_equal(load_samples(folder.path), samples)
    assert samples["rtt_ms"].unique().tolist() == [200, 35]
    assert samples["arm"].unique().tolist() == ["classical", "hybrid", "large"]
    assert samples["sample"].tolist() == list(range(50)) * 24


def test_merging_keeps_every_sample(scattered):
    folder, samples = scattered
    folder.merge_parts()
    assert len(list(folder.path.glob("samples/*"))) == 1
    pd.testing.assert_frame_equal(load_samples(folder.path), samples)


def test_a_crash_while_merging_doubles_nothing(scattered):
    folder, samples = scattered
    old_files = {part: part.read_bytes() for part in folder.path.glob("samples/*")}
    folder.merge_parts()
    for part, content in old_files.items():
        part.write_bytes(content)
    (folder.path / "samples" / ".half.parquet.unfinished").write_bytes(b"PAR1")
    pd.testing.assert_frame_equal(load_samples(folder.path), samples)
    folder.merge_parts()
    assert len(list((folder.path / "samples").iterdir())) == 1
    pd.testing.assert_frame_equal(load_samples(folder.path), samples)


def test_samples_carry_the_settings_of_their_arm(tmp_path):
    settings = {
        "hybrid": {"group": "MLKEM768", "initcwnd": 20, "intermediate_signature": ["P-384", "RSA-4096"]}
    }
    samples = load_samples(write_result(tmp_path, grid(initcwnd=[4, 10]), settings=settings))
    assert set(samples) >= set(SAMPLE_COLUMNS)
    hybrid = samples[samples["arm"] == "hybrid"].iloc[0]
    assert (hybrid.requested_group, hybrid.group) == ("ML-KEM-768", "X25519MLKEM768")
    assert (hybrid.intermediate_signature, hybrid.chain_bytes) == ("ECDSA-P384 RSA-4096", 8000)
    summary = load_summary(tmp_path)
    assert summary["initcwnd"].tolist() == [4, 20, 4, 10, 20, 10]
    assert summary["samples"].tolist() == [50] * 6


def test_each_cell_is_compared_with_the_baseline_at_its_own_point(tmp_path):
    points = grid(rtt_ms=[10.0, 100.0], queue_bytes=[None, 30_000], loss_burst=[None, 2.0])
    points[-1]["arms"] = ["hybrid"]

    def ttlb_ms(cell):
        return (
            cell["rtt_ms"]
            + bool(cell["queue_bytes"])
            + 2 * bool(cell["loss_burst"])
            + cell["chain_bytes"] / 500
        )

    summary = load_summary(write_result(tmp_path, points, times=fixed_times(ttlb_ms), baseline="large"))
    assert len(summary) == 22
    assert not summary.duplicated(["arm", *CONDITION_COLUMNS]).any()
    hybrid = summary[summary["arm"] == "hybrid"]
    assert hybrid["ttlb_p50_ms"].tolist() == [26, 28, 27, 29, 116, 118, 117, 119]
    assert hybrid["ttlb_p50_added_ms"].tolist() == pytest.approx([-16] * 7 + [math.nan], nan_ok=True)
    assert hybrid["ttlb_p50_increase_pct"].iloc[0] == pytest.approx(100 * (26 / 42 - 1))
    assert summary.loc[summary["arm"] == "large", "ttlb_p50_increase_pct"].isna().all()


def test_summary_counts_failures_and_ranks_them_as_slowest(tmp_path):
    times = fixed_times(lambda cell: [math.inf] * 20 + list(range(1, 82)))
    cell = load_summary(write_result(tmp_path, times=times, disturbed=400)).iloc[0]
    assert (cell.samples, cell.failures, cell.disturbed) == (101, 20, 40_400)
    assert (cell.ttlb_p50_ms, cell.ttlb_p90_ms, cell.ttlb_max_ms) == (51, math.inf, 81)
    assert np.isnan(cell.ttlb_p99_ms)


def test_a_failure_that_has_times_still_ranks_as_slowest(tmp_path):
    folder = ResultFolder(write_result(tmp_path, arms={"only": 2500}, times=fixed_times(lambda cell: 70)))
    rows = pd.concat(folder.iter_samples()).astype(object).assign(status="wrong_group", ttlb_ms=1.0)
    for first in (50, 100):
        rows["sample"] = range(first, first + 50)
        folder.append(rows.where(rows.notna(), None).to_dict("list"))
    assert load_summary(tmp_path)["ttlb_p50_ms"].tolist() == [math.inf]


def test_intervals_allow_for_a_stopping_rule(tmp_path):
    times = fixed_times(lambda cell: range(101, 214))
    fixed = load_summary(write_result(tmp_path / "fixed", times=times)).iloc[1]
    stopped = load_summary(
        write_result(tmp_path / "stopped", times=times, samples=999, precision_pct=20)
    ).iloc[1]
    assert stopped.ttlb_p50_low_ms < fixed.ttlb_p50_low_ms < stopped.ttlb_p50_ms == fixed.ttlb_p50_ms
    assert stopped.ttlb_p50_increase_high_pct > fixed.ttlb_p50_increase_high_pct


def test_a_run_with_no_sample_yet_lists_its_cells(tmp_path):
    write_result(tmp_path, times=fixed_times(lambda cell: []))
    assert load_samples(tmp_path).empty
    assert load_summary(str(tmp_path))["samples"].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (None, "holds no manifest.json"),
        ("{", "not a lastbyte manifest"),
        ("[]", "not a lastbyte manifest"),
        ('{"format_version": 3}', "upgrade lastbyte"),
        ('{"format_version": 1}', "sweep is missing"),
    ],
)
def test_a_folder_without_a_result_is_refused_with_the_reason(tmp_path, manifest, message):
    if manifest:
        (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(FolderError, match=message):
        load_summary(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-20], lambda data: data[:40] + bytes(len(data) // 4) + data[40 + len(data) // 4 :]],
)
def test_a_damaged_file_is_named(tmp_path, damage):
    (part,) = write_result(tmp_path).glob("samples/*")
    part.write_bytes(damage(part.read_bytes()))
    with pytest.raises(FolderError, match=f"{part.name} is damaged"):
        load_samples(tmp_path)


def test_samples_of_another_run_are_refused(tmp_path):
    (stray,) = write_result(tmp_path / "other", grid(rtt_ms=1.0)).glob("samples/*")
    shutil.copy(stray, write_result(tmp_path / "own") / "samples")
    with pytest.raises(FolderError, match=r"150 samples .* another run"):
        load_summary(tmp_path / "own")


def test_a_file_that_was_copied_is_refused(tmp_path):
    (part,) = write_result(tmp_path).glob("samples/*")
    shutil.copy(part, part.with_stem(f"{part.stem} (copy)"))
    with pytest.raises(FolderError, match=r"150 samples .* twice"):
        load_summary(tmp_path)


def test_a_flipped_bit_in_the_times_is_noticed(tmp_path):
    (part,) = write_result(tmp_path, samples=500).glob("samples/*")
    content = bytearray(part.read_bytes())
    content[len(content) // 3] ^= 1
    part.write_bytes(content)
    with pytest.raises(FolderError, match="is damaged"):
        load_samples(tmp_path)


def test_a_manifest_saved_by_a_windows_editor_reads_the_same(tmp_path):
    summary = load_summary(write_result(tmp_path))
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()), indent=1), "utf-8-sig", newline="\r\n")
    pd.testing.assert_frame_equal(load_summary(tmp_path), summary)


@pytest.mark.parametrize(
    ("rules", "count", "stops"),
    [
        ([Rule(1000, None)], 1000, 1),
        ([Rule(1000, 2)], 50, 9),
        ([Rule(1000, 2), Rule(1000, None, after=50)], 50, 9),  # no sample came of the second
        ([Rule(1000, 2), Rule(1000, None, after=50)], 51, 9),
        ([Rule(1000, 2), Rule(1000, None, after=50)], 1000, 1),
        ([Rule(1000, 2), Rule(100, None, after=50)], 100, 8),  # 100 takes the place of 50 and 75
        ([Rule(100, 2), Rule(1000, 2, after=100)], 113, 10),
        ([Rule(1000, None), Rule(1000, 2, after=60)], 75, 9),  # the first was interrupted
    ],
)
def test_a_miss_is_shared_among_the_counts_that_a_cell_could_have_stopped_at(rules, count, stops):
    assert cell_tail(rules, count) == TAIL / stops


@pytest.mark.parametrize(
    ("status", "transfer_bytes", "handshake_ms"),
    [("timeout", 1024, 70), ("reset", 1024, 70), ("wrong_group", 1024, math.inf), ("timeout", 0, math.inf)],
)
def test_each_time_ranks_by_whether_it_was_reached(tmp_path, status, transfer_bytes, handshake_ms):
    write_result(tmp_path, grid(transfer_bytes=transfer_bytes), times=fixed_times(lambda cell: 70))
    change_samples(tmp_path, lambda rows: rows.assign(status=status, ttfb_ms=None, ttlb_ms=None))
    cell = load_summary(tmp_path).iloc[0]
    assert (cell.handshake_p50_ms, cell.ttlb_p50_ms, cell.failures) == (handshake_ms, math.inf, 50)
    assert cell.handshake_failures == (0 if handshake_ms == 70 else 50)
    assert cell.ttfb_p50_ms == pytest.approx(math.inf if transfer_bytes else math.nan, nan_ok=True)
