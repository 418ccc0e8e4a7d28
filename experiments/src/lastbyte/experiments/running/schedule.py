"""Which samples are still wanted, and in which blocks they run."""

import hashlib
import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lastbyte.analysis.columns import POINT_COLUMNS
from lastbyte.analysis.precision import next_target
from lastbyte.experiments.block import MAX_BLOCK_SAMPLES, Block, PreparedArm, Sample
from lastbyte.experiments.running.estimate import estimate
from lastbyte.experiments.sweep.grid import Point
from lastbyte.experiments.sweep.model import Sweep
from lastbyte.netem.pacing import CPU_S_A_JOB

# Long blocks spread their set-up thinly; short ones lose little to a crash and end a run evenly.
_BLOCK_WALL_S = {True: (0.5, 25.0), False: (0.5, 5.0)}  # by `real_time`
_BLOCKS_A_SLOT = {True: 5, False: 2}
_SLOW_ROUND_S = 10.0


class _Series:
    """The samples of one point. They run in rounds: one of each arm, the first arm taking turns."""

    def __init__(self, sweep: Sweep, point: Point, wall_s: Mapping[str, float], seed: int) -> None:
        self.sweep, self.point, self.wall_s = sweep, point, wall_s
        self.round_s = sum(wall_s.values())
        self.seed = f"{seed} {point}"
        self.done = {arm: bytearray(sweep.samples) for arm in wall_s}
        self.ttlb_ms = {arm: np.zeros(sweep.samples) for arm in wall_s} if sweep.precision_pct else {}
        self.target = 0  # rounds wanted so far
        self.issued = 0  # rounds handed out
        self.missing = 0  # samples below the target that are not done

    def mark(self, arm: str, index: int, ttlb_ms: float) -> None:
        self.done[arm][index] = True
        self.missing -= index < self.target
        if self.ttlb_ms:
            self.ttlb_ms[arm][index] = ttlb_ms

    def raise_target(self) -> dict[str, int]:
        """Once the target is met, decide on the next. Returns each arm's number of samples now wanted."""
        wanted: dict[str, int] = {}
        while not self.missing and (target := self._next_target()):
            wanted = {arm: done.count(False, self.target, target) for arm, done in self.done.items()}
            self.issued, self.target, self.missing = self.target, target, sum(wanted.values())
            self._skip_finished_rounds()
        return wanted

    def _skip_finished_rounds(self) -> None:
        while self.issued < self.target and all(done[self.issued] for done in self.done.values()):
            self.issued += 1

    def _next_target(self) -> int | None:
        if self.target == self.sweep.samples:
            return None
        if self.sweep.precision_pct is None:
            return self.sweep.samples
        so_far = {arm: times[: self.target] for arm, times in self.ttlb_ms.items()}
        return next_target(so_far, self.sweep.precision_pct, self.sweep.samples)

    def take_round(self) -> list[Sample]:
        index, arms = self.issued, list(self.done)
        self.issued += 1
        self._skip_finished_rounds()
        first = index % len(arms)
        return [
            Sample(arm, self.point.transfer_bytes, index, self._seed(arm, index))
            for arm in arms[first:] + arms[:first]
            if not self.done[arm][index]
        ]

    def _seed(self, arm: str, index: int) -> int:
        return int.from_bytes(hashlib.blake2b(f"{self.seed} {index} {arm}".encode()).digest()[:8]) >> 1

    def priority(self) -> float:
        """Points advance together, so drift hits all alike. Slow ones lead, lest the run wait for them."""
        return (self.issued + 1) / (1 + self.round_s / _SLOW_ROUND_S)


