"""What happened in QUIC connections. The captures give each datagram's times, and the qlogs its contents."""

import io
import json
import socket
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import dpkt

from lastbyte.experiments.explain.messages import HANDSHAKE_NAMES, Message
from lastbyte.experiments.explain.packets import ENDS, Packet
from lastbyte.experiments.explain.timeline import (
    ACK_CLOCK_MS,
    Cause,
    Stall,
    Timeline,
    least_stall_ms,
    sending_ms,
    timelines_of,
    without_those_on_their_way,
)
from lastbyte.experiments.rounds import Recording
from lastbyte.netem.addresses import CLIENT_ADDRESS
from lastbyte.schema.conditions import ETHERNET_HEADER_BYTES, UDP_IP_HEADER_BYTES, Conditions, End

Event = dict[str, Any]
Span = tuple[int, int]

# An end's streams are laid end to end, far apart, so that one number places any byte.
_STARTS = {
    name: number << 40 for number, name in enumerate(["retry", "initial", "handshake", "1RTT", "http"])
}
_CLIENT_HELLO, _SERVER_HELLO, _TICKET = 1, 2, 4
_LONG_HEADER_TYPE, _RETRY = 0b1011_0000, 0b1011_0000  # RFC 9000, 17.2.5, without the bit that may be greased


@dataclass
class _Contents:
    """Of one datagram."""

    spans: list[Span] = field(default_factory=list)
    early: bool = False
    closes: bool = False
    then_limited: bool = False  # the amplification limit held back what was to follow


def _datagrams(pcap: bytes) -> Iterator[tuple[float, End, int, bytes]]:
    """With the sender, and the client's port."""
    for time_s, frame in dpkt.pcap.Reader(io.BytesIO(pcap)):
        ip = dpkt.ethernet.Ethernet(frame).data
        if isinstance(ip, dpkt.ip.IP) and isinstance(udp := ip.data, dpkt.udp.UDP):
            sender: End = "client" if socket.inet_ntoa(ip.src) == CLIENT_ADDRESS else "server"
            yield float(time_s), sender, udp.sport if sender == "client" else udp.dport, bytes(udp.data)


def split_qlog(qlog: bytes) -> dict[int, bytes]:
    """Each connection's own, by the client's port."""
    records = defaultdict(list)
    for text in qlog.split(b"\x1e"):
        if text.endswith(b"\n"):
            records[json.loads(text)["client_port"]].append(b"\x1e" + text)
    return {port: b"".join(own) for port, own in records.items()}


def _events(qlog: bytes) -> list[Event]:
    return [event for text in qlog.split(b"\x1e")[1:] if "name" in (event := json.loads(text))]


def _add_frames(contents: _Contents, packet: Event) -> None:
    level = packet["header"]["packet_type"]
    for frame in packet["frames"]:
        kind = frame["frame_type"]
        contents.closes |= kind == "connection_close"
        if kind == "crypto" or (kind == "stream" and frame["stream_id"] == 0):
            start = _STARTS[level if kind == "crypto" else "http"] + frame["offset"]
            contents.spans.append((start, start + max(frame["length"], 1)))
            contents.early |= level == "0RTT"


def _contents(payloads: list[bytes], events: list[Event]) -> list[_Contents]:
    """A datagram holds whole packets, in the order of the qlog. A Retry is made outside any connection."""
    waiting = deque(
        each for each in events if each["name"].endswith((":packet_sent", ":amplification_limited"))
    )
    found = []
    for payload in payloads:
        found.append(contents := _Contents())
        if payload[0] & _LONG_HEADER_TYPE == _RETRY:
            contents.spans.append((0, 1))
            continue
        left_bytes = len(payload)
        while waiting and (left_bytes > 0 or not waiting[0]["data"]):
            if packet := waiting.popleft()["data"]:
                left_bytes -= packet["raw"]["length"]
                _add_frames(contents, packet)
            else:
                contents.then_limited = True
    return found


def _messages(events: list[Event], sender: End, contents: list[_Contents]) -> list[Message]:
    messages, ends = [Message("Retry", 0, 1)], dict(_STARTS)
    sent = [each["data"] for each in events if each["name"].endswith(":tls_message_sent")]
    for number, message in enumerate(sent):
        kind = message["type"]
        level = {_CLIENT_HELLO: "initial", _SERVER_HELLO: "initial", _TICKET: "1RTT"}.get(kind, "handshake")
        # Only a HelloRetryRequest is followed by another message of its type, or by none.
        retry = kind == _SERVER_HELLO and all(each["type"] == kind for each in sent[number : number + 2])
        name = "HelloRetryRequest" if retry else HANDSHAKE_NAMES.get(kind, "handshake")
        messages.append(Message(name, ends[level], ends[level] + message["length"]))
        ends[level] += message["length"]
    name = (
        "response"
        if sender == "server"
        else "early data"
        if any(each.early for each in contents)
        else "request"
    )
    return [*messages, Message(name, _STARTS["http"], 2 * _STARTS["http"])]


