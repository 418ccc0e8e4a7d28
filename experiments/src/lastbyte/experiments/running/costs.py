"""Rough costs of a sample. They size blocks, pace lanes and predict a run's length; no result uses them."""

import math
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.netem.real_time import LANES_A_CORE
from lastbyte.schema.conditions import ETHERNET_HEADER_BYTES, TCP_IP_HEADER_BYTES, Conditions
from lastbyte.schema.programs import Programs

_HANDSHAKE_BYTES_BESIDE_CHAIN = 2000
_SYN_TIMEOUT_S = 1.0
_MIN_TIMEOUT_S = 0.2
_CRYPTO_S = 0.002
_GUEST_S_A_CONNECTION = 0.001
_GUEST_S_A_PACKET = 2e-6
# What a core sustains on a real-time engine before pacing holds lanes back.
_CONNECTIONS_A_CORE_S = 75
_START_S = 2.0
# Other programs' clients start afresh for each sample.
_GUEST_S_A_START = 0.03
_BROWSER_START_S = 1.5
_STARTING_LANES_A_CORE = 4


class Cost(NamedTuple):
    ttlb_s: float
    lane_s: float  # with the close
    packets: float
    connections: float
    guest_s: float

    def wall_s(self, real_time: bool) -> float:
        """How long the sample occupies one of an engine's slots."""
        return self.lane_s if real_time else self.guest_s


def real_time_lanes(arm: Programs) -> int | None:
    """The most on which the starts of its programs do not delay other lanes' samples."""
    if arm.client == "chromium":
        return 1
    return _STARTING_LANES_A_CORE * len(os.sched_getaffinity(0)) if arm.runs_other_programs else None


def sent_bytes(arm: PreparedArm, transfer_bytes: int) -> int:
    return arm.credentials.server.chain_bytes + _HANDSHAKE_BYTES_BESIDE_CHAIN + transfer_bytes


def expected_cost(conditions: Conditions, arm: PreparedArm, timeout_s: float) -> Cost:
    transfer_bytes = conditions.transfer_bytes
    rtt_s, loss = conditions.rtt_ms / 1000, conditions.loss_pct / 100
    segments = sent_bytes(arm, transfer_bytes) / (conditions.mtu - TCP_IP_HEADER_BYTES)

    serialising_s = (
        conditions.connections
        * segments
        * (conditions.mtu + ETHERNET_HEADER_BYTES)
        * 8
        / (conditions.bandwidth_mbps * 1e6)
    )
    slow_start_s = rtt_s * max(0, math.log2(segments / conditions.initcwnd + 1) - 1)
    # Mathis's bound on throughput under loss.
    lossy_s = rtt_s * max(0, segments - conditions.initcwnd) * math.sqrt(2 * loss / 3)
    timeouts_s = loss * (2 * _SYN_TIMEOUT_S + 3 * (rtt_s + _MIN_TIMEOUT_S)) / max(1 - 2 * loss, 1e-3)
    round_trips_s = rtt_s * (3 if transfer_bytes else 2)

    ttlb_s = min(
        timeout_s, _CRYPTO_S + round_trips_s + max(serialising_s, slow_start_s, lossy_s) + timeouts_s
    )
    packets = conditions.connections * (1.5 * segments + 10)
    guest_s = conditions.connections * _GUEST_S_A_CONNECTION + packets * _GUEST_S_A_PACKET
    return Cost(
        ttlb_s=ttlb_s,
        lane_s=ttlb_s + 2 * rtt_s + timeouts_s / 2 + _BROWSER_START_S * (arm.settings.client == "chromium"),
        packets=packets,
        connections=conditions.connections,
        guest_s=guest_s + _GUEST_S_A_START * arm.settings.runs_other_programs,
    )


def mean_costs(
    sweep: Sweep, arms: Mapping[str, PreparedArm], point: Conditions | None, names: Iterable[str]
) -> dict[str, Cost]:
    """Of each arm's sample at a point, or in the sweep's populations."""
    typical, means = sweep.typical(point), {}
    for name in names:
        costs = [
            expected_cost(sweep.arms[name].meeting(each), arms[name], sweep.timeout_s) for each in typical
        ]
        means[name] = Cost(*(sum(values) / len(costs) for values in zip(*costs, strict=True)))
    return means


def saved_by_virtual_time_s(sweep: Sweep, arms: Mapping[str, PreparedArm], lanes: int | None) -> float:
    return expected_times_s(sweep, arms, True, lanes)[1] - expected_times_s(sweep, arms, False, lanes)[1]


def expected_times_s(
    sweep: Sweep, arms: Mapping[str, PreparedArm], real_time: bool, lanes: int | None
) -> tuple[float, float]:
    """Of all its samples one after another, and of the run."""
    costs = [cost for series in sweep.series.items() for cost in mean_costs(sweep, arms, *series).values()]
    cores = len(os.sched_getaffinity(0))
    slots = (
        min(real_time_lanes(arm) or cores * LANES_A_CORE for arm in sweep.arms.values())
        if real_time
        else cores
    )
    wall_s = sweep.samples * sum(cost.wall_s(real_time) for cost in costs) / min(slots, lanes or slots)
    if real_time:
        paced_s = sweep.samples * sum(cost.connections for cost in costs) / _CONNECTIONS_A_CORE_S / cores
        wall_s = max(wall_s, paced_s) + max(cost.lane_s for cost in costs)
    return sweep.samples * sum(cost.ttlb_s for cost in costs), _START_S + wall_s
