"""Follows secrets through Arm64 code, in the model itself.

Secrets are the only terms that are not numbers, and the model refuses a branch, an address or a shift count
that is not a number. It knows no instruction whose time depends on its data, such as a division. To keep the
terms small, a register that is given one holds a variable of its own instead.
"""

from ..algebra.terms import Term
from ..machine.arm64 import Arm64
from ..machine.arm64_state import SP, Instruction, general_index
from ..machine.library import Library
from ..machine.memory import Memory, unknown

_LEFT_OVER = 0x3D9A_71C6_E25B_8F14  # stands for what the caller left in registers and on the stack

# No two places that one instruction can combine share a variable, or x ^ y would pass for 0.
_IN_REGISTER = [unknown("secret") for _ in range(32)]
_IN_VECTOR = [[unknown("secret") for _ in range(2)] for _ in range(32)]
_IN_BUFFER = unknown("secret")


class _KnownMemory(Memory):
    def unwritten(self) -> Term:
        return _LEFT_OVER


class Arm64Shadow(Arm64):
    MEMORY = _KnownMemory

    def __init__(self, library: Library) -> None:
        super().__init__(library)
        self.registers[:SP] = [_LEFT_OVER] * SP
        self.vectors.update({i: [_LEFT_OVER] * 2 for i in range(32)})

    def write(self, register: str, value: Term) -> None:
        super().write(register, value)
        if (index := general_index(register)) is not None and not isinstance(self.registers[index], int):
            self.registers[index] = _IN_REGISTER[index]

    def execute(self, instruction: Instruction) -> None:
        super().execute(instruction)
        if instruction.operands and instruction.operands[0][0] in "vqd{":
            for i, lanes in self.vectors.items():
                self.vectors[i] = [
                    a if isinstance(a, int) else b for a, b in zip(lanes, _IN_VECTOR[i], strict=True)
                ]

    def fill_or_copy(self, filling: bool, target: int, size: int) -> None:
        super().fill_or_copy(filling, target, size)
        if not all(isinstance(self.memory.load(address, 1), int) for address in range(target, target + size)):
            # libc copies through registers of its own choice
            self.registers[: self.PRESERVED[0] - 1] = _IN_REGISTER[: self.PRESERVED[0] - 1]
            self.vectors.update({i: [*_IN_VECTOR[i]] for i in range(32) if i not in self.PRESERVED_VECTORS})

    def forget_scratch_registers(self) -> None:
        """The convention says that they hold nothing of use, so their old values serve as well as any."""

    def secret_buffer(self, size: int) -> int:
        return self.memory.buffer([_IN_BUFFER] * -(-size // 8), writable=True)

    def secret_addresses(self) -> set[int]:
        words = self.memory.words
        return {address + i for address in words if not isinstance(words[address], int) for i in range(8)}

    def secret_registers(self) -> set[str]:
        general = {f"x{i}" for i, word in enumerate(self.registers) if not isinstance(word, int)}
        return general | {
            f"v{i}" for i, lanes in self.vectors.items() if not all(isinstance(a, int) for a in lanes)
        }
