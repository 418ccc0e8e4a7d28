"""What both architectures share: running from address to address, and calls by the C convention."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from typing import ClassVar

from ..algebra.terms import Term, number
from ..errors import Rejected
from .library import CANARY_ADDRESS, Library
from .memory import Memory, unknown

STACK_TOP = 0x7F5D_B3E6_9A70
RETURN_ADDRESS = 0x6E3B_9D57_C6A4
_STACK_BYTES = 1 << 20
_CANARY = 0x5A17_C0DE_FEED_BE00
_MOST_STEPS = 5_000_000

Flag = Callable[[], Term]
"""Most flags are never read, so they are computed on demand."""

used_instructions: set[tuple[str, bytes]] = set()
"""Every instruction that this process has run through a model, with its architecture, for the fuzzer."""


def undefined_flag() -> Term:
    raise Rejected("a flag is read that the model leaves undefined")


class Processor(ABC):
    MEMORY: ClassVar[type[Memory]] = Memory
    REGISTERS: ClassVar[int]
    MASKS: ClassVar[int]
    VECTOR_LANES: ClassVar[int]
    FLAGS: ClassVar[str]
    STACK_POINTER: ClassVar[int]
    RED_ZONE: ClassVar[int]
    LINK: ClassVar[Sequence[int]]
    ARGUMENTS: ClassVar[Sequence[int]]
    PRESERVED: ClassVar[Sequence[int]]
    PRESERVED_VECTORS: ClassVar[Sequence[int]]

    def __init__(self, library: Library) -> None:
        self.library = library
        self.memory = self.MEMORY(library)
        self.memory.place(CANARY_ADDRESS, [_CANARY])
        self.registers: list[Term] = [unknown("register") for _ in range(self.REGISTERS)]
        self.vectors: defaultdict[int, list[Term]] = defaultdict(
            lambda: [unknown("lane") for _ in range(self.VECTOR_LANES)]
        )
        self.masks: list[Term] = [unknown("mask") for _ in range(self.MASKS)]
        self.flags: dict[str, Flag] = dict.fromkeys(self.FLAGS, undefined_flag)
        self.pc = RETURN_ADDRESS
        self.registers[self.STACK_POINTER] = STACK_TOP
        self._at_entry = self._preserved()
        self._stack_pointer: Term = 0
        self.summaries: dict[int, Callable[[], Term | None]] = {}
        """By address, what stands for a function that is proved apart. It gives any return value."""
        self.shortcuts: dict[int, Callable[[], None]] = {}
        """The same for a stretch of code inside a function. It moves pc itself."""

    @abstractmethod
    def step(self) -> None:
        """Runs the instruction at pc."""

    @abstractmethod
    def link(self, return_address: int) -> None:
        """Leaves the return address where a call would."""

    @abstractmethod
    def leave(self) -> None:
        """Returns from a function."""

    def argument(self, index: int) -> int:
        return number(self.registers[self.ARGUMENTS[index]], "an argument")

    def summarise(self, symbol: str, summary: Callable[[], Term | None]) -> None:
        self.summaries[self.library.symbol(symbol).start] = summary

    def enter(self, symbol: str, *arguments: Term) -> None:
        for register, argument in zip(self.ARGUMENTS, arguments, strict=False):
            self.registers[register] = argument
        self._at_entry = self._preserved()
        self.move_stack()
        self.link(RETURN_ADDRESS)
        self.pc = self.library.symbol(symbol).start

    def finish(self) -> None:
        """Runs to the end of the entered function, which must keep to the calling convention."""
        self.run(())
        if self._preserved() != self._at_entry:
            raise Rejected("a register that the caller owns has changed")

    def call(self, symbol: str, *arguments: Term) -> None:
        self.enter(symbol, *arguments)
        self.finish()

    def run(self, stops: Container[int]) -> None:
        """Runs one instruction or more, until pc is at one of the stops or the entered function returns."""
        for _ in range(_MOST_STEPS):
            address = self.pc
            if address == RETURN_ADDRESS:
                return
            try:
                if address in self.library.imports:
                    self._call_libc(self.library.imports[address])
                elif address in self.summaries:
                    returned = self.summaries[address]()
                    self.forget_scratch_registers()
                    if returned is not None:
                        self.registers[0] = returned
                    self._forget_callee_frames()
                    self.leave()
                elif address in self.shortcuts:
                    self.shortcuts[address]()
                else:
                    self.step()
                if self.registers[self.STACK_POINTER] is not self._stack_pointer:
                    self.move_stack()
            except Rejected as reason:
                raise Rejected(f"{reason}, at {self.library.locate(address)}") from None
            if self.pc in stops:
                return
        raise Rejected("the code does not end")

    def run_to(self, address: int) -> None:
        self.run((address,))
        if self.pc != address:
            raise Rejected(f"the code never reaches {self.library.locate(address)}")

    def move_stack(self) -> None:
        pointer = self._stack_pointer = number(self.registers[self.STACK_POINTER], "the stack pointer")
        if not STACK_TOP - _STACK_BYTES <= pointer <= STACK_TOP:
            raise Rejected("the stack pointer is out of bounds")
        self.memory.stack = range(pointer - self.RED_ZONE, STACK_TOP)

    def _preserved(self) -> list[Term]:
        registers = [self.registers[i] for i in (*self.PRESERVED, self.STACK_POINTER)]
        return registers + [self.vectors[i][0] for i in self.PRESERVED_VECTORS]

    def _forget_callee_frames(self) -> None:
        below = range(STACK_TOP - _STACK_BYTES, number(self.registers[self.STACK_POINTER]))
        for address in [address for address in self.memory.words if address in below]:
            del self.memory.words[address]

    def _call_libc(self, name: str) -> None:
        if name.endswith("_chk") and self.argument(2) <= self.argument(3):
            name = name.removeprefix("__").removesuffix("_chk")
        if name not in ("memset", "memcpy", "memmove"):
            raise Rejected(f"a call leaves the library for {name}")
        target = self.argument(0)
        self.fill_or_copy(name == "memset", target, self.argument(2))
        self.forget_scratch_registers()
        self.registers[0] = target
        self.leave()

    def fill_or_copy(self, filling: bool, target: int, size: int) -> None:
        source = self.argument(1)
        pieces = [(offset, min(8, size - offset)) for offset in range(0, size, 8)]
        values = [
            int.from_bytes(bytes([source & 0xFF]) * count)
            if filling
            else self.memory.load(source + offset, count)
            for offset, count in pieces
        ]
        for (offset, count), value in zip(pieces, values, strict=True):
            self.memory.store(target + offset, value, count)

    def forget_scratch_registers(self) -> None:
        for i in set(range(self.REGISTERS)) - {*self.PRESERVED, self.STACK_POINTER, *self.LINK}:
            self.registers[i] = unknown("register")
        kept = {i: [self.vectors[i][0], unknown("lane")] for i in self.PRESERVED_VECTORS}
        self.masks = [unknown("mask") for _ in self.masks]
        self.vectors.clear()
        self.vectors.update(kept)
        self.flags = dict.fromkeys(self.FLAGS, undefined_flag)
