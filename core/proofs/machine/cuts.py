"""Cuts a run in two: the state at some address is replaced by any state that meets an invariant."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..algebra.terms import Node, Term
from ..errors import Rejected
from .memory import unknown
from .processor import RETURN_ADDRESS, Processor, undefined_flag


class Location(NamedTuple):
    """A word of the state. `position` is a register's number or an address."""

    kind: str
    position: int
    lane: int = 0


def snapshot(cpu: Processor) -> dict[Location, Term]:
    state = {Location("register", i): word for i, word in enumerate(cpu.registers)}
    state |= {Location("mask", i): word for i, word in enumerate(cpu.masks)}
    state |= {
        Location("vector", i, j): word for i, lanes in cpu.vectors.items() for j, word in enumerate(lanes)
    }
    return state | {Location("memory", address): word for address, word in cpu.memory.words.items()}


def write(cpu: Processor, locations: Iterable[Location], words: Iterable[Term]) -> None:
    for (kind, index, lane), word in zip(locations, words, strict=True):
        if kind == "vector":
            cpu.vectors[index][lane] = word
        elif kind == "memory":
            cpu.memory.words[index] = word
        else:
            (cpu.registers if kind == "register" else cpu.masks)[index] = word


def read(cpu: Processor, locations: Iterable[Location]) -> list[Term]:
    state = snapshot(cpu)
    return [state[location] if location in state else unknown("unset") for location in locations]


class Dependence:
    """Which terms are built from some chosen nodes. A node must be chosen before any term uses it."""

    def __init__(self, chosen: Container[Node]) -> None:
        self._chosen = chosen
        self._known: dict[Node, bool] = {}

    def __call__(self, term: Term) -> bool:
        if isinstance(term, int):
            return False
        if term not in self._known:
            self._known[term] = term in self._chosen or any(map(self, term.args))
        return self._known[term]


def forget(cpu: Processor, is_stale: Callable[[Term], bool]) -> None:
    """Makes the stale words arbitrary, so that the variables in them can be given a new meaning."""
    stale = [location for location, word in snapshot(cpu).items() if is_stale(word)]
    write(cpu, stale, (unknown("stale") for _ in stale))
    cpu.flags = dict.fromkeys(cpu.FLAGS, undefined_flag)


def first_loop(cpu: Processor, symbol: str) -> int:
    """Runs until an address in the function comes round again, and returns it."""
    function, seen = cpu.library.symbol(symbol), set[int]()
    while cpu.pc not in seen:
        if cpu.pc == RETURN_ADDRESS:
            raise Rejected(f"{symbol} has no loop")
        seen.add(cpu.pc)
        cpu.run(function)
    return cpu.pc


def turns(cpu: Processor, head: int, count: int) -> Iterator[dict[Location, Term]]:
    for _ in range(count):
        cpu.run_to(head)
        yield snapshot(cpu)


def holds(
    states: Sequence[dict[Location, Term]],
    locations: Sequence[Location],
    test: Callable[[int, list[int]], bool],
) -> bool:
    """Whether the locations hold numbers that pass the test, given with each state's index."""
    for i, state in enumerate(states):
        words = [word for location in locations if isinstance(word := state.get(location), int)]
        if len(words) < len(locations) or not test(i, words):
            return False
    return True
