"""What a lane needs to relay packets or to watch netem, and which connections it found disturbed."""

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lastbyte.netem.commands import LINK_DEVICES, MOST_HELD_PACKETS
from lastbyte.netem.jitter import jitter_table
from lastbyte.netem.plan import packed_seeds
from lastbyte.netem.shape import shapes
from lastbyte.netem.supervisor import Entry, Report
from lastbyte.schema.conditions import NetworkPath

TOLERATED_LATENESS_NS = 1_000_000
TOLERATED_SHARE_OF_DURATION = 0.0025
_STALL_ALLOWANCE = 1.5  # an end also waits behind its own lane's relay, even on an idle machine

_CONNECTION = struct.Struct("5q")  # as lane/connections.c writes it


def shaper_entries(path: NetworkPath, seeds: Mapping[int, int], *, relay: bool) -> Iterator[Entry]:
    """The relay shapes the link by these. Without it, the lane checks netem against them."""
    yield "relay" if relay else "watch", ""
    yield "most_held_packets", MOST_HELD_PACKETS
    yield "seeds", packed_seeds(seeds)
    yield "jitter_table", jitter_table(path.jitter_distribution) if path.jitter_ms else b""
    for sender, shape in shapes(path).items():
        yield f"{sender}.device", LINK_DEVICES[sender]
        yield f"{sender}.delay_us", shape.delay_us
        yield f"{sender}.jitter_us", shape.jitter_us
        yield f"{sender}.bytes_per_s", shape.bytes_per_s
        yield f"{sender}.queue_bytes", shape.queue_bytes
        yield f"{sender}.loss_chance", round(shape.loss * 2**32)
        yield f"{sender}.burst_start_chance", round(shape.burst_start * 2**32)
        yield f"{sender}.burst_end_chance", round(shape.burst_end * 2**32)


def tolerance_ns(duration_ns: float) -> float:
    """How much delay of the engine's own making a connection may suffer."""
    return max(TOLERATED_LATENESS_NS, TOLERATED_SHARE_OF_DURATION * duration_ns)


class Connection(NamedTuple):
    port: int
    duration_ns: int
    worst_lateness_ns: int
    worst_stall_ns: int  # of the client and the server, waiting for a CPU
    dropped: bool  # by accident

    @property
    def disturbed(self) -> bool:
        delay_ns = max(self.worst_lateness_ns, self.worst_stall_ns / _STALL_ALLOWANCE)
        return bool(self.dropped) or delay_ns > tolerance_ns(self.duration_ns)


def connections(report: Report) -> list[Connection]:
    return [Connection(*fields) for fields in _CONNECTION.iter_unpack(report.get("connections", b""))]
