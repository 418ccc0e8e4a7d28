import math

import numpy as np
import pytest
from coverage_study import PAIRS, SHAPES, coverage, mixture, paired_coverage
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lastbyte.analysis.intervals import (
    PairedComparison,
    added_ms,
    increase_pct,
    paired_added_ms,
    paired_increase_pct,
    percentile,
    rank,
    samples_needed,
)
from lastbyte.analysis.precision import next_target, stopping_tail

TRIALS, PAIRED_TRIALS = 2000, 600

percents = st.sampled_from([50, 75, 90])
times_ms = st.lists(st.floats(0.01, 1e5) | st.sampled_from([70.0, 105.0, math.inf]), min_size=45, max_size=90)


def least_coverage(trials):
    """Three standard errors under 95%."""
    return 0.95 - 3 * math.sqrt(0.95 * 0.05 / trials)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("percent", "size"), [(50, 20), (50, 500), (75, 50), (90, 100)])
def test_intervals_cover_at_their_stated_rate(shape, percent, size):
    assert min(coverage(shape, percent, TRIALS, size=size)) >= least_coverage(TRIALS)


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_cover_under_the_stopping_rule(shape):
    assert min(coverage(shape, 50, TRIALS, precision_pct=10)) >= 0.95


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize(("percent", "size"), [(50, 20), (50, 300), (95, 100)])
def test_paired_intervals_cover_at_their_stated_rate(pair, percent, size):
    assert paired_coverage(pair, percent, PAIRED_TRIALS, size) >= least_coverage(PAIRED_TRIALS)


def test_a_gate_s_intervals_hold_at_all_its_looks():
    assert paired_coverage("cliff", 95, PAIRED_TRIALS, 400, gated=True) >= 0.95


def test_pairing_needs_a_quarter_of_the_rounds():
    def width(estimate):
        return estimate.high - estimate.low

    random = np.random.default_rng(5)
    paired = [width(paired_increase_pct(*mixture(random, 2000), 50)) for _ in range(40)]
    apart = [width(increase_pct(*map(rank, mixture(random, 8000)), 50)) for _ in range(40)]
    assert np.median(paired) < np.median(apart)


def test_pairing_costs_nothing_where_no_luck_is_shared():
    arm, baseline = np.random.default_rng(3).lognormal(5, 0.5, (2, 3000))
    _, low, high = increase_pct(rank(arm), rank(baseline), 50)
    assert paired_increase_pct(arm, baseline, 50)[1:] == pytest.approx((low, high), abs=(high - low) / 10)


def test_intervals_are_not_needlessly_wide():
    of_percentile, of_increase = coverage("log-normal", 50, TRIALS, size=1000)
    assert of_percentile < 0.97
    assert of_increase < 0.985


@pytest.mark.parametrize("percent", [50, 75, 90, 99])
@pytest.mark.parametrize("size", [368, 1000, 54_321])
def test_percentiles_match_numpy_and_their_intervals_scipy(size, percent):
    times = np.random.default_rng(size).lognormal(5, 1, size)
    interval = stats.quantile_test(times, p=percent / 100).confidence_interval()
    assert percentile(rank(times), percent) == pytest.approx((np.percentile(times, percent), *interval))


@pytest.mark.parametrize("percent", [50, 90])
def test_an_increase_is_hardly_less_certain_than_the_bootstrap_says(percent):
    random = np.random.default_rng(3)
    arm, baseline = random.lognormal(5.2, 0.5, 3000), random.lognormal(5, 0.5, 2000)

    def increase(one, other, axis):
        return 100 * (np.percentile(one, percent, axis) / np.percentile(other, percent, axis) - 1)

    resampled = stats.bootstrap((arm, baseline), increase, n_resamples=1000, method="percentile", rng=random)
    low, high = resampled.confidence_interval
    assert increase_pct(rank(arm), rank(baseline), percent)[1:] == pytest.approx(
        (low, high), abs=(high - low) / 5
    )


