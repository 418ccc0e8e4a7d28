"""Runs jobs in long-lived guests, one for each core."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from lastbyte.netem.job import Availability, Job, Outcome
from lastbyte.netem.kernel import SETTINGS_JOB, describe_kernel
from lastbyte.netem.lane import read_outcome
from lastbyte.netem.plan import job_entries, lane_entries, tap_entries
from lastbyte.netem.tools import find_tools
from lastbyte.netem.virtual.guest import GuestLostError
from lastbyte.netem.virtual.init import run_on_netem_engine, run_with_live_output
from lastbyte.netem.virtual.kernel import cached_kernel, check_buildable, ensure_kernel, recipe_sha256
from lastbyte.netem.virtual.pool import GuestPool
from lastbyte.netem.visits import visit_entries
from lastbyte.schema.errors import EngineError

PTRACE_SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
TRY_PTRACE = "import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace(0, 0, 0, 0))"  # 0 is PTRACE_TRACEME
SET_UP_S = 600  # on the guest's clock, beyond the job's own deadline
# The kernel rounds TCP's longest timers up to 512 ticks of 4 ms, and shorter ones to a part of that.
TIMER_PERIOD_NS = 512 * 4_000_000


def check_host() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise EngineError(f"needs Linux on x86-64, not {platform.system()} on {platform.machine()}")
    scope = int(PTRACE_SCOPE.read_text()) if PTRACE_SCOPE.exists() else 0
    if scope > (2 if os.geteuid() == 0 else 1):
        raise EngineError(f"needs ptrace, which kernel.yama.ptrace_scope = {scope} forbids: 1 allows it")
    if subprocess.run([sys.executable, "-IS", "-c", TRY_PTRACE], capture_output=True).returncode != 0:
        raise EngineError("needs ptrace, which a container's seccomp profile or a debugger has taken away")


def is_built() -> bool:
    try:
        return cached_kernel() is not None
    except EngineError:
        return False


def probe() -> Availability:
    try:
        check_host()
        find_tools()
        if kernel := cached_kernel():
            if not os.access(kernel.path, os.X_OK):
                raise EngineError(
                    f"{kernel.path} may not be run: set XDG_CACHE_HOME to a folder that allows programs"
                )
            return Availability(usable=True, reason="its kernel is built")
        check_buildable()
    except EngineError as error:
        return Availability(usable=False, reason=str(error))
    return Availability(usable=True, reason="its kernel will be built on first use (three CPU-minutes)")


class VirtualEngine:
    name = "virtual"
    real_time = False
    _guests_a_core = 1

    def __init__(self, max_slots: int | None, notify: Callable[[str], None]) -> None:
        check_host()
        self._tools = find_tools()
        self._kernel = ensure_kernel(notify)
        most = self._guests_a_core * len(os.sched_getaffinity(0))
        self.slots = min(max_slots or most, most)
        self._guests = GuestPool(self._kernel.path, self.slots, real_time=self.real_time)

    def run(self, job: Job) -> Outcome:
        try:
            return self._run_in_guest(job)
        except GuestLostError as loss:
            return Outcome(
                client_output=loss.client_output, server_output=loss.server_output, fault=str(loss)
            )

    def describe(self) -> dict[str, Any]:
        return self._description

    def close(self) -> None:
        self._guests.close()

    def _run_in_guest(self, job: Job) -> Outcome:
        plan = [
            *lane_entries(job.turns, self._tools, relay=False),
            *job_entries(job),
            *visit_entries(job),
            *tap_entries(job.turns),
            ("metered", ""),
            ("timer_period_ns", TIMER_PERIOD_NS),
        ]
        # A turn waits for its phase, and once more if packets were left on the link.
        limit_s = job.deadline_s + SET_UP_S + 2 * len(job.turns) * TIMER_PERIOD_NS / 1e9
        report = self._guests.call(run_with_live_output, plan, self._tools, job.by_flight, limit_s=limit_s)
        return read_outcome(job, report)

    @cached_property
    def _description(self) -> dict[str, Any]:
        try:
            kernel = self._guests.call(describe_kernel, self._run_in_guest(SETTINGS_JOB), limit_s=SET_UP_S)
        except GuestLostError as loss:
            raise EngineError(f"The guest kernel could not be described: {loss}") from None
        hashes = {"source_sha256": self._kernel.source_sha256, "config_and_patch_sha256": recipe_sha256()}
        return kernel | hashes


class NetemInGuests(VirtualEngine):
    """The `netem` engine itself, in guests that keep real time: a check that needs no netem on the host."""

    name = "netem"
    real_time = True
    _guests_a_core = 8  # they mostly wait

    def _run_in_guest(self, job: Job) -> Outcome:
        return self._guests.call(run_on_netem_engine, job, self._tools, limit_s=job.deadline_s + SET_UP_S)
