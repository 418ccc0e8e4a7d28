"""The packets of one TCP connection, from captures taken at both of its ends on one clock."""

import io
import socket
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import dpkt

from lastbyte.netem.addresses import CLIENT_ADDRESS
from lastbyte.schema.conditions import ETHERNET_HEADER_BYTES, End
from lastbyte.schema.errors import RunError

ENDS: tuple[End, End] = ("client", "server")


def other(end: End) -> End:
    return "server" if end == "client" else "client"


@dataclass(frozen=True, kw_only=True, slots=True)
class Packet:
    """Positions count the bytes of the sender's stream from 0, so a SYN is at -1."""

    sender: End
    sent_ms: float  # since the first SYN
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
    port: int  # the client's
    tcp: dpkt.tcp.TCP  # the header of the whole buffer
    offset: int  # of the payload within it
    payload: bytes
    header_bytes: int

    @property
    def identity(self) -> tuple[object, ...]:
        sequence = (self.tcp.seq + self.offset) % 2**32
        return self.sender, sequence, self.tcp.ack, self.tcp.opts, len(self.payload)


def _sightings(pcap: bytes, mtu: int) -> Iterator[_Sighting]:
    for time_s, frame in dpkt.pcap.Reader(io.BytesIO(pcap)):
        ip = dpkt.ethernet.Ethernet(frame).data
        if not isinstance(ip, dpkt.ip.IP) or not isinstance(tcp := ip.data, dpkt.tcp.TCP):
            continue
        sender: End = "client" if socket.inet_ntoa(ip.src) == CLIENT_ADDRESS else "server"
        port = tcp.sport if sender == "client" else tcp.dport
        header_bytes = 4 * (ip.hl + tcp.off)
        # A capture can see a whole send buffer, which crosses the link as segments.
        most = mtu - header_bytes
        for offset in range(0, len(tcp.data) or 1, most):
            yield _Sighting(
                float(time_s), sender, port, tcp, offset, tcp.data[offset : offset + most], header_bytes
            )


def _window_shift(syn: dpkt.tcp.TCP) -> int:
    return int(dict(dpkt.tcp.parse_opts(syn.opts)).get(dpkt.tcp.TCP_OPT_WSCALE, b"\0")[0])


def read_packets(captures: Mapping[str, bytes], mtu: int) -> list[Packet]:
    """Those of the last connection, in the order sent."""
    seen = {end: list(_sightings(captures[end], mtu)) for end in ENDS}
    syns = [each for each in seen["client"] if each.tcp.flags & dpkt.tcp.TH_SYN and each.sender == "client"]
    if not syns:
        raise RunError("the capture holds no connection: `lastbyte doctor` checks the engine")
    sent: list[_Sighting] = []
    arrivals: defaultdict[object, deque[float]] = defaultdict(deque)
    for end, sightings in seen.items():
        for each in sightings:
            if each.port != syns[-1].port or each.tcp.flags & dpkt.tcp.TH_RST:
                continue
            if each.sender == end:
                sent.append(each)
            else:
                arrivals[each.identity].append(each.time_s)
    sent.sort(key=lambda each: each.time_s)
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
            sent_ms=1000 * (each.time_s - sent[0].time_s),
            arrived_ms=1000 * (times.popleft() - sent[0].time_s) if times else None,
            start=position(tcp.seq + each.offset, each.sender),
            payload=each.payload,
            acknowledged=position(tcp.ack, other(each.sender)) if tcp.flags & dpkt.tcp.TH_ACK else -1,
            window_bytes=tcp.win << (0 if tcp.flags & dpkt.tcp.TH_SYN else shifts[each.sender]),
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
