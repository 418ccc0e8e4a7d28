"""Where blocks run: the interface, and this machine's own cores."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Protocol

from lastbyte.analysis.manifest import Platform
from lastbyte.experiments.rounds import Block
from lastbyte.experiments.running.machine import describe_installation
from lastbyte.experiments.running.measure import BlockResult, measure_block
from lastbyte.netem import engines
from lastbyte.netem.engines import EngineKind

Notify = Callable[[str], None]


class Workers(Protocol):
    def choose_engine(self, requested: str, virtual_saves_s: float = 0) -> tuple[str, str]:
        """The engine's name, and why it was taken. The saving is that on one machine like this one."""

    def start(self, engine: EngineKind, most_lanes: int | None) -> Platform: ...

    def slots(self) -> int:
        """How many blocks are worth having under way."""

    def submit(self, block: Block) -> Future[BlockResult]: ...

    def close(self) -> None:
        """Stop now. Blocks under way end with what they have, or are cancelled."""


class OpenEngine:
    """An engine, with the means to measure blocks on it until it is closed."""

    def __init__(self, kind: EngineKind, max_slots: int | None, notify: Notify) -> None:
        self._engine = kind.open(max_slots, notify)
        self._stopping = threading.Event()
        self.slots = self._engine.slots

    def describe(self) -> Platform:
        engine = self._engine
        return Platform(
            engine=engine.name,
            real_time=engine.real_time,
            engine_details=engine.describe(),
            **dict(describe_installation()),
        )

    def measure(self, block: Block, worker: str) -> BlockResult:
        return measure_block(self._engine, block, worker, self._stopping)

    def close(self) -> None:
        self._stopping.set()
        self._engine.close()


class LocalWorkers:
    def __init__(self, notify: Notify) -> None:
        self._notify = notify
        self._open = ExitStack()

    def choose_engine(self, requested: str, virtual_saves_s: float = 0) -> tuple[str, str]:
        return engines.choose_and_build(requested, virtual_saves_s, self._notify)

    def start(self, engine: EngineKind, most_lanes: int | None) -> Platform:
        self._engine = OpenEngine(engine, most_lanes, self._notify)
        self._threads = self._open.enter_context(ThreadPoolExecutor(self.slots()))
        self._open.callback(self._engine.close)
        return self._engine.describe()

    def slots(self) -> int:
        # One spare, so that a slot never idles while the next block is being put together.
        return self._engine.slots + 1

    def submit(self, block: Block) -> Future[BlockResult]:
        return self._threads.submit(self._engine.measure, block, "local")

    def close(self) -> None:
        self._open.close()
