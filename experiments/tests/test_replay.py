"""`explain` runs a stored sample again."""

import re
from pathlib import Path

import pytest
from prerequisites import needs_x86_64
from running import lastbyte

from lastbyte.api import load_samples, run_sweep

pytestmark = needs_x86_64

ARMS = {"today": {"signature": "P-256"}, "wide": {"signature": "ML-DSA-44", "initcwnd": 20}}
LINK = {"rtt": "80 ms", "bandwidth": "5 Mbit/s", "loss": "5%", "jitter": "5 ms", "transfer": "30 KB"}


def stored(folder, **tables):
    return run_sweep({"samples": 20, "arms": ARMS, **tables}, folder, engine="virtual", quiet=True)


def replayed_ms(folder, *flags):
    text = lastbyte("explain", folder, *flags, "--out", folder.with_name("why")).stdout
    return [float(ms.replace(",", "")) for ms in re.findall(r"last byte at ([\d,.]+) ms", text)]


@pytest.fixture(scope="module")
def grid_run(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("grid") / "run", grid=LINK | {"rtt": ["80 ms", "120 ms"]})


def test_a_population_s_slowest_sample_takes_its_time_again(tmp_path):
    population = LINK | {"rtt": {"p0": "50 ms", "p100": "300 ms"}, "resumption": "30%"}
    samples = load_samples(stored(tmp_path / "run", population=population))
    slowest_ms = samples.query("arm == 'wide'")["ttlb_ms"].max()
    assert replayed_ms(tmp_path / "run", "--arm", "wide", "--sample", "slowest") == [
        pytest.approx(slowest_ms, abs=0.15)
    ]


def test_flags_pick_a_grid_s_point_and_every_arm_of_the_round_is_shown(grid_run):
    expected = load_samples(grid_run).query("rtt_ms == 120 and sample == 7")["ttlb_ms"].tolist()
    assert replayed_ms(grid_run, "--sample", 7, "--rtt", "120ms") == pytest.approx(expected, abs=0.15)


def test_of_more_arms_than_a_picture_holds_the_baseline_and_the_slowest_are_shown(tmp_path):
    arms = {f"{kb}kb": {"signature": "Ed25519", "chain_size": f"{kb} KB"} for kb in (1, 2, 3, 40, 4, 5, 6)}
    grid = {"rtt": "80 ms", "bandwidth": "5 Mbit/s", "transfer": "1 KB"}
    samples = load_samples(stored(tmp_path / "run", arms=arms, grid=grid, samples=1)).set_index("arm")
    expected = samples.loc[["1kb", "40kb"], "ttlb_ms"].tolist()
    assert replayed_ms(tmp_path / "run", "--sample", "slowest") == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--sample is missing"),
        (["--sample", 7], "pick one with --rtt"),
        (["--sample", 20, "--rtt", "80ms"], "from 0 to 19"),
        (["--sample", "slowest", "--seed", 1], "keeps the run's own seed"),
        (["--sample", "slowest", "--engine", "relay"], "its own engine"),
    ],
)
def test_a_wrong_request_is_refused(grid_run, tmp_path, flags, message):
    assert message in lastbyte("explain", grid_run, *flags, "--out", tmp_path, status=2).stderr


def test_a_folder_without_seeds_says_so():
    old = Path(__file__).parents[2] / "analysis/tests/format-1"
    assert "before samples had seeds" in lastbyte("explain", old, "--sample", 0, status=2).stderr
