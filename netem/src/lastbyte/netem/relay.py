"""The relay's part of a lane's plan, and its account of the connections that it disturbed."""

import os
import struct
from array import array
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lastbyte.netem.commands import LINK_DEVICES, MOST_HELD_PACKETS
from lastbyte.netem.job import EngineError
from lastbyte.netem.link import JitterDistribution, Link
from lastbyte.netem.shape import shapes
from lastbyte.netem.supervisor import Entry, Report, Tools

TOLERATED_LATENESS_NS = 1_000_000
TOLERATED_SHARE_OF_DURATION = 0.0025
_STALL_ALLOWANCE = 1.5  # an end also waits behind its own lane's relay, even on an idle machine

_CONNECTION = struct.Struct("5q")  # as lane/connections.c writes it
_TABLE_FOLDERS = ("lib/tc", "lib64/tc", "lib/*-linux-*/tc", "share/tc")


def relay_entries(link: Link, tools: Tools, seeds: Mapping[int, int]) -> Iterator[Entry]:
    yield "relay", ""
    yield "most_held_packets", MOST_HELD_PACKETS
    yield "seeds", array("Q", [number for pair in seeds.items() for number in pair]).tobytes()
    yield "jitter_table", jitter_table(link.jitter_distribution, tools.tc) if link.jitter_ms else b""
    for sender, shape in shapes(link).items():
        yield f"{sender}.device", LINK_DEVICES[sender]
        yield f"{sender}.delay_us", shape.delay_us
        yield f"{sender}.jitter_us", shape.jitter_us
        yield f"{sender}.bytes_per_s", shape.bytes_per_s
        yield f"{sender}.queue_bytes", shape.queue_bytes
        yield f"{sender}.loss_chance", round(shape.loss * 2**32)
        yield f"{sender}.burst_start_chance", round(shape.burst_start * 2**32)
        yield f"{sender}.burst_end_chance", round(shape.burst_end * 2**32)


@cache
def jitter_table(distribution: JitterDistribution, tc: str) -> bytes:
    """The very table that `tc` would give to netem, as 16-bit numbers. Uniform jitter has none."""
    if distribution == "uniform":
        return b""
    name = f"{distribution}.dist"
    chosen = [Path(os.environ["TC_LIB_DIR"], name)] if "TC_LIB_DIR" in os.environ else []
    prefixes = Path(tc).resolve().parent.parent, Path("/usr")
    usual = [
        path for prefix in prefixes for folder in _TABLE_FOLDERS for path in prefix.glob(f"{folder}/{name}")
    ]
    for path in chosen + usual:
        if path.is_file():
            lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
            return array("h", [int(word) for line in lines for word in line.split()]).tobytes()
    raise EngineError(
        f"iproute2's jitter table {name} is missing. Set TC_LIB_DIR to the folder that holds it."
    )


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
