"""What a connection meets: its path, transport, workload and processors. These are a grid's keys."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self, TypeVar

from lastbyte.schema import kinds, units
from lastbyte.schema.errors import located
from lastbyte.schema.kinds import Kind, one_of
from lastbyte.schema.setting import Setting, setting, settings_of

ETHERNET_HEADER_BYTES = 14
TCP_IP_HEADER_BYTES = 52  # with timestamps
UDP_IP_HEADER_BYTES = 28
QUIC_PACKET_OVERHEAD_BYTES = 48  # about: a long header, a frame's header and the tag

MAX_QUEUE_S = 240  # tc keeps it in 32 bits of 64 ns ticks
_LEAST_BDP_PACKETS = 16

End = Literal["client", "server"]
Part = TypeVar("Part")


def packet_sizes(mtu: int, datagram_size: int | None) -> tuple[int, int]:
    """The data and the headers of a full frame: QUIC's if it has a datagram size, else TCP's."""
    if datagram_size:
        headers = ETHERNET_HEADER_BYTES + UDP_IP_HEADER_BYTES + QUIC_PACKET_OVERHEAD_BYTES
        return datagram_size - QUIC_PACKET_OVERHEAD_BYTES, headers
    return mtu - TCP_IP_HEADER_BYTES, ETHERNET_HEADER_BYTES + TCP_IP_HEADER_BYTES


@dataclass(frozen=True)
class _QueueSize:
    """As typed, since its bytes depend on other settings."""

    typed: str

    def in_bytes(self, columns: Mapping[str, Any]) -> int | None:
        frame_bytes = columns["mtu"] + ETHERNET_HEADER_BYTES
        kind = Kind(lambda value: units.buffer_bytes(value, frame_bytes), "Int64").within(
            "2 packets", "1 GiB"
        )
        if self.typed.casefold() in ("unlimited", "none"):
            return None
        if self.typed.casefold() == "bdp":
            slower_mbps = min(columns["bandwidth_mbps"], columns["uplink_mbps"])
            in_flight = 125 * columns["bandwidth_mbps"] * columns["rtt_ms"]
            wanted = max(in_flight, (_LEAST_BDP_PACKETS + 0.5) * frame_bytes)
            return int(min(wanted, kind.most, 125_000 * slower_mbps * MAX_QUEUE_S))
        with located("queue"):
            return int(kind.parse(self.typed))

    def __str__(self) -> str:
        if self.typed.casefold() == "bdp":
            return f"a round trip's worth at the bandwidth, and at least {_LEAST_BDP_PACKETS} packets"
        return self.typed


def _mtu(value: object) -> int:
    return int(str(value)) if str(value).strip().isdecimal() else units.byte_count(value)


_RATE = kinds.RATE.within("1 kbit/s", "100 Gbit/s")
_QUEUE = replace(
    kinds.BYTES,
    parse=lambda value: _QueueSize(str(value).strip()),
    spell=lambda size: str(size) if isinstance(size, _QueueSize) else kinds.BYTES.spell(size),
    dtype="Int64",
    range="2 packets to 1 GiB, bdp, unlimited",
)
_WINDOW = kinds.SEGMENTS.within("1", "1000")
_SLOWDOWN = kinds.FACTOR.within("0", "10000")
_LOSSES = ("loss_pct", "uplink_loss_pct")
_DATAGRAM_BYTES = replace(kinds.COUNT, parse=_mtu)


def _quic_setting(kind: Kind, help: str, **details: Any) -> Any:
    return setting(kind, f"QUIC only. {help}", default=None, only="quic", on_arm=True, quiet=True, **details)


@dataclass(frozen=True, kw_only=True)
class NetworkPath:
    rtt_ms: float = setting(
        kinds.MILLISECONDS.within("0 ms", "20 s"),
        "Round-trip time. Each direction gets half.",
        key="rtt",
        title="Round-trip time",
    )
    bandwidth_mbps: float = setting(
        _RATE, "Rate from server to client, counting Ethernet headers.", key="bandwidth", title="Bandwidth"
    )
    uplink_mbps: float = setting(
        _RATE,
        "Rate from client to server.",
        key="uplink",
        follows="bandwidth_mbps",
        title="Uplink",
        phrase="{} up",
    )
    loss_pct: float = setting(
        kinds.PERCENT.within("0%", "100%"),
        "Mean loss, in each direction.",
        key="loss",
        default=0.0,
        title="Loss in each direction",
        phrase="{} loss",
        nothing="no loss",
    )
    uplink_loss_pct: float = setting(
        kinds.PERCENT.within("0%", "100%"),
        "Mean loss from client to server. `loss` is then that from the server alone.",
        key="uplink_loss",
        default=None,
        follows="loss_pct",
        title="Uplink loss",
        phrase="{} loss up",
    )
    loss_burst: float | None = setting(
        kinds.PACKETS.within("1", "1000"),
        "Mean number of losses in a row.",
        default=None,
        unset="independent losses",
        title="Mean loss burst",
        phrase="bursts of {}",
        nothing="independent losses",
        quiet=True,
        qualifies=_LOSSES,
    )
    loss_unit: str = setting(
        one_of("packet", "gso", spell=lambda unit: unit.replace("gso", "GSO buffer")),
        "With gso, whole send buffers are lost, as when netem runs on the sender.",
        default="packet",
        title="Loss unit",
        only="tcp",
        phrase="loss by {}",
        qualifies=_LOSSES,
    )
    jitter_ms: float = setting(
        kinds.MILLISECONDS.within("0 ms", "4 s"),
        "The standard deviation of the round trip.",
        key="jitter",
        default=0.0,
        title="Jitter",
        phrase="{} jitter",
        nothing="no jitter",
        quiet=True,
    )
    jitter_distribution: str = setting(
        one_of("uniform", "normal", "pareto", "paretonormal"),
        "The shape of the jitter.",
        default="normal",
        title="Jitter distribution",
        phrase="jitter shape {}",
        qualifies=("jitter_ms",),
    )
    queue_bytes: int | None = setting(
        _QUEUE,
        "The bottleneck's buffer in each direction, apart from packets in flight, in packets or bytes. "
        "bdp is a round trip's worth.",
        key="queue",
        default=None,
        unset="unlimited; in a population, bdp",
        title="Queue limit",
        phrase="{} queue",
        nothing="unlimited queue",
        quiet=True,
    )
    mtu: int = setting(
        replace(kinds.SEGMENTS, parse=_mtu).within("576", "9000"),
        "The largest IP packet, in bytes.",
        default=1500,
        title="MTU (bytes)",
        phrase="MTU {}",
    )

    def __post_init__(self) -> None:
        if self.uplink_loss_pct is None:
            object.__setattr__(self, "uplink_loss_pct", self.loss_pct)

    @property
    def loses(self) -> bool:
        return bool(self.loss_pct or self.uplink_loss_pct)

    @property
    def draws_lots(self) -> bool:
        """Whether chance decides what happens to its packets."""
        return self.loses or bool(self.jitter_ms)


@dataclass(frozen=True, kw_only=True)
class Transport:
    transport: str = setting(
        one_of("tcp", "quic", spell=str.upper),
        "What carries the request: TLS and HTTP/1.1 over TCP, or HTTP/3 over QUIC.",
        default="tcp",
        on_arm=True,
        title="Transport",
        quiet=True,
    )
    congestion: str = setting(
        one_of("cubic", "bbr", "reno", spell=str.upper),
        "Congestion control at both ends, whatever the host's default.",
        default="cubic",
        on_arm=True,
        title="Congestion control",
    )
    initcwnd: int = setting(
        _WINDOW,
        "The server's initial congestion window, in segments or QUIC's datagrams.",
        default=10,
        on_arm=True,
        title="Initial window (segments)",
        phrase="initcwnd {}",
    )
    client_initcwnd: int = setting(
        _WINDOW,
        "The client's initial congestion window, in segments or QUIC's datagrams.",
        follows="initcwnd",
        title="Client's initial window (segments)",
        phrase="client initcwnd {}",
    )
    receive_window_bytes: int | None = setting(
        replace(kinds.BYTES, dtype="Int64").within("4 KB", "256 MiB"),
        "TCP only. The largest window that the client ever offers.",
        key="receive_window",
        default=None,
        unset="never the limit",
        only="tcp",
        title="Receive window",
        phrase="{} receive window",
        nothing="open receive window",
        quiet=True,
    )
    metrics_cache: bool = setting(
        kinds.SWITCH,
        "TCP only. Both ends remember what a cell's earlier connections measured, as Linux does by default.",
        default=False,
        only="tcp",
        title="Metrics cache",
        phrase="metrics cache on",
        nothing="metrics cache off",
        quiet=True,
    )
    amplification_factor: int | None = _quic_setting(
        kinds.COUNT.within("1", "1000"),
        "Until it has validated the client's address, the server sends at most this many times what it got.",
        usual=3,
        title="Amplification factor",
        phrase="amplification factor {}",
    )
    datagram_size: int | None = _quic_setting(
        _DATAGRAM_BYTES.within("1200", "8972"),
        "The largest UDP payload that either end sends, in bytes.",
        usual=1200,
        title="Datagram size (bytes)",
        phrase="datagrams of {} B",
    )
    initial_padding: int | None = _quic_setting(
        _DATAGRAM_BYTES.within("1200", "100000"),
        "The client adds datagrams of padding until its first flight has this many bytes.",
        usual=1200,
        title="Client's first flight, padded (bytes)",
        phrase="first flight padded to {} B",
    )
    address_validation: str | None = _quic_setting(
        one_of("handshake", "retry", "token"),
        "What lifts the amplification limit: the handshake, a Retry, or a token from an earlier visit.",
        usual="handshake",
        title="Address validation",
        phrase="address validated by {}",
    )
    initial_pacing: bool | None = _quic_setting(
        kinds.SWITCH,
        "Pace each end's first flight as if the round trip were 333 ms, and do not send it as a burst.",
        usual=False,
        title="Paced first flight",
        phrase="paced first flight",
        nothing="first flight not paced",
    )

    @property
    def handshake_round_trips(self) -> int:
        """The fewest that a handshake takes, TCP's own or a Retry's included."""
        return 1 if self.transport == "quic" and self.address_validation != "retry" else 2


@dataclass(frozen=True, kw_only=True)
class Processors:
    client_slowdown: float = setting(
        _SLOWDOWN,
        "Multiplies the client's CPU time, to stand for a slow device. Below 1 needs the virtual engine.",
        default=1.0,
        title="Client's CPU time",
        phrase="client CPU {}",
        quiet=True,
    )
    server_slowdown: float = setting(
        _SLOWDOWN,
        "Multiplies the server's CPU time. Below 1 needs the virtual engine.",
        default=1.0,
        title="Server's CPU time",
        phrase="server CPU {}",
        quiet=True,
    )


@dataclass(frozen=True, kw_only=True)
class Workload:
    resumption: bool = setting(
        kinds.SWITCH,
        "Resume an earlier session, with a fresh key exchange and no certificates.",
        default=False,
        on_arm=True,
        title="Resumption",
        phrase="resumed",
        nothing="full handshake",
        quiet=True,
    )
    transfer_bytes: int = setting(
        kinds.BYTES.within("0 B", "1 GiB"),
        "Size of the response body. At 0 no request is sent, and the last byte is the handshake's.",
        key="transfer",
        title="Transfer size",
    )
    connections: int = setting(
        kinds.COUNT.within("1", "100"),
        "Connections that start at once, share the link, and each fetch the transfer. "
        "The times run until the last of them.",
        default=1,
        title="Connections at once",
        phrase="{} at once",
        quiet=True,
    )
    clock_start: str = setting(
        one_of("tcp", "tls", spell=str.upper),
        "TCP only. The handshake that times count from. With tls they leave out TCP's own.",
        default="tcp",
        only="tcp",
        title="Clock start",
        phrase="timed from the {} handshake",
        quiet=True,
    )


@dataclass(frozen=True, kw_only=True)
class Conditions(Workload, Processors, Transport, NetworkPath):  # fields come from the last base first
    @classmethod
    def of(cls, **columns: Any) -> Self:
        """From values as the settings' kinds parse them. What is left out takes its default."""
        columns = _DEFAULTS | columns
        for follower, leader in _FOLLOWERS.items():
            columns.setdefault(follower, columns[leader])
        if isinstance(queue := columns["queue_bytes"], _QueueSize):
            columns["queue_bytes"] = queue.in_bytes(columns)
        return cls(**columns)

    def as_honoured(self) -> Self:
        """Without the values that its transport ignores, and with those that it takes when given none."""
        changes = honoured_changes(vars(self))
        return replace(self, **changes) if changes else self

    def part(self, record: type[Part]) -> Part:
        """Such as its `NetworkPath` alone."""
        return record(**{each.name: getattr(self, each.name) for each in fields(record)})  # type: ignore[arg-type]

    def __str__(self) -> str:
        return in_words(vars(self), worth_saying(vars(self)))


