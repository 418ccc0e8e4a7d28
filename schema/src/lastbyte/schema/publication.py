"""What a paper published, tied to the cells of a sweep."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

from lastbyte.schema.band import Band, Unit
from lastbyte.schema.conditions import CONDITIONS

Quantity = Literal["time", "increase", "added", "ratio"]
Metric = Literal["ttlb", "handshake", "ttfb"]
Combination = Literal["pooled", "largest"]

UNITS: dict[Quantity, Unit] = {"time": " ms", "increase": "%", "added": " ms", "ratio": "x"}
BARS, DISTRIBUTION = "bars", "distribution"


@dataclass(frozen=True, kw_only=True)
class Statistic:
    """What is computed from an arm's samples, at any percentile."""

    quantity: Quantity
    metric: Metric
    baseline: str  # the arm that all but a time is measured from
    versus: str | None  # of a ratio, the arm whose added time is the divisor
    combine: Combination | None  # how several points give one value

    @property
    def other_arms(self) -> list[str]:
        return [] if self.quantity == "time" else [self.baseline, *filter(None, [self.versus])]


@dataclass(frozen=True, kw_only=True)
class PublishedValue:
    source: str
    arm: str
    points: tuple[int, ...]  # their places in the manifest
    statistic: Statistic
    percent: float
    typed: str

    @property
    def band(self) -> Band:
        return Band.parse(self.typed, UNITS[self.statistic.quantity])


@dataclass(frozen=True, kw_only=True)
class Exhibit:
    """One figure or table of the paper: its values, and the cells from which a report redraws it."""

    source: str
    note: str | None
    plot: str  # BARS, DISTRIBUTION, or the key of the condition to draw against
    statistic: Statistic
    percents: tuple[float, ...]
    cells: tuple[tuple[int, str], ...]  # a point and an arm
    values: tuple[PublishedValue, ...]

    def needed_cells(self) -> set[tuple[int, str]]:
        drawn = {(point, one) for point, arm in self.cells for one in (arm, *self.statistic.other_arms)}
        return drawn.union(
            *(product(one.points, [one.arm, *one.statistic.other_arms]) for one in self.values)
        )

    def is_whole(self) -> bool:
        """Of one that was stored. Raises InputError if a value cannot be read."""
        return (
            all(value.points and value.band for value in self.values)
            and all(0 < percent < 100 for percent in (*self.percents, *(one.percent for one in self.values)))
            and bool(self.cells and self.percents)
            and self.plot in (BARS, DISTRIBUTION, *CONDITIONS)
            and self.statistic.quantity != "ratio"
        )


@dataclass(frozen=True, kw_only=True)
class Publication:
    authors: str | None
    citation: str | None
    note: str | None
    exhibits: tuple[Exhibit, ...]
