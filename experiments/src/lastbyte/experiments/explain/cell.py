"""Which point and arms to explain."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from lastbyte.experiments.definition.defaults import DEFAULT_GRID, default_arms
from lastbyte.experiments.definition.file import load_sweep, parse_sweep
from lastbyte.experiments.definition.model import Sweep
from lastbyte.schema.conditions import CONDITIONS, Conditions
from lastbyte.schema.errors import InputError, located
from lastbyte.schema.names import match_name

MAX_ARMS = 6
MAX_TRANSFER_BYTES = 32 * 2**20


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _with_value(points: Sequence[Conditions], key: str, typed: str) -> list[Conditions]:
    setting = CONDITIONS[key]
    with located(_flag(key)):
        wanted = {setting.column: setting.kind.parse(typed)}
        if matches := [point for point in points if Conditions.of(**vars(point) | wanted) == point]:
            return matches
        values = dict.fromkeys(setting.spell(getattr(point, setting.column)) for point in points)
        raise InputError(
            f"no cell that fits the other flags has {typed}: pick from {', '.join(values)}, "
            "or add a grid to the sweep"
        )


def choose_cell(
    source: str | None,
    flags: Mapping[str, str | list[str]],
    arm_names: Sequence[str],
    chain: Mapping[str, object],
    sampling: Mapping[str, object],
    notify: Callable[[str], None],
) -> Sweep:
    """A sweep of one point: the first in `source` that fits the flags, or else the one that they describe."""
    for name, values in flags.items():
        if isinstance(values, list):
            raise InputError(f"{_flag(name)} is given {len(values)} times, but one link is shown: keep one")
    if source is None:
        tables = {"arms": default_arms(chain), "grid": {**DEFAULT_GRID, **flags}}
        sweep = parse_sweep(tables, overrides=sampling)
    elif chain:
        key = next(iter(chain))
        raise InputError(
            f"{_flag(key)} cannot change a sweep's arms: leave one out, or set `{key}` in the sweep"
        )
    else:
        sweep = load_sweep(source, **sampling)

    with located("--arm"):
        arms = tuple(dict.fromkeys(match_name(name, sweep.arms, "arm") for name in arm_names))
        points = [point for point, running in sweep.points.items() if set(arms) <= set(running)]
        if not points:
            raise InputError("no grid of the sweep runs these arms together: name fewer")
    for name, typed in flags.items():
        points = _with_value(points, name, str(typed))
    point, arms = points[0], arms or sweep.points[points[0]]
    if len(arms) > MAX_ARMS:
        raise InputError(f"a picture holds {MAX_ARMS} arms at most: pick with --arm from {', '.join(arms)}")
    if point.transfer_bytes > MAX_TRANSFER_BYTES:
        raise InputError("transfer is past the limit for a timeline: use at most 32 MiB")
    if varying := [
        _flag(key)
        for key, each in CONDITIONS.items()
        if len({getattr(one, each.column) for one in points}) > 1
    ]:
        notify(f"Showing the first of {len(points):,} links and sizes. To pick another: {', '.join(varying)}")
    return replace(sweep, baseline=arms[0], arms={arm: sweep.arms[arm] for arm in arms}, points={point: arms})
