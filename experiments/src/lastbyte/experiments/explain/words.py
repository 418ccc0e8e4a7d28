"""Connections in words, for the summary and for the picture's labels."""

from collections.abc import Iterator, Sequence

from lastbyte.experiments.explain.record import Connection
from lastbyte.experiments.explain.timeline import Round, Stall
from lastbyte.experiments.sweep.grid import Point

_MOST_LINES = 24  # for one connection
_WAITS = {
    "loss": "waits on a loss",
    "timer": "waits on a late ACK, until a timer",
    "sender": "waits on its own program",
    "pacing": "waits on pacing or its own program",
}


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _rate(mbps: float) -> str:
    return f"{mbps / 1000:g} Gbit/s" if mbps >= 1000 else f"{mbps:g} Mbit/s"


def describe_point(point: Point) -> str:
    link, size = point.link, point.transfer_bytes
    bursts = f" in bursts of {link.loss_burst:g}" if link.loss_burst else ""
    parts = [
        f"{size:,} bytes" if size % 1024 else f"{size // 1024:,} KiB",
        _rate(link.bandwidth_mbps),
        link.uplink_mbps != link.bandwidth_mbps and f"uplink {_rate(link.uplink_mbps)}",
        f"RTT {link.rtt_ms:g} ms",
        link.jitter_ms and f"jitter {link.jitter_ms:g} ms ({link.jitter_distribution})",
        f"{link.loss_pct:g}% {link.loss_unit} loss{bursts}" if link.loss_pct else "no loss",
        link.queue_bytes and f"queue {link.queue_bytes:,} bytes",
        link.mtu != type(link).mtu and f"MTU {link.mtu}",
        link.congestion,
        f"initcwnd {link.initcwnd}",
        link.client_initcwnd != link.initcwnd and f"client's initcwnd {link.client_initcwnd}",
        point.client_slowdown != 1 and f"client's CPU time x{point.client_slowdown:g}",
        point.server_slowdown != 1 and f"server's CPU time x{point.server_slowdown:g}",
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def describe_arm(connection: Connection) -> str:
    arm, server = connection.arm.settings, connection.arm.credentials.server
    if arm.resumption:
        return f"{arm.group}, resumed"
    return f"{arm.group}, {server.signature}, chain of {server.chain_bytes:,} bytes"


def describe_outcome(connection: Connection, rtt_ms: float) -> str:
    if (last_byte_ms := connection.last_byte_ms) is None:
        return f"failed: {connection.status}"
    return f"last byte at {last_byte_ms:,.1f} ms" + (
        f" ({last_byte_ms / rtt_ms:.1f} round trips)" if rtt_ms else ""
    )


def new_messages(round_: Round) -> list[str]:
    if (first := round_.packets[0]).syn:
        return [("SYN" if first.sender == "client" else "SYN-ACK") + " again" * first.retransmitted]
    return [message.name for message in round_.messages if round_.begins(message)]


def describe_size(round_: Round) -> str:
    resent = sum(packet.retransmitted for packet in round_.packets)
    return _count(len(round_.packets), "segment") + (f", {resent} resent" if resent else "")


def describe_stall(stall: Stall) -> str:
    return _WAITS.get(stall.cause) or f"{stall.cause} full at {_count(stall.in_flight, 'segment')}"


def _events(connection: Connection) -> Iterator[tuple[float, str]]:
    for round_ in connection.timeline.rounds:
        names = new_messages(round_) or ["more " + " and ".join(each.name for each in round_.messages)]
        size = "" if round_.packets[0].syn else f"{describe_size(round_)}: "
        yield round_.sent_ms, f"{round_.sender}  {size}{', '.join(names)}"
    for stall in connection.timeline.stalls:
        yield (
            stall.start_ms,
            f"{stall.sender}  idle {stall.stop_ms - stall.start_ms:,.1f} ms: {describe_stall(stall)}",
        )


def summarise(point: Point, connections: Sequence[Connection]) -> str:
    lines = [describe_point(point)]
    for connection in connections:
        packets, stalls = connection.timeline.packets, connection.timeline.stalls
        events = [f"{time_ms:9,.1f} ms  {text}" for time_ms, text in sorted(_events(connection))]
        if len(events) > _MOST_LINES:
            events[_MOST_LINES - 1 :] = [f"{'...':>12}  {len(events) - _MOST_LINES + 1:,} more events"]
        totals = [
            _count(sum(stall.cause.endswith("window") for stall in stalls), "window stall"),
            _count(sum(packet.arrived_ms is None for packet in packets), "lost packet"),
            _count(sum(packet.retransmitted for packet in packets), "retransmission"),
        ]
        outcome = describe_outcome(connection, point.link.rtt_ms)
        lines += [
            "",
            f"{connection.name}: {describe_arm(connection)}",
            *events,
            f"  {outcome}; {', '.join(totals)}",
        ]
    if point.link.loss_pct or point.link.jitter_ms:
        lines += [
            "",
            "Each connection met its own luck on this link: `lastbyte compare` gives the statistics.",
        ]
    return "\n".join(lines)
