"""Every engine gives a link the same meaning.

Noise only ever adds time, so lower bounds are tight, and upper bounds apply to the best of several tries.
"""

import itertools
import statistics
from array import array

import numpy as np
import pytest
from scipy.stats import ks_2samp
from traffic_jobs import echo_job, frames, lines, link, run_well, tcp_job, udp_job, udp_times_ms

from lastbyte.netem.jitter import jitter_table
from lastbyte.netem.kernel import check_first_flight
from lastbyte.schema.errors import EngineError


def assert_takes_ms(expected_ms, measure, slack_ms=2.0):
    for _ in range(10):
        took_ms = measure()
        assert took_ms > expected_ms - 0.05
        if took_ms < expected_ms + slack_ms:
            return
    pytest.fail(f"took {took_ms} ms, not {expected_ms}")


def fastest_ms(engine, job, field="ms"):
    return min(line[field] for line in lines(run_well(engine, job).client_output))


def loss_runs(outcome):
    sent, came = udp_times_ms(outcome)
    return [
        len(list(run)) for arrived, run in itertools.groupby(each in came for each in sent) if not arrived
    ]


def test_a_round_trip_is_the_delay_and_each_directions_sending_time(any_engine):
    syn_bits = 74 * 8
    job = tcp_job(link(30, 0.1, uplink_mbps=0.05), 1, 2)
    assert_takes_ms(30 + syn_bits / 100 + syn_bits / 50, lambda: fastest_ms(any_engine, job, "connect_ms"))


@pytest.mark.parametrize("loss_unit", ["packet", "gso"])
def test_the_rate_counts_the_headers_of_every_segment(any_engine, loss_unit):
    job = tcp_job(link(10, 4, uplink_mbps=1000, initcwnd=40, loss_unit=loss_unit), 40 * 1448, 2)
    assert_takes_ms(20 + (74 + 40 * 1514) * 8 / 4000, lambda: fastest_ms(any_engine, job))


@pytest.mark.parametrize(("initcwnd", "segments", "round_trips"), [(10, 10, 2), (10, 11, 3), (40, 40, 2)])
def test_the_first_flight_is_initcwnd_segments(any_engine, initcwnd, segments, round_trips):
    job = tcp_job(link(50, 1000, initcwnd=initcwnd), segments * 1448)
    assert_takes_ms(50 * round_trips, lambda: fastest_ms(any_engine, job), slack_ms=25)


def test_a_large_first_flight_is_admitted_or_else_refused(any_engine):
    path = link(50, 1000, initcwnd=200)
    job = tcp_job(path, 200 * 1448)
    try:
        check_first_flight(any_engine.describe(), path, 200 * 1448)
        expected_ms = 100
    except EngineError:
        expected_ms = 200  # the refusal is right: the window makes three rounds of it
    assert_takes_ms(expected_ms, lambda: fastest_ms(any_engine, job), slack_ms=25)


@pytest.mark.parametrize(("loss_unit", "mtu"), [("packet", 1280), ("gso", 1500), ("packet", 9000)])
def test_only_gso_sends_whole_buffers_and_none_arrives_whole(any_engine, loss_unit, mtu):
    outcome = run_well(any_engine, tcp_job(link(5, mtu=mtu, loss_unit=loss_unit), 100_000, capture=True))
    largest = {end: max(len(frame) for _, frame in frames(pcap)) for end, pcap in outcome.captures.items()}
    assert largest["client"] == mtu + 14
    assert (largest["server"] > mtu + 14) == (loss_unit == "gso")


@pytest.mark.parametrize("congestion", ["cubic", "reno"])
def test_the_congestion_control_is_the_links(any_engine, congestion):
    outcome = run_well(any_engine, tcp_job(link(2, congestion=congestion), 1000))
    assert lines(outcome.server_output)[1]["congestion"] == congestion


def test_a_missing_congestion_control_is_refused(any_engine):
    with pytest.raises(EngineError, match="no congestion control named nonesuch"):
        any_engine.run(tcp_job(link(congestion="nonesuch"), 1))


