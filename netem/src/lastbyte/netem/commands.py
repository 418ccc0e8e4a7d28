"""The one description of a lane, as sysctls and `ip` and `tc` commands. Every engine builds from it."""

import math
from collections.abc import Hashable
from typing import TypedDict

from lastbyte.netem.addresses import CLIENT_ADDRESS, SERVER_ADDRESS
from lastbyte.netem.buffers import (
    MOST_BUFFER_BYTES,
    UNSCALED_WINDOW_BYTES,
    UNSENT_BYTES,
    buffer_bytes,
    receive_buffer_bytes,
    route_window_bytes,
)
from lastbyte.netem.job import Turn
from lastbyte.netem.shape import Shape, shapes
from lastbyte.schema.conditions import TCP_IP_HEADER_BYTES, NetworkPath, Transport

PLACES = ("client", "server", "link")  # in the order of lane/namespaces.h
END_DEVICE = "eth0"
LINK_DEVICES = {"client": "to-client", "server": "to-server"}
# netem's limit counts packets in flight too, so it must never be the thing that drops.
MOST_HELD_PACKETS = MOST_BUFFER_BYTES // 256
_TICK_US = 0.064

_GSO_SEGMENTS = {"packet": 1, "gso": 65535}
_FAR = {"client": "server", "server": "client"}
_ADDRESSES = {"client": CLIENT_ADDRESS, "server": SERVER_ADDRESS}
_HARDWARE_ADDRESSES = {"client": "02:00:0a:4d:01:01", "server": "02:00:0a:4d:02:01"}
_NAMESPACE_FILES = {"client": "/proc/self/fd/10", "server": "/proc/self/fd/11"}

# As in sysctl.d, a name that starts with "-" may be missing from the kernel.
_NO_IPV6 = {"-net.ipv6.conf.default.disable_ipv6": "1"}  # its router solicitations would cross the link
TCP_SYSCTLS = {
    "net.ipv4.tcp_autocorking": "0",  # it merges writes or not by the CPU's timing
    "-net.ipv4.tcp_syn_linear_timeouts": "0",  # a lost SYN waits 1, 2, 4... s on every kernel
    "net.ipv4.tcp_notsent_lowat": str(UNSENT_BYTES),
    "net.ipv4.ip_unprivileged_port_start": "0",
}


class PlaceCommands(TypedDict):
    sysctl: dict[str, str]
    ip: list[str]
    tc: list[str]


def lane_key(turn: Turn) -> Hashable:
    """What a lane cannot change from turn to turn."""
    path = turn.path
    buffers = buffer_bytes(turn), receive_buffer_bytes(turn)
    return path.mtu, path.loss_unit, path.jitter_distribution, buffers, turn.transport.metrics_cache


def lane_commands(turn: Turn) -> dict[str, PlaceCommands]:
    """By namespace, in the order to run them. The relay takes the place of `tc` and of forwarding."""
    path = turn.path
    by_sender = shapes(path)
    return {
        "link": {
            "sysctl": {**_NO_IPV6, "net.ipv4.ip_forward": "1"},
            "ip": [command for end in _FAR for command in _link_side(path, end)],
            "tc": [
                command
                for sender, shape in by_sender.items()
                for command in _shaper(path, shape, LINK_DEVICES[_FAR[sender]])
            ],
        },
        "client": _end(turn, "client"),
        "server": _end(turn, "server"),
    }


def read_backs(path: NetworkPath, transport: Transport, place: str) -> dict[str, dict[str, list[str]]]:
    """By tool, commands that show what was set, each with shell patterns for lines of its output."""

    def device(name: str, gso_segments: int) -> dict[str, list[str]]:
        return {f"link show {name}": [f"* {name}@* mtu {path.mtu} * gso_max_segs {gso_segments} *"]}

    if place != "link":
        route = {f"route show dev {END_DEVICE}": [f"* {_route_settings(path, transport, place)}*"]}
        return {"ip": device(END_DEVICE, _GSO_SEGMENTS[path.loss_unit]) | route, "tc": {}}
    shown: dict[str, dict[str, list[str]]] = {"ip": {}, "tc": {"qdisc show": []}}
    for sender, loss_pct in ("server", path.loss_pct), ("client", path.uplink_loss_pct):
        name = LINK_DEVICES[_FAR[sender]]
        shown["ip"] |= device(name, 1)
        shown["tc"]["qdisc show"] += [
            f"qdisc netem * dev {name} * limit {MOST_HELD_PACKETS} *{setting}*"
            for setting, wanted in (
                ("rate", True),
                ("delay", path.rtt_ms > 0.001),
                ("loss", loss_pct > 1e-7),
            )
            if wanted
        ]
    return shown


