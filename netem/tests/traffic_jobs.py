"""Jobs that run traffic.py, and what they measured."""

import json
import sys
from pathlib import Path

from traffic import FIRST_PORT

from lastbyte.netem.job import Job
from lastbyte.netem.link import Link

FILES = {"traffic.py": Path(__file__).with_name("traffic.py").read_bytes()}


def link(rtt_ms=20, mbps=100, **settings):
    return Link(**{"rtt_ms": rtt_ms, "bandwidth_mbps": mbps, "uplink_mbps": mbps} | settings)


def program(*arguments):
    return (sys.executable, "-IS", "traffic.py", *map(str, arguments))


def tcp_job(path, size, count=1, **settings):
    client = program("tcp_client", size, count)
    return Job(link=path, server=program("tcp_server"), client=client, files=FILES, deadline_s=60, **settings)


def udp_job(path, count, *, frame_bytes=100, gap_us=0, linger_ms=200, seed=1):
    return Job(
        link=path,
        server=program("udp_server"),
        client=program("udp_client", frame_bytes, count, gap_us, linger_ms),
        files=FILES,
        deadline_s=60,
        seeds={FIRST_PORT: seed},
    )


def shell_job(client, server="echo ready; exec sleep 60", **settings):
    settings = {"link": link(), "deadline_s": 60} | settings
    return Job(server=("/bin/sh", "-c", server), client=("/bin/sh", "-c", client), **settings)


def lines(output):
    return [json.loads(line) for line in output.splitlines()]
