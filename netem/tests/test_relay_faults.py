"""The relay repeats a connection's luck, and owns up to what it spoils."""

import os
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from traffic_jobs import lines, link, program, run_well, tcp_job, udp_job, udp_times_ms

from lastbyte.netem import real_time, relay


@pytest.fixture
def findings(monkeypatch):
    """What lanes reported, by turn. It tells a planted fault from the machine's own noise."""
    found, read = {}, relay.connections

    def read_and_keep(report, visits):
        found.update((each.turn, each) for each in read(report, visits))
        return read(report, visits)

    monkeypatch.setattr(relay, "connections", read_and_keep)
    return found


def children(pid):
    return [
        int(word)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for word in path.read_text().split()
    ]


def run_with_relay_stopped(engine, job, folder):
    """Freezes the relay for as long as the job's client runs."""
    script = f"""
        : >{folder}/hold; until [ -e {folder}/held ]; do sleep 0.01; done
        "$@"; : >{folder}/release; sleep 0.5
    """
    job = replace(job, client=("/bin/sh", "-c", script, "sh", *job.client))

    def wait_for(name):
        while not (folder / name).exists():
            assert not running.done(), running.result()
            time.sleep(0.01)

    others = children(os.getpid())
    with ThreadPoolExecutor() as threads:
        running = threads.submit(engine.run, job)
        wait_for("hold")
        [lane] = set(children(os.getpid())) - set(others)
        [carrier] = children(lane)
        os.kill(carrier, signal.SIGSTOP)
        try:
            (folder / "held").touch()
            wait_for("release")
        finally:
            os.kill(carrier, signal.SIGCONT)
        return running.result()


def test_a_seed_decides_the_losses(sanitized_engine):
    def survivors(seed):
        job = udp_job(link(2, loss_pct=30), burst_size=100, linger_ms=200, seed=seed)
        return set(udp_times_ms(run_well(sanitized_engine, job))[1])

    assert survivors(7) == survivors(7) != survivors(8)


def test_calm_connections_are_not_disturbed(relay_engine):
    # Other work can disturb any one try, but a false alarm would come in all.
    suspects = set(range(20))
    for _ in range(10):
        if not (suspects := suspects & run_well(relay_engine, tcp_job(link(10), 1000, 20)).disturbed_turns):
            return
    pytest.fail(f"{sorted(suspects)} were disturbed in every try")


def test_a_late_packet_is_noticed(sanitized_engine, tmp_path, findings):
    job = udp_job(link(2), linger_ms=50)
    assert run_with_relay_stopped(sanitized_engine, job, tmp_path).disturbed_turns == {0}
    assert findings[0].worst_lateness_ns > 40e6
    assert not findings[0].dropped


def test_an_accidental_drop_is_noticed_though_no_packet_is_late(sanitized_engine, tmp_path, findings):
    # The expected load is too low, so the relay has little room. Nothing comes due while the job lasts.
    job = udp_job(link(100_000), burst_size=2000, linger_ms=0)
    job = replace(job, capture=False, packets_per_s=1, connections_per_s=1)
    assert run_with_relay_stopped(sanitized_engine, job, tmp_path).disturbed_turns == {0}
    assert findings[0].dropped
    assert findings[0].worst_lateness_ns == 0


def test_an_end_that_waits_for_a_cpu_is_noticed_though_no_packet_is_late(sanitized_engine, findings):
    job = replace(udp_job(link(100_000)), client=program("starved_client"))
    assert run_well(sanitized_engine, job).disturbed_turns == {0}
    assert findings[0].worst_stall_ns > 20e6
    assert findings[0].worst_lateness_ns == 0


@pytest.mark.parametrize(
    ("duration_ms", "lateness_ms", "stall_ms", "dropped", "disturbed"),
    [
        (100, 1, 1.5, False, False),
        (100, 1.1, 0, False, True),
        (100, 0, 1.6, False, True),
        (100, 0, 0, True, True),
        (4000, 10, 15, False, False),
        (4000, 11, 0, False, True),
    ],
)
def test_what_counts_as_disturbed(duration_ms, lateness_ms, stall_ms, dropped, disturbed):
    times_ns = (round(1e6 * each) for each in (duration_ms, lateness_ms, stall_ms))
    assert relay.Connection(0, *times_ns, dropped).disturbed == disturbed


@pytest.mark.alone
def test_lanes_side_by_side_give_one_lanes_times(relay_engine):
    def calm_times_ms(lanes):
        job = tcp_job(link(35, 1000), 20_000, 10, packets_per_s=250, connections_per_s=7)
        with ThreadPoolExecutor(lanes) as threads:
            for outcome in threads.map(relay_engine.run, [job] * lanes):
                calm = [
                    each
                    for each in lines(outcome.client_output)
                    if each["turn"] not in outcome.disturbed_turns
                ]
                yield from (each["ms"] for each in calm)

    for _ in range(5):
        alone, together = list(calm_times_ms(1)), list(calm_times_ms(20))
        # Medians of a few survivors would prove nothing.
        if (
            len(alone) > 5
            and len(together) > 100
            and abs(statistics.median(alone) - statistics.median(together)) < 2
        ):
            return
    pytest.fail(f"alone {alone}, together {together}")


def test_a_pause_that_delays_nothing_makes_no_packet_late_or_lost(sanitized_engine, tmp_path, findings):
    run_with_relay_stopped(sanitized_engine, udp_job(link(100_000), burst_size=20, linger_ms=0), tmp_path)
    assert (findings[0].worst_lateness_ns, findings[0].dropped) == (0, False)


@pytest.mark.parametrize("loss_unit", ["packet", "gso"])
def test_packets_cross_where_a_socket_buffer_cannot_hold_a_burst(
    sanitized_engine, monkeypatch, findings, loss_unit
):
    # As for an ordinary user under a small net.core.rmem_max: whole packets must fit the ring instead.
    monkeypatch.setattr(real_time, "usual_burst_bytes", lambda *_: 40 << 20)
    outcome = run_well(sanitized_engine, tcp_job(link(50, 1000, loss_unit=loss_unit), 2 << 20))
    assert lines(outcome.client_output)[0]["received"] == 2 << 20
    assert not findings[0].dropped


def test_the_ring_holds_a_burst_that_overflows_the_socket_buffer(
    sanitized_engine, monkeypatch, tmp_path, findings
):
    monkeypatch.setattr(real_time, "usual_burst_bytes", lambda *_: 40 << 20)
    job = replace(udp_job(link(100_000), burst_size=25_000, frame_bytes=1514, linger_ms=0), capture=False)
    run_with_relay_stopped(sanitized_engine, job, tmp_path)
    assert not findings[0].dropped