@pytest.mark.parametrize(("burst", "mean_run"), [(None, 1 / 0.8), (1, 1), (4, 4)])
def test_loss_has_its_mean_and_its_burst_length(any_engine, burst, mean_run):
    path = link(2, 1000, loss_pct=20, loss_burst=burst)
    runs = loss_runs(run_well(any_engine, udp_job(path, bursts=40, burst_size=200, gap_us=3000)))
    # Both bounds are over five standard errors, as netem's draws cannot be seeded.
    assert sum(runs) / 8000 == pytest.approx(0.2, abs=0.055 if burst == 4 else 0.025)
    assert statistics.mean(runs) == pytest.approx(mean_run, rel=0.25 if burst == 4 else 0.07)


@pytest.mark.parametrize(("down_pct", "up_pct"), [(0, 30), (60, 0)])
def test_the_uplink_has_a_loss_of_its_own(any_engine, down_pct, up_pct):
    path = link(2, 1000, loss_pct=down_pct, uplink_loss_pct=up_pct)
    runs = loss_runs(
        run_well(any_engine, udp_job(path, bursts=10, burst_size=200, gap_us=3000, linger_ms=50))
    )
    assert sum(runs) / 20 == pytest.approx(up_pct, rel=0.2)


@pytest.mark.parametrize("window", [16_000, 64_000, 65_536, 100_000])
def test_the_client_offers_its_receive_window_and_no_more(steady_engine, window):
    job = tcp_job(link(50, 1000, initcwnd=100, receive_window_bytes=window), 10 * window, capture=True)
    outcome = run_well(steady_engine, job)
    syn, *acks = [frame for _, frame in frames(outcome.captures["client"]) if frame[26:30] == b"\nM\1\1"]
    offered = max(int.from_bytes(frame[48:50]) << syn[-1] for frame in acks)
    assert window - 2 * 1448 < offered <= window
    assert 11 * 50 < lines(outcome.client_output)[0]["ms"] < 13.5 * 50


def wrong_fates(sent, came, *, queue_ms, packet_ms):
    """The packets that came although the queue was full, and those that did not although it had room."""
    empty_ms, too_many, missing = 0.0, [], []
    for number, time_ms in sent.items():
        wait_ms = max(empty_ms - time_ms, 0) + packet_ms
        if number in came:
            empty_ms = time_ms + wait_ms
            too_many += [number] * (wait_ms > queue_ms + packet_ms / 2)
        elif wait_ms < queue_ms - packet_ms / 2:
            missing.append(number)
    return too_many, missing


def test_a_finite_queue_drops_its_tail_and_does_not_count_packets_in_flight(any_engine):
    job = udp_job(link(400, 0.2, queue_bytes=5000), bursts=3, burst_size=20, frame_bytes=500, gap_us=110_000)
    sent, came = udp_times_ms(run_well(any_engine, job))
    assert wrong_fates(sent, came, queue_ms=200, packet_ms=20) == ([], [])
    assert list(came)[:10] == list(range(10))
    assert came[9] >= 200 + 10 * 20


def test_lost_packets_take_no_room_in_a_finite_queue(any_engine):
    path = link(2, 0.2, queue_bytes=5000, loss_pct=75)
    _, came = udp_times_ms(run_well(any_engine, udp_job(path, burst_size=150, frame_bytes=500)))
    assert 10 <= len(came) < 25


def test_jitter_does_not_reorder(any_engine):
    sent, came = udp_times_ms(run_well(any_engine, udp_job(link(40, jitter_ms=12), burst_size=300)))
    assert list(came) == list(sent)


