"""A disturbed sample is discarded, counted, and run again with the same luck."""

import json
import threading
from collections import Counter
from dataclasses import replace

import pytest
from prerequisites import needs_x86_64

from lastbyte.analysis.results import load_samples
from lastbyte.experiments.rounds import Block, Round, Trial
from lastbyte.experiments.running.measure import MAX_DISTURBED_TRIES, measure_block
from lastbyte.experiments.running.prepare import prepare_arms
from lastbyte.experiments.running.runner import run_sweep
from lastbyte.netem.virtual.engine import VirtualEngine
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions

pytestmark = needs_x86_64

ARM = {"group": "X25519", "signature": "Ed25519", "chain_length": 1}
SPOILED_MS = 1e6


@pytest.fixture
def disturb(monkeypatch):
    """Makes the virtual engine spoil each connection's first `times(seed)` tries, and own up to it."""

    def start(times):
        tries, run = Counter(), VirtualEngine.run

        def run_and_spoil(engine, job):
            outcome = run(engine, job)
            reports = [json.loads(line) for line in outcome.client_output.splitlines()]
            spoiled = set()
            for turn, report in enumerate(reports):
                seed = job.turns[turn].seed
                tries[seed] += 1
                if tries[seed] <= times(seed):
                    report["ttlb_ms"] = SPOILED_MS
                    spoiled.add(turn)
            output = "".join(f"{json.dumps(report)}\n" for report in reports).encode()
            return replace(outcome, client_output=output, disturbed_turns=frozenset(spoiled))

        monkeypatch.setattr(VirtualEngine, "run", run_and_spoil)
        return tries

    return start


@pytest.fixture(scope="module")
def measure():
    engine = VirtualEngine(1, print)
    link = Conditions.of(rtt_ms=50, bandwidth_mbps=10, loss_pct=5, jitter_ms=5, transfer_bytes=20_000)
    link = replace(link, client_slowdown=0, server_slowdown=0)
    block = Block(
        arms=prepare_arms({"arm": Arm.parse(ARM)}, print),
        trials=tuple(Trial(Round(0, number, number, link), "arm", link) for number in range(30)),
        timeout_s=120,
    )
    yield lambda: measure_block(engine, block, "local", threading.Event())
    engine.close()


def column(result, name):
    return {sample.trial.round.seed: sample.values[name] for sample in result.samples}


def test_a_repeat_gives_the_time_that_a_calm_run_gives(measure, disturb):
    calm_ms = column(measure(), "ttlb_ms")
    assert max(calm_ms.values()) > min(calm_ms.values()) + 200
    tries = disturb(lambda seed: seed % 3)
    result = measure()
    assert result.error is None
    assert column(result, "disturbed") == {seed: seed % 3 for seed in range(30)}
    assert tries == {seed: seed % 3 + 1 for seed in range(30)}
    assert column(result, "ttlb_ms") == pytest.approx(calm_ms, abs=0.1)


def test_a_sample_that_is_always_disturbed_ends_the_block_and_is_not_kept(measure, disturb):
    tries = disturb(lambda seed: 1000 * (seed == 7))
    result = measure()
    assert "could not keep up" in result.error
    assert tries[7] == MAX_DISTURBED_TRIES
    assert set(column(result, "ttlb_ms")) == set(range(30)) - {7}


def test_the_result_folder_counts_the_discarded_tries(tmp_path, disturb):
    disturb(lambda seed: 2)
    grid = {"rtt": "20 ms", "bandwidth": "10 Mbit/s", "transfer": "1 KiB"}
    run_sweep({"samples": 5, "arms": {"arm": ARM}, "grid": [grid]}, tmp_path, engine="virtual", quiet=True)
    found = load_samples(tmp_path)
    assert found["disturbed"].tolist() == [2] * 5
    assert found["ttlb_ms"].max() < 100
