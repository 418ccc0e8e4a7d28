"""A sweep, resolved: arms, points, and how many samples to take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lastbyte.experiments.definition.grid import check_cell_count
from lastbyte.experiments.definition.population import Mixture
from lastbyte.experiments.definition.presets import LINKS
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError
from lastbyte.schema.limits import Limit
from lastbyte.schema.publication import Publication
from lastbyte.schema.publication_tables import Cells, parse_publication
from lastbyte.schema.sampling import Sampling

MAX_TOTAL_SAMPLES = 100_000_000
_TYPICAL_ROUNDS = 200


@dataclass(frozen=True, kw_only=True)
class Sweep(Sampling):
    name: str
    baseline: str
    arms: Mapping[str, Arm]
    points: Mapping[Conditions, tuple[str, ...]]  # the arms that run at each
    mixture: Mixture | None = None  # in place of points
    limits: tuple[Limit, ...] = ()  # a point stops once these are decided
    published: Mapping[str, object] = field(default_factory=dict)  # [paper] and [[published]], as typed
    source: str | None = None  # a shipped sweep's name
    text: str | None = field(default=None, compare=False)  # of the user's file

    def __post_init__(self) -> None:
        check_cell_count(self.cells)
        if (total := self.cells * self.samples) > MAX_TOTAL_SAMPLES:
            raise InputError(
                f"samples: {total:,} in all are past the limit of {MAX_TOTAL_SAMPLES:,}: use fewer"
            )

    @property
    def series(self) -> Mapping[Conditions | None, tuple[str, ...]]:
        """Its points, as a manifest lists them: None stands for conditions that each round draws."""
        series: dict[Any, tuple[str, ...]] = {None: tuple(self.arms)} if self.mixture else dict(self.points)
        return series

    @property
    def cells(self) -> int:
        return sum(map(len, self.series.values()))

    def publication(self, points: Sequence[Conditions | None]) -> Publication | None:
        """`points` are those of its manifest, which may have an earlier sweep's too."""
        own = self.series
        cells = {place: (point, own[point]) for place, point in enumerate(points) if point in own}
        return parse_publication(self.published, Cells(cells, self.baseline, LINKS, self.arms))

    def draw(self, point: Conditions | None, seed: int, number: int) -> tuple[str | None, Conditions]:
        """The population and the conditions of a round."""
        if point:
            return None, point
        assert self.mixture
        return self.mixture.draw(seed, number)

    def typical(self, point: Conditions | None) -> list[Conditions]:
        """Equally likely conditions of its rounds, for estimates."""
        return [self.draw(point, 0, number)[1] for number in range(1 if point else _TYPICAL_ROUNDS)]

    def met_by_other_programs(self) -> Iterator[tuple[str, Conditions]]:
        if any(arm.runs_other_programs for arm in self.arms.values()):
            yield from (each for each in self.conditions_met() if self.arms[each[0]].runs_other_programs)

    def conditions_met(self) -> Iterator[tuple[str, Conditions]]:
        """By each arm, at each of its points or at the extremes of its populations."""
        extremes = dict.fromkeys(self.mixture.extremes if self.mixture else (), tuple(self.arms))
        for conditions, names in {**self.points, **extremes}.items():
            for name in names:
                yield name, self.arms[name].meeting(conditions)
