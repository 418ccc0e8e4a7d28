"""Which connections a lane found disturbed, as it relayed packets or watched netem."""

import struct
from collections import defaultdict
from typing import NamedTuple

from lastbyte.netem.job import Visits
from lastbyte.netem.supervisor import Report
from lastbyte.netem.visits import read_visits

TOLERATED_LATENESS_NS = 1_000_000
TOLERATED_SHARE_OF_DURATION = 0.0025
_STALL_ALLOWANCE = 1.5  # an end also waits behind its own lane's relay, even on an idle machine

_CONNECTION = struct.Struct("5q")  # as lane/connections.c writes it


def tolerance_ns(duration_ns: float) -> float:
    """How much delay of the engine's own making a connection may suffer."""
    return max(TOLERATED_LATENESS_NS, TOLERATED_SHARE_OF_DURATION * duration_ns)


class Connection(NamedTuple):
    turn: int
    duration_ns: int
    worst_lateness_ns: int
    worst_stall_ns: int  # of the client and the server, waiting for a CPU
    dropped: bool  # by accident

    @property
    def disturbed(self) -> bool:
        delay_ns = max(self.worst_lateness_ns, self.worst_stall_ns / _STALL_ALLOWANCE)
        return bool(self.dropped) or delay_ns > tolerance_ns(self.duration_ns)


def connections(report: Report, visits: Visits | None = None) -> list[Connection]:
    """Where the job has visits, each counts as one connection, however many it made."""
    seen = [Connection(*fields) for fields in _CONNECTION.iter_unpack(report.get("connections", b""))]
    if not visits:
        return seen
    by_turn = defaultdict(list)
    for each in seen:
        by_turn[each.turn].append(each)
    return [
        Connection(
            turn,
            visit.duration_ns,
            max((each.worst_lateness_ns for each in by_turn[turn]), default=0),
            max(visit.worst_stall_ns - round(visits.own_stalls_s * 1e9), 0),
            visit.missed_packets or any(each.dropped for each in by_turn[turn]),
        )
        for turn, visit in enumerate(read_visits(report.get("client.output", b"")))
    ]
