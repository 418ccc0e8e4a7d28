"""The packets of TCP connections, from captures taken at both of their ends on one clock."""

import io
import socket
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import dpkt

from lastbyte.netem.addresses import CLIENT_ADDRESS
from lastbyte.schema.conditions import ETHERNET_HEADER_BYTES, End

ENDS: tuple[End, End] = ("client", "server")


def other(end: End) -> End:
    return "server" if end == "client" else "client"


@dataclass(frozen=True, kw_only=True, slots=True)
class Packet:
    """Positions count the bytes of the sender's stream from 0, so a SYN is at -1."""

    sender: End
    sent_ms: float  # since the first packet of any connection
    arrived_ms: float | None  # None: lost
    frame_bytes: int
    retransmitted: bool = False

    start: int = 0
    payload: bytes = field(default=b"", repr=False)
    acknowledged: int = 0  # of the other end's stream
    window_bytes: int = 0
    full: bool = False  # as large as the MTU allows

    # QUIC has these in place of TCP's above.
    datagram: tuple[tuple[int, int], ...] | None = None  # the start and stop of each piece of a message
    then_limited: bool = False  # the amplification limit held back what was to follow

    @property
    def spans(self) -> tuple[tuple[int, int], ...]:
        if self.datagram is not None:
            return self.datagram
        return ((self.start, self.stop),) if self.stop > self.start else ()

    @property
    def syn(self) -> bool:
        return self.start == -1

    @property
    def stop(self) -> int:
        return self.start + self.syn + len(self.payload)


@dataclass(frozen=True, slots=True)
class _Sighting:
    time_s: float
    sender: End
    connection: Hashable
    tcp: dpkt.tcp.TCP  # the header of the whole buffer
    offset: int  # of the payload within it
    payload: bytes
    header_bytes: int

    @property
    def identity(self) -> tuple[object, ...]:
        sequence = (self.tcp.seq + self.offset) % 2**32
        return self.connection, self.sender, sequence, self.tcp.ack, self.tcp.opts, len(self.payload)


def _sightings(pcap: bytes, mtu: int) -> Iterator[_Sighting]:
    openings: dict[Hashable, int] = {}  # a port may be used again, with another first sequence number
    for time_s, frame in dpkt.pcap.Reader(io.BytesIO(pcap)):
        ip = dpkt.ethernet.Ethernet(frame).data
        if not isinstance(ip, dpkt.ip.IP) or not isinstance(tcp := ip.data, dpkt.tcp.TCP):
            continue
        sender: End = "client" if socket.inet_ntoa(ip.src) == CLIENT_ADDRESS else "server"
        sockets = frozenset([(ip.src, tcp.sport), (ip.dst, tcp.dport)])
        if sender == "client" and tcp.flags & dpkt.tcp.TH_SYN:
            openings[sockets] = tcp.seq
        if sockets not in openings or tcp.flags & dpkt.tcp.TH_RST:
            continue
        connection = sockets, openings[sockets]
        header_bytes = 4 * (ip.hl + tcp.off)
        # A capture can see a whole send buffer, which crosses the link as segments.
        most = mtu - header_bytes
        for offset in range(0, len(tcp.data) or 1, most):
            yield _Sighting(
                float(time_s), sender, connection, tcp, offset, tcp.data[offset : offset + most], header_bytes
            )


def _window_shift(syn: dpkt.tcp.TCP) -> int:
    return int(dict(dpkt.tcp.parse_opts(syn.opts)).get(dpkt.tcp.TCP_OPT_WSCALE, b"\0")[0])


def read_connections(captures: Mapping[str, bytes], mtu: int) -> list[list[Packet]]:
    """Each one's packets in the order sent, and the connections in the order of their SYNs."""
    sent: defaultdict[Hashable, list[_Sighting]] = defaultdict(list)
    arrivals: defaultdict[object, deque[float]] = defaultdict(deque)
    for end in ENDS:
        for each in _sightings(captures[end], mtu):
            if each.sender == end:
                sent[each.connection].append(each)
            else:
                arrivals[each.identity].append(each.time_s)
    if not sent:
        return []
    start_s = min(own[0].time_s for own in sent.values())
    return [
        _packets(sorted(own, key=lambda each: each.time_s), arrivals, start_s, mtu) for own in sent.values()
    ]


def _packets(
    sent: list[_Sighting], arrivals: Mapping[object, deque[float]], start_s: float, mtu: int
) -> list[Packet]:
    opening = {each.sender: each.tcp for each in sent if each.tcp.flags & dpkt.tcp.TH_SYN}
    shifts = {end: _window_shift(syn) for end, syn in opening.items()}

    def position(sequence: int, end: End) -> int:
        return int((sequence - opening[end].seq) % 2**32 - 1) if end in opening else -1

    packets = []
    highest = dict.fromkeys(ENDS, -1)
    for each in sent:
        tcp, times = each.tcp, arrivals[each.identity]
        packet = Packet(
            sender=each.sender,
            sent_ms=1000 * (each.time_s - start_s),
            arrived_ms=1000 * (times.popleft() - start_s) if times else None,
            start=position(tcp.seq + each.offset, each.sender),
            payload=each.payload,
            acknowledged=position(tcp.ack, other(each.sender)) if tcp.flags & dpkt.tcp.TH_ACK else -1,
            window_bytes=tcp.win << (0 if tcp.flags & dpkt.tcp.TH_SYN else shifts.get(each.sender, 0)),
            frame_bytes=ETHERNET_HEADER_BYTES + each.header_bytes + len(each.payload),
            full=each.header_bytes + len(each.payload) == mtu,
        )
        if packet.stop > packet.start:
            packet = replace(packet, retransmitted=packet.start < highest[each.sender])
            highest[each.sender] = max(highest[each.sender], packet.stop)
        packets.append(packet)
    return packets


def stream(packets: list[Packet], sender: End) -> bytes:
    """All that one end sent, once and in order."""
    content = bytearray()
    for packet in packets:
        if packet.sender == sender and 0 <= packet.start <= len(content):
            content += packet.payload[len(content) - packet.start :]
    return bytes(content)


def turns(packets: list[Packet], sender: End) -> set[int]:
    """Where in its stream an end that had finished a write spoke again, having heard more."""
    segments = [each for each in packets if each.sender == sender and each.payload and not each.retransmitted]
    return {
        following.start
        for last, following in pairwise(segments)
        if not last.full and following.acknowledged > last.acknowledged
    }
