"""Each turn draws its loss and jitter from its own seed, alike on every engine."""

import itertools
import struct
import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import traffic
from traffic import SERVER
from traffic_jobs import frames, lines, link, program, run_well, tcp_job, udp_job, udp_times_ms

from lastbyte.netem import seeding
from lastbyte.netem.attached import run_attached
from lastbyte.netem.job import Turn
from lastbyte.netem.real_time import RealTimeEngine
from lastbyte.netem.tools import find_tools

REAL_TIME = ["relay", "netem", "guest_netem"]
SEGMENT_BYTES = 1448


@pytest.fixture
def engine(request):
    return request.getfixturevalue(f"{request.param}_engine")


def delays_ms(engine, path, seeds, packets, *, gap_us=0):
    """A row a turn and a column a packet. A lost one has NaN."""
    client = program("udp_connections", len(seeds), packets, gap_us)
    job = replace(udp_job(path), client=client, turns=[Turn(path, path, seed) for seed in seeds])
    sent, came = udp_times_ms(run_well(engine, job))
    return np.reshape([came.get(number, np.nan) - sent[number] for number in sent], (len(seeds), packets))


@pytest.mark.parametrize("engine", ["virtual", *REAL_TIME], indirect=True)
def test_a_connection_starts_inside_a_burst_by_the_long_run_odds(engine):
    path = link(2, loss_pct=30, loss_burst=1000)
    lost = np.isnan(delays_ms(engine, path, range(500), 2))
    # Each bound is about five standard errors.
    assert lost[:, 0].mean() == pytest.approx(0.3, abs=0.1)
    assert np.corrcoef(lost[:-1, 1], lost[1:, 0])[0, 1] == pytest.approx(0, abs=0.22)
    assert (lost[:, 0] == lost[:, 1]).mean() > 0.98


@pytest.mark.parametrize("engine", REAL_TIME, indirect=True)
@pytest.mark.parametrize(
    "settings",
    [{}, {"loss_burst": 4}, {"loss_burst": 4, "jitter_ms": 0.5}, {"jitter_ms": 0.5, "queue_bytes": 100_000}],
    ids=str,
)
def test_a_seed_loses_the_same_packets_on_every_engine_and_in_any_place(engine, virtual_engine, settings):
    path, seeds = link(4, loss_pct=30, **settings), [2**63 - 1, *range(19)]
    expected = np.isnan(delays_ms(virtual_engine, path, seeds, 30))
    assert len(np.unique(expected, axis=0)) == len(seeds)
    np.testing.assert_array_equal(np.isnan(delays_ms(engine, path, seeds[::-1], 30))[::-1], expected)


@pytest.mark.parametrize("engine", REAL_TIME, indirect=True)
@pytest.mark.parametrize("queue_bytes", [None, 100_000])
def test_a_seed_gives_the_same_jitter_on_every_engine(engine, virtual_engine, queue_bytes):
    path = link(40, jitter_ms=10, queue_bytes=queue_bytes)
    ours, theirs = (delays_ms(each, path, range(15), 1, gap_us=30_000) for each in (virtual_engine, engine))
    assert ours.std() > 3
    assert np.median(abs(theirs - ours)) < 1


def test_the_relay_carries_random_links_where_netem_cannot_be_seeded(relay_engine, monkeypatch):
    monkeypatch.setattr(seeding, "netem_follows_seeds", lambda tools: False)
    said, path = [], link(2, loss_pct=30)
    engine = RealTimeEngine("netem", find_tools(), notify=said.append)
    ours, theirs = (np.isnan(delays_ms(each, path, range(5), 30)) for each in (relay_engine, engine))
    np.testing.assert_array_equal(ours, theirs)
    assert seeding.RELAY_STANDS_IN in said
    assert not seeding.needs_relay("netem", [Turn.of(link(2))], find_tools())


@pytest.mark.parametrize("engine", ["relay", "guest_netem"], indirect=True)
def test_each_connection_of_a_users_program_gets_a_new_luck(engine):
    path, run = link(1, loss_pct=30, loss_burst=1000), [sys.executable, "-IS", traffic.__file__]
    arguments = path, path, engine.name, [*run, "echo_server"], [*run, "count_echoes", "100"]
    ending = (
        run_attached(*arguments)
        if engine.name == "relay"
        else engine._guests.call(run_attached, *arguments, limit_s=60)
    )
    # With one luck for all, a burst would take all or none.
    assert ending.exit_status == pytest.approx(100 * 0.7**2, abs=25)
    assert ending.connections == 100


def tcp_fates(engine, path, size, count):
    return fates_in(engine, tcp_job(path, size, count))


def fates_in(engine, job):
    """By connection and sender: where each TCP packet's data ends in the stream, and whether it was lost."""
    outcome = run_well(engine, replace(job, capture=True, deadline_s=1e5))
    fates, starts = defaultdict(lambda: {"client": [], "server": []}), {}
    for sender, receiver in ("client", "server"), ("server", "client"):
        # The link leaves the IP packet's number and the TCP header as they are.
        came = {frame[18:20] + frame[34:50] + frame[52:66] for _, frame in frames(outcome.captures[receiver])}
        for _, frame in frames(outcome.captures[sender]):
            source, target, sequence, words = struct.unpack_from("!2HI4xB", frame, 34)
            if (source == SERVER[1]) == (sender == "server"):
                data_bytes = len(frame) - 34 - words // 4
                end = (sequence + data_bytes - 1 - starts.setdefault((source, target), sequence)) % 2**32
                lost = frame[18:20] + frame[34:50] + frame[52:66] not in came
                fates[source + target][sender].append((end if data_bytes else None, lost))
    return list(fates.values())


