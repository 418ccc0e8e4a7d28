"""Which samples are still wanted, and in which blocks they run."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.gate import Gate
from lastbyte.analysis.precision import next_target
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.rounds import MAX_BLOCK_TRIALS, Block, Round, Sample, Trial, round_seed
from lastbyte.experiments.running.costs import mean_costs
from lastbyte.experiments.running.testbed import Testbed
from lastbyte.netem.pacing import CPU_S_A_JOB
from lastbyte.schema.conditions import Conditions

# Long blocks spread their set-up thinly; short ones lose little to a crash and end a run evenly.
_BLOCK_WALL_S = {True: (0.5, 25.0), False: (0.5, 5.0)}  # by `real_time`
_BLOCKS_A_SLOT = {True: 5, False: 2}
_SLOW_ROUND_S = 10.0
# Each arm with other programs starts its own server in each block, which costs a guest several samples' time.
_ROUNDS_A_SERVER, _LONGEST_FOR_SERVERS_S = 40, 20.0


def gate_of(sweep: Sweep) -> Gate:
    return Gate(sweep.limits, sweep.baseline, sweep.samples, sweep.cells - len(sweep.series))


class _Series:
    """The samples of one point. They run in rounds: one of each arm, the first arm taking turns."""

    def __init__(
        self, sweep: Sweep, point: int, conditions: Conditions | None, wall_s: Mapping[str, float], seed: int
    ) -> None:
        self.sweep, self.point, self.conditions, self.wall_s, self.seed = (
            sweep,
            point,
            conditions,
            wall_s,
            seed,
        )
        self.link = conditions and replace(conditions, transfer_bytes=0)
        self.round_s = sum(wall_s.values())
        self.done = {arm: bytearray(sweep.samples) for arm in wall_s}
        self.ttlb_ms = (
            {arm: np.zeros(sweep.samples) for arm in wall_s} if sweep.precision_pct or sweep.limits else {}
        )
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
        so_far = {arm: times[: self.target] for arm, times in self.ttlb_ms.items()}
        if self.sweep.limits:
            return gate_of(self.sweep).next_target(so_far)
        if self.sweep.precision_pct:
            return next_target(so_far, self.sweep.precision_pct, self.sweep.samples)
        return self.sweep.samples

    def take_round(self) -> list[Trial]:
        number, arms = self.issued, list(self.done)
        self.issued += 1
        self._skip_finished_rounds()
        population, conditions = self.sweep.draw(self.conditions, self.seed, number)
        shared = Round(self.point, number, round_seed(self.seed, conditions, number), conditions, population)
        first = number % len(arms)
        return [
            Trial(shared, arm, self.sweep.arms[arm].meeting(shared.conditions))
            for arm in arms[first:] + arms[:first]
            if not self.done[arm][number]
        ]

    def priority(self) -> float:
        """Points advance together, so drift hits all alike. Slow ones lead, lest the run wait for them."""
        return (self.issued + 1) / (1 + self.round_s / _SLOW_ROUND_S)


class Schedule:
    def __init__(
        self,
        sweep: Sweep,
        testbed: Testbed,
        seed: int,
        numbers: Mapping[Conditions | None, int] | None = None,
        saved: ResultFolder | None = None,
    ) -> None:
        """`numbers` has the points' places in a manifest, where those differ from the sweep's own."""
        self._sweep, self._arms, self._real_time = sweep, testbed.arms, testbed.platform.real_time
        self._series: dict[int, _Series] = {}
        self._ready: list[tuple[float, int, _Series]] = []
        self._tie_breaks = itertools.count()
        self._ready_on_link: dict[Conditions | None, dict[_Series, None]] = defaultdict(dict)
        # The work of this session, grown whenever `precision` asks for more.
        self.wanted_samples, self.wanted_wall_s = 0, 0.0
        self.done_samples, self.done_wall_s = 0, 0.0

        for place, (conditions, names) in enumerate(sweep.series.items()):
            point = numbers[conditions] if numbers else place
            costs = mean_costs(sweep, self._arms, conditions, names)
            wall_s = {name: cost.wall_s(self._real_time) for name, cost in costs.items()}
            self._series[point] = _Series(sweep, point, conditions, wall_s, seed)
        if saved:
            self._restore(saved)
        for series in self._series.values():
            self._advance(series)

    def next_block(self, slots: int) -> Block | None:
        """None when nothing more can start until running blocks have been recorded."""
        while self._ready and self._ready[0][2].issued == self._ready[0][2].target:
            heapq.heappop(self._ready)
        if not self._ready:
            return None
        leader = heapq.heappop(self._ready)[2]
        trials = self._fill(leader, max(self._block_wall_s(slots), self._worth_its_servers_s(leader, slots)))
        self._offer(leader)
        arms = {name: self._arms[name] for name in dict.fromkeys(trial.arm for trial in trials)}
        return Block(arms=arms, trials=tuple(trials), timeout_s=self._sweep.timeout_s)

    def record(self, samples: Iterable[Sample]) -> None:
        touched: dict[_Series, None] = {}
        for sample in samples:
            trial = sample.trial
            touched[series := self._series[trial.round.point]] = None
            series.mark(trial.arm, trial.round.number, sample.ttlb_ms)
            self.done_samples += 1
            self.done_wall_s += series.wall_s[trial.arm]
        for series in touched:
            self._advance(series)

    def _block_wall_s(self, slots: int) -> float:
        shortest_s, longest_s = _BLOCK_WALL_S[self._real_time]
        left_s = self.wanted_wall_s - self.done_wall_s
        if self._real_time:
            # Lanes are set up one after another: this balances that wait against a block's own length.
            shortest_s = max(shortest_s, math.sqrt(max(left_s, 0) * CPU_S_A_JOB))
        return min(max(left_s / slots / _BLOCKS_A_SLOT[self._real_time], shortest_s), longest_s)

    def _worth_its_servers_s(self, series: _Series, slots: int) -> float:
        if self._real_time or not any(self._sweep.arms[name].runs_other_programs for name in series.wall_s):
            return 0
        return min(_ROUNDS_A_SERVER * series.round_s, _LONGEST_FOR_SERVERS_S, self.wanted_wall_s / slots)

    def _fill(self, leader: _Series, wall_s: float) -> list[Trial]:
        """Whole rounds of `leader`, then of other transfer sizes on its link."""
        on_link = self._ready_on_link[leader.link]
        trials: list[Trial] = []
        series: _Series | None = leader
        while series and (not trials or series.round_s <= wall_s):
            if len(trials) + len(series.done) > MAX_BLOCK_TRIALS:
                break
            trials += series.take_round()
            wall_s -= series.round_s
            if series.issued == series.target:
                del on_link[series]
                series = next(iter(on_link), None)
        return trials

    def _advance(self, series: _Series) -> None:
        if wanted := series.raise_target():
            self.wanted_samples += sum(wanted.values())
            self.wanted_wall_s += sum(count * series.wall_s[arm] for arm, count in wanted.items())
            self._offer(series)

    def _offer(self, series: _Series) -> None:
        if series.issued < series.target:
            heapq.heappush(self._ready, (series.priority(), next(self._tie_breaks), series))
            self._ready_on_link[series.link][series] = None

    def _restore(self, folder: ResultFolder) -> None:
        for samples in folder.iter_samples(("point", "arm", "sample", "status", "ttlb_ms")):
            samples["ttlb_ms"] = samples["ttlb_ms"].where(samples.pop("status") == "ok", math.inf)
            for point, arm, number, ttlb_ms in samples.itertuples(index=False):
                if (
                    (series := self._series.get(point))
                    and arm in series.done
                    and number < self._sweep.samples
                ):
                    series.mark(arm, number, ttlb_ms)
