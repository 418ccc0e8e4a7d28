"""The x86-64 registers, and how operands read and write them."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ..algebra.terms import Term, low, number, pick
from ..errors import Rejected
from .library import Library
from .memory import WORD, replace_bits
from .processor import Processor, used_instructions
from .x86_decoding import Address, Immediate, Instruction, Mask, Operand, Register, Vector, decode

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI = range(8)
_LONGEST_INSTRUCTION = 15

Handler = TypeVar("Handler", bound=Callable[..., None])
HANDLERS: dict[str, Callable[..., None]] = {}
"""By mnemonic. Each takes the processor and the instruction's operands."""


def models(mnemonics: str) -> Callable[[Handler], Handler]:
    def record(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(mnemonics.split(), handler))
        return handler

    return record


class X86(Processor):
    REGISTERS, MASKS, VECTOR_LANES, FLAGS = 16, 8, 8, "czso"
    STACK_POINTER, RED_ZONE, LINK = RSP, 128, ()
    ARGUMENTS = RDI, RSI, RDX, RCX, 8, 9
    PRESERVED, PRESERVED_VECTORS = (RBX, RBP, 12, 13, 14, 15), ()

    instruction: Instruction

    def __init__(self, library: Library) -> None:
        super().__init__(library)
        self._decoded: dict[int, Instruction] = {}

    def fetch(self) -> Instruction:
        if self.pc not in self._decoded:
            if not self.library.is_constant(self.pc, 1):
                raise Rejected("a jump leaves the code")
            self._decoded[self.pc] = decode(self.library.read(self.pc, _LONGEST_INSTRUCTION), self.pc)
        return self._decoded[self.pc]

    def step(self) -> None:
        self.execute(self.fetch())

    def execute(self, instruction: Instruction) -> None:
        if instruction.mnemonic not in HANDLERS:
            raise Rejected(f"unknown instruction {instruction.source}")
        used_instructions.add(("x64", instruction.data))
        self.instruction = instruction
        self.pc += len(instruction.data)
        HANDLERS[instruction.mnemonic](self, *instruction.operands)

    def link(self, return_address: int) -> None:
        self.push(return_address)

    def leave(self) -> None:
        self.pc = number(self.pop(), "the return address")

    def push(self, value: Term) -> None:
        pointer = self.registers[RSP] = number(self.registers[RSP]) - 8
        self.memory.store(pointer, value)

    def pop(self) -> Term:
        pointer = number(self.registers[RSP])
        self.registers[RSP] = pointer + 8
        return self.memory.load(pointer)

    def offset(self, operand: Address) -> Term:
        """The address, not yet taken modulo 2^64."""
        base = 0 if operand.base is None else self.registers[operand.base]
        index = 0 if operand.index is None else self.registers[operand.index]
        return base + index * operand.scale + operand.displacement

    def address(self, operand: Address, alignment: int = 1) -> int:
        address = number(self.offset(operand), "an address") & WORD
        if address % alignment:
            raise Rejected("an address is not aligned")
        return address

    def read(self, operand: Operand, bits: int = 64) -> Term:
        """An operand's value, or its lowest lane. An immediate is cut to `bits`."""
        match operand:
            case Register():
                word = self.registers[operand.index]
                return word if operand.bits == 64 else low(word >> operand.position, operand.bits)
            case Address():
                return self.memory.load(self.address(operand), min(operand.bits, 64) // 8)
            case Immediate():
                return low(operand.value, bits)
            case Vector():
                return self.vectors[operand.index][0]
            case Mask():
                return self.masks[operand.index]

    def write(self, operand: Operand, value: Term) -> None:
        """Writes the value modulo the operand's size."""
        value = low(value, operand.bits)
        match operand:
            case Register():
                if operand.bits < 32:
                    value = replace_bits(self.registers[operand.index], operand.position, operand.bits, value)
                self.registers[operand.index] = value
            case Address():
                self.memory.store(self.address(operand), value, operand.bits // 8)
            case Mask():
                self.masks[operand.index] = value
            case _:
                raise Rejected(f"unknown form of {self.instruction.source}")

    def _vector_address(self, operand: Address) -> int:
        mnemonic = self.instruction.mnemonic.removeprefix("v")
        unaligned = mnemonic.startswith(("movu", "movdqu")) or operand.bits < 128
        aligned = mnemonic.startswith(("mova", "movdqa")) or (self.instruction.legacy and not unaligned)
        return self.address(operand, operand.bits // 8 if aligned else 1)

    def read_lanes(self, operand: Operand) -> list[Term]:
        """The operand's 64-bit lanes. A broadcast fills eight."""
        if isinstance(operand, Vector):
            return self.vectors[operand.index][: operand.bits // 64]
        if not isinstance(operand, Address) or operand.bits < 64:
            raise Rejected(f"unknown form of {self.instruction.source}")
        lanes = self.memory.load_words(self._vector_address(operand), operand.bits // 64)
        return lanes * 8 if operand.broadcast else lanes

    def write_lanes(self, operand: Operand, lanes: Sequence[Term]) -> None:
        """Writes as many lanes as the operand has, under the instruction's mask."""
        lanes = [low(lane, 64) for lane in lanes[: operand.bits // 64]]
        if mask := self.instruction.mask:
            if not isinstance(operand, Vector) or not self._masks_whole_lanes():
                raise Rejected(f"unknown form of {self.instruction.source}")
            old = [0] * 8 if self.instruction.zeroing else self.vectors[operand.index]
            lanes = [pick(self.masks[mask] >> i & 1, old[i], lane) for i, lane in enumerate(lanes)]
        if isinstance(operand, Vector):
            upper = self.vectors[operand.index] if self.instruction.legacy else [0] * 8
            self.vectors[operand.index] = [*lanes, *upper[len(lanes) :]]
        else:
            assert isinstance(operand, Address)
            self.memory.store_words(self._vector_address(operand), lanes)

    def _masks_whole_lanes(self) -> bool:
        return self.instruction.mnemonic.endswith(("q", "64", "pd"))
