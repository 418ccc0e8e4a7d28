"""Which point and arms to explain."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lastbyte.experiments.errors import InputError
from lastbyte.experiments.sweep.defaults import DEFAULT_GRID, default_arms
from lastbyte.experiments.sweep.file import load_sweep, parse_sweep
from lastbyte.experiments.sweep.grid import Point
from lastbyte.experiments.sweep.keys import GRID_KEYS, queue_parser
from lastbyte.experiments.sweep.model import Sweep
from lastbyte.experiments.sweep.names import located, match_name

MAX_ARMS = 6
MAX_TRANSFER_BYTES = 32 * 2**20


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _value(point: Point, name: str) -> object:
    return point.columns()[GRID_KEYS[name].column]


def _with_value(points: Sequence[Point], name: str, typed: str) -> list[Point]:
    def wanted(point: Point) -> object:
        return queue_parser(point.link.mtu)(typed) if name == "queue" else GRID_KEYS[name].parse(typed)

    with located(_flag(name)):
        if matches := [point for point in points if _value(point, name) == wanted(point)]:
            return matches
        values = dict.fromkeys(str(_value(point, name)).removesuffix(".0") for point in points)
        raise InputError(
            f"no cell that fits the other flags has {typed}: pick {GRID_KEYS[name].column} from "
            f"{', '.join(values)}, or add a grid to the sweep"
        )


def choose_cell(
    source: str | None,
    flags: Mapping[str, list[str]],
    arm_names: Sequence[str],
    like: Path | None,
    sent_alone: bool,
    timeout: str | None,
    notify: Callable[[str], None],
) -> Sweep:
    """A sweep of one point: the first in `source` that fits the flags, or else the one that they describe."""
    for name, values in flags.items():
        if len(values) > 1:
            raise InputError(f"{_flag(name)} is given {len(values)} times, but one link is shown: keep one")
    if source is None:
        tables = {"arms": default_arms(like, sent_alone), "grid": {**DEFAULT_GRID, **flags}}
        sweep = parse_sweep(tables, overrides={"timeout": timeout})
    elif like or sent_alone:
        key = "like" if like else "sent_alone"
        raise InputError(
            f"{_flag(key)} cannot change a sweep's arms: leave one out, or set `{key}` in the sweep"
        )
    else:
        sweep = load_sweep(source, timeout=timeout)

    with located("--arm"):
        arms = tuple(dict.fromkeys(match_name(name, sweep.arms, "arm") for name in arm_names))
        points = [point for point, running in sweep.points.items() if set(arms) <= set(running)]
        if not points:
            raise InputError("no grid of the sweep runs these arms together: name fewer")
    for name, (typed,) in flags.items():
        points = _with_value(points, name, typed)
    point, arms = points[0], arms or sweep.points[points[0]]
    if len(arms) > MAX_ARMS:
        raise InputError(f"a picture holds {MAX_ARMS} arms at most: pick with --arm from {', '.join(arms)}")
    if point.transfer_bytes > MAX_TRANSFER_BYTES:
        raise InputError("transfer is past the limit for a timeline: use at most 32 MiB")
    if varying := [_flag(name) for name in GRID_KEYS if len({_value(each, name) for each in points}) > 1]:
        notify(f"Showing the first of {len(points):,} links and sizes. To pick another: {', '.join(varying)}")
    return replace(sweep, baseline=arms[0], arms={arm: sweep.arms[arm] for arm in arms}, points={point: arms})
