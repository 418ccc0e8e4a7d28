"""A sweep, resolved: arms, points, and how many samples to take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from lastbyte.experiments.definition.grid import check_cell_count
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError
from lastbyte.schema.sampling import Sampling

MAX_TOTAL_SAMPLES = 100_000_000


@dataclass(frozen=True, kw_only=True)
class Sweep(Sampling):
    name: str
    baseline: str
    arms: Mapping[str, Arm]
    points: Mapping[Conditions, tuple[str, ...]]  # the arms that run at each
    source: str | None = None  # a shipped sweep's name
    text: str | None = field(default=None, compare=False)  # of the user's file

    def __post_init__(self) -> None:
        check_cell_count(self.cells)
        if (total := self.cells * self.samples) > MAX_TOTAL_SAMPLES:
            raise InputError(
                f"samples: {total:,} in all are past the limit of {MAX_TOTAL_SAMPLES:,}: use fewer"
            )

    def conditions_met(self) -> Iterator[tuple[str, Conditions]]:
        """By each arm, at each of its points."""
        for conditions, names in self.points.items():
            for name in names:
                yield name, self.arms[name].meeting(conditions)

    @property
    def cells(self) -> int:
        return sum(map(len, self.points.values()))
