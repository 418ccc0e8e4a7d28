"""Connections in words, for the summary and for the picture's labels."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from lastbyte.analysis.wording import printable
from lastbyte.experiments.explain.cell import Scene
from lastbyte.experiments.explain.record import Trace
from lastbyte.experiments.explain.timeline import Flight, Stall, Timeline
from lastbyte.schema.conditions import BY_COLUMN, in_words
from lastbyte.schema.spelling import counted

_MOST_LINES = 24  # for one connection
_WAITS = {
    "loss": "waits on a loss",
    "amplification limit": "held by the amplification limit",
    "timer": "waits on a late ACK, until a timer",
    "Nagle": "waits on an ACK to send a short segment, as without TCP_NODELAY",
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
    programs = f"{arm.server} to {arm.client}" * arm.runs_other_programs
    return ", ".join(filter(None, [programs, arm.group, chain, own]))


def describe_outcome(connection: Trace, rtt_ms: float) -> str:
    if (last_byte_ms := connection.last_byte_ms) is None:
        return f"failed: {connection.status}"
    return f"last byte at {last_byte_ms:,.1f} ms" + (
        f" ({last_byte_ms / rtt_ms:.1f} round trips)" if rtt_ms else ""
    )


def new_messages(flight: Flight) -> list[str]:
    if (first := flight.packets[0]).syn:
        return [("SYN" if first.sender == "client" else "SYN-ACK") + " again" * first.retransmitted]
    return [name for name, _ in groupby(each.name for each in flight.messages if flight.begins(each))]


def describe_size(flight: Flight) -> str:
    resent = sum(packet.retransmitted for packet in flight.packets)
    unit = "segment" if flight.packets[0].datagram is None else "datagram"
    return counted(len(flight.packets), unit) + (f", {resent} resent" if resent else "")


def describe_stall(stall: Stall) -> str:
    return _WAITS.get(stall.cause) or f"{stall.cause} full at {counted(stall.in_flight, stall.unit)}"


def _events(connection: Trace) -> Iterator[tuple[float, str]]:
    for flight in connection.timeline.flights:
        names = new_messages(flight) or [
            "more " + " and ".join(dict.fromkeys(each.name for each in flight.messages))
        ]
        size = "" if flight.packets[0].syn else f"{describe_size(flight)}: "
        yield flight.sent_ms, f"{flight.sender}  {size}{', '.join(names)}"
    for stall in connection.timeline.stalls:
        yield (
            stall.start_ms,
            f"{stall.sender}  idle {stall.stop_ms - stall.start_ms:,.1f} ms: {describe_stall(stall)}",
        )


def describe_focus(connection: Trace) -> str:
    """Of a sample with several connections."""
    why = "got least" if connection.last_byte_ms is None else "ended last"
    return f"connection {(connection.focus or 0) + 1} of {len(connection.timelines)}, which {why}"


def _totals(timelines: Sequence[Timeline], transport: str) -> str:
    packets = [packet for each in timelines for packet in each.packets]
    causes = [stall.cause for each in timelines for stall in each.stalls]
    return ", ".join(
        [
            *[counted(causes.count("amplification limit"), "amplification stall")] * (transport == "quic"),
            counted(sum(cause.endswith("window") for cause in causes), "window stall"),
            counted(sum(packet.arrived_ms is None for packet in packets), "lost packet"),
            counted(sum(packet.retransmitted for packet in packets), "retransmission"),
        ]
    )


def _shortened(lines: list[str], noun: str) -> list[str]:
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[: _MOST_LINES - 1], f"{'...':>12}  {len(lines) - _MOST_LINES + 1:,} more {noun}"]


def _overview(connection: Trace) -> list[str]:
    """A line for each connection, where there is not just one."""
    if len(connection.timelines) < 2:
        return [] if connection.timelines else ["  the captures hold no connection"]
    lines = []
    for number, timeline in enumerate(connection.timelines, start=1):
        end_ms = timeline.last_data_ms(connection.last_byte_ms)
        end = "no answer" if end_ms is None else f"the server's last data at {end_ms:,.1f} ms"
        totals = _totals([timeline], connection.conditions.transport)
        lines.append(f"{timeline.packets[0].sent_ms:9,.1f} ms  connection {number}: {end}; {totals}")
    return [*_shortened(lines, "connections"), f"  In {describe_focus(connection)}:"]


def summarise(scene: Scene, connections: Sequence[Trace]) -> str:
    shared = scene.trials[0].round
    conditions, drawn = shared.conditions, f" of {printable(shared.population)}" if shared.population else ""
    lines = [f"Sample {shared.number:,}{drawn}: {conditions}" if scene.earlier or drawn else str(conditions)]
    for connection in connections:
        events = [f"{time_ms:9,.1f} ms  {text}" for time_ms, text in sorted(_events(connection))]
        totals = _totals(connection.timelines, connection.conditions.transport)
        outcome = describe_outcome(connection, conditions.rtt_ms)
        lines += [
            "",
            f"{connection.name}: {describe_arm(connection)}",
            *_overview(connection),
            *_shortened(events, "events"),
            f"  {outcome}; {totals}{' in all' * (len(connection.timelines) > 1)}",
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
