import math
import subprocess
import sys

import numpy as np
import pytest
from printed_results import TWO_ARMS, against_100_ms, printed, words
from synthetic_results import fixed_times, grid, write_populations, write_result

from lastbyte.analysis.answer import answer, point_tally
from lastbyte.analysis.intervals import Estimate
from lastbyte.analysis.study import Study
from lastbyte.analysis.wording import increase_text, share

FIVE_POINTS = grid(rtt_ms=[10, 20, 30, 40, 50])


def answered(path, *arguments, **options):
    return answer(Study.load(write_result(path, *arguments, **options)))


def test_a_steady_link_gives_a_row_an_arm_with_no_needless_interval(tmp_path):
    found = answered(tmp_path, arms=TWO_ARMS, samples=1000, times=against_100_ms(lambda cell: 140))
    assert found.table.headings == ["Arm", "p50", "p95", "p99", "Loses a round trip"]
    assert found.table.rows == [
        ["classical", *["100 ms"] * 3, ""],
        ["hybrid", *["140 ms\n+40.0 ms +40.0%"] * 3, "100%"],
    ]
    assert found.verdicts == []


def test_failures_gains_and_too_few_samples_show_in_the_row(tmp_path):
    times = against_100_ms(lambda cell: [60] * 20 + [101] * 70 + [math.inf] * 10)
    found = answered(tmp_path, arms=TWO_ARMS, samples=100, times=times)
    row = ["hybrid\n10 failed", "101 ms\n+1.00 ms +1.0%", "failed", "n/a", "10%\n(4.9 to 18)\n20% gain"]
    assert found.table.rows[1] == row
    assert "391 for p99" in found.legend


def test_an_increase_that_is_all_noise_is_not_printed(tmp_path):
    found = answered(tmp_path, arms=TWO_ARMS, times=against_100_ms(lambda cell: np.linspace(1, 260, 50)))
    assert found.table.rows[1][1].splitlines()[1] == "unclear"


def test_arms_that_are_not_apart_are_named(tmp_path):
    ms = {"base": 100, "same": np.linspace(91, 111, 100), "slow": 150, "twin": 150, "slower": 170}
    found = answered(
        tmp_path, arms=dict.fromkeys(ms, 2500), samples=100, times=fixed_times(lambda cell: ms[cell["arm"]])
    )
    assert found.verdicts == [
        "Not measurably apart from base: same at p50.",
        "Not measurably apart from each other at p50: slow and twin.",
    ]


@pytest.mark.parametrize(
    ("hybrid_ms", "real_time", "apart"), [(99.97, False, False), (99.97, True, True), (100.2, False, True)]
)
def test_a_calibration_s_error_is_not_taken_for_a_difference(tmp_path, hybrid_ms, real_time, apart):
    found = answered(
        tmp_path, arms=TWO_ARMS, times=against_100_ms(lambda cell: hybrid_ms), real_time=real_time
    )
    assert (not found.verdicts) == apart


@pytest.mark.parametrize("points", [None, FIVE_POINTS])
def test_a_failing_baseline_is_not_taken_for_a_gain(tmp_path, points):
    times = fixed_times(lambda cell: math.inf if cell["arm"] == "classical" else 70)
    assert answered(tmp_path, points, TWO_ARMS, times=times).table.rows[-1][1].endswith("baseline failed")


def test_many_points_give_their_median_and_the_extremes_that_are_sure(tmp_path):
    hybrid_ms = {10: 105, 20: 130, 30: np.linspace(10, 290, 50), 40: 90, 50: 104}
    found = answered(
        tmp_path, FIVE_POINTS, TWO_ARMS, times=against_100_ms(lambda cell: hybrid_ms[cell["rtt_ms"]])
    )
    (row,) = found.table.rows
    assert row[:2] == ["hybrid", "+5.00 ms +5.0%\nworst +30.0%\nbest -10.0%"]
    assert point_tally(Study.load(tmp_path)).rows == [["hybrid", "20 ms", "4", "0", "1"]]


def test_many_noisy_points_give_no_figure(tmp_path):
    found = answered(
        tmp_path, FIVE_POINTS, TWO_ARMS, times=against_100_ms(lambda cell: np.linspace(70, 140, 50))
    )
    assert found.table.rows[0][1] == "unclear"
    assert found.verdicts == ["Not measurably apart from classical in the median: hybrid at 5 of 5 points."]


@pytest.mark.parametrize("name", ["hybrid-mldsa", "a-name-that-is-far-too-long-for-its-column"])
def test_the_answer_fits_and_ends_a_screen_of_80_by_24(tmp_path, name):
    lines = printed(write_populations(tmp_path, 500, TWO_ARMS | {name: 16000}), width=80).splitlines()
    assert max(map(len, lines)) <= 80
    table = lines[lines.index("Time to last byte, and what each arm adds to classical") :]
    assert len(table) < 24
    assert any(line.startswith(name) for line in table)
    assert any(line.count(" ms +") == 3 for line in table)
    assert "drawn from the populations mobile (60%) and fixed (40%)" in words(tmp_path)


def test_the_terminal_needs_no_matplotlib():
    code = "import sys, lastbyte.analysis.terminal; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_rounding_hides_nothing():
    assert [share(each) for each in (0, 0.04, 3.24, 52.4, 99.7, 100)] == [
        "0",
        "<0.1",
        "3.2",
        "52",
        ">99",
        "100",
    ]
    assert increase_text(Estimate(32.66, 32.64, 32.67)) == "+32.7%"
    assert increase_text(Estimate(32.66, 32.5, 32.67)) == "+32.7% (+32.5 to +32.7)"
    assert increase_text(Estimate(32.66, 32.66, math.inf)) == "+32.7% (+32.7 to ?)"
