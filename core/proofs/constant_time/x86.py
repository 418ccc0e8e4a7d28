"""Follows secrets through x86-64 code.

An instruction that reads only known values is run by the model. Any other must be on the list of
fixed-latency instructions, and makes all that it writes unknown, by iced's read and write sets.
"""

import re

import iced_x86 as iced

from ..algebra.terms import Term, number
from ..errors import Rejected
from ..machine import x86_flow
from ..machine.library import Library
from ..machine.memory import Memory
from ..machine.processor import used_instructions
from ..machine.x86 import X86
from ..machine.x86_decoding import Vector, names, register
from ..machine.x86_flow import IMPLIED_MEMORY, VECTORS, Flow, bytes_of
from ..machine.x86_state import HANDLERS, RAX, RCX, RDI, RSI, RSP


class _ShadowMemory(Memory):
    """Holds numbers, and knows which bytes are not really known."""

    def __init__(self, library: Library) -> None:
        super().__init__(library)
        self.secret: set[int] = set()

    def store(self, address: int, value: Term, size: int = 8) -> None:
        super().store(address, value, size)
        self.secret.difference_update(range(address, address + size))

    def is_secret(self, address: int, size: int) -> bool:
        self.check(address, size, writing=False)
        return not self.secret.isdisjoint(range(address, address + size))

    def conceal(self, address: int, size: int) -> None:
        self.check(address, size, writing=True)
        self.secret.update(range(address, address + size))


class X86Shadow(X86):
    MEMORY = _ShadowMemory
    memory: _ShadowMemory

    def __init__(self, library: Library) -> None:
        super().__init__(library)
        self.secret = 0
        self._flows: dict[int, Flow] = {}

    def step(self) -> None:
        if (flow := self._flows.get(self.pc)) is None:
            flow = self._flows[self.pc] = x86_flow.flow(self.fetch())
            used_instructions.add(("x64", flow.instruction.data))
        instruction = flow.instruction
        if self.secret & flow.addressing:
            raise Rejected("an address depends on a secret")
        if instruction.mnemonic in IMPLIED_MEMORY:
            self._step_with_implied_memory(flow)
            return
        secret = self.secret & flow.reads
        if flow.memory:
            address, size = self.address(flow.memory), flow.memory.bits // 8
            secret = (flow.loads and self.memory.is_secret(address, size)) or secret
        if not secret and (instruction.mnemonic in HANDLERS or not flow.fixed_latency):
            self.execute(instruction)
            self.secret &= ~flow.writes
        elif flow.fixed_latency:
            self.secret |= flow.writes
            if flow.stores:
                self.memory.conceal(address, size)
            self.pc += len(instruction.data)
        elif instruction.mnemonic == "vzeroupper":
            self.execute(instruction)
            self.secret &= ~sum(0xFFFF_FFFF_FFFF_0000 << VECTORS + 64 * i for i in range(16))
        elif instruction.source.flow_control != iced.FlowControl.NEXT:
            raise Rejected("a branch depends on a secret")
        else:
            raise Rejected(
                f"a secret reaches `{instruction.source}`, which is not known to take a fixed time"
            )

    def _step_with_implied_memory(self, flow: Flow) -> None:
        mnemonic = flow.instruction.mnemonic
        secret = bool(
            self.secret & flow.reads or (flow.memory and self.memory.is_secret(self.address(flow.memory), 8))
        )
        if secret and mnemonic != "push":
            raise Rejected(f"`{flow.instruction.source}` depends on a secret")
        if mnemonic == "rep movsq64":
            size = 8 * number(self.registers[RCX])
            secret = self.memory.is_secret(number(self.registers[RSI]), size)
        self.execute(flow.instruction)
        pointer = number(self.registers[RSP])
        self.secret &= ~flow.writes
        if mnemonic == "push" and secret:
            self.memory.conceal(pointer, 8)
        elif mnemonic == "rep movsq64" and secret:
            self.memory.conceal(number(self.registers[RDI]) - size, size)
        elif mnemonic in ("pop", "leave", "ret") and self.memory.is_secret(pointer - 8, 8):
            if mnemonic == "ret" or flow.memory:
                raise Rejected(f"`{flow.instruction.source}` depends on a secret")
            self.secret |= flow.writes & ~(0xFF << 8 * RSP)
        if self.secret >> 8 * RSP & 0xFF:
            raise Rejected("the stack pointer depends on a secret")

    def fill_or_copy(self, filling: bool, target: int, size: int) -> None:
        if any(self.secret >> 8 * index & 0xFF for index in self.ARGUMENTS[:3]):
            raise Rejected("an argument of a libc function depends on a secret")
        source = self.argument(1)
        moved = [] if filling else [target + i for i in range(size) if source + i in self.memory.secret]
        super().fill_or_copy(filling, target, size)
        self.memory.secret.update(moved)
        self.secret &= ~(0xFF << 8 * RAX)
        if moved:  # libc copies through registers of its own choice
            scratch = set(range(1, 16)) - {*self.PRESERVED, RSP}
            self.secret |= sum(0xFF << 8 * index for index in scratch) | sum(
                bytes_of(Vector(i, 128)) for i in range(16)
            )

    def forget_scratch_registers(self) -> None:
        """The convention says that they hold nothing of use, so their old values serve as well as any."""

    def secret_buffer(self, size: int) -> int:
        address = self.memory.buffer([0] * -(-size // 8), writable=True)
        self.memory.conceal(address, size)
        return address

    def secret_addresses(self) -> set[int]:
        return self.memory.secret

    def secret_registers(self) -> set[str]:
        return {
            name
            for code, name in names(iced.Register).items()
            if re.fullmatch(r"r[a-d]x|r[sd]i|rbp|r\d+|zmm\d+|k\d", name)
            and self.secret & bytes_of(register(code))
        }
