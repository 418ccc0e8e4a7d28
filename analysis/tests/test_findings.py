import math

import numpy as np
import pytest
from printed_results import TWO_ARMS, against_100_ms, printed, words
from synthetic_results import change_samples, fixed_times, grid, write_result

from lastbyte.analysis.findings import findings
from lastbyte.analysis.study import Study
from lastbyte.schema.spelling import rate, size

SIZES = [0, 1024, 2048, 4096]


@pytest.mark.parametrize(
    ("hybrid_ms", "phrase"),
    [
        ([101, 101, 101, 101], "stays under 10% from 0 KiB to 4 KiB"),
        ([130, 109, 105, 101], "stays under 10% from 1 KiB to 4 KiB"),
        ([130, 105, 112, 101], "falls under 10% at 4 KiB, the largest size compared"),
        ([130, 105, math.inf, 101], "falls under 10% at 4 KiB, the largest size compared"),
        ([101, 101, 101, 115], "is still +15.0% at 4 KiB"),
        ([101, [101] * 3, 101, 101], "stays under 10% from 2 KiB to 4 KiB"),
        ([130, np.linspace(100, 118, 50), 105, 101], "from 1 KiB to 4 KiB (its whole interval from 2 KiB)"),
    ],
)
def test_the_threshold_is_where_the_increase_stays_small(tmp_path, hybrid_ms, phrase):
    times = against_100_ms(lambda cell: hybrid_ms[SIZES.index(cell["transfer_bytes"])])
    (finding,) = findings(
        Study.load(write_result(tmp_path, grid(transfer_bytes=SIZES[::-1]), TWO_ARMS, times=times))
    )
    assert finding.details[0].endswith(phrase)


def test_links_with_one_threshold_share_a_sentence(tmp_path):
    points = grid(rtt_ms=[10.0, 20.0], transfer_bytes=SIZES)
    text = words(write_result(tmp_path, points, TWO_ARMS, times=against_100_ms(lambda cell: 101)))
    assert "hybrid, on all 2 links: stays under 10% from 0 KiB to 4 KiB" in text


def test_each_link_has_its_own_threshold(tmp_path):
    times = against_100_ms(lambda cell: 150 if cell["transfer_bytes"] < 100 * cell["rtt_ms"] else 101)
    text = words(
        write_result(tmp_path, grid(rtt_ms=[10.0, 20.0], transfer_bytes=SIZES), TWO_ARMS, times=times)
    )
    assert "10 ms: stays under 10% from 1 KiB" in text
    assert "20 ms: stays under 10% from 2 KiB" in text


@pytest.mark.parametrize(("hybrid_ms", "explained"), [(165, True), (190, True), (199, False)])
def test_a_larger_handshake_that_wins_a_round_trip_is_explained(tmp_path, hybrid_ms, explained):
    def times(cell, count, _):
        pair = (70.0, 200.0) if cell["arm"] == "classical" else (71.0, hybrid_ms)
        return [np.full(count, float(time)) for time in pair]

    assert ("slow start" in words(write_result(tmp_path, arms=TWO_ARMS, times=times))) == explained


def test_lost_round_trips_are_named_only_where_they_can_be_counted(tmp_path):
    for name, mbps in (("fast", 1000.0), ("slow", 1.0)):
        write_result(tmp_path / name, grid(initcwnd=[10, 20], bandwidth_mbps=mbps))
    assert "initcwnd 10: a chain of 8 KB fits, and one of 16 KB does not" in words(tmp_path / "fast")
    assert "initcwnd 20: no chain loses a round trip, up to 16 KB" in words(tmp_path / "fast")
    assert "initial window" not in words(tmp_path / "slow")


@pytest.mark.parametrize(
    ("options", "caution"),
    [
        ({"real_time": False}, "CPU time is modelled"),
        ({"disturbed": 2}, "disturbed 300 connections"),
        ({"samples": 5}, "too few samples in 3 cells"),
        (
            {"times": fixed_times(lambda cell: [70] * 49 + [math.inf])},
            "3 of 150 connections failed (3 timeout)",
        ),
        ({"times": fixed_times(lambda cell: [70] * 20)}, "samples are missing in 3 of 3 cells"),
        ({"precision_pct": 0.001}, "In 3 cells, 50 samples were not enough"),
    ],
)
def test_cautions_appear_when_they_apply(tmp_path, options, caution):
    assert caution in words(write_result(tmp_path / "flawed", **options))
    assert caution not in words(write_result(tmp_path / "sound"))