@pytest.mark.parametrize(
    ("percent", "alone", "compared"), [(50, 6, 6), (75, 13, 14), (90, 36, 38), (95, 72, 77), (99, 368, 391)]
)
def test_too_few_samples_give_no_number(percent, alone, compared):
    def ranked(size):
        return rank(np.arange(1.0, size + 1))

    assert samples_needed(percent) == alone
    assert np.isnan(percentile(ranked(0), percent)).all()
    assert np.isnan(percentile(ranked(alone - 1), percent)).all()
    assert np.isfinite(percentile(ranked(alone), percent)).all()
    assert np.isnan(increase_pct(ranked(1000), ranked(compared - 1), percent)).all()
    assert np.isfinite(increase_pct(ranked(compared), ranked(compared), percent)).all()
    for size, check in ((0, np.isnan), (compared - 1, np.isnan), (compared, np.isfinite)):
        assert check(paired_increase_pct(ranked(size)[1:-1], ranked(size)[1:-1], percent)).all()


def test_identical_times_give_exact_answers():
    arm, baseline = rank(np.full(50, 105.0)), rank(np.full(50, 70.0))
    assert percentile(arm, 90) == (105, 105, 105)
    assert increase_pct(arm, baseline, 90) == (50, 50, 50)
    assert added_ms(arm, baseline, 50) == (35, 35, 35)
    assert paired_added_ms(arm[1:-1], baseline[1:-1], 90) == (35, 35, 35)


def test_failures_rank_as_slowest():
    whole = np.arange(1.0, 102)
    failing = rank(np.where(whole <= 20, np.inf, whole))
    assert percentile(failing, 50).value == 71
    assert percentile(failing, 75).high == math.inf
    assert percentile(failing, 90).value == math.inf
    assert increase_pct(failing, rank(whole), 90).value == math.inf
    assert np.isnan(increase_pct(rank(whole), failing, 90)).all()


@given(times_ms, times_ms, percents)
def test_every_estimate_lies_in_its_interval(times, baseline_times, percent):
    arm, baseline = rank(np.array(times)), rank(np.array(baseline_times))
    time = percentile(arm, percent)
    assert time.low <= time.value <= time.high
    if percentile(baseline, percent).value < math.inf:
        for change in (increase_pct(arm, baseline, percent), added_ms(arm, baseline, percent)):
            assert change.low <= change.value <= change.high


@given(times_ms, times_ms, percents)
def test_a_paired_estimate_has_the_same_value_and_mirrors_when_the_arms_swap(times, baseline_times, percent):
    arm, baseline = np.array(times[:45]), np.array(baseline_times[:45])
    there, back = paired_added_ms(arm, baseline, percent), paired_added_ms(baseline, arm, percent)
    np.testing.assert_equal(there.value, added_ms(rank(arm), rank(baseline), percent).value)
    if math.isfinite(there.value):
        assert there.low <= there.value <= there.high
        assert back == (-there.value, -there.high, -there.low)


def stopping_size(arms, precision_pct, limit):
    size = 0
    while target := next_target({name: times[:size] for name, times in arms.items()}, precision_pct, limit):
        assert size < target <= limit
        size = target
    return size


def test_arms_stop_together_once_the_noisiest_is_precise():
    steady, noisy = np.full(9000, 70.0), np.random.default_rng(1).lognormal(5, 0.3, 9000)
    assert stopping_size({"steady": steady}, 2, 9000) == 50
    size = stopping_size({"steady": steady, "noisy": noisy}, 2, 9000)
    median = percentile(rank(noisy[:size]), 50, stopping_tail(9000))
    assert 1000 < size < 9000
    assert 0.98 * median.value <= median.low < median.high <= 1.02 * median.value


@pytest.mark.parametrize("limit", [1, 49, 50, 51, 333])
def test_sampling_ends_at_the_limit(limit):
    assert stopping_size({"noisy": np.random.default_rng(1).lognormal(5, 1, limit)}, 0.1, limit) == limit


def test_an_arm_that_always_fails_is_not_sampled_to_the_limit():
    assert stopping_size({"broken": np.full(1000, np.inf)}, 2, 1000) == 50


def test_an_interrupted_run_goes_on_to_the_next_look():
    assert next_target({"steady": np.full(60, 70.0)}, 2, 1000) == 75


@pytest.mark.parametrize("percent", [50, 90])
def test_rows_of_cells_get_what_each_would_alone(percent):
    random = np.random.default_rng(1)
    baselines = random.gamma(2, 5, (12, 80)).round()
    times = baselines + random.normal(3, np.arange(12)[:, None], baselines.shape) ** 2
    times[3, :50] = baselines[4, :50] = np.inf
    together = PairedComparison(times, baselines).changes_of_rows(percent)
    alone = [PairedComparison(*pair).changes(percent) for pair in zip(times, baselines, strict=True)]
    np.testing.assert_array_equal(together, alone)