@pytest.mark.parametrize("distribution", ["uniform", "normal", "pareto", "paretonormal"])
def test_jitter_follows_netems_tables(any_engine, distribution):
    # The packets are far enough apart not to wait for one another.
    table = array("h", jitter_table(distribution)) or range(-8192, 8192)
    path = link(8, 1000, jitter_ms=1.4, jitter_distribution=distribution)
    job = udp_job(path, bursts=250, gap_us=6000, linger_ms=100)
    for _ in range(5):
        sent, came = udp_times_ms(run_well(any_engine, job))
        delays_ms = [came[number] - sent[number] for number in came]
        # An engine's own wake-up shifts all alike, so compare about the median.
        measured = np.subtract(delays_ms, np.median(delays_ms))
        expected = np.subtract(table, np.median(table)) / np.std(table) * 1.4 / np.sqrt(2)
        if ks_2samp(measured, expected).pvalue > 0.01 and abs(np.mean(delays_ms) - 4) < 0.5:
            return
    pytest.fail(f"quartiles {np.percentile(delays_ms, [25, 50, 75])}")


@pytest.mark.parametrize("distribution", ["uniform", "normal", "pareto", "paretonormal"])
@pytest.mark.parametrize("rtt_ms", [100, 30])
def test_jitter_is_the_round_trips_standard_deviation(steady_engine, distribution, rtt_ms):
    path = link(rtt_ms, 1000, jitter_ms=10, jitter_distribution=distribution)
    outcome = run_well(steady_engine, echo_job(path, 6000))
    (times_ms,) = lines(outcome.client_output)
    # Five standard errors of the longest tail; for the mean, beside the 2% that is allowed.
    assert np.std(times_ms["ms"]) == pytest.approx(10, rel=0.07)
    assert np.mean(times_ms["ms"]) == pytest.approx(rtt_ms, abs=0.02 * rtt_ms + 0.65)


@pytest.mark.parametrize("loss_unit", ["packet", "gso"])
@pytest.mark.parametrize(("rtt_ms", "mbps", "mtu", "mib"), [(600, 100, 1500, 60), (300, 200, 576, 30)])
def test_only_slow_start_and_the_rate_bound_a_long_fat_link(
    virtual_engine, loss_unit, rtt_ms, mbps, mtu, mib
):
    # Reno doubles its window each round trip until the link is full, and then keeps it full.
    left, window, expected_ms = (mib << 20) / (mtu - 52), 10, 2 * rtt_ms
    segment_ms = (mtu + 14) / (125 * mbps)
    while window * segment_ms < rtt_ms:
        left, window, expected_ms = left - window, 2 * window, expected_ms + rtt_ms
    job = tcp_job(link(rtt_ms, mbps, mtu=mtu, loss_unit=loss_unit, congestion="reno"), mib << 20)
    outcome = run_well(virtual_engine, job)
    assert lines(outcome.client_output)[0]["ms"] == pytest.approx(expected_ms + left * segment_ms, rel=0.02)
    assert lines(outcome.server_output)[1]["retransmits"] == 0


@pytest.mark.parametrize(("mbps", "packets"), [(100, 2), (1000, 2), (10_000, 2), (1000, 30)])
def test_a_small_queue_keeps_its_size_at_a_high_rate(virtual_engine, mbps, packets):
    job = tcp_job(link(20, mbps, queue_bytes=packets * 1514, initcwnd=40), 40 * 1448, capture=True)
    pcaps = run_well(virtual_engine, job).captures
    sent, came = (
        [ns for ns, frame in frames(pcaps[end]) if len(frame) == 1514] for end in ("server", "client")
    )
    drained = (sent[39] - sent[0]) * mbps / 8000 / 1514
    first_flight = sum(ns < came[0] + 10**7 for ns in came)
    assert first_flight == pytest.approx(packets + drained, abs=1.5)
    assert first_flight < 40


@pytest.mark.alone
def test_a_long_fat_link_drops_nothing_by_itself(relay_engine):
    for _ in range(3):
        outcome = run_well(relay_engine, tcp_job(link(200, 1000), 20 << 20))
        if not outcome.disturbed_turns:
            break
    assert lines(outcome.client_output)[0]["received"] == 20 << 20
    assert lines(outcome.server_output)[1]["retransmits"] == 0
