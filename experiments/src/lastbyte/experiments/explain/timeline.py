"""What happened in each connection: each end's flights, and when its transport left the link idle."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from lastbyte.experiments.explain.messages import (
    ALERT,
    COMPATIBILITY,
    HANDSHAKE_NAMES,
    Message,
    read_messages,
)
from lastbyte.experiments.explain.packets import ENDS, Packet, other, read_connections, stream, turns
from lastbyte.experiments.rounds import Recording
from lastbyte.netem.buffers import longest_rtt_ms
from lastbyte.schema.conditions import Conditions, End

_LEAST_STALL_RTTS = 0.1
_LEAST_STALL_MS = 1.0
_CLOCK_STEP_MS = 0.002
ACK_CLOCK_MS = 0.3  # what an ACK lets out leaves at once

Cause = Literal[
    "congestion window", "receive window", "amplification limit", "loss", "timer", "sender", "pacing", "Nagle"
]


@dataclass(frozen=True)
class Flight:
    """The segments that one end sent before it could have heard of any of them."""

    packets: list[Packet]
    messages: list[Message]  # those with a byte in it

    @property
    def sender(self) -> End:
        return self.packets[0].sender

    @property
    def sent_ms(self) -> float:
        return self.packets[0].sent_ms

    def begins(self, message: Message) -> bool:
        return any(
            start <= message.start < stop and not each.retransmitted
            for each in self.packets
            for start, stop in each.spans
        )


@dataclass(frozen=True)
class Stall:
    """The sender had more to send, and its side of the link stood idle."""

    sender: End
    start_ms: float
    stop_ms: float
    cause: Cause
    in_flight: int  # segments not yet acknowledged
    unit: str = "segment"


@dataclass(frozen=True)
class Timeline:
    packets: list[Packet]
    messages: Mapping[End, list[Message]]
    flights: list[Flight]
    stalls: list[Stall]

    def deliveries(self) -> list[tuple[float, int]]:
        """When each new piece of the server's first reached the client, and its size."""
        first: dict[tuple[int, int], float] = {}
        for packet in _segments(self.packets, "server"):
            for span in packet.spans if packet.arrived_ms is not None else ():
                first.setdefault(span, packet.arrived_ms or 0.0)
        return [(time_ms, stop - start) for (start, stop), time_ms in first.items()]

    def last_data_ms(self, by_ms: float | None) -> float | None:
        arrivals = (time_ms for time_ms, _ in self.deliveries())
        return max((each for each in arrivals if by_ms is None or each <= by_ms + ACK_CLOCK_MS), default=None)

    def message_at(self, packet: Packet) -> Message | None:
        messages = self.messages[packet.sender]
        return next((each for each in messages if each.start < packet.spans[-1][1] <= each.stop), None)


def _segments(packets: list[Packet], sender: End) -> list[Packet]:
    return [each for each in packets if each.sender == sender and each.spans]


def _replies(packets: list[Packet], sender: End) -> list[tuple[float, Packet]]:
    """The other end's packets that reached `sender`, with when they did."""
    theirs = (each for each in packets if each.sender == other(sender))
    return [(each.arrived_ms, each) for each in theirs if each.arrived_ms is not None]


def flights_of(packets: list[Packet], sender: End, messages: list[Message]) -> list[Flight]:
    replies = _replies(packets, sender)
    groups: list[list[Packet]] = []
    heard_ms = -math.inf
    for segment in _segments(packets, sender):
        if segment.sent_ms >= heard_ms or segment.syn or groups[-1][0].syn:
            groups.append([])
            heard_ms = math.inf
        groups[-1].append(segment)
        if segment.arrived_ms is not None:
            at = bisect_left(replies, segment.arrived_ms, key=lambda reply: reply[1].sent_ms)
            heard_ms = min([heard_ms, *(arrived_ms for arrived_ms, _ in replies[at : at + 1])])

    def carried(group: list[Packet], message: Message) -> bool:
        return any(
            start < message.stop and message.start < stop for each in group for start, stop in each.spans
        )

    named = [message for message in messages if message.name != COMPATIBILITY]
    return [Flight(group, [message for message in named if carried(group, message)]) for group in groups]


def sending_ms(packet: Packet, link: Conditions) -> float:
    return packet.frame_bytes / (
        125 * (link.uplink_mbps if packet.sender == "client" else link.bandwidth_mbps)
    )


def least_stall_ms(link: Conditions) -> float:
    return max(_LEAST_STALL_RTTS * link.rtt_ms, _LEAST_STALL_MS)


