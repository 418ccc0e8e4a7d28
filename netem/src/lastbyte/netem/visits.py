"""What lane/visits.c is told, and what it writes."""

import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lastbyte.netem.job import BRIDGE, SCRATCH, Job
from lastbyte.netem.supervisor import Entry

ENDINGS = ("exited", "timed out", "spun", "server exited", "server not ready")
FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10  # among a segment's flags

_BYTES_BETWEEN_LOOKS = 64 << 10  # even as bare ACKs, they fill under a fifth of the lane's ring
_SHARES, _VISIT, _LENGTH = struct.Struct("2I"), struct.Struct("8q"), struct.Struct("Q")
_SIGHTING = struct.Struct("q4IH2?I")


class Packet(NamedTuple):
    """As it left or reached the client."""

    time_ns: int
    sequence: int
    acknowledged: int
    data_bytes: int
    client_port: int
    from_server: bool
    is_tcp: bool  # or else UDP
    flags: int
    last_data: bytes  # all of it near the start of a stream, and else the last 128 bytes


@dataclass(frozen=True)
class Visit:
    ending: str  # one of ENDINGS
    exit_code: int  # negative for a signal; the server's, if that never listened
    retransmits: int
    duration_ns: int
    worst_stall_ns: int
    missed_packets: bool
    cpu_ns: Sequence[int] | None  # charged to the client and the server; None in real time
    _packets: bytes
    client_words: bytes  # the last that it wrote
    server_words: bytes

    def packets(self) -> Iterator[Packet]:
        at = 0
        while at < len(self._packets):
            time_ns, sequence, acknowledged, size, kept, *rest = _SIGHTING.unpack_from(self._packets, at)
            at += _SIGHTING.size + kept
            yield Packet._make((time_ns, sequence, acknowledged, size, *rest, self._packets[at - kept : at]))


def visit_entries(job: Job) -> Iterator[Entry]:
    if not (visits := job.visits):
        return
    fastest_mbps = max(max(turn.path.bandwidth_mbps, turn.path.uplink_mbps) for turn in job.turns)
    yield "wire_rest_ns", round(min(_BYTES_BETWEEN_LOOKS * 8e3 / fastest_mbps, 1e9))
    yield "scratch", SCRATCH
    yield "bridge", BRIDGE
    yield "server_port", visits.port
    yield "visit_timeout_ns", round(visits.timeout_s * 1e9)
    yield "warm_up", "".join(f"{argument}\0" for argument in visits.warm_up)
    for name, value in visits.variables.items():
        yield "variable", f"{name}={value}"
    for name, size in visits.blank_files.items():
        yield "blank", f"{size}\0{name}"
    for speeds, variables in zip(visits.processors, visits.turn_variables, strict=True):
        shares = _SHARES.pack(round(1000 * speeds.client_slowdown), round(1000 * speeds.server_slowdown))
        yield "visit", shares + _packed(variables)


def _packed(variables: Mapping[str, str]) -> bytes:
    return os.fsencode("".join(f"{name}={value}\0" for name, value in variables.items()))


def read_visits(output: bytes) -> Iterator[Visit]:
    """The whole ones in output that may have been cut anywhere."""
    at = 0

    def take(size: int) -> bytes:
        nonlocal at
        at += size
        if at > len(output):
            raise EOFError
        return output[at - size : at]

    try:
        while True:
            ending, status, retransmits, duration_ns, stall_ns, missed, *charged = _VISIT.unpack(
                take(_VISIT.size)
            )
            parts = [take(*_LENGTH.unpack(take(_LENGTH.size))) for _ in range(3)]
            code = os.waitstatus_to_exitcode(status)
            cpu_ns = charged if min(charged) >= 0 else None
            yield Visit(
                ENDINGS[ending], code, retransmits, duration_ns, stall_ns, bool(missed), cpu_ns, *parts
            )
    except EOFError:
        return
