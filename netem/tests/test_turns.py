"""Each turn of a job meets its own link, whatever the turns before it had."""

import random
from dataclasses import replace

import pytest
from traffic_jobs import lines, link, program, run_well, shell_job, tcp_job, udp_job, udp_times_ms

from lastbyte.netem.job import Turn
from lastbyte.schema.errors import EngineError


@pytest.fixture(params=["virtual", "guest_netem", "relay"])
def engine(request):
    return request.getfixturevalue(f"{request.param}_engine")


def fetched(engine, turns, size):
    """What the client and the server say of each turn."""
    outcome = run_well(engine, replace(tcp_job(link(), size, len(turns)), turns=turns, deadline_s=3600))
    ends = zip(lines(outcome.client_output), lines(outcome.server_output)[1:], strict=True)
    return [client | server for client, server in ends]


def random_turn(lots):
    rtt_ms = lots.uniform(2, 300)
    conditions = link(
        rtt_ms,
        10 ** lots.uniform(-0.5, 3),
        uplink_mbps=10 ** lots.uniform(-0.5, 2),
        loss_pct=lots.choice([0, 1, 5]),
        loss_burst=lots.choice([None, 1.5]),
        jitter_ms=lots.choice([0, rtt_ms / 10]),
        queue_bytes=lots.choice([None, lots.randrange(4000, 40_000)]),
        initcwnd=lots.choice([4, 10, 60]),
        congestion=lots.choice(["cubic", "reno", "bbr"]),
    )
    return Turn.of(conditions, lots.getrandbits(64))


def test_delay_rates_and_transport_are_each_turns_own(engine):
    links = [
        link(80, 2, uplink_mbps=0.2, initcwnd=20),
        link(30, 50, uplink_mbps=0.1, initcwnd=19, congestion="reno", queue_bytes=50_000),
        link(50, 4, uplink_mbps=40_000, initcwnd=30, queue_bytes=1_000_000),
        link(40, 40_000, uplink_mbps=1, initcwnd=10, congestion="reno"),
    ]
    found = fetched(engine, [Turn.of(each) for each in links], 20 * 1448)
    slack_ms = 20 if engine.real_time else 0.01
    for each, line in zip(links, found, strict=True):
        down_ms, up_ms = 8 / each.bandwidth_mbps / 1000, 8 / each.uplink_mbps / 1000  # for a byte
        connect_ms = each.rtt_ms + 74 * (up_ms + down_ms)
        assert connect_ms - 0.01 < line["connect_ms"] < connect_ms + slack_ms
        assert line["congestion"] == each.congestion
        one_flight_ms = connect_ms + each.rtt_ms + (66 + 71) * up_ms + (66 + 20 * 1514) * down_ms
        if each.initcwnd >= 20:
            assert one_flight_ms - 0.01 < line["ms"] < one_flight_ms + slack_ms
        else:
            assert line["ms"] > connect_ms + 2 * each.rtt_ms


def test_the_queue_and_the_loss_are_each_turns_own(engine):
    # Numbers of up to three digits make frames of 45 bytes, which take 36 ms each.
    links = [
        link(2, 0.01, mtu=576, queue_bytes=45 * 20),
        link(2, 100, mtu=576, loss_pct=100),
        link(2, 0.01, mtu=576, queue_bytes=45 * 14),
        link(2, 100, mtu=576),
    ]
    turns = [Turn.of(each) for each in (links[-1], links[-1], *links)]
    job = replace(udp_job(link()), turns=turns, client=program("udp_connections", len(turns), 50, 0))
    _, came = udp_times_ms(run_well(engine, job))
    counts = [sum(number // 50 == turn for number in came) for turn in range(len(turns))]
    assert counts == [50, 50, 20, 0, 14, 50]


def test_a_turn_waits_until_the_link_is_empty(engine):
    turns = [Turn.of(link(600)), Turn.of(link(2))]
    job = replace(udp_job(link()), turns=turns, client=program("udp_connections", 2, 1, 0))
    sent, came = udp_times_ms(run_well(engine, job))
    assert came[0] >= 300
    assert came[1] - sent[1] < 100


def test_a_turn_takes_as_long_as_on_a_lane_of_its_own(virtual_engine):
    lots = random.Random(1)
    turns = [random_turn(lots) for _ in range(200)]
    together = fetched(virtual_engine, turns, 150_000)
    assert sum(line["retransmits"] > 0 for line in together) > 100
    backwards = fetched(virtual_engine, turns[::-1], 150_000)[::-1]
    alone = [fetched(virtual_engine, [turn], 150_000)[0] for turn in turns[:8]]
    for again in backwards, alone:
        expected_ms = [line["ms"] for line in together[: len(again)]]
        assert [line["ms"] for line in again] == pytest.approx(expected_ms, abs=0.001)


def test_a_later_turns_missing_congestion_control_is_refused(engine):
    turns = [Turn.of(link(congestion="reno")), Turn.of(link(congestion="nonesuch"))]
    with pytest.raises(EngineError, match="no congestion control named nonesuch"):
        fetched(engine, turns, 1)


def test_turns_that_cannot_share_a_lane_are_refused(engine):
    with pytest.raises(EngineError, match="agree on mtu"):
        fetched(engine, [Turn.of(link()), Turn.of(link(mtu=9000))], 1)


def test_a_shell_can_ask_for_turns_but_not_for_too_many(engine):
    outcome = engine.run(shell_job("while echo >&3 && read -r _ <&3; do echo begun; done", seeds=range(3)))
    assert "more turns than the job has" in outcome.fault


@pytest.mark.parametrize("remembers", [False, True])
def test_the_metrics_cache_carries_a_round_trip_over_to_the_next_connection(virtual_engine, remembers):
    """The first time-out is three of the remembered round trips, if those were longer."""
    far, near = (link(rtt_ms, metrics_cache=remembers) for rtt_ms in (400, 10))
    job = replace(tcp_job(far, 1, 2), turns=[Turn.of(far), Turn.of(near)])
    second = lines(run_well(virtual_engine, job).client_output)[1]
    assert second["first_timeout_ms"] == pytest.approx(1200 if remembers else 212, rel=0.05)
