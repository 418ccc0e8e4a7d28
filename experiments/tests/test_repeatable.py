"""In virtual time a seed repeats its sample, wherever and whenever that is run."""

import random
import threading
from dataclasses import replace

import pytest
from prerequisites import opened

from lastbyte.analysis.manifest import CpuModel
from lastbyte.experiments.certs import certificate, chain
from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.rounds import Block, PreparedArm, Round, Trial
from lastbyte.experiments.running.measure import measure_block
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions

ARMS = {
    "ecdsa": {"group": "X25519", "signature": "ECDSA-P256", "chain_size": "3 KB", "tickets": 2},
    "ml-dsa": {"signature": "ML-DSA-44", "initcwnd": 20},
    "early data": {"signature": "Ed25519", "resumption": True, "early_data": True, "tickets": 1},
}
SPREAD_NS = [100_000 * step for step in range(1, 11)]
MODEL = CpuModel(steps_ns=dict.fromkeys(["start", "hello", "finished", "records"], SPREAD_NS), byte_ns=1)


@pytest.fixture(scope="module")
def engine():
    with opened("virtual", max_slots=1) as virtual:
        yield virtual


def freshly_issued(arms):
    calibrations = {kind: {"client": MODEL, "server": MODEL} for kind in ("full", "resumed")}
    parsed = {name: Arm.parse(settings) for name, settings in arms.items()}
    return {name: PreparedArm(arm, issue(arm), calibrations) for name, arm in parsed.items()}


def random_conditions(lots):
    rtt_ms = lots.uniform(2, 300)
    return Conditions.of(
        rtt_ms=rtt_ms,
        bandwidth_mbps=10 ** lots.uniform(-1, 3),
        uplink_mbps=10 ** lots.uniform(-1, 2),
        loss_pct=lots.choice([0, 2, 10]),
        loss_burst=lots.choice([None, None, 1.3]),
        jitter_ms=lots.choice([0, rtt_ms / 10]),
        queue_bytes=lots.choice([None, lots.randrange(4000, 40_000)]),
        congestion=lots.choice(["cubic", "bbr"]),
        client_slowdown=lots.choice([0, 0.5, 30]),
        server_slowdown=lots.uniform(0, 5),
        resumption=lots.random() < 0.3,
        transfer_bytes=lots.choice([0, 1000, 30_000, 300_000]),
    )


def trials_of(arms, links):
    rounds = [Round(0, number, 2**40 + number, link) for number, link in enumerate(links)]
    return tuple(
        Trial(each, name, arm.settings.meeting(each.conditions))
        for each in rounds
        for name, arm in arms.items()
    )


def measured(engine, arms, trials, timeout_s=20, recorded=False):
    block = Block(arms=arms, trials=trials, timeout_s=timeout_s, recorded=recorded)
    result = measure_block(engine, block, "local", threading.Event())
    assert result.error is None
    return {sample.trial: sample.values for sample in result.samples}


def differing(again, first):
    def times(values):
        return {name: value for name, value in values.items() if name.endswith("_ms") or name == "status"}

    return [
        (trial.arm, str(trial.conditions), times(values), times(first[trial]))
        for trial, values in again.items()
        if times(values) != pytest.approx(times(first[trial]), abs=0.01)
    ]


def test_a_sample_repeats_in_another_order_on_another_guest_and_alone(engine):
    lots, arms = random.Random(1), freshly_issued(ARMS)
    trials = trials_of(arms, [random_conditions(lots) for _ in range(120)])
    first = measured(engine, arms, trials)
    assert sum(values["retransmits"] > 0 for values in first.values()) > len(trials) / 4
    arms = freshly_issued(ARMS)
    with opened("virtual", max_slots=1) as another:
        again = measured(another, arms, tuple(lots.sample(trials, len(trials))))
    assert len(again) == len(trials)
    assert differing(again, first) == []
    for trial in sorted(trials, key=lambda each: -first[each]["retransmits"])[:6]:
        assert differing(measured(engine, arms, (trial,), recorded=True), first) == []


def test_each_trial_has_its_own_slowdowns_and_all_arms_the_same_cpu_luck(engine):
    arms = freshly_issued({name: {"signature": "Ed25519"} for name in "ab"})
    link = Conditions.of(rtt_ms=10, bandwidth_mbps=100, transfer_bytes=1000)
    plain = measured(engine, arms, trials_of(arms, [link] * 20)).values()
    links = [replace(link, client_slowdown=number, server_slowdown=number / 8) for number in range(20)]
    slowed = measured(engine, arms, trials_of(arms, links))
    for end in "client", "server":
        plain_ms = [values[f"{end}_cpu_ms"] for values in plain]
        assert plain_ms[::2] == plain_ms[1::2]
        assert len(set(plain_ms)) > 8
        expected_ms = [
            ms * getattr(each.conditions, f"{end}_slowdown")
            for ms, each in zip(plain_ms, slowed, strict=True)
        ]
        assert [values[f"{end}_cpu_ms"] for values in slowed.values()] == pytest.approx(expected_ms, abs=0.02)


def test_signatures_and_tickets_keep_their_sizes(engine, monkeypatch):
    # A ticket holds the client's leaf. One of 16 lengths of name brings it to the edge of a cipher block.
    arms, settings = {}, {"signature": "ECDSA-P384", "client_signature": "ECDSA-P256", "tickets": 1}
    for more in range(16):

        def level(role, name, *rest, more=more, **options):
            return certificate.Level(role, name + "x" * more * (role == "client"), *rest, **options)

        monkeypatch.setattr(chain, "Level", level)
        arms |= freshly_issued({str(more): settings})
    assert len({arm.credentials.client.chain_bytes % 16 for arm in arms.values()}) == 16
    link = Conditions.of(rtt_ms=10, bandwidth_mbps=100, transfer_bytes=1)
    sizes = {
        (trial.arm, values["status"], values["handshake_bytes_up"], values["handshake_bytes_down"])
        for trial, values in measured(engine, arms, trials_of(arms, [link] * 10)).items()
    }
    assert sorted(size[:2] for size in sizes) == sorted((name, "ok") for name in arms)


def test_time_outs_do_not_make_a_long_block_quadratic(engine, monkeypatch):
    sizes, run = [], engine.run
    monkeypatch.setattr(engine, "run", lambda job: sizes.append(len(job.turns)) or run(job))
    arms = freshly_issued({"arm": {"signature": "Ed25519", "chain_length": 1}})
    link = Conditions.of(rtt_ms=10, bandwidth_mbps=100, transfer_bytes=0)
    links = [replace(link, loss_pct=100 * (number < 4)) for number in range(400)]
    found = measured(engine, arms, trials_of(arms, links), timeout_s=0.5)
    assert [values["status"] for values in found.values()] == ["timeout"] * 4 + ["ok"] * 396
    assert sum(sizes) < 3 * len(links)
