"""The Arm64 registers, and how operands read and write them. Operands are capstone's text."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

import capstone

from ..algebra.terms import Term, low, number, signed, splice
from ..errors import Rejected
from .memory import WORD
from .processor import Processor, used_instructions

LINK, SP = 30, 31

Handler = TypeVar("Handler", bound=Callable[..., None])
HANDLERS: dict[str, Callable[..., None]] = {}
"""By mnemonic. Each takes the processor and the instruction's operands."""

_DECODER = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
_OPERAND = re.compile(r"\[.*?\]!?|\{.*?\}(?:\[\d+\])?|[^, ][^,]*")
_GENERAL = re.compile(r"[xw](\d+|zr)|sp")


class Instruction(NamedTuple):
    mnemonic: str
    operands: tuple[str, ...]
    data: bytes

    def __str__(self) -> str:
        return f"{self.mnemonic} {', '.join(self.operands)}"


def models(mnemonics: str) -> Callable[[Handler], Handler]:
    def record(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(mnemonics.split(), handler))
        return handler

    return record


@cache
def decode(data: bytes, address: int) -> Instruction:
    for _, _, mnemonic, operands in _DECODER.disasm_lite(data, address):
        return Instruction(mnemonic, tuple(_OPERAND.findall(operands)), data)
    raise Rejected(f"unknown instruction {data.hex()}")


def immediate(operand: str) -> int:
    if not operand.startswith("#"):
        raise Rejected(f"unknown operand {operand}")
    return int(operand[1:], 0)


def bits_of(register: str) -> int:
    return 32 if register.startswith("w") else 64


def general_index(register: str) -> int | None:
    """None for the zero register."""
    if not _GENERAL.fullmatch(register):
        raise Rejected(f"unknown operand {register}")
    return SP if register == "sp" else None if register.endswith("zr") else int(register[1:])


def shifted(kind: str, value: Term, places: int, bits: int) -> Term:
    match kind:
        case "lsl" | "uxtx":
            return low(value << places, bits)
        case "lsr":
            return value >> places
        case "asr":
            return low(signed(value, bits) >> places, bits)
        case "ror":
            return splice(value >> places, low(value, places), bits - places)
        case "uxtb" | "uxtw":
            return low(low(value, 8 if kind == "uxtb" else 32) << places, bits)
        case "sxtw":
            return low(signed(value, 32) << places, bits)
    raise Rejected(f"unknown operand {kind}")


class Arm64(Processor):
    REGISTERS, MASKS, VECTOR_LANES, FLAGS = 32, 0, 2, "nzcv"
    STACK_POINTER, RED_ZONE, LINK = SP, 0, (LINK,)
    ARGUMENTS = range(8)
    PRESERVED, PRESERVED_VECTORS = range(19, 30), range(8, 16)

    instruction: Instruction

    def step(self) -> None:
        if not self.library.is_constant(self.pc, 4):
            raise Rejected("a jump leaves the code")
        self.execute(decode(self.library.read(self.pc, 4), self.pc))

    def execute(self, instruction: Instruction) -> None:
        if instruction.mnemonic not in HANDLERS:
            raise Rejected(f"unknown instruction {instruction}")
        used_instructions.add(("AArch64", instruction.data))
        self.instruction = instruction
        self.pc += 4
        HANDLERS[instruction.mnemonic](self, *instruction.operands)

    def link(self, return_address: int) -> None:
        self.registers[LINK] = return_address

    def leave(self) -> None:
        self.pc = number(self.registers[LINK], "the return address")

    def read(self, operand: str, modifier: str = "", *, bits: int = 64) -> Term:
        """A register or an immediate, after a modifier such as `lsl #3` in an operation of `bits` bits."""
        if operand.startswith("#"):
            value: Term = low(immediate(operand), bits)
        else:
            index = general_index(operand)
            value = 0 if index is None else low(self.registers[index], bits_of(operand))
        if not modifier:
            return value
        kind, _, places = modifier.partition(" ")
        return shifted(kind, value, immediate(places or "#0"), bits)

    def write(self, register: str, value: Term) -> None:
        if (index := general_index(register)) is not None:
            self.registers[index] = low(value, bits_of(register))

    def address(self, operand: str, afterwards: str = "") -> int:
        """The address that a load or store uses. Updates the base register in the forms that do."""
        if not operand.startswith("["):
            return immediate(operand)
        base, *offset = operand.strip("[]!").split(", ")
        if base == "sp" and number(self.registers[SP]) % 16:
            raise Rejected("the stack pointer is not aligned")
        address = number(self.read(base) + (self.read(*offset) if offset else 0), "an address") & WORD
        if operand.endswith("!"):
            self.write(base, address)
            if base == "sp":
                self.move_stack()
        elif afterwards:
            self.write(base, address + self.read(afterwards))
        return address