def _stalls(packets: list[Packet], sender: End, messages: list[Message], link: Conditions) -> list[Stall]:
    least_ms = least_stall_ms(link)
    replies = sorted(_replies(packets, sender), key=lambda reply: reply[0])
    reply_times = [arrived_ms for arrived_ms, _ in replies]
    acknowledged = [-1, *accumulate((reply.acknowledged for _, reply in replies), max)]
    lost_replies = [each for each in packets if each.sender != sender and each.arrived_ms is None]
    message_starts = {message.start for message in messages}
    message_stops = {message.stop for message in messages}

    stalls = []
    idle_from_ms = 0.0
    in_flight: list[Packet] = []
    segments = _segments(packets, sender)
    first_resent_ms = next((each.sent_ms for each in segments if each.retransmitted), math.inf)
    for last, following in pairwise(segments):
        idle_from_ms = max(idle_from_ms, last.sent_ms) + sending_ms(last, link)
        in_flight.append(last)
        if not last.retransmitted:
            furthest = last
        if following.sent_ms - idle_from_ms < least_ms:
            continue
        # How many replies the sender had when the wait began, and when it ended.
        before, by_then = (bisect_right(reply_times, each.sent_ms) for each in (last, following))
        by_ack = by_then > before and following.sent_ms - reply_times[by_then - 1] < ACK_CLOCK_MS
        # A tail loss probe can carry new data.
        probe = (
            not by_ack
            and following.sent_ms > last.sent_ms + link.rtt_ms
            and furthest.stop > acknowledged[by_then]
        )
        # A short segment that ends a message ends a write.
        written_later = furthest.syn or (following.start in message_starts and not furthest.full)
        # But a write that left on a bare ACK was not waiting for anything that the peer had to say.
        held = by_ack and not (furthest.full or any(reply.spans for _, reply in replies[before:by_then]))
        if written_later and not (following.retransmitted or held):
            continue
        in_flight = [each for each in in_flight if each.stop > acknowledged[before]]
        lost = [each for each in in_flight if each.arrived_ms is None]
        lost_ack = any(
            each.acknowledged > acknowledged[by_then] and each.sent_ms < following.sent_ms
            for each in lost_replies
        )
        overdue = any(each.sent_ms + link.rtt_ms < last.sent_ms for each in lost)
        # TCP sends a short segment in mid-message only when it has been given no more.
        ran_dry = not (furthest.full and (following.full or following.stop in message_stops))
        cause: Cause
        if overdue or ((following.retransmitted or probe) and (lost or lost_ack)):
            cause = "loss"
        elif probe or (following.retransmitted and not by_ack):
            cause = "timer"
        elif following.stop > acknowledged[before] + replies[before - 1][1].window_bytes:
            cause = "receive window"
        elif held and not following.retransmitted:
            first_window = link.initcwnd if sender == "server" else link.client_initcwnd
            has_room = len(in_flight) < first_window and following.sent_ms < first_resent_ms
            cause = "Nagle" if has_room and not following.full else "congestion window"
        elif by_ack and (following.retransmitted or not ran_dry):
            cause = "congestion window"
        else:
            cause = "pacing" if link.congestion.startswith("bbr") and not ran_dry else "sender"
        stalls.append(Stall(sender, idle_from_ms, following.sent_ms, cause, len(in_flight)))
    return stalls


def _until_last_byte(
    packets: list[Packet], messages: Mapping[End, list[Message]], last_byte_ms: float
) -> list[Packet]:
    """Without the closing, and without packets that were still on their way when the captures ended."""
    stops = {end: max((each.stop for each in messages[end]), default=0) for end in ENDS}

    def belongs(packet: Packet) -> bool:
        if packet.stop > packet.start:
            needless = packet.retransmitted and packet.sent_ms > last_byte_ms
            return packet.start < stops[packet.sender] and not needless
        return (packet.arrived_ms or packet.sent_ms) <= last_byte_ms

    kept = [each for each in packets if belongs(each)]
    newest_arrival = {each.sender: each.sent_ms for each in kept if each.arrived_ms is not None}
    return [each for each in kept if each.sent_ms <= newest_arrival.get(each.sender, last_byte_ms)]


def _without_closing(messages: list[Message], own: list[Packet], last_byte_ms: float) -> list[Message]:
    """Without keys, only its time tells it from the rest. A handshake's end may follow the last byte."""
    sent = max((each.stop for each in own if each.sent_ms < last_byte_ms - _CLOCK_STEP_MS), default=0)
    return [
        each
        for each in messages
        if each.name != ALERT
        and (each.start < sent or each.name in (COMPATIBILITY, *HANDSHAKE_NAMES.values()))
    ]


