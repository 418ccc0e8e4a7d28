"""What lastbyte-lane is told: the entries that describe a lane and the programs to run on it."""

import os
from array import array
from collections.abc import Iterator, Mapping, Sequence

from lastbyte.netem.buffers import UNSENT_BYTES, first_window_bytes
from lastbyte.netem.commands import END_DEVICE, PLACES, lane_commands, read_backs
from lastbyte.netem.job import Job
from lastbyte.netem.supervisor import Entry, Tools
from lastbyte.schema.conditions import ETHERNET_HEADER_BYTES, NetworkPath, Transport

COLLECTED = "file:"
SERVER_START_S = 30

_LARGEST_GSO_BUFFER_BYTES = 65536 - 128  # TCP leaves more than this room for headers


def lane_entries(path: NetworkPath, transport: Transport, tools: Tools, *, relay: bool) -> Iterator[Entry]:
    for place, commands in lane_commands(path, transport).items():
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
                shown = read_backs(path, transport, place)[name]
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
        yield "end_device", END_DEVICE


def packed_seeds(seeds: Mapping[int, int]) -> bytes:
    """For lastbyte-lane and for the guest kernel."""
    return array("Q", [number for pair in seeds.items() for number in pair]).tobytes()


def usual_burst_bytes(path: NetworkPath, transport: Transport) -> int:
    """What an end may have waiting to be sent, and a first flight."""
    return UNSENT_BYTES + first_window_bytes(path, transport)


def tap_entries(path: NetworkPath, transport: Transport, burst_bytes: int | None = None) -> Iterator[Entry]:
    """Room for the packets that an end sends before the lane's process can look. TCP's window bounds them."""
    frame_bytes = path.mtu + ETHERNET_HEADER_BYTES
    burst_bytes = burst_bytes or usual_burst_bytes(path, transport)
    yield "burst_bytes", burst_bytes
    yield "burst_packets", 128 + burst_bytes // frame_bytes
    yield "largest_packet_bytes", _LARGEST_GSO_BUFFER_BYTES if path.loss_unit == "gso" else frame_bytes
