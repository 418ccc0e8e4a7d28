"""What lastbyte-lane is told: the entries that describe a lane and the programs to run on it."""

import os
import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache

from lastbyte.netem.addresses import CLIENT_ADDRESS, SERVER_ADDRESS
from lastbyte.netem.buffers import UNSENT_BYTES, first_window_bytes
from lastbyte.netem.commands import (
    END_DEVICE,
    LINK_DEVICES,
    MOST_HELD_PACKETS,
    PLACES,
    lane_commands,
    lane_key,
    read_backs,
    route_windows,
)
from lastbyte.netem.jitter import jitter_table
from lastbyte.netem.job import Job, Turn
from lastbyte.netem.shape import shapes
from lastbyte.netem.supervisor import Entry, Tools
from lastbyte.schema.conditions import ETHERNET_HEADER_BYTES, NetworkPath, Transport
from lastbyte.schema.errors import EngineError

COLLECTED = "file:"
SERVER_START_S = 30

_LARGEST_GSO_BUFFER_BYTES = 65536 - 128  # TCP leaves more than this room for headers
# The parts of a turn, as lane/turns.c reads them.
_SEED, _SHAPE, _ROUTE = struct.Struct("Q"), struct.Struct("7q"), struct.Struct("3I19sx")


def lane_entries(turns: Sequence[Turn], tools: Tools, *, relay: bool) -> Iterator[Entry]:
    if len({lane_key(turn) for turn in turns}) != 1:
        raise EngineError("A job needs turns that agree on mtu, loss_unit, jitter_distribution and buffers.")
    # One finite queue is enough for the lane to need the qdiscs for it.
    queued = next((turn for turn in turns if turn.path.queue_bytes), None)
    yield from _setup_entries(turns[0]._replace(path=(queued or turns[0]).path), tools, relay=relay)
    if queued:
        yield "policers", ""
    if relay:
        yield "relay", ""
    jittery = any(turn.path.jitter_ms for turn in turns)
    yield "jitter_table", jitter_table(turns[0].path.jitter_distribution) if jittery else b""
    yield (
        "turns",
        b"".join([_SEED.pack(turn.seed) + _packed_link(turn.path, turn.transport) for turn in turns]),
    )
    yield "most_held_packets", MOST_HELD_PACKETS
    yield "end_device", END_DEVICE
    for end, address in ("client", CLIENT_ADDRESS), ("server", SERVER_ADDRESS):
        yield f"{end}.device", LINK_DEVICES[end]
        yield f"{end}.address", address


@lru_cache(maxsize=16)  # the arms of a round mostly share theirs
def _packed_link(path: NetworkPath, transport: Transport) -> bytes:
    packed_shapes, routes = [], []
    for end, shape in shapes(path).items():
        chances = [round(each * 2**32) for each in (shape.loss, shape.burst_start, shape.burst_end)]
        packed_shapes.append(
            _SHAPE.pack(shape.delay_us, shape.jitter_us, shape.bytes_per_s, shape.queue_bytes, *chances)
        )
        routes.append(_ROUTE.pack(*route_windows(path, transport, end), transport.congestion.encode()))
    return b"".join(packed_shapes + routes)


def _setup_entries(turn: Turn, tools: Tools, *, relay: bool) -> Iterator[Entry]:
    for place, commands in lane_commands(turn).items():
        sysctls = commands["sysctl"]
        batches = {"ip": (tools.ip, commands["ip"]), "tc": (tools.tc, commands["tc"])}
        if relay and place == "link":
            sysctls["net.ipv4.ip_forward"] = "0"
            del batches["tc"]
        for name, value in sysctls.items():
            optional = "-" if name.startswith("-") else ""
            yield f"{place}.sysctl", f"{optional}/proc/sys/{name.lstrip('-').replace('.', '/')}\0{value}"
        for name, (tool, lines) in batches.items():
            if lines:
                shown = read_backs(turn.path, turn.transport, place)[name]
                script = "".join(f"{line}\n" for line in (*lines, *shown))
                patterns = "".join(f"{pattern}\0" for patterns in shown.values() for pattern in patterns)
                yield "batch", f"{PLACES.index(place)}{tool}\0{script}\0{patterns}"


def program_entries(server: Sequence[str], client: Sequence[str]) -> Iterator[Entry]:
    yield "server", "".join(f"{argument}\0" for argument in server)
    yield "client", "".join(f"{argument}\0" for argument in client)
    yield "server_start_ns", SERVER_START_S * 10**9


def job_entries(job: Job) -> Iterator[Entry]:
    yield from program_entries(job.server, job.client)
    yield "deadline_ns", round(min(job.deadline_s, 1e9) * 1e9)
    for name, content in job.files.items():
        yield "file", os.fsencode(name) + b"\0" + content
    for name in job.collect:
        yield "collect", COLLECTED + name
    if job.capture:
        yield "capture", ""


def usual_burst_bytes(turns: Sequence[Turn]) -> int:
    """What an end may have waiting to be sent, and a first flight."""
    return UNSENT_BYTES + max(first_window_bytes(turn.path, turn.transport) for turn in turns)


def tap_entries(turns: Sequence[Turn], burst_bytes: int | None = None) -> Iterator[Entry]:
    """Room for the packets that an end sends before the lane's process can look. TCP's window bounds them."""
    path = turns[0].path
    frame_bytes = path.mtu + ETHERNET_HEADER_BYTES
    burst_bytes = burst_bytes or usual_burst_bytes(turns)
    yield "burst_bytes", burst_bytes
    yield "burst_packets", 128 + burst_bytes // frame_bytes
    yield "largest_packet_bytes", _LARGEST_GSO_BUFFER_BYTES if path.loss_unit == "gso" else frame_bytes
