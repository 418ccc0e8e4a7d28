import random
from collections import Counter
from types import SimpleNamespace

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from lastbyte.experiments.definition.file import parse_sweep
from lastbyte.experiments.running.prepare import prepare_arms
from lastbyte.experiments.running.schedule import Schedule

ARMS = {name: {"signature": "Ed25519"} for name in "abc"}


def sweep_of(samples):
    slow = {
        "rtt": "200 ms",
        "bandwidth": "1 Mbit/s",
        "loss": ["0%", "10%"],
        "transfer": [0, "1 KiB", "1 MiB"],
    }
    fast = {"rtt": "1 ms", "bandwidth": "1 Gbit/s", "queue": "9 packets", "transfer": 0, "arms": ["a", "c"]}
    return parse_sweep({"samples": samples, "arms": ARMS, "grid": [slow, fast]})


PREPARED = prepare_arms(sweep_of(1).arms, print)


def schedule_of(sweep, real_time=True, seed=1, saved=None):
    testbed = SimpleNamespace(arms=PREPARED, platform=SimpleNamespace(real_time=real_time))
    return Schedule(sweep, testbed, seed, saved=saved and SimpleNamespace(iter_samples=lambda _: saved))


def trials_of(schedule, slots=4):
    return [trial for block in iter(lambda: schedule.next_block(slots), None) for trial in block.trials]


def seeds_by_sample(trials):
    seeds = {(trial.round.point, trial.arm, trial.round.number): trial.round.seed for trial in trials}
    assert len(seeds) == len(trials)
    return seeds


@settings(max_examples=30)
@given(st.integers(1, 40), st.booleans(), st.integers(1, 300), st.floats(0, 1), st.integers())
def test_a_resumed_run_measures_exactly_the_rest_with_the_same_seeds(samples, real_time, slots, share, seed):
    sweep = sweep_of(samples)
    whole = seeds_by_sample(trials_of(schedule_of(sweep, real_time), slots))
    assert len(whole) == sweep.cells * samples
    assert len(set(whole.values())) == len(sweep.points) * samples

    saved = random.Random(seed).sample(list(whole), max(1, round(share * len(whole))))
    frame = pd.DataFrame(saved, columns=["point", "arm", "sample"]).assign(status="ok", ttlb_ms=1.0)
    resumed = schedule_of(sweep, real_time, saved=[frame])

    assert resumed.wanted_samples == len(whole) - len(saved)
    assert seeds_by_sample(trials_of(resumed, slots)) == {
        key: whole[key] for key in whole.keys() - set(saved)
    }


def test_a_round_s_arms_share_its_seed_and_take_turns_to_go_first():
    sweep = parse_sweep(
        {"samples": 300, "arms": ARMS, "grid": {"rtt": "9ms", "bandwidth": "1gbit", "transfer": 0}}
    )
    trials = trials_of(schedule_of(sweep))
    rounds = [trials[start : start + 3] for start in range(0, len(trials), 3)]

    assert all({trial.arm for trial in each} == set(ARMS) for each in rounds)
    assert all(len({trial.round for trial in each}) == 1 for each in rounds)
    assert Counter(each[0].arm for each in rounds) == {"a": 100, "b": 100, "c": 100}
