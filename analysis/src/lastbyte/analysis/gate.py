"""Decides whether arms stay within limits, on as few rounds as that takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from lastbyte.analysis.intervals import Estimate, Times, paired_added_ms, paired_increase_pct
from lastbyte.analysis.precision import looks, stopping_tail
from lastbyte.schema.limits import Limit


@dataclass(frozen=True)
class Ruling:
    arm: str
    limit: Limit
    change: Estimate  # in the limit's unit
    rounds: int

    @property
    def outcome(self) -> Literal["within", "over", "undecided"]:
        most = self.limit.most
        return "over" if self.change.low > most else "within" if self.change.high <= most else "undecided"


@dataclass(frozen=True)
class Gate:
    """The chance of a wrong ruling is shared among all looks, arms, points and limits."""

    limits: Sequence[Limit]
    baseline: str
    most_rounds: int
    compared_cells: int  # in the whole sweep

    def rulings(self, times_ms: Mapping[str, Times]) -> list[Ruling]:
        """Of one point, from its arms' times by round. Each stands as it was first decided."""
        rounds = min(map(len, times_ms.values()))
        counts = [count for count in looks(self.most_rounds) if count <= rounds] or [0]
        return [
            self._first_decided(arm, limit, times, times_ms[self.baseline], counts)
            for arm, times in times_ms.items()
            if arm != self.baseline
            for limit in self.limits
        ]

    def next_target(self, times_ms: Mapping[str, Times]) -> int | None:
        """The count of rounds that a point is to reach next, or None to stop."""
        rounds = min(map(len, times_ms.values()))
        if rounds and all(each.outcome != "undecided" for each in self.rulings(times_ms)):
            return None
        return next((count for count in looks(self.most_rounds) if count > rounds), None)

    def _first_decided(
        self, arm: str, limit: Limit, times: Times, baseline: Times, counts: list[int]
    ) -> Ruling:
        tail = stopping_tail(self.most_rounds) / (self.compared_cells * len(self.limits))
        change = paired_increase_pct if limit.in_percent else paired_added_ms
        for count in counts:
            ruling = Ruling(arm, limit, change(times[:count], baseline[:count], limit.percent, tail), count)
            if ruling.outcome != "undecided":
                break
        return ruling
