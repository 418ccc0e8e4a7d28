"""Guests that boot when first needed, take call after call, and are replaced when lost."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lastbyte.netem.virtual.guest import Answer, Guest, GuestLostError
from lastbyte.schema.errors import EngineError

BOOT_ATTEMPTS = 3
CLOSED = "the engine was closed"


class GuestPool:
    def __init__(self, kernel: Path, size: int, *, real_time: bool) -> None:
        self._kernel, self._real_time = kernel, real_time
        self._room = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._idle: list[Guest] = []
        self._busy: set[Guest] = set()
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for guest in self._busy:
                guest.interrupt()
            while self._idle:
                self._idle.pop().close()

    def call(self, function: Callable[..., Answer], *arguments: Any, limit_s: float) -> Answer:
        """A guest that is lost while it boots has cost nothing, so another takes the call."""
        for _ in range(BOOT_ATTEMPTS):
            try:
                with self._guest() as guest:
                    return guest.call(function, *arguments, limit_s=limit_s)
            except GuestLostError as loss:
                if self._closed:
                    raise GuestLostError(CLOSED, loss.client_output, loss.server_output) from None
                if guest.booted:
                    raise
                cause = str(loss)
        raise self._cannot_start(cause)

    def _new_guest(self) -> Guest:
        try:
            return Guest(self._kernel, real_time=self._real_time)
        except OSError as error:
            raise self._cannot_start(str(error)) from None

    def _cannot_start(self, cause: str) -> EngineError:
        return EngineError(
            f"The guest kernel {self._kernel} does not start. It needs ptrace, which some containers and "
            f"debuggers take away, and a folder that allows programs. If it is damaged, delete it.\n{cause}"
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
