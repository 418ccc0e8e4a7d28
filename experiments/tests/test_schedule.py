import random
from collections import Counter

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from lastbyte.analysis.columns import CELL_COLUMNS
from lastbyte.experiments.prepare import prepare_arms
from lastbyte.experiments.running.schedule import Schedule, point_of
from lastbyte.experiments.sweep.file import parse_sweep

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


def blocks_of(schedule, slots):
    blocks = []
    while block := schedule.next_block(slots):
        blocks.append(block)
    return blocks


def seeds_by_sample(blocks):
    pairs = [
        ((point_of(block, sample.transfer_bytes), sample.arm, sample.index), sample.seed)
        for block in blocks
        for sample in block.samples
    ]
    assert len(pairs) == len(dict(pairs))
    return dict(pairs)


@settings(max_examples=30)
@given(st.integers(1, 40), st.booleans(), st.integers(1, 300), st.floats(0, 1), st.integers())
def test_a_resumed_run_measures_exactly_the_rest_with_the_same_seeds(samples, real_time, slots, share, seed):
    sweep = sweep_of(samples)
    whole = seeds_by_sample(blocks_of(Schedule(sweep, PREPARED, [], real_time=real_time, seed=1), slots))
    assert len(whole) == len(set(whole.values())) == sweep.cells * samples

    saved = random.Random(seed).sample(list(whole), max(1, round(share * len(whole))))
    rows = [point.columns() | {"arm": arm, "sample": index} for point, arm, index in saved]
    frame = pd.DataFrame(rows).astype(CELL_COLUMNS).assign(status="ok", ttlb_ms=1.0)
    resumed = Schedule(sweep, PREPARED, [frame], real_time=real_time, seed=1)

    assert resumed.wanted_samples == len(whole) - len(saved)
    assert seeds_by_sample(blocks_of(resumed, slots)) == {
        key: whole[key] for key in whole.keys() - set(saved)
    }


def test_arms_are_interleaved_and_take_turns_to_go_first():
    sweep = parse_sweep(
        {"samples": 300, "arms": ARMS, "grid": {"rtt": "9ms", "bandwidth": "1gbit", "transfer": 0}}
    )
    blocks = blocks_of(Schedule(sweep, PREPARED, [], real_time=True, seed=1), slots=4)
    rounds = [
        block.samples[start : start + 3] for block in blocks for start in range(0, len(block.samples), 3)
    ]

    assert all({sample.arm for sample in each} == set(ARMS) for each in rounds)
    assert all(len({sample.index for sample in each}) == 1 for each in rounds)
    assert Counter(each[0].arm for each in rounds) == {"a": 100, "b": 100, "c": 100}
