"""What an engine is asked to do, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from lastbyte.schema.conditions import NetworkPath, Transport
from lastbyte.schema.errors import argument


def virtual_engine() -> str:
    """The way out of most of a real-time engine's troubles, for a message."""
    return argument("engine", "virtual")


@dataclass(frozen=True)
class Availability:
    usable: bool
    reason: str  # if the engine is not usable, the cause and the fix


@dataclass(frozen=True, kw_only=True)
class Job:
    """A server and a client at the two ends of an idle lane.

    Both start in a private folder that holds `files`. The client starts once the server has written
    its first line. When the client has exited, the server gets SIGTERM.
    """

    path: NetworkPath
    transport: Transport
    server: tuple[str, ...]
    client: tuple[str, ...]
    files: Mapping[str, bytes] = field(default_factory=dict)
    deadline_s: float  # on the engine's clock
    # By the client's port, in the order that it connects. A connection draws its loss and jitter from its
    # seed, alike on every engine, so a repeat meets the same luck and repeats do not favour fast samples.
    seeds: Mapping[int, int] = field(default_factory=dict)
    # The expected load, which real-time engines pace by.
    packets_per_s: float = 0.0
    connections_per_s: float = 0.0
    capture: bool = False
    collect: tuple[str, ...] = ()  # files that the programs write and the outcome returns


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Standard output is kept up to the point of any fault."""

    client_output: bytes
    server_output: bytes
    fault: str | None = None  # why the job did not end with the client's exit status 0
    disturbed_ports: frozenset[int] = frozenset()  # connections that the engine itself delayed or dropped
    files: Mapping[str, bytes] = field(default_factory=dict)
    captures: Mapping[str, bytes] = field(default_factory=dict)  # a pcap each for "client" and "server"


class Engine(Protocol):
    """Safe to call from many threads."""

    @property
    def name(self) -> str: ...

    @property
    def real_time(self) -> bool: ...

    @property
    def slots(self) -> int:
        """The most jobs that it can run at once."""

    def run(self, job: Job) -> Outcome:
        """Wait until there is room for the job, then run it."""

    def describe(self) -> dict[str, Any]:
        """The kernel and its TCP settings, as JSON values for a manifest."""

    def close(self) -> None:
        """End all jobs now: their `run` calls return with a fault."""
