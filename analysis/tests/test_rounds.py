"""What the summary makes of arms that share rounds."""

import math

import numpy as np
import pytest
from scipy import stats
from synthetic_results import change_samples, fixed_times, grid, write_result

from lastbyte.analysis.intervals import increase_pct, paired_increase_pct, rank
from lastbyte.analysis.results import load_summary
from lastbyte.analysis.summary import read_estimate, read_share

ARMS = {"classical": 2500, "large": 16000}
LUCK = np.random.default_rng(1).lognormal(5, 1, 200)


def large_arm(path, baseline_ms, large_ms, change=lambda rows: rows, link=None, **options):
    times = fixed_times(lambda cell: baseline_ms if cell["arm"] == "classical" else large_ms)
    change_samples(write_result(path, grid(**link or {}), ARMS, times=times, **options), change)
    return load_summary(path).iloc[1]


def test_arms_are_compared_in_the_rounds_that_they_share(tmp_path):
    cell = large_arm(tmp_path, LUCK, LUCK + 20, lambda rows: rows.drop(index=[3, 250, 251]))
    shared = np.delete(LUCK, [3, 50, 51])
    assert cell["paired_rounds"] == 197
    assert read_estimate(cell, "increase") == paired_increase_pct(shared + 20, shared, 50)


@pytest.mark.parametrize("seeds", [None, range(400)])
def test_samples_without_a_common_seed_are_not_paired(tmp_path, seeds):
    cell = large_arm(tmp_path, LUCK, LUCK + 20, lambda rows: rows.assign(seed=seeds))
    assert read_estimate(cell, "increase") == increase_pct(rank(LUCK + 20), rank(LUCK), 50)
    assert np.isnan(read_share(cell, "lost")).all()


def test_lost_and_gained_round_trips_are_counted_round_by_round(tmp_path):
    added_ms = np.repeat([11, 11 + 35, -35, math.inf, 0, 0], [140, 30, 20, 5, 3, 2])
    baseline_ms = np.where(np.arange(200) >= 195, math.inf, LUCK + 50)
    large_ms = np.where(np.arange(200) >= 198, 100, baseline_ms + added_ms)
    cell = large_arm(tmp_path, baseline_ms, large_ms)
    for way, count in (("lost", 35), ("gained", 22)):
        interval = np.array(stats.binomtest(count, 200).proportion_ci())
        assert read_share(cell, way) == pytest.approx((count / 2, *100 * interval))


@pytest.mark.parametrize(
    ("link", "added_ms", "lost"),
    [
        ({"bandwidth_mbps": 1.0}, 113, 0),  # ten more packets, and 13,500 B in them
        ({"bandwidth_mbps": 1.0}, 113 + 35, 100),
        ({"bandwidth_mbps": 1.0}, 0, 0),  # sent while the link was idle
        ({"bandwidth_mbps": 1000.0, "uplink_mbps": 0.1}, 53, 0),  # their acknowledgements
        ({"bandwidth_mbps": 1000.0}, 35, 100),
    ],
)
def test_time_spent_sending_is_no_round_trip(tmp_path, link, added_ms, lost):
    cell = large_arm(tmp_path, 200, 200 + added_ms, link=link)
    assert (read_share(cell, "lost").value, read_share(cell, "gained").value) == (lost, 0)


def test_time_spent_computing_is_no_round_trip(tmp_path):
    cell = large_arm(tmp_path, 200, 300, lambda rows: rows.assign(client_cpu_ms=[1.0] * 50 + [91.0] * 50))
    assert read_share(cell, "lost").value == 0


@pytest.mark.parametrize(
    ("link", "engine", "known"),
    [
        ({"loss_pct": 1.0}, "netem", False),
        ({"loss_pct": 1.0}, "relay", True),
        ({}, "netem", True),
        ({"rtt_ms": 0.0}, "relay", False),
    ],
)
def test_no_share_is_given_where_chance_would_decide_it(tmp_path, link, engine, known):
    assert (
        math.isfinite(read_share(large_arm(tmp_path, 200, 300, link=link, engine=engine), "lost").value)
        == known
    )
