"""Runs jobs in long-lived guests, one for each core."""

import os
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from lastbyte.netem.job import Availability, EngineError, Job, Outcome
from lastbyte.netem.tools import find_tools
from lastbyte.netem.virtual.guest import Answer, Guest, GuestLostError
from lastbyte.netem.virtual.init import describe, run_with_live_output
from lastbyte.netem.virtual.kernel import cached_kernel, check_buildable, ensure_kernel, recipe_sha256

PTRACE_SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
BOOT_ATTEMPTS = 3
SET_UP_S = 600  # on the guest's clock, beyond the job's own deadline
CLOSED = "the engine was closed"


def check_host() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise EngineError(f"needs Linux on x86-64, not {platform.system()} on {platform.machine()}")
    scope = int(PTRACE_SCOPE.read_text()) if PTRACE_SCOPE.exists() else 0
    if scope > (2 if os.geteuid() == 0 else 1):
        raise EngineError(f"needs ptrace, which kernel.yama.ptrace_scope = {scope} forbids: 1 allows it")


def is_built() -> bool:
    try:
        return cached_kernel() is not None
    except EngineError:
        return False


def probe() -> Availability:
    try:
        check_host()
        find_tools()
        if cached_kernel():
            return Availability(usable=True, reason="its kernel is built")
        check_buildable()
    except EngineError as error:
        return Availability(usable=False, reason=str(error))
    return Availability(usable=True, reason="its kernel will be built on first use (three CPU-minutes)")


class VirtualEngine:
    name = "virtual"
    real_time = False

    def __init__(self, max_slots: int | None, notify: Callable[[str], None]) -> None:
        check_host()
        self._tools = find_tools()
        self._kernel = ensure_kernel(notify)
        cores = len(os.sched_getaffinity(0))
        self.slots = min(max_slots or cores, cores)
        self._room = threading.Semaphore(self.slots)
        self._lock = threading.Lock()
        self._idle: list[Guest] = []
        self._busy: set[Guest] = set()
        self._closed = False

    def run(self, job: Job) -> Outcome:
        try:
            return self._call(run_with_live_output, job, self._tools, limit_s=job.deadline_s + SET_UP_S)
        except GuestLostError as loss:
            fault = CLOSED if self._closed else str(loss)
            return Outcome(client_output=loss.client_output, server_output=loss.server_output, fault=fault)

    def describe(self) -> dict[str, Any]:
        return self._description

    @cached_property
    def _description(self) -> dict[str, Any]:
        try:
            kernel = self._call(describe, self._tools, limit_s=SET_UP_S)
        except GuestLostError as loss:
            raise EngineError(f"The guest kernel could not be described: {loss}") from None
        hashes = {"source_sha256": self._kernel.source_sha256, "config_and_patch_sha256": recipe_sha256()}
        return kernel | hashes

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for guest in self._busy:
                guest.interrupt()
            while self._idle:
                self._idle.pop().close()

    def _call(self, function: Callable[..., Answer], *arguments: Any, limit_s: float) -> Answer:
        """A guest that is lost while it boots has cost nothing, so another takes the call."""
        for _ in range(BOOT_ATTEMPTS):
            try:
                with self._guest() as guest:
                    return guest.call(function, *arguments, limit_s=limit_s)
            except GuestLostError as loss:
                if self._closed or guest.booted:
                    raise
                cause = str(loss)
        raise self._cannot_start(cause)

    def _new_guest(self) -> Guest:
        try:
            return Guest(self._kernel.path)
        except OSError as error:
            raise self._cannot_start(str(error)) from None

    def _cannot_start(self, cause: str) -> EngineError:
        return EngineError(
            f"The guest kernel {self._kernel.path} does not start. It needs ptrace, which some containers and "
            f"debuggers take away, and a folder that may hold programs. If it is damaged, delete it.\n{cause}"
        )

    @contextmanager
    def _guest(self) -> Iterator[Guest]:
        with self._room:
            with self._lock:
                if self._closed:
                    raise GuestLostError(CLOSED)
                guest = self._idle.pop() if self._idle else self._new_guest()
                self._busy.add(guest)
            healthy = False
            try:
                yield guest
                healthy = True
            finally:
                with self._lock:
                    self._busy.remove(guest)
                    if healthy and not self._closed:
                        self._idle.append(guest)
                    else:
                        guest.close()
