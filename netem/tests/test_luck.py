"""Each turn draws its loss and jitter from its own seed, alike on every engine."""

from dataclasses import replace

import numpy as np
import pytest
from traffic_jobs import link, program, run_well, udp_job, udp_times_ms

from lastbyte.netem import seeding
from lastbyte.netem.job import Turn
from lastbyte.netem.real_time import RealTimeEngine
from lastbyte.netem.tools import find_tools

REAL_TIME = ["relay", "netem", "guest_netem"]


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
