"""Rough costs of a sample. They size blocks, pace lanes and predict a run's length; no result uses them."""

import math
from dataclasses import dataclass

from lastbyte.experiments.block import PreparedArm
from lastbyte.netem.link import ETHERNET_HEADER_BYTES, TCP_IP_HEADER_BYTES, Link

_HANDSHAKE_BYTES_BESIDE_CHAIN = 2000
_SYN_TIMEOUT_S = 1.0
_MIN_TIMEOUT_S = 0.2
_CRYPTO_S = 0.002
_GUEST_S_A_CONNECTION = 0.001
_GUEST_S_A_PACKET = 2e-6


@dataclass(frozen=True)
class Cost:
    ttlb_s: float
    lane_s: float  # with the close
    packets: float

    def wall_s(self, real_time: bool) -> float:
        """How long the sample occupies one of an engine's slots."""
        return self.lane_s if real_time else _GUEST_S_A_CONNECTION + self.packets * _GUEST_S_A_PACKET


def sent_bytes(arm: PreparedArm, transfer_bytes: int) -> int:
    return arm.credentials.server.chain_bytes + _HANDSHAKE_BYTES_BESIDE_CHAIN + transfer_bytes


def estimate(link: Link, arm: PreparedArm, transfer_bytes: int, timeout_s: float) -> Cost:
    rtt_s, loss = link.rtt_ms / 1000, link.loss_pct / 100
    segments = sent_bytes(arm, transfer_bytes) / (link.mtu - TCP_IP_HEADER_BYTES)

    serialising_s = segments * (link.mtu + ETHERNET_HEADER_BYTES) * 8 / (link.bandwidth_mbps * 1e6)
    slow_start_s = rtt_s * max(0, math.log2(segments / link.initcwnd + 1) - 1)
    # Mathis's bound on throughput under loss.
    lossy_s = rtt_s * max(0, segments - link.initcwnd) * math.sqrt(2 * loss / 3)
    timeouts_s = loss * (2 * _SYN_TIMEOUT_S + 3 * (rtt_s + _MIN_TIMEOUT_S)) / max(1 - 2 * loss, 1e-3)
    round_trips_s = rtt_s * (3 if transfer_bytes else 2)

    ttlb_s = min(
        timeout_s, _CRYPTO_S + round_trips_s + max(serialising_s, slow_start_s, lossy_s) + timeouts_s
    )
    return Cost(ttlb_s=ttlb_s, lane_s=ttlb_s + 2 * rtt_s + timeouts_s / 2, packets=1.5 * segments + 10)