def _link_side(path: NetworkPath, end: str) -> list[str]:
    # Each side wears the far end's hardware address, so a routed frame equals one that the relay copies.
    # gso_max_segs 1 splits any GSO buffer once it has been shaped.
    device = LINK_DEVICES[end]
    return [
        f"link add {device} up address {_HARDWARE_ADDRESSES[_FAR[end]]} mtu {path.mtu} gso_max_segs 1"
        " numtxqueues 1 numrxqueues 1 type veth"
        f" peer name {END_DEVICE} address {_HARDWARE_ADDRESSES[end]} mtu {path.mtu}"
        f" numtxqueues 1 numrxqueues 1 netns {_NAMESPACE_FILES[end]}",
        f"route add {_ADDRESSES[end]} dev {device}",
        _neighbour(end, device),
    ]


def _neighbour(end: str, device: str) -> str:
    # ARP would be shaped too, and a lost request costs a second.
    return f"neighbour add {_ADDRESSES[end]} lladdr {_HARDWARE_ADDRESSES[end]} dev {device} nud permanent"


def route_windows(path: NetworkPath, transport: Transport, end: str) -> tuple[int, int, int]:
    """The first to send and to receive, in segments, and the largest to offer, in bytes or else 0."""
    initcwnds = {"client": transport.client_initcwnd, "server": transport.initcwnd}
    # The receive window opens as on any Linux host, by twice what arrives, so ACKs keep their usual rhythm.
    initrwnd = max(UNSCALED_WINDOW_BYTES // (path.mtu - TCP_IP_HEADER_BYTES), 2 * initcwnds[_FAR[end]])
    return initcwnds[end], initrwnd, route_window_bytes(transport) if end == "client" else 0


def _route_settings(path: NetworkPath, transport: Transport, end: str) -> str:
    initcwnd, initrwnd, most_bytes = route_windows(path, transport, end)
    window = f"window {most_bytes} " if most_bytes else ""
    return f"{window}initcwnd {initcwnd} initrwnd {initrwnd} congctl {transport.congestion}"


def _end(turn: Turn, end: str) -> PlaceCommands:
    path, transport = turn.path, turn.transport
    # Buffers start at their full size, as the kernel's tuning lags behind slow start.
    sent_bytes = buffer_bytes(turn)
    received_bytes = receive_buffer_bytes(turn) if end == "client" else sent_bytes
    far = _FAR[end]
    return {
        "sysctl": {
            **_NO_IPV6,
            "net.ipv4.tcp_no_metrics_save": str(int(not transport.metrics_cache)),
            **TCP_SYSCTLS,
            "net.ipv4.tcp_wmem": f"4096 {sent_bytes} {sent_bytes}",
            "net.ipv4.tcp_rmem": f"4096 {received_bytes} {received_bytes}",
        },
        "ip": [
            "link set lo up",
            f"address add {_ADDRESSES[end]}/32 dev {END_DEVICE}",
            # Set apart, as a kernel before 5.19 gives a new veth its peer's value.
            f"link set {END_DEVICE} gso_max_segs {_GSO_SEGMENTS[path.loss_unit]} up",
            f"route add {_ADDRESSES[far]} dev {END_DEVICE} {_route_settings(path, transport, end)}",
            _neighbour(far, END_DEVICE),
        ],
        "tc": [],
    }


def _shaper(path: NetworkPath, shape: Shape, device: str) -> list[str]:
    netem = f"netem limit {MOST_HELD_PACKETS}"
    rate = f"rate {shape.bytes_per_s * 8}bit"
    timing = f"{_delay(path, shape)} {rate}"
    if not shape.queue_bytes:
        return [f"qdisc add dev {device} root {netem} {timing}{_loss(shape)}"]
    # A policer whose bucket is the queue's size drops just what a tail-drop queue at that rate would.
    # It stands between the loss and the link, and `prio` is only there to carry it.
    return [
        f"qdisc add dev {device} root handle 1: {netem}{_loss(shape)}",
        f"qdisc add dev {device} parent 1:1 handle 2: prio bands 2 priomap{' 0' * 16}",
        f"filter add dev {device} parent 2: pref 1 matchall classid 2:1"
        f" action police {rate} burst {_bucket_bytes(shape)} mtu 131072 conform-exceed drop/ok",
        f"qdisc add dev {device} parent 2:1 {netem} {timing}",
    ]


def _bucket_bytes(shape: Shape) -> int:
    # tc rounds the bucket down to a microsecond of sending, and then to a tick. Neither may cost a packet.
    sending_us = math.ceil(1e6 * shape.queue_bytes / shape.bytes_per_s + _TICK_US)
    return sending_us * shape.bytes_per_s // 1_000_000 + 1


def _delay(path: NetworkPath, shape: Shape) -> str:
    if not shape.jitter_us:
        return f"delay {shape.delay_us}us"
    table = "" if path.jitter_distribution == "uniform" else f" distribution {path.jitter_distribution}"
    return f"delay {shape.delay_us}us {shape.jitter_us}us{table}"


def _loss(shape: Shape) -> str:
    if shape.burst_end:
        return f" loss gemodel {shape.burst_start * 100:.9g}% {shape.burst_end * 100:.9g}% 100% 0%"
    return f" loss {shape.loss * 100:.9g}%" if shape.loss else ""
