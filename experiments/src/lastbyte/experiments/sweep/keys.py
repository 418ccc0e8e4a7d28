"""The keys of a grid. This one table gives the file format, the flags and their help."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from lastbyte.experiments import units
from lastbyte.experiments.errors import InputError
from lastbyte.experiments.sweep.names import match_name
from lastbyte.netem.link import ETHERNET_HEADER_BYTES, JitterDistribution, LossUnit

Parser = Callable[[object], Any]


def within(parse: Parser, least: str, most: str) -> Parser:
    low, high = parse(least), parse(most)

    def parse_within(value: object) -> Any:
        if not low <= (parsed := parse(value)) <= high:
            raise InputError(f"{value} is past the limit: use {least} to {most}")
        return parsed

    return parse_within


def _one_of(*choices: str) -> Parser:
    return lambda value: match_name(value, choices, "value")


def _mtu(value: object) -> int:
    return int(str(value)) if str(value).strip().isdecimal() else units.byte_count(value)


def queue_parser(mtu: int) -> Parser:
    """A queue's size in packets depends on the MTU."""
    frame = mtu + ETHERNET_HEADER_BYTES
    return within(lambda value: units.buffer_bytes(value, frame), "2 packets", "1 GiB")


@dataclass(frozen=True)
class GridKey:
    column: str
    parse: Parser
    help: str
    required: bool = False


_RATE = within(units.megabits_per_s, "1 kbit/s", "100 Gbit/s")
_WINDOW = within(lambda value: units.whole(units.packets(value)), "1", "1000")
_SLOWDOWN = within(units.number, "0", "10000")

GRID_KEYS = {
    "rtt": GridKey("rtt_ms", within(units.milliseconds, "0 ms", "20 s"), "Round-trip time.", required=True),
    "bandwidth": GridKey("bandwidth_mbps", _RATE, "Rate from server to client.", required=True),
    "uplink": GridKey("uplink_mbps", _RATE, "Rate from client to server; else as the bandwidth."),
    "loss": GridKey("loss_pct", within(units.percent, "0%", "100%"), "Mean loss in each direction; else 0%."),
    "loss_burst": GridKey(
        "loss_burst", within(units.packets, "1", "1000"), "Mean losses in a row; else they are independent."
    ),
    "loss_unit": GridKey(
        "loss_unit", _one_of(*get_args(LossUnit)), "packet, or gso to lose whole send buffers; else packet."
    ),
    "jitter": GridKey(
        "jitter_ms", within(units.milliseconds, "0 ms", "4 s"), "The round trip's standard deviation; else 0."
    ),
    "jitter_distribution": GridKey(
        "jitter_distribution",
        _one_of(*get_args(JitterDistribution)),
        "uniform, normal, pareto or paretonormal; else normal.",
    ),
    "queue": GridKey(
        "queue_bytes", str, "The bottleneck's buffer, in packets or bytes; else it never drops."
    ),
    "mtu": GridKey("mtu", within(_mtu, "576", "9000"), "In bytes; else 1500."),
    "congestion": GridKey("congestion", _one_of("cubic", "bbr", "reno"), "cubic, bbr or reno; else cubic."),
    "initcwnd": GridKey("initcwnd", _WINDOW, "Initial congestion window in segments; else 10."),
    "client_initcwnd": GridKey("client_initcwnd", _WINDOW, "The client's own; else as initcwnd."),
    "client_slowdown": GridKey("client_slowdown", _SLOWDOWN, "Factor on the client's CPU time; else 1."),
    "server_slowdown": GridKey("server_slowdown", _SLOWDOWN, "Factor on the server's CPU time; else 1."),
    "transfer": GridKey(
        "transfer_bytes",
        within(units.byte_count, "0 B", "1 GiB"),
        "Size of the response body.",
        required=True,
    ),
}
