"""The path between a client and a server, and the TCP settings at its ends."""

from dataclasses import dataclass
from typing import Literal

CLIENT_ADDRESS = "10.77.1.1"
SERVER_ADDRESS = "10.77.2.1"
ETHERNET_HEADER_BYTES = 14
TCP_IP_HEADER_BYTES = 52  # with timestamps
UNSCALED_WINDOW_BYTES = 65535

LossUnit = Literal["packet", "gso"]
JitterDistribution = Literal["uniform", "normal", "pareto", "paretonormal"]


@dataclass(frozen=True, kw_only=True)
class Link:
    rtt_ms: float  # each direction gets half
    bandwidth_mbps: float  # from the server to the client
    uplink_mbps: float
    loss_pct: float = 0.0  # the mean, in each direction
    loss_burst: float | None = None  # mean losses in a row (Gilbert-Elliott); None: independent losses
    loss_unit: LossUnit = "packet"
    jitter_ms: float = 0.0  # the round trip's standard deviation
    jitter_distribution: JitterDistribution = "normal"
    queue_bytes: int | None = None  # the bottleneck's buffer in each direction; None: never drops
    mtu: int = 1500
    congestion: str = "cubic"
    initcwnd: int = 10  # the server's
    client_initcwnd: int = 10
