"""Where each x86-64 instruction takes information from and puts it, by iced's read and write sets."""

from dataclasses import dataclass
from pathlib import Path

import iced_x86 as iced

from .x86_decoding import Address, Instruction, Mask, Register, Vector, register

# Trusted to take the same time whatever their operands, as are SETcc and CMOVcc.
_FIXED_LATENCY = frozenset(Path(__file__).with_name("x86_fixed_latency.txt").read_text().split())
IMPLIED_MEMORY = ("push", "pop", "call", "ret", "leave", "rep stosq64", "rep movsq64")
_READS = {
    iced.OpAccess.READ,
    iced.OpAccess.COND_READ,
    iced.OpAccess.READ_WRITE,
    iced.OpAccess.READ_COND_WRITE,
}
_WRITES = {
    iced.OpAccess.WRITE,
    iced.OpAccess.COND_WRITE,
    iced.OpAccess.READ_WRITE,
    iced.OpAccess.READ_COND_WRITE,
}
_KEEPS = _READS | {iced.OpAccess.COND_WRITE}
_INFO = iced.InstructionInfoFactory()

# One integer holds a bit for each byte of each register, and for each flag: set if the value is unknown.
VECTORS, MASKS, FLAGS = 16 * 8, 16 * 8 + 32 * 64, 16 * 8 + 32 * 64 + 8 * 8
ALL_FLAGS = 0x3F << FLAGS


def bytes_of(operand: Register | Vector | Mask) -> int:
    start = {
        Register: 8 * operand.index,
        Vector: VECTORS + 64 * operand.index,
        Mask: MASKS + 8 * operand.index,
    }
    position = operand.position // 8 if isinstance(operand, Register) else 0
    return (1 << operand.bits // 8) - 1 << start[type(operand)] + position


@dataclass(frozen=True, slots=True)
class Flow:
    """Where an instruction's information comes from and goes to."""

    instruction: Instruction
    reads: int
    writes: int
    addressing: int
    memory: Address | None
    loads: bool
    stores: bool
    fixed_latency: bool


def flow(instruction: Instruction) -> Flow:
    source, mnemonic = instruction.source, instruction.mnemonic
    info = _INFO.info(source)
    reads, writes = (source.rflags_read & 0x3F) << FLAGS, (source.rflags_modified & 0x3F) << FLAGS
    for use in info.used_registers():
        if not iced.RegisterExt.is_segment_register(use.register):
            reads |= bytes_of(register(use.register)) * (use.access in _KEEPS)
            writes |= bytes_of(register(use.register)) * (use.access in _WRITES)
    if mnemonic in ("shl", "shr", "sar", "rol", "ror", "shld", "shrd") and isinstance(
        instruction.operands[-1], Register
    ):
        reads |= ALL_FLAGS  # a count of zero keeps them
    if mnemonic.startswith("kxor") and instruction.operands[1] == instruction.operands[2]:
        reads = 0
    memory, access, addressing = None, iced.OpAccess.NONE, 0
    for i, operand in enumerate(instruction.operands):
        if isinstance(operand, Address) and mnemonic != "lea":
            memory, access = operand, info.op_access(i)
            addressing = sum(
                {0xFF << 8 * index for index in (operand.base, operand.index) if index is not None}
            )
            # Which bytes a masked access touches, or which word `bt` reads, depends on a further register.
            addressing |= bytes_of(Mask(instruction.mask)) * (instruction.mask > 0)
            addressing |= reads * mnemonic.startswith("bt")
    fixed_latency = mnemonic in _FIXED_LATENCY or (
        source.condition_code != iced.ConditionCode.NONE and source.flow_control == iced.FlowControl.NEXT
    )
    return Flow(
        instruction, reads, writes, addressing, memory, access in _KEEPS, access in _WRITES, fixed_latency
    )
