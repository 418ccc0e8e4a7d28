"""The virtual engine against the real-time engines, and against figures from plain TCP on real netem."""

from dataclasses import replace

import numpy as np
import pytest
from prerequisites import needs_x86_64
from running import lastbyte, sweep_file

from lastbyte.analysis.intervals import Estimate
from lastbyte.analysis.results import load_samples
from lastbyte.experiments.crosscheck import (
    TOLERANCE_MS,
    Agreement,
    compare_engines,
    compare_times,
    measure_times_ms,
)
from lastbyte.experiments.definition.file import parse_sweep
from lastbyte.experiments.definition.grid import expand
from lastbyte.experiments.running.runner import run_sweep
from lastbyte.netem.engines import ENGINES
from lastbyte.netem.virtual.engine import VirtualEngine

pytestmark = needs_x86_64

QUICK_ARM = {"group": "X25519", "signature": "Ed25519", "chain_length": 1}
PAPER_ARMS = {
    "classical": {"group": "X25519", "signature": "RSA-2048", "chain_length": 1, "chain_size": "2.5 KB"},
    "pq-16kb": {"group": "X25519MLKEM768", "signature": "RSA-2048", "chain_length": 6, "chain_size": "16 KB"},
}
PAPER_LINK = {"rtt": "200 ms", "bandwidth": "1 Mbit/s", "initcwnd": 20, "transfer": "200 KiB"}
NO_CPU = {"client_slowdown": 0, "server_slowdown": 0}
TRIES = 3  # other work on the machine can spoil a real-time run

LINK = {"rtt": "60 ms", "bandwidth": "10 Mbit/s", "transfer": "50 KiB"}
NARROW = LINK | {"rtt": "10 ms", "bandwidth": "2 Mbit/s"}
SHORT = LINK | {"rtt": "15 ms", "transfer": "20 KiB"}
LOSSY = LINK | {"loss": "5%"}
BURSTY = LINK | {"loss": "10%", "loss_burst": 1.5, "transfer": "20 KiB"}
JITTERY = LINK | {"jitter": "8 ms"}
# A new try meets the same luck, so it cannot pass by drawing better lots.
SEED, SAMPLES, TAIL = 1, 25, 0.025


def medians(folder, column, engine, samples, arms, grid):
    sweep = {"samples": samples, "arms": arms, "grid": [grid]}
    run_sweep(sweep, folder, engine=engine, lanes=2, quiet=True)
    found = load_samples(folder)
    times = found[column].where(found["status"] == "ok", np.inf)
    return times.groupby(found["arm"], observed=True).median().to_dict()


@pytest.mark.parametrize(
    ("loss", "samples", "classical_ms", "large_chain_ms", "tolerance"),
    [
        ({}, 10, 2348, 2484, 0.005),
        ({"loss": "10%", "loss_unit": "packet"}, 2000, 5945, 7623, 0.08),
        ({"loss": "10%", "loss_unit": "gso"}, 2000, 4293, 5346, 0.08),
    ],
)
def test_real_tls_takes_as_long_as_plain_tcp_flights_on_real_netem(
    tmp_path, loss, samples, classical_ms, large_chain_ms, tolerance
):
    found = medians(tmp_path, "ttlb_ms", "virtual", samples, PAPER_ARMS, PAPER_LINK | NO_CPU | loss)
    assert found == pytest.approx({"classical": classical_ms, "pq-16kb": large_chain_ms}, rel=tolerance)


@pytest.mark.parametrize(
    ("quick", "slow"),
    [
        ({}, {"signature": "RSA-4096"}),
        ({"signature": "ML-DSA-65"}, {"signature": "ML-DSA-65", "provider": "openssl"}),
    ],
    ids=["rsa", "stock-ml-dsa"],
)
@pytest.mark.alone
def test_a_slow_arm_costs_the_same_extra_time_on_virtual_as_on_relay(tmp_path, quick, slow):
    arms = {"quick": QUICK_ARM | quick, "slow": QUICK_ARM | slow}
    grid = {"rtt": "2 ms", "bandwidth": "1 Gbit/s", "transfer": "0 KiB"}

    def extra_ms(engine, attempt):
        found = medians(tmp_path / f"{engine}-{attempt}", "handshake_ms", engine, 200, arms, grid)
        return found["slow"] - found["quick"]

    ratios = []
    for attempt in range(TRIES):
        ratios.append(extra_ms("virtual", attempt) / extra_ms("relay", attempt))
        if 0.75 <= np.median(ratios) <= 1.25:
            return
    pytest.fail(f"virtual's extra time over relay's: {ratios}")


def quick_sweep(*grids):
    return parse_sweep(
        {"samples": SAMPLES, "timeout": "4 s", "arms": {"quick": QUICK_ARM}, "grid": list(grids)}
    )