def lost_at_first_try(packets):
    return {end for end, lost in dict(reversed(packets)).items() if end and lost}


@pytest.mark.parametrize(("burst", "mean_run"), [(None, 1 / 0.9), (1.5, 1.5)])
def test_drawing_by_flight_keeps_the_mean_loss_and_the_length_of_bursts(virtual_engine, burst, mean_run):
    turns = tcp_fates(virtual_engine, link(20, loss_pct=10, loss_burst=burst), 100_000, 160)
    for sender in "client", "server":
        lost = [lost for turn in turns for _, lost in turn[sender]]
        runs = [len(list(run)) for is_lost, run in itertools.groupby(lost) if is_lost]
        # Over 10,000 packets each way, so both bounds are about four standard errors.
        assert np.mean(lost) == pytest.approx(0.1, abs=0.016 if burst else 0.012)
        assert np.mean(runs) == pytest.approx(mean_run, abs=0.14 if burst else 0.05)


def test_flights_of_different_lengths_lose_the_same_packets_and_the_same_last_one(virtual_engine):
    path, sizes = link(20, loss_pct=10), (4 * SEGMENT_BYTES, 9 * SEGMENT_BYTES)
    short, long = (
        [lost_at_first_try(turn["server"]) for turn in tcp_fates(virtual_engine, path, size, 100)]
        for size in sizes
    )
    last_lost = [sizes[0] in each for each in short]
    assert sum(last_lost) > 3
    assert [sizes[1] in each for each in long] == last_lost
    assert [{end for end in each if end < sizes[0]} for each in long] == [each - {sizes[0]} for each in short]


@pytest.mark.parametrize("settings", [{}, {"jitter_ms": 0.5, "queue_bytes": 100_000}], ids=str)
def test_the_relay_draws_by_flight_as_the_virtual_engine_does(relay_engine, virtual_engine, settings):
    path = link(4, loss_pct=8, initcwnd=20, **settings)
    ours, theirs = (
        [lost_at_first_try(turn["server"]) for turn in tcp_fates(each, path, 20 * SEGMENT_BYTES, 8)]
        for each in (virtual_engine, relay_engine)
    )
    assert sum(map(len, ours)) > 5
    assert theirs == ours


@pytest.mark.parametrize("queue_bytes", [None, 100_000])
def test_the_relay_draws_jitter_by_flight_too(relay_engine, virtual_engine, queue_bytes):
    job = tcp_job(link(60, jitter_ms=20, queue_bytes=queue_bytes), 3000, 9)
    ours, theirs = (
        np.array([line["ms"] - line["connect_ms"] for line in lines(run_well(each, job).client_output)])
        for each in (virtual_engine, relay_engine)
    )
    assert ours.std() > 8
    assert np.median(abs(theirs - ours)) < 3


def lost_in_crowds(engine, path, segments, count):
    """For each connection of a turn: a row a turn, and whether each of its segments was lost at first."""
    sizes = [each * SEGMENT_BYTES for each in segments]
    server, client = program("crowds_server", len(sizes)), program("crowds_client", count, *sizes)
    fates = fates_in(engine, replace(tcp_job(path, 0, count), server=server, client=client))
    lost = [lost_at_first_try(each["server"]) for each in fates]
    return [
        np.array([[end in each for end in range(SEGMENT_BYTES, size + 1, SEGMENT_BYTES)] for each in own])
        for size, own in ((size, lost[place :: len(sizes)]) for place, size in enumerate(sizes))
    ]


def test_connections_at_once_each_see_the_stated_loss_and_lose_independently(virtual_engine):
    lost = np.reshape(lost_in_crowds(virtual_engine, link(20, loss_pct=10), [9] * 4, 200), (4, -1))
    # 1,800 packets each, so both bounds are about four standard errors.
    assert lost.mean(axis=1) == pytest.approx([0.1] * 4, abs=0.03)
    assert np.corrcoef(lost) == pytest.approx(np.eye(4), abs=0.1)


def test_a_connection_keeps_its_luck_whatever_those_beside_it_send(virtual_engine):
    path = link(20, loss_pct=10)
    short, long = (lost_in_crowds(virtual_engine, path, each, 60) for each in ([4, 4, 4], [9, 4, 7]))
    for ours, theirs in zip(short, long, strict=True):
        assert ours.sum() > 10
        np.testing.assert_array_equal(theirs[:, [0, 1, 2, -1]], ours)


def test_the_relay_draws_for_connections_at_once_as_the_virtual_engine_does(relay_engine, virtual_engine):
    path = link(4, loss_pct=8)
    ours, theirs = (lost_in_crowds(each, path, [9] * 3, 4) for each in (virtual_engine, relay_engine))
    assert all(each.any() for each in ours)
    np.testing.assert_array_equal(theirs, ours)
