"""Several connections that start at once on one link, in virtual time, against first principles."""

import json
from dataclasses import replace

import pytest
from prerequisites import opened
from test_own_driver import DRIVER, RTT_MS, SLOW, block_of, model, outcome_of, round_trips, values_of
from test_own_driver import prepared as prepared_for_tcp

from lastbyte.experiments.drivers.own.programs import read_lines

BYTES = ["handshake_bytes_up", "handshake_bytes_down"]

pytestmark = pytest.mark.parametrize("transport", ["tcp", "quic"])


@pytest.fixture(scope="module")
def engine():
    with opened("virtual", max_slots=1) as virtual:
        yield virtual


def prepared(**settings):
    arm = prepared_for_tcp(**settings)
    return replace(arm, calibrations=arm.calibrations | {f"{k} quic": v for k, v in arm.calibrations.items()})


def blocks(counts, *arms, **options):
    """One job, in which each arm makes each number of connections."""
    each = [block_of(*arms, connections=count, **options) for count in counts]
    return replace(each[0], trials=tuple(trial for block in each for trial in block.trials))


def measure(engine, counts, *arms, **options):
    block = blocks(counts, *arms, **options)
    rows = values_of(block, outcome_of(engine, block))
    assert [row["status"] for row in rows] == ["ok"] * len(block.trials)
    return rows


@pytest.mark.parametrize("transfer", [0, 1000])
def test_on_a_fast_link_many_take_the_round_trips_of_one(engine, transport, transfer):
    kinds = [{}, {"resumption": True}, {"early_data": True}, {"first_key_share": "X25519", "tickets": 2}]
    arms = [prepared(**kind) for kind in [*kinds, {"client_signature": "Ed25519"}]]
    rows = measure(engine, [1, 6, 100, 1], *arms, transport=transport, transfer=transfer)
    for number, row in enumerate(rows):
        one, count = rows[number % len(arms)], [1, 6, 100, 1][number // len(arms)]
        assert row["ttlb_ms"] == pytest.approx(one["ttlb_ms"], abs=1)
        assert [row[name] for name in BYTES] == [count * one[name] for name in BYTES]
        assert (row["early_data_accepted"], row["retransmits"]) == (one["early_data_accepted"], 0)


def test_on_a_slow_link_each_adds_the_time_of_its_bytes(engine, transport):
    one, four = measure(engine, [1, 4], prepared(), link=SLOW, transport=transport, transfer=200_000)
    data, frame = (1448, 1514) if transport == "tcp" else (1200 - 35, 1242)
    each_ms = (200_000 + one["handshake_bytes_down"]) * frame / data * 8e-3
    assert four["ttlb_ms"] - one["ttlb_ms"] == pytest.approx(3 * each_ms, rel=0.02)


def test_each_has_a_first_window_of_its_own(engine, transport):
    (whole,) = measure(engine, [1], prepared(), transport=transport, transfer=48_000)
    (parts,) = measure(engine, [6], prepared(), transport=transport, transfer=8000)
    assert round_trips(parts) == (3 if transport == "tcp" else 2)
    assert round_trips(whole) >= round_trips(parts) + 1


@pytest.mark.parametrize(("end", "step"), [("client", "certificate_verify"), ("server", "hello")])
def test_an_ends_connections_share_one_cpu(engine, transport, end, step):
    arms, slowdown = [prepared(), prepared(**{end: model(**{step: [2]})})], {f"{end}_slowdown": 3}
    free, busy = measure(engine, [5], *arms, transport=transport, transfer=1000, **slowdown)
    assert busy[f"{end}_cpu_ms"] == pytest.approx(5 * 2 * 3)
    assert busy["ttlb_ms"] - free["ttlb_ms"] == pytest.approx(5 * 2 * 3, abs=0.1)


def test_each_draws_its_own_cpu_times_and_a_seed_repeats_all(engine, transport):
    arm = prepared(server=model(hello=range(1, 50)))
    block = blocks([6, 2, 6], arm, transport=transport, transfer=30_000, loss_pct=5, count=4)
    outcome = engine.run(replace(DRIVER.job(block), by_flight=False))
    assert len({line["cpu_ms"] for line in read_lines(outcome.server_output)[:6]}) > 3
    rows = values_of(block, outcome)
    assert all(row["retransmits"] > 0 and row["ttlb_ms"] > 3 * RTT_MS for row in rows[:4])
    for first, again in zip(rows[:4], rows[8:], strict=True):
        assert again == pytest.approx(first, abs=0.01)


def test_one_connection_that_fails_or_is_not_as_asked_fails_the_sample(engine, transport):
    block = blocks([3], prepared(), link=SLOW, transport=transport, transfer=1000)
    outcome = outcome_of(engine, block)
    lines = read_lines(outcome.client_output)

    def values(lines):
        output = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
        return values_of(block, replace(outcome, client_output=output))

    assert values(lines)[0]["ttlb_ms"] == max(line["ttlb_ms"] for line in lines)
    assert values([lines[0], lines[1] | {"group": "X25519"}, lines[2]])[0]["status"] == "wrong_group"
    assert values(lines[:2]) == []
    first_s, second_s, _ = sorted(line["ttlb_ms"] / 1000 for line in lines)
    hurried = replace(block, timeout_s=(first_s + second_s) / 2)
    outcome = outcome_of(engine, hurried)
    assert sorted(line["status"] for line in read_lines(outcome.client_output)) == ["ok", *["timeout"] * 2]
    assert [(row["status"], row["ttlb_ms"]) for row in values_of(hurried, outcome)] == [("timeout", None)]


def test_a_job_takes_only_the_trials_that_it_has_ports_for(transport):
    job = DRIVER.job(blocks([100], prepared(), transport=transport, count=700))
    ports = [int(line.split()[2]) for line in job.files["schedule"].splitlines()]
    assert ports == list(range(10_000, 32_768 - 100, 100))
