"""Tells a hung guest from one that is slow, or short of CPU."""

import time

STALL_S = 15
_CPUCLOCK_SCHED = 2


class Watchdog:
    """A guest is hung when neither its clock nor its output moves, although it had the chance.

    Time is counted in the caller's wake-ups, so a suspended host or run does not look like a hang.
    """

    def __init__(self, kernel_pid: int) -> None:
        self._cpu_clock = ~kernel_pid << 3 | _CPUCLOCK_SCHED  # as clock_getcpuclockid makes it
        self._progress: object = None
        self._cpu_s = self._cpu_at_progress_s = 0.0
        self._silent_s = 0

    def finds_hang(self, progress: object) -> bool:
        """Call once a second. A silent kernel waits on a spinning program; a busy one serves its calls."""
        cpu_s = time.clock_gettime(self._cpu_clock)
        self._silent_s = self._silent_s + 1 if cpu_s == self._cpu_s else 0
        if progress != self._progress:
            self._cpu_at_progress_s = cpu_s
        self._progress, self._cpu_s = progress, cpu_s
        return max(self._silent_s, cpu_s - self._cpu_at_progress_s) >= STALL_S
