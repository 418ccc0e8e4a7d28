"""Blocks on a Dask distributed cluster, whose workers have lastbyte installed."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

import distributed
from distributed.comm.addressing import get_address_host_port

from lastbyte.analysis.manifest import Platform
from lastbyte.experiments.rounds import Block
from lastbyte.experiments.running.machine import difference
from lastbyte.experiments.running.measure import BlockResult
from lastbyte.experiments.running.workers import Notify, OpenEngine
from lastbyte.netem import engines
from lastbyte.netem.engines import ENGINES, EngineKind
from lastbyte.schema.errors import EngineError, InputError, RunError, argument

Result = TypeVar("Result")

_CONNECT_TIMEOUT_S = 10
_IDLE_S = 3.0


class _SharedEngine:
    """A worker's one engine of a kind. It closes once idle, as a client that is killed cannot close it."""

    def __init__(self, kind: EngineKind) -> None:
        self._kind = kind
        self._lock = threading.Lock()
        self._engine: OpenEngine | None = None
        self._users = self._uses = 0

    @contextmanager
    def use(self) -> Iterator[OpenEngine]:
        with self._lock:
            if self._engine is None:
                threads = distributed.get_worker().state.nthreads
                self._engine = OpenEngine(
                    self._kind, _max_slots(self._kind, threads), logging.getLogger().info
                )
            self._users += 1
            self._uses += 1
        try:
            yield self._engine
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    timer = threading.Timer(_IDLE_S, self._close_if_unused_since, [self._uses])
                    timer.daemon = True
                    timer.start()

    def _close_if_unused_since(self, uses: int) -> None:
        with self._lock:
            if self._engine and self._uses == uses:
                self._engine.close()
                self._engine = None


_SHARED = {name: _SharedEngine(kind) for name, kind in ENGINES.items()}
_LANES_A_THREAD = 64


def _max_slots(engine: EngineKind, threads: int) -> int:
    return threads * _LANES_A_THREAD if engine.real_time else threads


def _describe(engine: str) -> Platform:
    with _SHARED[engine].use() as opened:
        return opened.describe()


def _measure(engine: str, block: Block, expected: Platform) -> BlockResult:
    worker = f"{socket.gethostname()}/{distributed.get_worker().name}"
    with _SHARED[engine].use() as opened:
        if reason := difference(expected, opened.describe()):
            return BlockResult(worker, [], f"worker {worker} differs from the first one: {reason}")
        # Lanes mostly wait, so many share one of the worker's threads.
        if expected.real_time:
            distributed.secede()
        return opened.measure(block, worker)


class ClusterWorkers:
    def __init__(self, address: str, notify: Notify) -> None:
        try:
            # A client would find this out too, and then hang as it closes.
            get_address_host_port(address)
        except ValueError as error:
            raise InputError(
                f"{argument('cluster')}: {error}: write an address such as tcp://127.0.0.1:8786"
            ) from None
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RunError(
                f"no Dask scheduler answers at {address} ({error}): check {argument('cluster')}"
            ) from None
        if not self._client.nthreads():
            notify(f"Waiting for a worker to join {address}")
            self._client.wait_for_workers(1)

    def choose_engine(self, requested: str, virtual_saves_s: float = 0) -> tuple[str, str]:
        # The run is shared, but each machine may have to build the kernel.
        share = len(os.sched_getaffinity(0)) / max(1, sum(self._client.nthreads().values()))
        return self._submit(engines.choose_and_build, requested, share * virtual_saves_s, print).result()

    def start(self, engine: EngineKind, most_lanes: int | None) -> Platform:
        self._engine = engine
        self._platform = self._submit(_describe, engine.name).result()
        return self._platform

    def slots(self) -> int:
        threads: list[int] = list(self._client.nthreads().values())
        return sum(_max_slots(self._engine, count) + 1 for count in threads) or 1

    def submit(self, block: Block) -> Future[BlockResult]:
        return self._submit(_measure, self._engine.name, block, self._platform)

    def close(self) -> None:
        self._client.close()

    def _submit(self, function: Callable[..., Result], *arguments: object) -> Future[Result]:
        """Dask's own executor fails a task whose worker dies between finishing it and handing it over."""
        local: Future[Result] = Future()

        def fetch(remote: distributed.Future[Result]) -> None:
            try:
                local.set_result(remote.result())
            except EngineError as error:
                local.set_exception(error)
            except Exception as error:
                local.set_exception(RunError(f"the cluster failed a task: {error!r}"))

        # The callback holds the remote future, and with it the task, until the result is here.
        self._client.submit(function, *arguments, pure=False).add_done_callback(fetch)
        return local
