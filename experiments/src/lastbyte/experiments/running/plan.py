"""What a sweep would do: its cells, and about how long they take."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from lastbyte.analysis.wording import printable
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.definition.population import Mixture
from lastbyte.experiments.drivers.other.driver import commands_of
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.experiments.running.costs import expected_times_s, saved_by_virtual_time_s
from lastbyte.experiments.running.prepare import check_programs, prepare_arms
from lastbyte.experiments.running.progress import duration
from lastbyte.experiments.running.testbed import engine_for, most_lanes
from lastbyte.netem.engines import ENGINES, choose, engine_name
from lastbyte.schema.arm import ARM_SETTINGS
from lastbyte.schema.conditions import BY_COLUMN, CONDITIONS


def describe_plan(sweep: Sweep, engine: str, lanes: int | None, notify: Callable[[str], None]) -> str:
    engine, arms = engine_name(engine), prepare_arms(sweep.arms, notify)
    check_programs(sweep, arms)
    engine = engine_for(sweep, engine)
    if engine == "auto":
        engine, _ = choose(engine, virtual_saves_s=saved_by_virtual_time_s(sweep, arms, lanes))
    kind = ENGINES[engine]
    serial_s, wall_s = expected_times_s(sweep, arms, kind.real_time, most_lanes(sweep, kind, lanes))

    arm_rows = [["arm", "chain_bytes", "settings"]]
    for name, arm in arms.items():
        arm_rows.append([name, str(arm.credentials.server.chain_bytes), ", ".join(_notable_settings(arm))])

    count = f"{sweep.samples:,} samples"
    count = f"up to {count} (precision {sweep.precision_pct:g}%)" if sweep.precision_pct else count
    return "\n\n".join(
        [
            _aligned(arm_rows),
            *describe_commands(sweep, arms),
            _populations(sweep.mixture) if sweep.mixture else _points(sweep),
            f"timeout = {sweep.timeout_s:g} s, baseline = {sweep.baseline}",
            f"{sweep.name}: {sweep.cells:,} cells of {count}, "
            f"{sweep.cells * sweep.samples:,} samples in all.\n"
            f"Estimated time: about {duration(wall_s)} on the {engine} engine; "
            f"{duration(serial_s)} if run one after another.",
        ]
    )


def describe_commands(sweep: Sweep, arms: Mapping[str, PreparedArm]) -> Iterator[str]:
    """A paragraph for each arm that runs other programs."""
    lines: dict[str, dict[str, None]] = defaultdict(dict)
    for name, met in sweep.met_by_other_programs():
        for role, command in commands_of(arms[name], met).items():
            shown = "\n    ".join(map(printable, command.split("\n")))
            lines[name][f"  {role}: {shown}"] = None
    for name, commands in lines.items():
        yield "\n".join([f"{name} runs, with sh:", *commands])


def _points(sweep: Sweep) -> str:
    points = [vars(conditions) for conditions in sweep.points]
    shown = [
        each for each in CONDITIONS.values() if each.required or len({one[each.column] for one in points}) > 1
    ]
    point_rows = [[*(each.key for each in shown), "arms"]]
    for point, names in zip(points, sweep.points.values(), strict=True):
        point_rows.append([*(each.spell(point[each.column]) for each in shown), ", ".join(names)])
    fixed = [
        f"{key} = {each.spell(points[0][each.column])}"
        for key, each in CONDITIONS.items()
        if each not in shown
    ]

    return f"{_aligned(point_rows)}\n\nEverywhere: {', '.join(fixed)}"


def _populations(mixture: Mixture) -> str:
    paragraphs = [
        "\n".join(
            [
                f"{each.name}, {each.share_pct:.3g}% of the rounds",
                *(f"  {key}: {words}" for key, words in each.in_words.items()),
            ]
        )
        for each in mixture.populations
    ]
    return "\n\n".join([*paragraphs, *map(str, mixture.tables)])


def _notable_settings(arm: PreparedArm) -> Iterator[str]:
    yield f"group = {arm.settings.group}, signature = {arm.credentials.server.signature}"
    for key, each in ARM_SETTINGS.items():
        if (
            key not in ("group", "signature", "server_command", "client_command")
            and (value := getattr(arm.settings, key)) != each.default
        ):
            yield f"{key} = {each.spell(value)}"
    for column, value in arm.settings.overrides.items():
        yield f"{BY_COLUMN[column].key} = {BY_COLUMN[column].spell(value)}"


def _aligned(rows: list[list[str]]) -> str:
    """rich's tables take seconds for thousands of rows, and cut wide ones."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