def _packets(
    sent: list[tuple[float, bytes]],
    arrivals: dict[bytes, deque[float]],
    sender: End,
    contents: list[_Contents],
) -> Iterator[Packet]:
    highest: defaultdict[int, int] = defaultdict(int)  # by stream
    for (sent_ms, payload), held in zip(sent, contents, strict=True):
        repeats = [stop <= highest[start >> 40] for start, stop in held.spans]
        for start, stop in held.spans:
            highest[start >> 40] = max(highest[start >> 40], stop * bool(start))
        if not held.closes:
            yield Packet(
                sender=sender,
                sent_ms=sent_ms,
                arrived_ms=arrivals[payload].popleft() if arrivals[payload] else None,
                frame_bytes=ETHERNET_HEADER_BYTES + UDP_IP_HEADER_BYTES + len(payload),
                retransmitted=any(repeats),
                datagram=tuple(held.spans),
                then_limited=held.then_limited,
            )


def _stalls(packets: list[Packet], sender: End, messages: list[Message], link: Conditions) -> Iterator[Stall]:
    heard_ms = sorted(
        each.arrived_ms for each in packets if each.sender != sender and each.arrived_ms is not None
    )
    own = [each for each in packets if each.sender == sender]
    limited_ms = [each.sent_ms for each in own if each.then_limited]
    carrying = [each for each in own if each.spans and each.spans != ((0, 1),)]
    # These wait for the other end's word, and not for the transport.
    answers = {
        each.start for each in messages if each.start in _STARTS.values() or each.name.endswith("Hello")
    }
    if sender == "server":
        answers.discard(_STARTS["handshake"])
    busy_ms = accumulate(
        carrying, lambda until, each: max(until, each.sent_ms) + sending_ms(each, link), initial=0.0
    )
    next(busy_ms)
    for count, ((last, following), idle_from_ms) in enumerate(
        zip(pairwise(carrying), busy_ms, strict=False), 1
    ):
        if following.sent_ms - idle_from_ms < least_stall_ms(link):
            continue
        heard = bisect_right(heard_ms, following.sent_ms)
        by_ack = heard > 0 and following.sent_ms - heard_ms[heard - 1] < ACK_CLOCK_MS
        in_flight = [each for each in carrying[:count] if each.sent_ms > last.sent_ms - link.rtt_ms / 2]
        cause: Cause
        if any(last.sent_ms <= time_ms < following.sent_ms for time_ms in limited_ms):
            cause = "amplification limit"
        elif following.retransmitted:
            lost = any(each.arrived_ms is None and each.sent_ms < following.sent_ms for each in packets)
            if not lost and by_ack:  # the ClientHello again, after a Retry
                continue
            cause = "loss" if lost else "timer"
        elif following.spans[0][0] in answers:
            continue
        else:
            cause = "congestion window" if by_ack else "pacing"
        yield Stall(sender, idle_from_ms, following.sent_ms, cause, len(in_flight), "datagram")


def read_timelines(
    recording: Recording, link: Conditions, last_byte_ms: float | None, timeout_ms: float
) -> list[Timeline]:
    """Up to the last byte; or all of a sample that failed, at `timeout_ms` if that was why."""
    seen = {end: list(_datagrams(recording.captures[end])) for end in ENDS}
    sent: defaultdict[tuple[int, End], list[tuple[float, bytes]]] = defaultdict(list)
    arrivals: defaultdict[bytes, deque[float]] = defaultdict(deque)
    for end in ENDS:
        for time_s, sender, port, payload in seen[end]:
            time_ms = 1000 * (time_s - seen["client"][0][0])
            if sender == end:
                sent[port, end].append((time_ms, payload))
            else:
                arrivals[payload].append(time_ms)
    qlogs = {end: split_qlog(recording.qlogs.get(end, b"")) for end in ENDS}
    whole, messages = [], []
    for port in dict.fromkeys(port for port, _ in list(sent)):
        packets: list[Packet] = []
        named = {}
        for end in ENDS:
            events = _events(qlogs[end].get(port, b""))
            contents = _contents([payload for _, payload in sent[port, end]], events)
            named[end] = _messages(events, end, contents)
            packets += _packets(sent[port, end], arrivals, end, contents)
        whole.append(sorted(packets, key=lambda each: each.sent_ms))
        messages.append(named)
    shown = [
        [each for each in packets if last_byte_ms is None or _comes_by(each, last_byte_ms)]
        for packets in without_those_on_their_way(whole, link, timeout_ms)
    ]
    return timelines_of(list(zip(shown, messages, strict=True)), link, _stalls)


def _comes_by(packet: Packet, last_byte_ms: float) -> bool:
    """The client's last flight belongs to the connection, though it may arrive later."""
    finishes = packet.sender == "client" and packet.spans and not packet.retransmitted
    return (
        packet.sent_ms if finishes else packet.arrived_ms or packet.sent_ms
    ) <= last_byte_ms + ACK_CLOCK_MS
