"""Connections in words, for the summary and for the picture's labels."""

from collections.abc import Iterator, Sequence

from lastbyte.analysis.wording import printable
from lastbyte.experiments.explain.cell import Scene
from lastbyte.experiments.explain.record import Trace
from lastbyte.experiments.explain.timeline import Flight, Stall
from lastbyte.schema.conditions import BY_COLUMN, in_words
from lastbyte.schema.spelling import counted

_MOST_LINES = 24  # for one connection
_WAITS = {
    "loss": "waits on a loss",
    "amplification limit": "held by the amplification limit",
    "timer": "waits on a late ACK, until a timer",
    "sender": "waits on its own program",
    "pacing": "waits on pacing or its own program",
}


def describe_arm(connection: Trace) -> str:
    arm, server = connection.arm.settings, connection.arm.credentials.server
    form = "chain" if server.form == "x509" else server.form
    chain = (
        ""
        if connection.conditions.resumption
        else f"{server.signature}, {form} of {server.chain_bytes:,} bytes"
    )
    own = in_words(arm.overrides, [BY_COLUMN[column] for column in arm.overrides])
    return ", ".join(filter(None, [arm.group, chain, own]))


def describe_outcome(connection: Trace, rtt_ms: float) -> str:
    if (last_byte_ms := connection.last_byte_ms) is None:
        return f"failed: {connection.status}"
    return f"last byte at {last_byte_ms:,.1f} ms" + (
        f" ({last_byte_ms / rtt_ms:.1f} round trips)" if rtt_ms else ""
    )


def new_messages(flight: Flight) -> list[str]:
    if (first := flight.packets[0]).syn:
        return [("SYN" if first.sender == "client" else "SYN-ACK") + " again" * first.retransmitted]
    return [message.name for message in flight.messages if flight.begins(message)]


def describe_size(flight: Flight) -> str:
    resent = sum(packet.retransmitted for packet in flight.packets)
    unit = "segment" if flight.packets[0].datagram is None else "datagram"
    return counted(len(flight.packets), unit) + (f", {resent} resent" if resent else "")


def describe_stall(stall: Stall) -> str:
    return _WAITS.get(stall.cause) or f"{stall.cause} full at {counted(stall.in_flight, stall.unit)}"


def _events(connection: Trace) -> Iterator[tuple[float, str]]:
    for flight in connection.timeline.flights:
        names = new_messages(flight) or ["more " + " and ".join(each.name for each in flight.messages)]
        size = "" if flight.packets[0].syn else f"{describe_size(flight)}: "
        yield flight.sent_ms, f"{flight.sender}  {size}{', '.join(names)}"
    for stall in connection.timeline.stalls:
        yield (
            stall.start_ms,
            f"{stall.sender}  idle {stall.stop_ms - stall.start_ms:,.1f} ms: {describe_stall(stall)}",
        )


def summarise(scene: Scene, connections: Sequence[Trace]) -> str:
    shared = scene.trials[0].round
    conditions, drawn = shared.conditions, f" of {printable(shared.population)}" if shared.population else ""
    lines = [f"Sample {shared.number:,}{drawn}: {conditions}" if scene.earlier or drawn else str(conditions)]
    for connection in connections:
        packets, stalls = connection.timeline.packets, connection.timeline.stalls
        events = [f"{time_ms:9,.1f} ms  {text}" for time_ms, text in sorted(_events(connection))]
        if len(events) > _MOST_LINES:
            events[_MOST_LINES - 1 :] = [f"{'...':>12}  {len(events) - _MOST_LINES + 1:,} more events"]
        totals = [
            counted(sum(stall.cause.endswith("window") for stall in stalls), "window stall"),
            counted(sum(packet.arrived_ms is None for packet in packets), "lost packet"),
            counted(sum(packet.retransmitted for packet in packets), "retransmission"),
        ]
        if connection.conditions.transport == "quic":
            limited = sum(stall.cause == "amplification limit" for stall in stalls)
            totals.insert(0, counted(limited, "amplification stall"))
        outcome = describe_outcome(connection, conditions.rtt_ms)
        lines += [
            "",
            f"{connection.name}: {describe_arm(connection)}",
            *events,
            f"  {outcome}; {', '.join(totals)}",
        ]
        if scene.earlier:
            stored_ms = scene.stored_ms[connection.name]
            lines.append(
                "  in the stored run it " + ("failed" if stored_ms is None else f"took {stored_ms:,.1f} ms")
            )
    if conditions.loss_pct or conditions.jitter_ms:
        lines += [
            "",
            "The arms met the same luck, one draw of many: `lastbyte compare` gives the statistics.",
        ]
    return "\n".join(lines)
