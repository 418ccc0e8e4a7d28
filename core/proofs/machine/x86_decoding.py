"""Decodes x86-64 with iced into the few facts that the model needs."""

from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import iced_x86 as iced

from ..errors import Rejected
from .library import CANARY_ADDRESS


def names(enumeration: ModuleType) -> dict[Any, str]:
    return {value: name.lower() for name, value in vars(enumeration).items() if name.isupper()}


_MNEMONICS = names(iced.Mnemonic)
_HIGH_BYTES = iced.Register.AH, iced.Register.CH, iced.Register.DH, iced.Register.BH


@dataclass(frozen=True, slots=True)
class Register:
    index: int
    bits: int
    position: int = 0


@dataclass(frozen=True, slots=True)
class Vector:
    index: int
    bits: int


@dataclass(frozen=True, slots=True)
class Mask:
    index: int
    bits: int = 64


@dataclass(frozen=True, slots=True)
class Address:
    base: int | None
    index: int | None
    scale: int
    displacement: int
    bits: int
    broadcast: bool


@dataclass(frozen=True, slots=True)
class Immediate:
    value: int
    bits: int = 64


Operand = Register | Vector | Mask | Address | Immediate


@dataclass(frozen=True, slots=True)
class Instruction:
    mnemonic: str
    operands: tuple[Operand, ...]
    mask: int
    """The number of the mask register, or 0 for none."""
    zeroing: bool
    legacy: bool
    """An SSE encoding, which leaves the upper lanes alone."""
    data: bytes
    source: iced.Instruction


def register(code: Any) -> Register | Vector | Mask:
    info = iced.RegisterInfo(code)
    index = iced.RegisterExt.number(info.full_register)
    if iced.RegisterExt.is_gpr(code):
        return Register(index, 8 * info.size, 8 * (code in _HIGH_BYTES))
    if iced.RegisterExt.is_vector_register(code):
        return Vector(index, 8 * info.size)
    if iced.RegisterExt.is_k(code):
        return Mask(index)
    raise Rejected("an unknown kind of register is used")


def _address_register(code: Any) -> int | None:
    if code in (iced.Register.NONE, iced.Register.RIP):
        return None
    if not iced.RegisterExt.is_gpr64(code):
        raise Rejected("an address is not made of 64-bit registers")
    return register(code).index


def _canary(source: iced.Instruction) -> Address:
    """The only thread-local word that code may use is the stack protector's."""
    where = source.segment_prefix, source.memory_base, source.memory_index, source.memory_displacement
    if where != (iced.Register.FS, iced.Register.NONE, iced.Register.NONE, 0x28):
        raise Rejected("thread-local memory is used")
    return Address(None, None, 1, CANARY_ADDRESS, 8 * iced.MemorySizeExt.size(source.memory_size), False)


def _operand(source: iced.Instruction, i: int) -> Operand:
    kind = source.op_kind(i)
    if kind == iced.OpKind.REGISTER:
        return register(source.op_register(i))
    if kind == iced.OpKind.NEAR_BRANCH64:
        return Immediate(source.near_branch_target)
    if kind == iced.OpKind.MEMORY:
        if source.segment_prefix in (iced.Register.FS, iced.Register.GS):
            return _canary(source)
        base, index = _address_register(source.memory_base), _address_register(source.memory_index)
        bits = 8 * iced.MemorySizeExt.size(source.memory_size)
        return Address(
            base, index, source.memory_index_scale, source.memory_displacement, bits, source.is_broadcast
        )
    if iced.OpKind.IMMEDIATE8 <= kind <= iced.OpKind.IMMEDIATE32TO64:
        return Immediate(source.immediate(i))
    raise Rejected(f"unknown instruction {source}")


@cache
def decode(data: bytes, address: int) -> Instruction:
    """The first instruction in the data."""
    source = iced.Decoder(64, data, ip=address).decode()
    if source.is_invalid or source.has_lock_prefix or source.has_repne_prefix:
        raise Rejected(f"unknown instruction {source}")
    mnemonic = "rep " * source.has_rep_prefix + _MNEMONICS[source.mnemonic]
    operands = () if source.is_string_instruction or mnemonic == "nop" else range(source.op_count)
    return Instruction(
        mnemonic + f"{8 * iced.MemorySizeExt.size(source.memory_size)}" * source.is_string_instruction,
        tuple(_operand(source, i) for i in operands),
        register(source.op_mask).index if source.has_op_mask else 0,
        source.zeroing_masking,
        source.encoding == iced.EncodingKind.LEGACY,
        data[: source.len],
        source,
    )