def test_a_run_that_precision_stopped_is_finished(tmp_path):
    for count in (40, 50, 60):
        times = fixed_times(lambda cell, count=count: [70] * count)
        write_result(tmp_path / str(count), samples=1000, precision_pct=2, times=times)
    assert "unfinished" in words(tmp_path / "40")
    assert "unfinished" not in words(tmp_path / "50")
    # The runner too stops at 50, when an earlier run without `precision` has left more.
    assert "unfinished" not in words(tmp_path / "60")


def test_a_gated_run_is_finished_at_a_look(tmp_path):
    for count in (50, 60):
        times = fixed_times(lambda cell, count=count: [70] * count)
        write_result(tmp_path / str(count), samples=1000, gated=True, times=times)
    assert "unfinished" not in words(tmp_path / "50")
    assert "unfinished" in words(tmp_path / "60")


def test_a_run_between_two_looks_is_unfinished_while_it_is_imprecise(tmp_path):
    times = fixed_times(lambda cell: [70, 140] * 30)
    assert "unfinished" in words(write_result(tmp_path, samples=1000, precision_pct=2, times=times))


def test_a_huge_sweep_is_cut_and_says_so(tmp_path):
    points = grid(rtt_ms=[float(ms) for ms in range(1, 101)], transfer_bytes=SIZES)
    text = printed(write_result(tmp_path, points, samples=8))
    assert len(text.splitlines()) < 200
    assert "1,080 more rows are left out" in " ".join(text.split())


def test_points_that_differ_only_in_an_idle_setting_keep_apart(tmp_path):
    text = printed(write_result(tmp_path, grid(loss_unit=["packet", "gso"])))
    assert {"loss by packet", "loss by GSO buffer"} <= set(text.splitlines())


def test_names_do_nothing_to_a_terminal(tmp_path):
    text = printed(write_result(tmp_path, arms={"[bold]a[/x] :smile:": 2500, "b\x1b[2J": 8000}))
    assert "[bold]a[/x] :smile:" in text
    assert "b\\x1b[2J" in text
    assert "\x1b" not in text


def test_quantities_read_as_they_were_typed():
    typed = {0: "0 KiB", 512: "512 B", 1536: "1.5 KiB", 2500: "2.5 KB", 50_000: "50 KB", 1001: "1,001 B"}
    typed |= {1_024_000: "1,000 KiB", 20 << 20: "20 MiB", 64_000: "64 KB"}
    assert {count: size(count) for count in typed} == typed
    assert [rate(mbps) for mbps in (0.056, 1.5, 1000)] == ["56 kbit/s", "1.5 Mbit/s", "1 Gbit/s"]


def test_what_fits_is_said_for_each_link_and_kind_of_flight(tmp_path):
    def times(cell, count, _):
        flight = cell["chain_bytes"] + (3800 if cell["arm"].startswith("pq") else 1400)
        return (np.full(count, 70.0 if flight <= cell["initcwnd"] * (cell["mtu"] - 52) else 105.0),) * 2

    arms = {"pq-9": 9000, "pq-10": 10_460, "pq-12": 12_000, "rsa-12": 12_000}
    settings = {arm: {"group": "X25519MLKEM768", "signature": "ML-DSA-44"} for arm in arms if "pq" in arm}
    points = grid(bandwidth_mbps=1e3, initcwnd=[10, 20], mtu=[1500, 1280])
    text = words(write_result(tmp_path, points, arms, times=times, settings=settings))
    assert (
        "ML-DSA-44 at MTU 1,500: - initcwnd 10: a chain of 10,460 B fits, and one of 12 KB does not" in text
    )
    assert "ML-DSA-44 at MTU 1,280: - initcwnd 10: even a chain of 9 KB does not" in text
    assert "RSA-2048 at MTU 1,500: - initcwnd 10: no chain loses a round trip, up to 12 KB" in text


def test_a_round_trip_that_resumption_saves_is_not_put_down_to_slow_start(tmp_path):
    def times(cell, count, _):
        return [
            np.full(count, time) for time in ((70.0, 105.0) if cell["arm"] == "classical" else (71.0, 72.0))
        ]

    folder = write_result(tmp_path, arms=TWO_ARMS, times=times)
    change_samples(folder, lambda rows: rows.assign(resumed=rows["arm"] == "hybrid"))
    assert "slow start" not in words(folder)
