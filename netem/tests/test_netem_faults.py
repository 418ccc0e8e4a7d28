"""The netem engine owns up to what it spoils. It runs in a guest, so the host needs no netem."""

from contextlib import closing
from dataclasses import replace

import pytest
from prerequisites import system_program
from traffic_jobs import lines, link, program, run_well, tcp_job, udp_job

from lastbyte.netem.commands import LINK_DEVICES
from lastbyte.netem.tools import find_tools
from lastbyte.netem.virtual.engine import NetemInGuests


def after_a_change_to_the_link(job, command):
    """The client's parent is the lane's process, which keeps the link's namespace as descriptor 12."""
    script = f"""
        read -r _ _ _ lane _ </proc/self/stat
        {system_program("nsenter")} --net=/proc/$lane/fd/12 {command} && exec "$@"
    """
    return replace(job, client=("/bin/sh", "-c", script, "sh", *job.client))


def with_netem(job, settings):
    command = f"{find_tools().tc} qdisc change dev {LINK_DEVICES['server']} root netem {settings}"
    return after_a_change_to_the_link(job, command)


def test_netem_itself_carries_random_links(guest_netem_engine):
    job = after_a_change_to_the_link(udp_job(link(loss_pct=1)), f"{find_tools().tc} qdisc show")
    assert run_well(guest_netem_engine, job).client_output.count(b"qdisc netem") == 2


@pytest.mark.parametrize(
    "settings",
    [
        {"loss_pct": 5, "loss_unit": "gso", "jitter_ms": 10},
        {"loss_pct": 3, "loss_burst": 1.3, "jitter_ms": 10, "jitter_distribution": "uniform"},
        {"loss_pct": 1, "queue_bytes": 6000, "jitter_ms": 10, "jitter_distribution": "pareto"},
        {"queue_bytes": 6000},
    ],
    ids=str,
)
def test_what_the_link_is_meant_to_do_is_no_disturbance(guest_netem_engine, settings):
    job = replace(tcp_job(link(40, 20, **settings), 100_000, 20), deadline_s=600)
    outcome = run_well(guest_netem_engine, job)
    assert sum(line["retransmits"] for line in lines(outcome.server_output)[1:]) > 10
    assert outcome.disturbed_turns == set()


@pytest.mark.parametrize(
    ("settings", "disturbed"),
    [("delay 10ms", False), ("delay 10.8ms", False), ("delay 11.2ms", True), ("delay 10ms limit 3", True)],
)
def test_a_late_or_dropped_packet_is_noticed(guest_netem_engine, settings, disturbed):
    job = with_netem(udp_job(link(20), bursts=2, burst_size=5, gap_us=20_000), settings)
    assert run_well(guest_netem_engine, job).disturbed_turns == ({0} if disturbed else set())


def test_a_packet_that_a_device_drops_is_noticed(guest_netem_engine):
    job = udp_job(link(20), frame_bytes=1000)
    assert not run_well(guest_netem_engine, job).disturbed_turns
    # The client's packet fits its own device and the link's, but not the server's.
    server = ("/bin/sh", "-c", f'{find_tools().ip} link set eth0 mtu 500 && exec "$@"', "sh", *job.server)
    assert run_well(guest_netem_engine, replace(job, server=server)).disturbed_turns == {0}


def test_packets_too_many_to_watch_are_noticed(guest_netem_engine):
    job = replace(udp_job(link(20, 10_000), burst_size=3000), capture=False)
    assert not run_well(guest_netem_engine, job).disturbed_turns
    underestimated = replace(job, packets_per_s=1, connections_per_s=1)
    with closing(type(guest_netem_engine)(1, print)) as engine:  # one that has not yet learnt to leave room
        assert run_well(engine, underestimated).disturbed_turns == {0}


def test_an_end_that_waits_for_a_cpu_is_noticed_though_no_packet_is_late(guest_netem_engine):
    calm = udp_job(link(100_000), bursts=2, gap_us=100_000, linger_ms=0)
    with closing(NetemInGuests(1, print)) as engine:  # work takes time only on the real clock
        assert any(not run_well(engine, calm).disturbed_turns for _ in range(10))
        starved = replace(calm, client=program("starved_client"))
        assert run_well(engine, starved).disturbed_turns == {0}