CONDITIONS = settings_of(Conditions)
BY_COLUMN = {each.column: each for each in CONDITIONS.values()}
_FOLLOWERS = {each.column: each.follows for each in CONDITIONS.values() if each.follows}
_DEFAULTS = {each.column: each.default for each in CONDITIONS.values() if not (each.required or each.follows)}
ONE_TRANSPORT_ONLY = [each for each in CONDITIONS.values() if each.only]


def honoured_changes(values: Mapping[str, Any]) -> dict[str, Any]:
    """By column, what a connection meets in place of these values."""
    changes = {}
    for each in ONE_TRANSPORT_ONLY:
        value = values[each.column]
        met = each.default if each.only != values["transport"] else each.usual if value is None else value
        if met != value:
            changes[each.column] = met
    return changes


def varying_keys(points: Iterable[Conditions]) -> list[str]:
    """Those in which the points differ, without the ones that only follow another."""
    rows = list(map(vars, points))
    return [
        key
        for key, each in CONDITIONS.items()
        if len({row[each.column] for row in rows}) > 1
        and not (each.follows and all(row[each.column] == row[each.follows] for row in rows))
    ]


def worth_saying(values: Mapping[str, Any]) -> list[Setting]:
    """Leaves out the conditions that go without saying, follow another, or qualify a zero."""
    return [
        each
        for each in CONDITIONS.values()
        if not each.goes_without_saying(values[each.column])
        and not (each.follows and values[each.column] == values[each.follows])
        and not (each.qualifies and not any(values[column] for column in each.qualifies))
    ]


def in_words(values: Mapping[str, Any], settings: Iterable[Setting]) -> str:
    """Such as "200 ms, 1 Mbit/s, 10% loss"."""
    return ", ".join(each.in_words(values[each.column]) for each in settings)
