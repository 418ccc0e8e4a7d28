"""Reading a sweep from its TOML file, or from the same tables built in Python."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lastbyte.experiments import units
from lastbyte.experiments.arm import Arm
from lastbyte.experiments.errors import InputError
from lastbyte.experiments.sweep.grid import Point, as_list, check_cell_count, expand
from lastbyte.experiments.sweep.keys import GRID_KEYS, Parser, within
from lastbyte.experiments.sweep.model import Sweep
from lastbyte.experiments.sweep.names import located, match_keys, match_name, printable

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.with_name("sweeps").glob("*.toml"))}
MAX_FILE_BYTES = 2**20
MAX_ARMS = 200
MAX_NAME_LENGTH = 100

_SETTINGS: dict[str, tuple[Parser, object]] = {
    "samples": (within(lambda value: units.whole(units.number(value)), "1", "1000000"), 100),
    "timeout": (within(units.seconds, "1 ms", "1440 min"), 120.0),
    "precision": (within(units.percent, "0.01%", "50%"), None),
}


def load_sweep(source: str | Path, **overrides: object) -> Sweep:
    """Read a file, or the shipped sweep of that name. `overrides` that are not None replace its keys."""
    path, shipped = Path(source), False
    # A result folder may well share a shipped sweep's name.
    if not path.exists() or path.is_dir():
        if str(source).casefold() not in SHIPPED:
            raise InputError(f"{source} is not a file: name a sweep file, or one of {', '.join(SHIPPED)}")
        path, shipped = SHIPPED[str(source).casefold()], True
    with located(source):
        text = _read_text(path)
        sweep = parse_sweep(
            _parse_toml(text), name=printable(path.stem), folder=path.parent, overrides=overrides
        )
    return replace(sweep, source=path.stem) if shipped else replace(sweep, text=text)


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError("the file is past the limit of 1 MiB: is it a sweep file?")
    return text


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError("lists are nested too deeply: a key takes a value or one list") from None
    except ValueError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
        raise InputError(
            f"not valid TOML: {error}\n    {line.strip()[:200]}\n"
            'Give each key once. Text and quantities go in straight quotes (rtt = "35 ms"), '
            "and true and false are in lower case."
        ) from None


def parse_sweep(
    tables: Mapping[str, Any],
    *,
    name: str = "sweep",
    folder: Path = Path(),
    overrides: Mapping[str, object] | None = None,
) -> Sweep:
    """Check a sweep's tables. Paths in them are relative to `folder`."""
    given = match_keys(dict(tables), ["name", "arms", "grid", "baseline", *_SETTINGS])
    given |= {key: value for key, value in (overrides or {}).items() if value is not None}
    settings: dict[str, Any] = {}
    for key, (parse, default) in _SETTINGS.items():
        with located(key):
            settings[key] = parse(given[key]) if key in given else default
    arms = _parse_arms(given.get("arms"), folder)
    points = _parse_grids(given.get("grid"), list(arms))
    running = {arm for at_point in points.values() for arm in at_point}
    if idle := [arm for arm in arms if arm not in running]:
        raise InputError(f"arms.{idle[0]} is in no grid: add it to a grid's arms, or remove it")
    with located("baseline"):
        baseline = match_name(given.get("baseline", next(iter(arms))), arms, "arm")
    with located("name"):
        name = _label(given.get("name", name[:MAX_NAME_LENGTH]))
    return Sweep(
        name=name,
        samples=settings["samples"],
        baseline=baseline,
        timeout_s=settings["timeout"],
        precision_pct=settings["precision"],
        arms=arms,
        points=points,
    )


def _label(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise InputError(f"write a name of 1 to {MAX_NAME_LENGTH} characters, in quotes")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise InputError(f"{name!r} holds a control character: remove it")
    return name


def _parse_arms(tables: object, folder: Path) -> dict[str, Arm]:
    if not tables or not isinstance(tables, dict):
        raise InputError("arms: give at least one, each as a table with its name, such as [arms.classical]")
    if len(tables) > MAX_ARMS:
        raise InputError(f"arms: {len(tables):,} are past the limit of {MAX_ARMS}: split the sweep")
    arms = {}
    for name, table in tables.items():
        with located("arms"):
            _label(name)
        with located(f"arms.{name}"):
            if isinstance(table, dict) and (inner := [key for key in table if isinstance(table[key], dict)]):
                raise InputError(f'a name with a dot needs quotes: write [arms."{name}.{inner[0]}"]')
            arms[name] = parse_arm(table, folder)
    return arms


def parse_arm(table: object, folder: Path) -> Arm:
    try:
        return Arm.model_validate(match_keys(table, Arm.model_fields), context={"folder": folder})
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error") or f"{first['msg']}, not {first['input']!r}"
        if isinstance(first["input"], list) and first["loc"][0] != "intermediate_signature":
            cause = "an arm takes one value, not a list: write an arm for each"
        raise InputError(": ".join(map(str, [*first["loc"][:1], cause]))) from None


def _parse_grids(tables: object, arms: list[str]) -> dict[Point, tuple[str, ...]]:
    if not tables:
        raise InputError("grid is missing: add a [[grid]] table with rtt, bandwidth and transfer")
    grids = as_list(tables)
    points: dict[Point, tuple[str, ...]] = {}
    listed_cells = 0
    for number, table in enumerate(grids, start=1):
        with located(f"grid {number}" if len(grids) > 1 else "grid"):
            grid = match_keys(table, [*GRID_KEYS, "arms"])
            with located("arms"):
                chosen = {match_name(arm, arms, "arm") for arm in as_list(grid.get("arms", arms))}
            expanded = expand(grid, len(chosen))
            listed_cells += len(expanded) * len(chosen)
            check_cell_count(listed_cells)
        for point in expanded:
            earlier = points.get(point, ())
            points[point] = tuple(arm for arm in arms if arm in chosen or arm in earlier)
    return points
