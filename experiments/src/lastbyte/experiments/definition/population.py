"""Populations: where each round draws its conditions from, in place of a grid."""

import bisect
import hashlib
import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lastbyte.experiments.definition.distributions import (
    Distribution,
    added_up,
    parse_distribution,
    parse_shares,
)
from lastbyte.experiments.definition.grid import as_list, checked
from lastbyte.experiments.definition.presets import LINK_KEYS, LINKS, with_link
from lastbyte.schema import kinds
from lastbyte.schema.conditions import BY_COLUMN, CONDITIONS, Conditions
from lastbyte.schema.errors import InputError, located
from lastbyte.schema.names import ALL, label, match_keys
from lastbyte.schema.spelling import counted, path_text

if TYPE_CHECKING:
    from lastbyte.experiments.definition.connections import ConnectionTable

MAX_POPULATIONS = 100
MAX_EXTREMES = 100_000
_USUAL_QUEUE = parse_distribution(CONDITIONS["queue"].kind, "bdp")


@dataclass(frozen=True)
class Population:
    name: str
    share_pct: float
    note: str | None
    distributions: Mapping[str, Distribution]  # by column
    table: "ConnectionTable | None"

    def draw(self, chance: random.Random) -> Conditions:
        drawn = {column: each.draw(chance.random()) for column, each in self.distributions.items()}
        return _conditions(drawn, self.table.draw(chance.random()) if self.table else {})

    def extremes(self) -> Iterator[tuple[str, Conditions]]:
        """Connections that stand for all that it can draw, each with its place in the user's file."""
        rows = self.table.extremes() if self.table else {"": {}}
        corners = [each.extremes for each in self.distributions.values()]
        if len(rows) * math.prod(map(len, corners)) > MAX_EXTREMES:
            raise InputError("it has too many combinations to check: split it, or list them in a file")
        for (place, row), corner in itertools.product(rows.items(), itertools.product(*corners)):
            with located(place or None):
                yield place, _conditions(dict(zip(self.distributions, corner, strict=True)), row)

    @property
    def in_words(self) -> dict[str, str]:
        words = {
            key: drawn.words
            for key, each in LINK_KEYS.items()
            if (drawn := self.distributions.get(each.column))
        }
        if self.table:
            for key in (BY_COLUMN[column].key for column in self.table.columns):
                words[key] = f"from {self.table.name}" + (f", else {words[key]}" if key in words else "")
        return {"queue": _USUAL_QUEUE.words} | words if self._has_usual_queue() else words

    @property
    def fingerprint(self) -> str:
        facts = (self.name, self.share_pct, self.distributions, self.table and self.table.digest)
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def _has_usual_queue(self) -> bool:
        units = self.distributions.get("loss_unit")
        return "queue_bytes" not in self.distributions and not (units and "gso" in units.values)


def _conditions(drawn: dict[str, Any], row: Mapping[str, Any]) -> Conditions:
    """A file's row wins. An empty cell in it, which is None, gives way to a key and then to the default."""
    columns = with_link(drawn | {column: value for column, value in row.items() if value is not None})
    # A finite queue cannot hold whole send buffers.
    if "queue_bytes" not in row and columns.get("loss_unit") != "gso":
        columns.setdefault("queue_bytes", _USUAL_QUEUE.draw(0))
    return Conditions.of(**columns)


@dataclass(frozen=True)
class Mixture:
    """All of a sweep's populations."""

    populations: tuple[Population, ...]
    extremes: tuple[Conditions, ...]

    def draw(self, seed: int, number: int) -> tuple[str, Conditions]:
        """The population and the conditions of a round. Rounds are independent of one another."""
        chance = random.Random(f"{seed} {number}")
        population = self.populations[bisect.bisect(self._bounds, chance.random())]
        return population.name, population.draw(chance)

    @property
    def tables(self) -> list["ConnectionTable"]:
        return [each.table for each in self.populations if each.table]

    @cached_property
    def _bounds(self) -> tuple[float, ...]:
        return added_up([each.share_pct for each in self.populations])


def parse_mixture(tables: object, folder: Path, changes: Mapping[str, object] = {}) -> Mixture:
    """`changes` are keys that replace those of every population, and the same columns of its file."""
    with located("population"):
        listed = as_list(tables)
        if len(listed) > MAX_POPULATIONS:
            raise InputError(f"{len(listed):,} are past the limit of {MAX_POPULATIONS}: list them in a file")
        typed = [match_keys(table, ["name", "share", "note", "file", *LINK_KEYS]) for table in listed]
        shares = _shares([table.get("share") for table in typed])
    populations: list[Population] = []
    extremes: dict[Conditions, None] = {}
    for number, (table, share) in enumerate(zip(typed, shares, strict=True), start=1):
        with located(f"population {number}" if len(typed) > 1 else "population"):
            population = _parse_population(table, f"population {number}", share, folder, changes)
            if population.name in (each.name for each in populations):
                raise InputError(f"the name {population.name!r} is taken: give each its own")
            populations.append(population)
            for place, conditions in population.extremes():
                with located(f"{place}{', with ' if place else 'it can draw '}{conditions}"):
                    extremes[checked(conditions)] = None
                if conditions.metrics_cache:
                    raise InputError("metrics_cache would carry one user's path over to the next: use a grid")
    return Mixture(tuple(populations), tuple(extremes))


def _shares(typed: Sequence[object]) -> list[float]:
    if all(share is None for share in typed):
        return [100 / len(typed)] * len(typed)
    with located("share"):
        if None in typed:
            raise InputError("give every population one, or none for equal shares")
        return parse_shares(typed)


def _parse_population(
    typed: Mapping[str, object],
    default_name: str,
    share_pct: float,
    folder: Path,
    changes: Mapping[str, object],
) -> Population:
    distributions = {}
    for key, each in LINK_KEYS.items():
        if (value := changes.get(key, typed.get(key))) is not None:
            with located(key):
                distributions[each.column] = parse_distribution(each.kind, value)
    population = Population(default_name, share_pct, None, distributions, None)
    if "file" in typed:
        from lastbyte.experiments.definition.connections import read_connections  # slow to import

        with located("file"):
            path = folder / kinds.FILE.parse(typed["file"])
        table = read_connections(path, {CONDITIONS[key].column for key in changes if key in CONDITIONS})
        population = replace(population, table=table, name=path_text(path.stem)[:100])
    with located("name"):
        if (name := label(typed.get("name", population.name))).casefold() == ALL:
            raise InputError(f"{name!r} stands for all populations together: give another name")
    _check_complete(population)
    note = " ".join(str(typed.get("note", "")).split())
    if note and changes:
        note += f" Changed from that: {', '.join(changes)}."
    return replace(population, name=name, note=note or None)


def _check_complete(population: Population) -> None:
    table, links = population.table, population.distributions.get("link")
    for key, each in CONDITIONS.items():
        named = links and all(key in LINKS[str(name)] for name in links.values)
        if not each.required or named or each.column in population.distributions:
            continue
        if not table:
            raise InputError(f"{key} is missing: give it as a key, or in a file")
        if each.column not in table.columns:
            raise InputError(
                f"{table.name} has no column {each.column}: add it, or give {key} for all of its rows"
            )
        if empty := table.empty_lines(each.column):
            raise InputError(
                f"{table.name}: {each.column} is empty in {counted(len(empty), 'row')}, "
                f"first on line {empty[0]:,}: fill it in, or give {key} for those rows"
            )
