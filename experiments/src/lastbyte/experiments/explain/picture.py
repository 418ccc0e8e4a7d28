"""The connections side by side: time runs down, and each line is a packet from one end to the other."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import RcKeyType

from lastbyte.experiments.explain import words
from lastbyte.experiments.explain.messages import APPLICATION_DATA, ENCRYPTED
from lastbyte.experiments.explain.packets import ENDS, Packet, other
from lastbyte.experiments.explain.record import Trace
from lastbyte.experiments.explain.timeline import Timeline
from lastbyte.schema.conditions import Conditions, End

_FONT_PT = 7.5
_STYLE: dict[RcKeyType, Any] = {
    "font.size": _FONT_PT,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}

# Okabe and Ito's colours. Width and dashes tell the kinds apart without them.
_BLUE, _GREEN, _RED, _AMBER, _INK = "#0072B2", "#009E73", "#D55E00", "#E69F00", "#222222"
_LINES: dict[str, dict[str, Any]] = {
    "ACK": {"color": "#C4C4C4", "linewidth": 0.5},
    "TCP handshake": {"color": "#555555", "linewidth": 0.8},
    "application data": {"color": _GREEN, "linewidth": 0.8},
    "TLS handshake": {"color": _BLUE, "linewidth": 1.6},
    "retransmission": {"color": _RED, "linewidth": 1.1, "linestyle": (0, (3, 1.2))},
}
# These join the legend only where they are drawn.
_RARE_LINES: dict[str, dict[str, Any]] = {
    ENCRYPTED: {"color": "#CC79A7", "linewidth": 1.1},
    "other connections": {"color": "#F3DDA6", "linewidth": 0.6, "zorder": 0.5},
}
_LOST: dict[str, Any] = {"color": _INK, "marker": "x", "markersize": 4, "linestyle": "none"}
_STALLS: dict[str, dict[str, Any]] = {
    "window or sender stall": {"facecolor": _AMBER, "linewidth": 0},
    "wait on a loss": {"facecolor": "white", "edgecolor": _RED, "hatch": "//////", "linewidth": 0.4},
}

# Across, a panel's unit is the inch.
_X: dict[End, float] = {"client": 0.0, "server": 1.15}
_OUTWARD: dict[End, float] = {"client": -1.0, "server": 1.0}
_LEFT, _RIGHT = -1.05, 2.5
_BAR_IN, _LABEL_IN = 0.06, 0.13
_MARGIN_IN, _ABOVE_IN, _BELOW_IN = 0.7, 1.0, 0.45
_LINE_IN = 1.25 * _FONT_PT / 72


@dataclass(frozen=True)
class _Label:
    time_ms: float
    lines: list[str]
    essential: bool  # moves down if it has no room; others are left out
    color: str = _INK


def _kind(packet: Packet, timeline: Timeline) -> str:
    if packet.retransmitted:
        return "retransmission"
    if packet.syn or not packet.spans:
        return "TCP handshake" if packet.syn else "ACK"
    message = timeline.message_at(packet)
    if message and message.name == ENCRYPTED:
        return ENCRYPTED
    return "application data" if message and message.name in APPLICATION_DATA else "TLS handshake"


def _line(packet: Packet, rtt_ms: float) -> list[tuple[float, float]]:
    start = (_X[packet.sender], packet.sent_ms)
    if packet.arrived_ms is None:
        return [start, (_X["server"] / 2, packet.sent_ms + rtt_ms / 4)]
    return [start, (_X[other(packet.sender)], packet.arrived_ms)]


def _draw_packets(axes: Axes, connection: Trace, rtt_ms: float) -> None:
    timeline, lines = connection.timeline, defaultdict(list)
    for packet in timeline.packets:
        lines[_kind(packet, timeline)].append(_line(packet, rtt_ms))
    for beside in (each for each in connection.timelines if each is not timeline):
        lines["other connections"] += [_line(packet, rtt_ms) for packet in beside.packets if packet.spans]
        if end_ms := beside.last_data_ms(connection.last_byte_ms):
            axes.plot(_X["client"], end_ms, "o", color=_INK, markerfacecolor="white", markersize=3)
    for kind, style in (_LINES | _RARE_LINES).items():
        if lines[kind]:
            axes.add_collection(LineCollection(lines[kind], label=kind, **style))
    lost = [_line(packet, rtt_ms)[1] for packet in timeline.packets if packet.arrived_ms is None]
    axes.plot([x for x, _ in lost], [time_ms for _, time_ms in lost], **_LOST)
    for stall in timeline.stalls:
        axes.add_patch(
            Rectangle(
                (_X[stall.sender], stall.start_ms),
                _OUTWARD[stall.sender] * _BAR_IN,
                stall.stop_ms - stall.start_ms,
                **_STALLS["wait on a loss" if stall.cause == "loss" else "window or sender stall"],
            )
        )


def _labels(connection: Trace, end: End) -> list[_Label]:
    labels = []
    for flight in connection.timeline.flights:
        if flight.sender == end:
            names = words.new_messages(flight)
            sized = len(flight.packets) > 1 or not names
            size = words.describe_size(flight).split(", ") if sized else []
            labels.append(
                _Label(flight.sent_ms, [*size, *names], bool(names) and not flight.packets[0].retransmitted)
            )
    for stall in connection.timeline.stalls:
        if stall.sender == end and stall.cause not in ("congestion window", "loss"):
            labels.append(_Label((stall.start_ms + stall.stop_ms) / 2, [stall.cause], False, _RED))
    if end == "client" and connection.last_byte_ms is not None:
        labels.append(_Label(connection.last_byte_ms, ["last byte"], True))
    return sorted(labels, key=lambda label: label.time_ms)


def _draw_labels(axes: Axes, labels: Sequence[_Label], end: End, line_ms: float) -> None:
    free_ms = -line_ms
    for at, label in enumerate(labels):
        first_ms = max(label.time_ms, free_ms)
        below_ms = first_ms + (len(label.lines) + 0.15) * line_ms
        if not label.essential:
            crowds = any(later.essential and later.time_ms < below_ms for later in labels[at + 1 :])
            if crowds or first_ms > label.time_ms + line_ms:
                continue
        x = _X[end] + _OUTWARD[end] * _LABEL_IN
        axes.plot([_X[end], x - 0.02 * _OUTWARD[end]], [label.time_ms, first_ms], color=_INK, linewidth=0.4)
        for row, text in enumerate(label.lines):
            axes.text(
                x,
                first_ms + row * line_ms,
                text,
                color=label.color,
                weight="bold" if text[0].isdigit() or text == "last byte" else "normal",
                horizontalalignment="right" if end == "client" else "left",
                verticalalignment="center",
            )
        free_ms = below_ms


def _draw_panel(axes: Axes, connection: Trace, rtt_ms: float, line_ms: float) -> None:
    _draw_packets(axes, connection, rtt_ms)
    over = axes.get_xaxis_transform()
    for end in ENDS:
        axes.axvline(_X[end], color=_INK, linewidth=0.8)
        axes.annotate(end, (_X[end], 1), (0, 3), over, "offset points", ha="center")
        _draw_labels(axes, _labels(connection, end), end, line_ms)
    if connection.last_byte_ms is not None:
        axes.plot(_X["client"], connection.last_byte_ms, "o", color=_INK, markersize=3.5)
    middle = (_X["server"] / 2, 1)
    details = f"{words.describe_arm(connection)}\n{words.describe_outcome(connection, rtt_ms)}"
    if len(connection.timelines) > 1:
        axes.annotate(
            words.describe_focus(connection),
            (_X["server"] / 2, 0),
            (0, -7),
            over,
            "offset points",
            ha="center",
        )
    axes.annotate(details, middle, (0, 16), over, "offset points", ha="center", linespacing=1.3)
    name = textwrap.fill(connection.name, 36, max_lines=1, placeholder="...")
    axes.annotate(
        name, middle, (0, 38), over, "offset points", ha="center", weight="bold", size=_FONT_PT + 1.5
    )


def _draw_time(panels: Sequence[Axes], rtt_ms: float, span_ms: float) -> None:
    """Milliseconds on the left, and round trips on the right and as lines across."""
    for axes in panels:
        axes.set_xticks([])
        axes.spines[:].set_visible(False)
        axes.tick_params(left=axes is panels[0], labelleft=axes is panels[0])
    panels[0].spines["left"].set_visible(True)
    panels[0].set_ylabel("Time since the first packet (ms)")
    if not rtt_ms:
        return
    ticks = MaxNLocator(16, integer=True, steps=[1, 2, 5, 10]).tick_values(0, span_ms / rtt_ms)
    trips = [trip for trip in ticks if trip * rtt_ms <= span_ms]
    times_ms = [trip * rtt_ms for trip in trips]
    for axes in panels:
        axes.hlines(times_ms, _X["client"], _X["server"], "#999999", ":", linewidth=0.6, zorder=0)
    right = panels[-1].secondary_yaxis("right")
    right.set_yticks(times_ms, [f"{trip:g}" for trip in trips])
    right.set_ylabel(f"Round trips of {rtt_ms:g} ms")


def _legend(figure: Figure, columns: int) -> None:
    drawn = {lines.get_label() for axes in figure.axes for lines in axes.collections}
    kinds = _LINES | {kind: style for kind, style in _RARE_LINES.items() if kind in drawn}
    handles = [
        *(Line2D([], [], label=kind, **style) for kind, style in kinds.items()),
        Line2D([], [], label="lost", **_LOST),
        *(Patch(label=kind, **style) for kind, style in _STALLS.items()),
    ]
    figure.legend(handles=handles, loc="lower center", ncols=columns, frameon=False, columnspacing=1.1)


def _draw(conditions: Conditions, connections: Sequence[Trace]) -> Figure:
    rtt_ms = conditions.rtt_ms
    packets = [packet for each in connections for timeline in each.timelines for packet in timeline.packets]
    ends_ms = [each.last_byte_ms or 0 for each in connections] + [
        _line(each, rtt_ms)[1][1] for each in packets
    ]
    span_ms = max(ends_ms) or rtt_ms or 1.0
    panel_in = min(max(0.85 * span_ms / (rtt_ms or span_ms), 4.0), 9.0)
    line_ms = span_ms * _LINE_IN / panel_in
    width_in = 2 * _MARGIN_IN + len(connections) * (_RIGHT - _LEFT)
    below_in = _BELOW_IN + (0.15 if len(connections) == 1 else 0)
    below_in += 0.25 * any(len(each.timelines) > 1 for each in connections)
    height_in = _ABOVE_IN + panel_in + 4 * _LINE_IN + below_in

    figure = Figure((width_in, height_in))
    edges = {"left": _MARGIN_IN / width_in, "right": 1 - _MARGIN_IN / width_in, "wspace": 0}
    edges |= {"top": 1 - _ABOVE_IN / height_in, "bottom": below_in / height_in}
    panels = list(figure.subplots(1, len(connections), squeeze=False, gridspec_kw=edges)[0])
    for axes, connection in zip(panels, connections, strict=True):
        axes.set(xlim=(_LEFT, _RIGHT), ylim=(span_ms + 3 * line_ms, -line_ms), facecolor="none")
        _draw_panel(axes, connection, rtt_ms, line_ms)
    _draw_time(panels, rtt_ms, span_ms)
    _legend(figure, 3 if len(connections) == 1 else 4 if len(connections) == 2 else 10)
    figure.suptitle(str(conditions), y=1 - 0.06 / height_in, size=_FONT_PT + 1.5, wrap=True)
    return figure


def save(conditions: Conditions, connections: Sequence[Trace], *paths: Path) -> None:
    with matplotlib.rc_context(_STYLE):
        figure = _draw(conditions, connections)
        for path in paths:
            figure.savefig(path)
