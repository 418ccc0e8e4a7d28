"""What an engine is asked to do, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self

from lastbyte.schema.conditions import Conditions, NetworkPath, Processors, Transport
from lastbyte.schema.errors import argument

TURN_FD = 3
# A folder in memory that only the lane sees. It covers one that exists everywhere and is nobody's.
SCRATCH = "/proc/driver"
BRIDGE = f"{SCRATCH}/bridge"  # a Unix socket that leads to the server's port, past the link


def virtual_engine() -> str:
    """The way out of most of a real-time engine's troubles, for a message."""
    return argument("engine", "virtual")


@dataclass(frozen=True)
class Availability:
    usable: bool
    reason: str  # if the engine is not usable, the cause and the fix


class Turn(NamedTuple):
    """The link and the luck that one sample meets."""

    path: NetworkPath
    transport: Transport
    # Decides the loss and the jitter, so a repeat meets the same luck and does not favour fast samples.
    seed: int = 0
    transfer_bytes: int | None = None  # if it is known, the buffers need not hold all that the link could

    @classmethod
    def of(cls, conditions: Conditions, seed: int = 0) -> Self:
        return cls(conditions, conditions, seed, conditions.transfer_bytes)


@dataclass(frozen=True, kw_only=True)
class Visits:
    """For programs that know nothing of turns. The client is started afresh for each: that is a visit.

    Both ends work in SCRATCH, and the first visit comes once the server listens on `port`. A visit that fails
    ends the job. The client's output is then what `visits.read_visits` reads.
    """

    port: int
    timeout_s: float  # from the client's start to its first SYN, and from there to its exit
    warm_up: tuple[str, ...]  # run once at the server's end, before the first visit
    variables: Mapping[str, str]  # for every program
    turn_variables: Sequence[Mapping[str, str]]  # for the client
    processors: Sequence[Processors]  # by turn; a real-time engine cannot honour them
    blank_files: Mapping[str, int] = field(default_factory=dict)  # their sizes
    own_stalls_s: float = 0.0  # for which the client's threads keep each other waiting, on an idle machine


@dataclass(frozen=True, kw_only=True)
class Job:
    """A server and a client at the two ends of an idle lane.

    Both start in a private folder that holds `files`. The client starts once the server has written
    its first line. When the client has exited, the server gets SIGTERM.

    The client begins each turn by writing a line feed to descriptor TURN_FD and reading one back, which
    comes once the link is empty and has been changed. Until it first asks, the first turn's link holds.
    It should have closed its connections by then, or their packets would draw on the new turn's luck.
    """

    turns: Sequence[Turn]  # with one `lane_key`
    server: tuple[str, ...]
    client: tuple[str, ...]
    files: Mapping[str, bytes] = field(default_factory=dict)
    deadline_s: float  # on the engine's clock
    # Draw a TCP packet's luck by its place in its flight, which keeps arms of different sizes in step, and
    # not by its place among all packets. A stock netem can only do the latter.
    by_flight: bool = True
    # The expected load, which real-time engines pace by.
    packets_per_s: float = 0.0
    connections_per_s: float = 0.0
    capture: bool = False
    collect: tuple[str, ...] = ()  # files that the programs write and the outcome returns
    visits: Visits | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Standard output is kept up to the point of any fault."""

    client_output: bytes
    server_output: bytes
    fault: str | None = None  # why the job did not end with the client's exit status 0
    disturbed_turns: frozenset[int] = frozenset()  # from 0: the engine itself delayed or dropped a packet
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
