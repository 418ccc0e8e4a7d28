"""Jobs that run traffic.py, and what they measured."""

import json
import struct
import sys
from pathlib import Path

from traffic import UDP_HEADERS_BYTES

from lastbyte.netem.job import Job, Turn
from lastbyte.schema.conditions import Conditions

FILES = {"traffic.py": Path(__file__).with_name("traffic.py").read_bytes()}


def link(rtt_ms=20, mbps=100, **settings):
    return Conditions.of(**{"rtt_ms": rtt_ms, "bandwidth_mbps": mbps, "transfer_bytes": 0} | settings)


def job_on(link, seeds=(0,), **settings):
    return Job(turns=[Turn(link, link, seed) for seed in seeds], **settings)


def program(*arguments):
    return (sys.executable, "-IS", "traffic.py", *map(str, arguments))


def tcp_job(path, size, count=1, **settings):
    client = program("tcp_client", size, count)
    return job_on(
        path,
        range(count),
        server=program("tcp_server"),
        client=client,
        files=FILES,
        deadline_s=60,
        **settings,
    )


def echo_job(path, count):
    client = program("echo_client", count)
    return job_on(path, server=program("echo_server"), client=client, files=FILES, deadline_s=3600)


def udp_job(path, *, bursts=1, burst_size=1, frame_bytes=100, gap_us=0, linger_ms=500, seed=1):
    return job_on(
        path,
        server=program("udp_server"),
        client=program("udp_client", frame_bytes, bursts, burst_size, gap_us, linger_ms),
        files=FILES,
        deadline_s=60,
        seeds=[seed],
        capture=True,
    )


def shell_job(client, server="echo ready; exec sleep 60", **settings):
    settings = {"link": link(), "deadline_s": 60} | settings
    return job_on(server=("/bin/sh", "-c", server), client=("/bin/sh", "-c", client), **settings)


def run_well(engine, job):
    outcome = engine.run(job)
    assert outcome.fault is None, outcome.fault
    return outcome


def frames(pcap):
    """Each frame's time in nanoseconds, and its bytes."""
    offset = 24
    while offset < len(pcap):
        seconds, nanoseconds, size, _ = struct.unpack_from("4I", pcap, offset)
        yield seconds * 10**9 + nanoseconds, pcap[offset + 16 : offset + 16 + size]
        offset += 16 + size


def udp_times_ms(outcome):
    """When each numbered packet left the client and when it reached the server, in the order of each."""
    sent, came = (
        {int(frame[UDP_HEADERS_BYTES:]): time_ns for time_ns, frame in frames(outcome.captures[end])}
        for end in ("client", "server")
    )
    return [{number: (time_ns - sent[0]) / 1e6 for number, time_ns in end.items()} for end in (sent, came)]


def lines(output):
    return [json.loads(line) for line in output.splitlines()]
