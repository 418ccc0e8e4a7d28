"""A visit's packets as TCP connections: what each end sent, and when the client had it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from lastbyte.netem.visits import ACK, FIN, RST, SYN, Packet

_SEQUENCES = 2**32


@dataclass
class Stream:
    """One direction, as the client's end saw it. Offsets count from the first byte of data."""

    first_sequence: int
    segments: list[tuple[int, int, Packet]] = field(default_factory=list)  # start and stop, in order of time

    def offset(self, sequence: int) -> int:
        return (sequence - self.first_sequence - 1) % _SEQUENCES

    def add(self, packet: Packet) -> None:
        start = self.offset(packet.sequence)
        self.segments.append((start, start + packet.data_bytes, packet))

    def growth(self) -> Iterator[tuple[int, Packet]]:
        """The bytes that are there without a gap, after each packet that adds to them."""
        whole, ahead = 0, []
        for start, stop, packet in self.segments:
            if start > whole:
                ahead.append((start, stop))
            elif stop > whole:
                whole = stop
                ahead.sort(reverse=True)
                while ahead and ahead[-1][0] <= whole:
                    whole = max(whole, ahead.pop()[1])
                yield whole, packet

    def completing(self, size: int) -> Packet:
        return next(packet for whole, packet in self.growth() if whole >= size)

    def read(self, start: int, stop: int | None = None) -> bytes:
        """As far as the lane has kept them."""
        kept = sorted(
            (end - len(packet.last_data), packet.last_data) for _, end, packet in self.segments if end > start
        )
        found = bytearray()
        for at, data in kept:
            if at <= start + len(found):
                found += data[start + len(found) - at :]
        return bytes(found[: None if stop is None else stop - start])


@dataclass
class Connection:
    syn_ns: int
    client: Stream
    server: Stream | None = None  # None: the SYN had no answer
    connected_ns: int | None = None
    refused: bool = False
    acknowledged: int = 0  # the most of the server's sequence that the client took
    fin: Packet | None = None  # the client's


def connections(packets: Iterable[Packet]) -> list[Connection]:
    """In the order that they began. Packets that an earlier visit left behind have no SYN, and no part."""
    found: list[Connection] = []
    by_port: dict[int, Connection] = {}
    for packet in packets:
        known = by_port.get(packet.client_port)
        if packet.flags & SYN and not packet.from_server:
            if not known or known.client.first_sequence != packet.sequence:
                found.append(Connection(packet.time_ns, Stream(packet.sequence)))
                by_port[packet.client_port] = found[-1]
        elif known and packet.flags & SYN and not known.server:
            known.server, known.connected_ns = Stream(packet.sequence), packet.time_ns
        elif known and not known.server:
            known.refused |= bool(packet.from_server and packet.flags & RST)
        elif known and known.server:
            if packet.data_bytes:
                (known.server if packet.from_server else known.client).add(packet)
            if not packet.from_server and packet.flags & ACK:
                known.acknowledged = max(known.acknowledged, known.server.offset(packet.acknowledged))
            if not packet.from_server and packet.flags & FIN:
                known.fin = known.fin or packet
    return found
