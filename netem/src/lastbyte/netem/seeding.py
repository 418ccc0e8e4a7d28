"""Whether this kernel's netem can give a connection the luck of its seed."""

import sys
from dataclasses import replace
from functools import cache

from lastbyte.netem.addresses import SERVER_ADDRESS
from lastbyte.netem.kernel import SETTINGS_JOB
from lastbyte.netem.lane import check_lane_was_built
from lastbyte.netem.plan import job_entries, lane_entries, tap_entries
from lastbyte.netem.relay import connections, shaper_entries
from lastbyte.netem.supervisor import Supervisor, Tools
from lastbyte.schema.conditions import NetworkPath

RELAY_STANDS_IN = (
    "netem cannot be seeded here (that takes Linux 6.7 and seccomp), so a disturbed sample could not be run"
    " again with the same luck. The relay carries the links that have loss or jitter, by netem's rules."
)

_SENDER = f"""
import socket, time
sender = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(100):
    sender.sendto(b"", ("{SERVER_ADDRESS}", 9))
time.sleep(0.02)
"""
_TRIAL = replace(
    SETTINGS_JOB,
    path=NetworkPath(
        rtt_ms=1,
        bandwidth_mbps=100,
        uplink_mbps=100,
        loss_pct=50,
        jitter_ms=0.1,
        jitter_distribution="uniform",
    ),
    client=(sys.executable, "-IS", "-c", _SENDER),
)


def needs_relay(engine: str, path: NetworkPath, tools: Tools) -> bool:
    return engine == "relay" or (bool(path.loss_pct or path.jitter_ms) and not netem_follows_seeds(tools))


@cache
def netem_follows_seeds(tools: Tools) -> bool:
    """By trial: it must lose just the packets that the lane foretells."""
    path, transport = _TRIAL.path, _TRIAL.transport
    plan = [*lane_entries(path, transport, tools, relay=False), *shaper_entries(path, {}, relay=False)]
    with Supervisor(tools) as lane:
        lane.send([*plan, *tap_entries(path, transport, 1 << 16), *job_entries(_TRIAL)])
        report = lane.read_until("ending")
    if "error" in report:
        return False
    check_lane_was_built(path, transport, report)
    seen = connections(report)
    return bool(seen) and not any(each.dropped for each in seen)