@pytest.mark.alone
def test_the_three_engines_agree():
    sweep = quick_sweep(
        LINK | {"congestion": ["cubic", "bbr"]},
        NARROW,
        LOSSY | {"loss_unit": ["packet", "gso"]},
        BURSTY,
        JITTERY,
        SHORT | {"transport": "quic"},
        SHORT | {"connections": 3},
    )
    for _ in range(TRIES):
        rows = compare_engines(sweep, print, TAIL, SEED)
        if not (differing := [row for row in rows if not all(map(row.agrees, TOLERANCE_MS))]):
            break
        print(*differing, sep="\n")
    assert len(rows) == 9
    assert differing == []


@pytest.mark.parametrize(
    ("grid", "fault"),
    [
        (LINK, {}),
        (LOSSY, {}),
        (LINK, {"rtt_ms": 61}),
        (NARROW, {"bandwidth_mbps": 1.95}),
        (LOSSY, {"loss_pct": 0, "uplink_loss_pct": 0}),
        (LOSSY, {"loss_pct": 10, "uplink_loss_pct": 10}),
        (LOSSY, {"rtt_ms": 63}),
        (JITTERY, {"jitter_ms": 6}),
    ],
)
def test_that_check_finds_an_engine_whose_link_is_wrong(grid, fault):
    class Faulty(VirtualEngine):
        def run(self, job):
            turns = [turn._replace(path=replace(turn.path, **fault)) for turn in job.turns]
            return super().run(replace(job, turns=turns))

    sweep = quick_sweep(grid | NO_CPU)
    engines = {"virtual": ENGINES["virtual"], "relay": replace(ENGINES["virtual"], open=Faulty)}
    times_ms = {name: measure_times_ms(sweep, kind, SEED, print) for name, kind in engines.items()}
    (row,) = compare_times(sweep, times_ms, TAIL)
    assert row.agrees("relay") == (not fault)


def test_a_syn_or_its_answer_is_lost_as_often_at_every_burst_length(tmp_path):
    grid = LINK | {"loss": "10%", "loss_burst": [3, 10, 1000], "transfer": "0 KiB"}
    # Waiting is free here, and each time-out costs a new lane.
    sweep = {"samples": 600, "timeout": "1440 min", "arms": {"quick": QUICK_ARM}, "grid": [grid]}
    run_sweep(sweep, tmp_path, engine="virtual", lanes=2, quiet=True)
    found = load_samples(tmp_path)
    delayed = ~(found["connect_ms"] < 1000)
    # Four and a half standard errors.
    assert delayed.groupby(found["loss_burst"]).mean().tolist() == pytest.approx([1 - 0.9**2] * 3, abs=0.072)


@pytest.mark.parametrize(
    ("loss", "virtual", "other", "excess", "agreeing"),
    [
        ("0%", (100, 100, 100), (101.9, 101, 103), (1.9, 1, 3), ["relay", "netem"]),
        ("0%", (100, 100, 100), (103, 99, 104), (3, -1, 4), ["netem"]),
        ("0%", (1000, 1000, 1000), (1009, 1009, 1009), (9, 9, 9), ["relay", "netem"]),
        ("0%", (1000, 1000, 1000), (989, 989, 989), (-11, -11, -11), []),
        ("3%", (500, 450, 550), (600, 540, 700), (6, 4, 9), ["relay", "netem"]),
        ("3%", (500, 450, 550), (500, 450, 550), (8, 6, 9), []),
        ("3%", (500, 450, 550), (500, 450, 550), (-8, -9, -6), []),
        ("3%", (500, 450, 550), (600, 560, 700), (0, 0, 0), []),
        ("3%", (500, 450, 550), (400, 350, 440), (0, 0, 0), []),
    ],
)
def test_what_counts_as_agreement(loss, virtual, other, excess, agreeing):
    (point,) = expand({"rtt": "20 ms", "bandwidth": "1 Mbit/s", "transfer": "0 KiB", "loss": loss})
    medians_ms = {"virtual": Estimate(*virtual)} | dict.fromkeys(TOLERANCE_MS, Estimate(*other))
    row = Agreement(point, "arm", medians_ms, dict.fromkeys(TOLERANCE_MS, Estimate(*excess)))
    assert list(filter(row.agrees, TOLERANCE_MS)) == agreeing


@pytest.mark.alone
def test_the_command_prints_a_row_for_each_cell(tmp_path):
    sweep = sweep_file(tmp_path, rtt="200 ms", transfer="0 KiB")
    assert "at least 6" in lastbyte("crosscheck", sweep, "--samples", 5, status=2).stderr
    rows = lastbyte("crosscheck", sweep, "--samples", 6).stdout.splitlines()[2:]
    for row, arm in zip(rows, ("classical", "hybrid"), strict=True):
        cell, *times_ms = row.strip("| ").split(" | ")
        assert cell == f"{arm}, 200 ms, 100 Mbit/s, no loss, MTU 1,500, CUBIC, initcwnd 10, 0 KiB"
        assert list(map(float, times_ms)) == pytest.approx([402] * 3, rel=0.02)
