"""Whether this kernel's netem can give a turn the luck of its seed."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from lastbyte.netem.addresses import SERVER_ADDRESS
from lastbyte.netem.job import Turn
from lastbyte.netem.kernel import SETTINGS_JOB
from lastbyte.netem.lane import check_lane_was_built
from lastbyte.netem.plan import job_entries, lane_entries, tap_entries
from lastbyte.netem.relay import connections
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
_LINK = NetworkPath(
    rtt_ms=1, bandwidth_mbps=100, uplink_mbps=100, loss_pct=50, jitter_ms=0.1, jitter_distribution="uniform"
)
_TRIAL = replace(
    SETTINGS_JOB,
    turns=[SETTINGS_JOB.turns[0]._replace(path=_LINK)],
    client=(sys.executable, "-IS", "-c", _SENDER),
)


def needs_relay(engine: str, turns: Sequence[Turn], tools: Tools) -> bool:
    draws_lots = any(turn.path.loss_pct or turn.path.jitter_ms for turn in turns)
    return engine == "relay" or (draws_lots and not netem_follows_seeds(tools))


@cache
def netem_follows_seeds(tools: Tools) -> bool:
    """By trial: it must lose just the packets that the lane foretells."""
    plan = [*lane_entries(_TRIAL.turns, tools, relay=False), ("watch", ""), ("luck_by_connection", "")]
    with Supervisor(tools) as lane:
        lane.send([*plan, *tap_entries(_TRIAL.turns, 1 << 16), *job_entries(_TRIAL)])
        report = lane.read_until("ending")
    if "error" in report:
        return False
    check_lane_was_built(_TRIAL.turns, report)
    seen = connections(report)
    return bool(seen) and not any(each.dropped for each in seen)