def _with_known_fates(packets: list[Packet], link: Conditions, ended_ms: float) -> list[Packet]:
    """A packet that could not have arrived when a failed connection ended was not lost."""
    kept = []
    newest_arrival = {each.sender: each for each in packets if each.arrived_ms is not None}
    due_ms = {end: each.arrived_ms or 0.0 for end, each in newest_arrival.items()}
    overtaken = dict.fromkeys(newest_arrival, True)  # so their fate is known
    for packet in packets:
        end = packet.sender
        if not overtaken.get(end):
            earliest_ms = packet.sent_ms + longest_rtt_ms(link) / 2
            due_ms[end] = max(due_ms.get(end, 0.0), earliest_ms) + sending_ms(packet, link)
        if overtaken.get(end) or due_ms[end] < ended_ms:
            kept.append(packet)
        if packet is newest_arrival.get(end):
            overtaken[end] = False
    return kept


def without_those_on_their_way(
    connections: Sequence[list[Packet]], link: Conditions, timeout_ms: float
) -> list[list[Packet]]:
    every = sorted((each for packets in connections for each in packets), key=lambda each: each.sent_ms)
    ended_ms = max([timeout_ms, *(each.arrived_ms or each.sent_ms for each in every)])
    known = set(map(id, _with_known_fates(every, link, ended_ms)))
    return [[each for each in packets if id(each) in known] or packets[:1] for packets in connections]


def _busy_clock(packets: Iterable[Packet], link: Conditions) -> Callable[[float], float]:
    """For how long, up to a given time, one direction of the link has been sending."""
    starts, stops, totals = [0.0], [0.0], [0.0]
    for packet in sorted(packets, key=lambda each: each.sent_ms):
        starts.append(max(stops[-1], packet.sent_ms))
        stops.append(starts[-1] + sending_ms(packet, link))
        totals.append(totals[-1] + sending_ms(packet, link))

    def busy_ms(time_ms: float) -> float:
        latest = bisect_right(starts, time_ms) - 1
        return totals[latest] - max(stops[latest] - time_ms, 0)

    return busy_ms


def timelines_of(
    connections: Sequence[tuple[list[Packet], Mapping[End, list[Message]]]],
    link: Conditions,
    find_stalls: Callable[[list[Packet], End, list[Message], Conditions], Iterable[Stall]],
) -> list[Timeline]:
    """A full window costs nothing while the other connections keep the link busy, and is then no stall."""
    arrived = [each for packets, _ in connections for each in packets if each.arrived_ms is not None]
    busy_ms = {end: _busy_clock((each for each in arrived if each.sender == end), link) for end in ENDS}

    def counts(stall: Stall) -> bool:
        if len(connections) == 1 or stall.cause in ("loss", "amplification limit", "sender"):
            return True
        used_ms = busy_ms[stall.sender](stall.stop_ms) - busy_ms[stall.sender](stall.start_ms)
        return stall.stop_ms - stall.start_ms - used_ms >= least_stall_ms(link)

    timelines = []
    for packets, messages in connections:
        flights = [each for end in ENDS for each in flights_of(packets, end, messages[end])]
        stalls = [each for end in ENDS for each in find_stalls(packets, end, messages[end], link)]
        flights.sort(key=lambda each: each.sent_ms)
        stalls.sort(key=lambda each: each.start_ms)
        timelines.append(Timeline(packets, messages, flights, list(filter(counts, stalls))))
    return timelines


def read_timelines(
    recording: Recording, link: Conditions, last_byte_ms: float | None, timeout_ms: float
) -> list[Timeline]:
    """Over TCP. Up to the last byte; or all of a sample that failed, at `timeout_ms` if that was why."""
    whole = read_connections(recording.captures, link.mtu)
    shown = whole if last_byte_ms is not None else without_those_on_their_way(whole, link, timeout_ms)
    connections = []
    for every, packets in zip(whole, shown, strict=True):
        streams = {end: stream(every, end) for end in ENDS}
        messages = {end: read_messages(streams, end, recording.key_log, turns(every, end)) for end in ENDS}
        if last_byte_ms is None:
            connections.append((packets, messages))
        elif packets[0].sent_ms < last_byte_ms:
            for end in ENDS:
                messages[end] = _without_closing(messages[end], _segments(packets, end), last_byte_ms)
            connections.append((_until_last_byte(packets, messages, last_byte_ms), messages))
    return timelines_of(connections, link, _stalls)
