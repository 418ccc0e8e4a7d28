"""Reading a sweep from its TOML file, or from the same tables built in Python."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from lastbyte.experiments.definition.grid import as_list, check_cell_count, expand
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.definition.population import parse_mixture
from lastbyte.experiments.definition.presets import LINK_KEYS
from lastbyte.experiments.definition.transports import check_transports, without_repeats
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError, located
from lastbyte.schema.names import MAX_NAME_LENGTH, label, match_keys, match_name
from lastbyte.schema.sampling import SAMPLING
from lastbyte.schema.setting import parse_values
from lastbyte.schema.spelling import path_text

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.with_name("sweeps").glob("*.toml"))}
MAX_FILE_BYTES = 2**20
MAX_ARMS = 200
_PUBLICATION_KEYS = ("paper", "published")


def load_sweep(source: str | Path, *, defaults: Mapping[str, object] = {}, **overrides: object) -> Sweep:
    """Read a file, or the shipped sweep of that name. `overrides` that are not None replace its keys.

    `defaults` stand in for keys that it lacks.
    """
    path, shipped = Path(source), False
    # A result folder may well share a shipped sweep's name.
    if not path.exists() or path.is_dir():
        if str(source).casefold() not in SHIPPED:
            raise InputError(f"{source} is not a file: name a sweep file, or one of {', '.join(SHIPPED)}")
        path, shipped = SHIPPED[str(source).casefold()], True
    with located(source):
        text = _read_text(path)
        sweep = parse_sweep(
            _parse_toml(text),
            name=path_text(path.stem),
            folder=path.parent,
            overrides=overrides,
            defaults=defaults,
        )
    return replace(sweep, source=path.stem) if shipped else replace(sweep, text=text)


def as_sweep(sweep: str | Path | Mapping[str, Any] | Sweep, **overrides: object) -> Sweep:
    """From any of the forms that a Python caller may give."""
    if isinstance(sweep, Sweep):
        return replace(sweep, **parse_values(SAMPLING, overrides))
    if isinstance(sweep, Mapping):
        return parse_sweep(sweep, overrides=overrides)
    if not isinstance(sweep, str | PathLike):
        raise InputError(f"{sweep!r} is no sweep: give a file, a shipped sweep's name, or a dict")
    return load_sweep(sweep, defaults={}, **overrides)


def read_tables(path: Path) -> dict[str, Any]:
    return _parse_toml(_read_text(path))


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
    population_folder: Path | None = None,
    overrides: Mapping[str, object] | None = None,
    defaults: Mapping[str, object] = {},
    changes: Mapping[str, object] = {},
) -> Sweep:
    """Check a sweep's tables. `changes` apply to every population.

    Paths are relative to `folder`, or to `population_folder` for populations that another file gave.
    """
    given = {**defaults} | match_keys(
        dict(tables), ["name", "arms", "grid", "population", "baseline", *_PUBLICATION_KEYS, *SAMPLING]
    )
    given |= {key: value for key, value in (overrides or {}).items() if value is not None}
    sampling = parse_values(SAMPLING, given)
    arms = _parse_arms(given.get("arms"), folder)
    if "population" in given and "grid" in given:
        raise InputError("a population stands in place of the grids: keep one or the other")
    if isinstance(given.get("population"), str):
        with located("population"):
            given["population"] = read_tables(SHIPPED[match_name(given["population"], ["web"], "value")])[
                "population"
            ]
    mixture = (
        parse_mixture(given["population"], population_folder or folder, changes)
        if "population" in given
        else None
    )
    points = {} if mixture else _parse_grids(given.get("grid"), list(arms))
    running = {arm for at_point in points.values() for arm in at_point}
    if points and (idle := [arm for arm in arms if arm not in running]):
        raise InputError(f"arms.{idle[0]} is in no grid: add it to a grid's arms, or remove it")
    check_transports(arms, dict.fromkeys(mixture.extremes, tuple(arms)) if mixture else points)
    points = without_repeats(arms, points)
    with located("baseline"):
        baseline = match_name(given.get("baseline", next(iter(arms))), arms, "arm")
    with located("name"):
        name = label(given.get("name", name[:MAX_NAME_LENGTH]))
    published = {key: given[key] for key in _PUBLICATION_KEYS if key in given}
    sweep = Sweep(
        name=name,
        baseline=baseline,
        arms=arms,
        points=points,
        mixture=mixture,
        published=published,
        **sampling,
    )
    sweep.publication(list(sweep.series))  # refuses a wrong value before anything runs
    return sweep


def _parse_arms(tables: object, folder: Path) -> dict[str, Arm]:
    if not tables or not isinstance(tables, dict):
        raise InputError("arms: give at least one, each as a table with its name, such as [arms.classical]")
    if len(tables) > MAX_ARMS:
        raise InputError(f"arms: {len(tables):,} are past the limit of {MAX_ARMS}: split the sweep")
    arms = {}
    for name, table in tables.items():
        with located("arms"):
            label(name)
        with located(f"arms.{name}"):
            if isinstance(table, dict) and (inner := [key for key in table if isinstance(table[key], dict)]):
                raise InputError(f'a name with a dot needs quotes: write [arms."{name}.{inner[0]}"]')
            arms[name] = Arm.parse(table, folder)
    return arms


def _parse_grids(tables: object, arms: list[str]) -> dict[Conditions, tuple[str, ...]]:
    if not tables:
        raise InputError(
            "grid is missing: add a [[grid]] table with rtt, bandwidth and transfer, or a [[population]]"
        )
    grids = as_list(tables)
    points: dict[Conditions, tuple[str, ...]] = {}
    listed_cells = 0
    for number, table in enumerate(grids, start=1):
        with located(f"grid {number}" if len(grids) > 1 else "grid"):
            grid = match_keys(table, [*LINK_KEYS, "arms"])
            with located("arms"):
                chosen = {match_name(arm, arms, "arm") for arm in as_list(grid.get("arms", arms))}
            expanded = expand(grid, len(chosen))
            listed_cells += len(expanded) * len(chosen)
            check_cell_count(listed_cells)
        for point in expanded:
            earlier = points.get(point, ())
            points[point] = tuple(arm for arm in arms if arm in chosen or arm in earlier)
    return points
