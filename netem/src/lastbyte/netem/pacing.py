"""Lets as many jobs run at once as this machine can carry without their delaying one another."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from lastbyte.netem.job import Job

# First guesses of CPU time. What jobs really use then scales them.
CPU_S_A_JOB = 0.04
_CPU_S_A_CONNECTION = 0.002
_CPU_S_A_PACKET = 10e-6

# Shares of the machine's cores, for running lanes.
FIRST_SHARE = 0.3
MOST_SHARE = 0.4
_SET_UP_CORES_A_BUDGET_CORE = 1.25
LEAST_CORES = 0.2  # a load this light is not the cause of any trouble

_REVIEW_S = 1.0
_REVIEW_CONNECTIONS = 50  # a few unlucky ones prove nothing
_LATEST_REVIEW_S = 10.0
_TOLERATED_TROUBLE = 0.2  # of the connections
_CUT = 0.7
_RECOVERY_SHARE = 0.03  # a review
_MEMORY = 0.95  # of earlier jobs' CPU time, at each new one


def expected_cores(job: Job) -> float:
    return job.packets_per_s * _CPU_S_A_PACKET + job.connections_per_s * _CPU_S_A_CONNECTION


@dataclass(frozen=True)
class Ticket:
    cores: float  # by the first guesses
    admitted_s: float


@dataclass(frozen=True, kw_only=True)
class Usage:
    run_s: float
    cpu_s: float
    connections: float
    troubled: float  # those of them that were delayed for want of a CPU


class Pacer:
    """Keeps the expected load within a budget, which trouble cuts and calm restores."""

    def __init__(self, cores: float, slots: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._cores, self._slots, self._clock = cores, slots, clock
        self._budget = FIRST_SHARE * cores
        self._running, self._load, self._peak_load = 0, 0.0, 0.0
        self._used_s = self._expected_s = CPU_S_A_JOB
        self._next_start_s = self._reviewed_s = self._cut_s = clock()
        self._connections = self._troubled = 0.0
        self._closed = False
        self.troubled_by_others = False  # trouble came even at the least load
        self._changed = threading.Condition()
        self._turnstile = threading.Lock()  # light jobs must not overtake a heavy one for ever

    def admit(self, cores: float) -> Ticket | None:
        """Wait for room. None once closed."""
        with self._turnstile, self._changed:
            self._changed.wait_for(lambda: self._closed or self.has_room(cores))
            # Set-ups are the largest bursts of work, so they are spread out.
            self._changed.wait_for(lambda: self._closed, self._next_start_s - self._clock())
            if self._closed:
                return None
            self._running += 1
            self._load += cores
            self._peak_load = max(self._peak_load, self._load)
            self._next_start_s = self._clock() + CPU_S_A_JOB / (self._budget * _SET_UP_CORES_A_BUDGET_CORE)
            return Ticket(cores, self._clock())

    def release(self, ticket: Ticket, usage: Usage | None) -> None:
        with self._changed:
            if usage:
                self._learn(ticket, usage)
            self._running -= 1
            self._load -= ticket.cores
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _scale(self) -> float:
        return self._used_s / self._expected_s

    def has_room(self, cores: float) -> bool:
        fits = self._running < self._slots and (self._load + cores) * self._scale() <= self._budget
        return fits or not self._running

    def _learn(self, ticket: Ticket, usage: Usage) -> None:
        self._used_s = self._used_s * _MEMORY + usage.cpu_s
        self._expected_s = self._expected_s * _MEMORY + CPU_S_A_JOB + ticket.cores * usage.run_s
        # A job from before the last cut tells of a load that has already been answered.
        if ticket.admitted_s < self._cut_s:
            return
        self._connections += usage.connections
        self._troubled += usage.troubled
        due_s = _REVIEW_S if self._connections >= _REVIEW_CONNECTIONS else _LATEST_REVIEW_S
        if self._clock() - self._reviewed_s >= due_s:
            self._review()

    def _review(self) -> None:
        self._reviewed_s = self._clock()
        if self._troubled > _TOLERATED_TROUBLE * self._connections:
            carried = min(self._budget, self._peak_load * self._scale())
            self.troubled_by_others |= carried <= LEAST_CORES
            self._budget = max(_CUT * carried, LEAST_CORES)
            self._cut_s = self._reviewed_s
        else:
            self._budget = min(self._budget + _RECOVERY_SHARE * self._cores, MOST_SHARE * self._cores)
        self._connections = self._troubled = 0.0
        self._peak_load = self._load
