"""A sweep, resolved: arms, points, and how many samples to take."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lastbyte.experiments.arm import Arm
from lastbyte.experiments.errors import InputError
from lastbyte.experiments.sweep.grid import Point, check_cell_count

MAX_TOTAL_SAMPLES = 100_000_000


@dataclass(frozen=True, kw_only=True)
class Sweep:
    name: str
    samples: int  # a cell; the most, with `precision_pct`
    baseline: str
    timeout_s: float
    precision_pct: float | None
    arms: Mapping[str, Arm]
    points: Mapping[Point, tuple[str, ...]]  # the arms that run at each
    source: str | None = None  # a shipped sweep's name
    text: str | None = field(default=None, compare=False)  # of the user's file

    def __post_init__(self) -> None:
        check_cell_count(self.cells)
        if (total := self.cells * self.samples) > MAX_TOTAL_SAMPLES:
            raise InputError(
                f"samples: {total:,} in all are past the limit of {MAX_TOTAL_SAMPLES:,}: use fewer"
            )

    @property
    def cells(self) -> int:
        return sum(map(len, self.points.values()))