class Schedule:
    def __init__(
        self,
        sweep: Sweep,
        arms: Mapping[str, PreparedArm],
        saved: Iterable[pd.DataFrame],
        *,
        real_time: bool,
        seed: int,
    ) -> None:
        self._sweep, self._arms, self._real_time = sweep, arms, real_time
        self._series: dict[Point, _Series] = {}
        self._ready: list[tuple[float, int, _Series]] = []
        self._tie_breaks = itertools.count()
        self._ready_on_link: dict[Point, dict[_Series, None]] = defaultdict(dict)
        # The work of this session, grown whenever `precision` asks for more.
        self.wanted_samples, self.wanted_wall_s = 0, 0.0
        self.done_samples, self.done_wall_s = 0, 0.0

        for point, names in sweep.points.items():
            wall_s = {
                name: estimate(point.link, arms[name], point.transfer_bytes, sweep.timeout_s).wall_s(
                    real_time
                )
                for name in names
            }
            self._series[point] = _Series(sweep, point, wall_s, seed)
        for samples in saved:
            self._restore(samples)
        for series in self._series.values():
            self._advance(series)

    def next_block(self, slots: int) -> Block | None:
        """None when nothing more can start until running blocks have been recorded."""
        while self._ready and self._ready[0][2].issued == self._ready[0][2].target:
            heapq.heappop(self._ready)
        if not self._ready:
            return None
        leader = heapq.heappop(self._ready)[2]
        samples = self._fill(leader, self._block_wall_s(slots))
        self._offer(leader)
        return Block(
            link=leader.point.link,
            client_slowdown=leader.point.client_slowdown,
            server_slowdown=leader.point.server_slowdown,
            timeout_s=self._sweep.timeout_s,
            arms={name: self._arms[name] for name in dict.fromkeys(sample.arm for sample in samples)},
            samples=tuple(samples),
        )

    def record(self, block: Block, measured: Iterable[tuple[Sample, Mapping[str, Any]]]) -> None:
        touched: dict[int, _Series] = {}
        for sample, values in measured:
            if (series := touched.get(sample.transfer_bytes)) is None:
                series = touched[sample.transfer_bytes] = self._series[point_of(block, sample.transfer_bytes)]
            series.mark(sample.arm, sample.index, values["ttlb_ms"] if values["status"] == "ok" else math.inf)
            self.done_samples += 1
            self.done_wall_s += series.wall_s[sample.arm]
        for series in touched.values():
            self._advance(series)

    def _block_wall_s(self, slots: int) -> float:
        shortest_s, longest_s = _BLOCK_WALL_S[self._real_time]
        left_s = self.wanted_wall_s - self.done_wall_s
        if self._real_time:
            # Lanes are set up one after another: this balances that wait against a block's own length.
            shortest_s = max(shortest_s, math.sqrt(max(left_s, 0) * CPU_S_A_JOB))
        return min(max(left_s / slots / _BLOCKS_A_SLOT[self._real_time], shortest_s), longest_s)

    def _fill(self, leader: _Series, wall_s: float) -> list[Sample]:
        """Whole rounds of `leader`, then of other transfer sizes on its link."""
        on_link = self._ready_on_link[replace(leader.point, transfer_bytes=0)]
        samples: list[Sample] = []
        series: _Series | None = leader
        while series and (not samples or series.round_s <= wall_s):
            if len(samples) + len(series.done) > MAX_BLOCK_SAMPLES:
                break
            samples += series.take_round()
            wall_s -= series.round_s
            if series.issued == series.target:
                del on_link[series]
                series = next(iter(on_link), None)
        return samples

    def _advance(self, series: _Series) -> None:
        if wanted := series.raise_target():
            self.wanted_samples += sum(wanted.values())
            self.wanted_wall_s += sum(count * series.wall_s[arm] for arm, count in wanted.items())
            self._offer(series)

    def _offer(self, series: _Series) -> None:
        if series.issued < series.target:
            heapq.heappush(self._ready, (series.priority(), next(self._tie_breaks), series))
            self._ready_on_link[replace(series.point, transfer_bytes=0)][series] = None

    def _restore(self, samples: pd.DataFrame) -> None:
        samples = samples[samples["sample"] < self._sweep.samples]
        arms, indices = samples["arm"].tolist(), samples["sample"].tolist()
        times_ms = samples["ttlb_ms"].where(samples["status"] == "ok", math.inf).tolist()
        for point, rows in _rows_by_point(samples):
            if series := self._series.get(point):
                for row in rows:
                    if arms[row] in series.done:
                        series.mark(arms[row], indices[row], times_ms[row])


def count_by_cell(saved: Iterable[pd.DataFrame]) -> Counter[tuple[Point, str]]:
    counts: Counter[tuple[Point, str]] = Counter()
    for samples in saved:
        arms = samples["arm"].tolist()
        for point, rows in _rows_by_point(samples):
            counts.update({(point, arm): count for arm, count in Counter(arms[row] for row in rows).items()})
    return counts


def _rows_by_point(samples: pd.DataFrame) -> Iterator[tuple[Point, list[int]]]:
    groups = samples.groupby(list(POINT_COLUMNS), observed=True, dropna=False).ngroup()
    for rows in groups.groupby(groups).indices.values():
        columns = samples.iloc[rows[0]][list(POINT_COLUMNS)].items()
        point = Point.from_columns({str(name): None if pd.isna(value) else value for name, value in columns})
        yield point, list(map(int, rows))


def point_of(block: Block, transfer_bytes: int) -> Point:
    return Point(
        link=block.link,
        transfer_bytes=transfer_bytes,
        client_slowdown=block.client_slowdown,
        server_slowdown=block.server_slowdown,
    )
