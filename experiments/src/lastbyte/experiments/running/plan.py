"""What a sweep would do: its cells, and about how long they take."""

import os
from collections.abc import Mapping

from lastbyte.experiments.block import PreparedArm
from lastbyte.experiments.running.estimate import estimate
from lastbyte.experiments.running.progress import duration
from lastbyte.experiments.sweep.model import Sweep
from lastbyte.netem.real_time import LANES_A_CORE

# What a core sustains on a real-time engine before pacing holds lanes back.
_CONNECTIONS_A_CORE_S = 75
_START_S = 2.0
_ALWAYS_SHOWN = ("rtt_ms", "bandwidth_mbps", "loss_pct", "transfer_bytes")


def describe_plan(
    sweep: Sweep, arms: Mapping[str, PreparedArm], engine: str, lanes: int | None = None
) -> str:
    arm_rows = [["arm", "chain_bytes", "settings"]]
    for name, arm in arms.items():
        settings = {"group": arm.settings.group, "signature": arm.credentials.server.signature}
        settings |= arm.settings.model_dump(mode="json", exclude_defaults=True)
        listed = " ".join(f"{key}={value}" for key, value in settings.items())
        arm_rows.append([name, str(arm.credentials.server.chain_bytes), listed])

    points = [point.columns() for point in sweep.points]
    shown = [name for name in points[0] if name in _ALWAYS_SHOWN or len({each[name] for each in points}) > 1]
    point_rows = [[*shown, "arms"]]
    for columns, names in zip(points, sweep.points.values(), strict=True):
        point_rows.append([*(_text(columns[name]) for name in shown), ", ".join(names)])
    fixed = " ".join(f"{name}={_text(value)}" for name, value in points[0].items() if name not in shown)

    serial_s, wall_s = _times(sweep, arms, engine != "virtual", lanes)
    most = (
        f"up to {sweep.samples:,} samples (precision {sweep.precision_pct:g}%)" if sweep.precision_pct else ""
    )
    return "\n\n".join(
        [
            _aligned(arm_rows),
            _aligned(point_rows),
            f"Everywhere: {fixed} timeout_s={sweep.timeout_s:g} baseline={sweep.baseline}",
            f"{sweep.name}: {sweep.cells:,} cells of {most or f'{sweep.samples:,} samples'}, "
            f"{sweep.cells * sweep.samples:,} samples in all.\n"
            f"Estimated time: about {duration(wall_s)} on the {engine} engine; "
            f"{duration(serial_s)} if run one after another.",
        ]
    )


def virtual_saves_s(sweep: Sweep, arms: Mapping[str, PreparedArm], lanes: int | None) -> float:
    return _times(sweep, arms, True, lanes)[1] - _times(sweep, arms, False, lanes)[1]


def _times(
    sweep: Sweep, arms: Mapping[str, PreparedArm], real_time: bool, lanes: int | None
) -> tuple[float, float]:
    costs = [
        estimate(point.link, arms[name], point.transfer_bytes, sweep.timeout_s)
        for point, names in sweep.points.items()
        for name in names
    ]
    cores = len(os.sched_getaffinity(0))
    slots = cores * LANES_A_CORE if real_time else cores
    wall_s = sweep.samples * sum(cost.wall_s(real_time) for cost in costs) / min(slots, lanes or slots)
    if real_time:
        paced_s = sweep.samples * len(costs) / _CONNECTIONS_A_CORE_S / cores
        wall_s = max(wall_s, paced_s) + max(cost.lane_s for cost in costs)
    return sweep.samples * sum(cost.ttlb_s for cost in costs), _START_S + wall_s


def _text(value: object) -> str:
    return "none" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def _aligned(rows: list[list[str]]) -> str:
    """rich's tables take seconds for thousands of rows, and cut wide ones."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
