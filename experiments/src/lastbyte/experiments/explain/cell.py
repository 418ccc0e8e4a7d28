"""Which round and arms to explain."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lastbyte.analysis.manifest import Manifest
from lastbyte.experiments.definition.defaults import DEFAULT_TRANSFER, default_arms, on_default_link
from lastbyte.experiments.definition.file import load_sweep, parse_sweep
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.definition.presets import LINK, LINKS
from lastbyte.experiments.rounds import Round, Trial, drawn_seed, round_seed
from lastbyte.schema.conditions import CONDITIONS, Conditions, varying_keys
from lastbyte.schema.errors import InputError, located
from lastbyte.schema.names import match_name

MAX_ARMS = 6
MAX_TRANSFER_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Scene:
    """One round."""

    sweep: Sweep
    trials: list[Trial]
    earlier: Manifest | None = None  # of the run that it is replayed from
    stored_ms: Mapping[str, float | None] = field(default_factory=dict)  # each arm's time in that run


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


def single_values(flags: Mapping[str, Any]) -> dict[str, str]:
    for key, values in flags.items():
        if isinstance(values, list):
            raise InputError(f"{_flag(key)} is given {len(values)} times, but one link is shown: keep one")
    return dict(flags)


def pick_arms(typed: Sequence[str], arms: Collection[str]) -> tuple[str, ...]:
    with located("--arm"):
        return tuple(dict.fromkeys(match_name(name, arms, "arm") for name in typed))


def pick_points(
    points: Mapping[Conditions, Sequence[str]], flags: Mapping[str, str], arms: Sequence[str]
) -> tuple[list[Conditions], list[str]]:
    """Those that fit, and the flags that would tell them apart."""
    if not (fitting := [point for point, running in points.items() if set(arms) <= set(running)]):
        raise InputError("--arm: no grid of the sweep runs these arms together: name fewer")
    wanted = {**(LINKS[LINK.parse(flags["link"])] if "link" in flags else {}), **flags}
    for key in (key for key in wanted if key in CONDITIONS):
        fitting = _with_value(fitting, key, wanted[key])
    return fitting, list(map(_flag, varying_keys(fitting)))


def check_size(arms: Sequence[str], conditions: Conditions) -> None:
    if len(arms) > MAX_ARMS:
        raise InputError(f"a picture holds {MAX_ARMS} arms at most: pick with --arm from {', '.join(arms)}")
    if conditions.transfer_bytes * conditions.connections > MAX_TRANSFER_BYTES:
        shared = " over all connections" * (conditions.connections > 1)
        raise InputError(f"transfer is past the limit for a timeline: use at most 32 MiB{shared}")


def new_scene(
    source: str | None,
    flags: Mapping[str, str],
    arm_names: Sequence[str],
    chain: Mapping[str, object],
    sampling: Mapping[str, object],
    notify: Callable[[str], None],
) -> Scene:
    """At the first point in `source` that fits the flags, or else at the one that they describe."""
    if source is None:
        grid = DEFAULT_TRANSFER | on_default_link(flags)
        sweep = parse_sweep({"arms": default_arms(chain), "grid": grid}, overrides=sampling)
    elif chain:
        key = next(iter(chain))
        raise InputError(
            f"{_flag(key)} cannot change a sweep's arms: leave one out, or set `{key}` in the sweep"
        )
    else:
        sweep = load_sweep(source, defaults={}, **sampling)
    arms, point = pick_arms(arm_names, sweep.arms), None
    if sweep.mixture and flags:
        raise InputError("a population draws its own conditions: leave out the link's flags, or the sweep")
    if not sweep.mixture:
        (point, *others), varying = pick_points(sweep.points, flags, arms)
        if others:
            notify(
                f"Showing the first of {len(others) + 1:,} links and sizes. "
                f"To pick another: {', '.join(varying)}"
            )
    arms, seed = arms or sweep.series[point], drawn_seed() if sweep.seed is None else sweep.seed
    population, conditions = sweep.draw(point, seed, 0)
    check_size(arms, conditions)
    shared = Round(0, 0, round_seed(seed, conditions, 0), conditions, population)
    chosen = {name: sweep.arms[name] for name in arms}
    return Scene(
        replace(sweep, baseline=arms[0], arms=chosen, points={conditions: arms}, mixture=None, samples=1),
        [Trial(shared, name, arm.meeting(conditions)) for name, arm in chosen.items()],
    )
