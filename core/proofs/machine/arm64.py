"""The Arm64 instructions, after the Arm Architecture Reference Manual, chapters C6 and C7."""

import operator
import re

from ..algebra.terms import Term, is_zero, join, low, number, pick, sign_bit, signed, split
from ..errors import Rejected
from .arm64_state import LINK, Arm64, bits_of, immediate, models, shifted
from .memory import WORD, replace_bits
from .processor import Flag

__all__ = ["Arm64"]

_VECTOR = re.compile(r"v(\d+)\.(?:2d|16b)")
_LANE = re.compile(r"v(\d+)\.d\[([01])\]|d(\d+)")
_LOGIC = {
    "and": operator.and_,
    "bic": operator.and_,
    "tst": operator.and_,
    "orr": operator.or_,
    "orn": operator.or_,
    "eor": operator.xor,
}
_OPPOSITES = {"ne": "eq", "lo": "hs", "pl": "mi", "vc": "vs", "hi": "ls", "ge": "lt", "gt": "le"}


def _set_flags(cpu: Arm64, result: Term, bits: int, carry: Flag, overflow: Flag) -> None:
    cpu.flags = {
        "n": lambda: sign_bit(result, bits),
        "z": lambda: is_zero(low(result, bits)),
        "c": carry,
        "v": overflow,
    }


def _holds(cpu: Arm64, condition: str) -> Term:
    if flag := {"eq": "z", "hs": "c", "mi": "n", "vs": "v"}.get(condition):
        return cpu.flags[flag]()
    if condition == "lt":
        return cpu.flags["n"]() ^ cpu.flags["v"]()
    if condition in ("ls", "le"):
        return _holds(cpu, "lo" if condition == "ls" else "lt") | cpu.flags["z"]()
    if condition not in _OPPOSITES:
        raise Rejected(f"unknown condition {condition}")
    return 1 - _holds(cpu, _OPPOSITES[condition])


def _vector(operand: str) -> int:
    if not (match := _VECTOR.fullmatch(operand)):
        raise Rejected(f"unknown operand {operand}")
    return int(match[1])


def _sum(cpu: Arm64, mnemonic: str, target: str, first: str, *second: str) -> None:
    """The carry flag of a subtraction is 1 if there is no borrow."""
    bits = bits_of(first)
    a, b = cpu.read(first), cpu.read(*second, bits=bits)
    sign = 1 if mnemonic.startswith("a") else -1
    carry = 0 if mnemonic[2] != "c" else cpu.flags["c"]() if sign > 0 else 1 - cpu.flags["c"]()
    total = a + b + carry if sign > 0 else a - b - carry

    def overflow() -> Term:
        exact = signed(a, bits) + sign * (signed(b, bits) + carry)
        return low(exact + (1 << bits - 1) >> bits, 1)

    if mnemonic.endswith("s"):
        _set_flags(cpu, total, bits, lambda: (total >> bits) + (sign < 0), overflow)
    cpu.write(target, total)


@models("add adds adc adcs sub subs sbc sbcs")
def _add_or_subtract(cpu: Arm64, *operands: str) -> None:
    if operands[0].startswith("v"):
        operation = operator.add if cpu.instruction.mnemonic == "add" else operator.sub
        lanes = map(operation, _lanes(cpu, operands[1]), _lanes(cpu, operands[2]))
        cpu.vectors[_vector(operands[0])] = [low(lane, 64) for lane in lanes]
    else:
        _sum(cpu, cpu.instruction.mnemonic, *operands)


@models("cmp cmn")
def _compare(cpu: Arm64, *operands: str) -> None:
    _sum(cpu, "subs" if cpu.instruction.mnemonic == "cmp" else "adds", "xzr", *operands)


@models("neg negs ngc ngcs")
def _negate(cpu: Arm64, target: str, *source: str) -> None:
    mnemonic = cpu.instruction.mnemonic.replace("neg", "sub").replace("ngc", "sbc")
    _sum(cpu, mnemonic, target, target[0] + "zr", *source)


@models("and ands bic orr orn eor tst")
def _logic(cpu: Arm64, *operands: str) -> None:
    mnemonic = cpu.instruction.mnemonic
    target, first, *second = ("xzr", *operands) if mnemonic == "tst" else operands
    bits, operation = bits_of(first), _LOGIC[mnemonic[:3]]
    inversion = low(-(mnemonic in ("bic", "orn")), bits)
    if target.startswith("v"):
        lanes = zip(cpu.vectors[_vector(first)], cpu.vectors[_vector(second[0])], strict=True)
        cpu.vectors[_vector(target)] = [operation(a, b ^ inversion) for a, b in lanes]
        return
    result = operation(cpu.read(first), cpu.read(*second, bits=bits) ^ inversion)
    if mnemonic in ("ands", "tst"):
        _set_flags(cpu, result, bits, lambda: 0, lambda: 0)
    cpu.write(target, result)


@models("mvn")
def _not(cpu: Arm64, target: str, *source: str) -> None:
    cpu.write(target, cpu.read(*source, bits=bits_of(target)) ^ low(-1, bits_of(target)))


@models("mul madd msub mneg")
def _multiply(cpu: Arm64, target: str, first: str, second: str, addend: str = "xzr") -> None:
    sign = -1 if cpu.instruction.mnemonic in ("msub", "mneg") else 1
    cpu.write(target, cpu.read(addend) + sign * (cpu.read(first) * cpu.read(second)))


@models("smaddl umaddl smull umull")
def _multiply_long(cpu: Arm64, target: str, first: str, second: str, addend: str = "xzr") -> None:
    widen = signed if cpu.instruction.mnemonic.startswith("s") else low
    cpu.write(target, cpu.read(addend) + widen(cpu.read(first), 32) * widen(cpu.read(second), 32))


@models("umulh")
def _multiply_high(cpu: Arm64, target: str, first: str, second: str) -> None:
    cpu.write(target, cpu.read(first) * cpu.read(second) >> 64)


@models("smulh")
def _multiply_high_signed(cpu: Arm64, target: str, first: str, second: str) -> None:
    cpu.write(target, signed(cpu.read(first)) * signed(cpu.read(second)) >> 64)


@models("lsl lsr asr ror")
def _shift(cpu: Arm64, target: str, source: str, count: str) -> None:
    bits = bits_of(target)
    places = number(cpu.read(count), "a shift count") % bits
    cpu.write(target, shifted(cpu.instruction.mnemonic, cpu.read(source), places, bits))


@models("extr")
def _shift_pair(cpu: Arm64, target: str, upper: str, lower: str, count: str) -> None:
    places = immediate(count)
    cpu.write(target, (cpu.read(lower) >> places) + (cpu.read(upper) << bits_of(target) - places))


@models("ubfx sbfx ubfiz sbfiz bfi bfxil")
def _bit_field(cpu: Arm64, target: str, source: str, position: str, width: str) -> None:
    mnemonic, size = cpu.instruction.mnemonic, immediate(width)
    start, end = (immediate(position), 0) if "x" in mnemonic else (0, immediate(position))
    field = (signed if mnemonic.startswith("s") else low)(cpu.read(source) >> start, size)
    cpu.write(
        target, replace_bits(cpu.read(target), end, size, field) if mnemonic.startswith("b") else field << end
    )


@models("sxtw")
def _widen(cpu: Arm64, target: str, source: str) -> None:
    cpu.write(target, signed(cpu.read(source), 32))


def _lane_or_register(cpu: Arm64, source: str) -> Term:
    lane = _LANE.fullmatch(source)
    return cpu.vectors[int(lane[1] or lane[3])][int(lane[2] or 0)] if lane else cpu.read(source)


@models("mov fmov adr adrp")
def _move(cpu: Arm64, target: str, source: str) -> None:
    if _VECTOR.fullmatch(target):
        cpu.vectors[_vector(target)] = cpu.vectors[_vector(source)]
        return
    value, lane = _lane_or_register(cpu, source), _LANE.fullmatch(target)
    if not lane:
        cpu.write(target, value)
    elif lane[3]:
        cpu.vectors[int(lane[3])] = [value, 0]
    else:
        old = cpu.vectors[int(lane[1])]
        cpu.vectors[int(lane[1])] = [old[0], value] if lane[2] == "1" else [value, old[1]]


@models("movk")
def _move_keeping(cpu: Arm64, target: str, value: str, modifier: str = "lsl #0") -> None:
    cpu.write(target, replace_bits(cpu.read(target), immediate(modifier.split()[1]), 16, immediate(value)))


@models("movi")
def _clear_vector(cpu: Arm64, target: str, value: str, *modifier: str) -> None:
    if value.strip("#0") or modifier or not target.startswith("v"):
        raise Rejected(f"unknown form of {cpu.instruction}")
    cpu.vectors[int(target[1:].partition(".")[0])] = [0, 0]


def _lanes(cpu: Arm64, operand: str) -> list[Term]:
    if not operand.endswith(".2d"):
        raise Rejected(f"unknown form of {cpu.instruction}")
    return cpu.vectors[_vector(operand)]


@models("cmeq")
def _compare_lanes(cpu: Arm64, target: str, source: str, other: str) -> None:
    others = [0, 0] if other == "#0" else _lanes(cpu, other)
    cpu.vectors[_vector(target)] = [
        is_zero(a - b) * WORD for a, b in zip(_lanes(cpu, source), others, strict=True)
    ]


@models("bit bif bsl")
def _select_bits(cpu: Arm64, *operands: str) -> None:
    d, n, m = (cpu.vectors[_vector(operand)] for operand in operands)
    lanes = zip(
        *{"bit": (m, n, d), "bif": (m, d, n), "bsl": (d, n, m)}[cpu.instruction.mnemonic], strict=True
    )
    cpu.vectors[_vector(operands[0])] = [mask & a | (mask ^ WORD) & b for mask, a, b in lanes]


@models("zip1 zip2")
def _interleave(cpu: Arm64, target: str, *sources: str) -> None:
    cpu.vectors[_vector(target)] = [_lanes(cpu, s)[cpu.instruction.mnemonic == "zip2"] for s in sources]


@models("addp")
def _add_lanes(cpu: Arm64, target: str, source: str, *more: str) -> None:
    if more:
        raise Rejected(f"unknown form of {cpu.instruction}")
    cpu.vectors[int(target[1:])] = [low(sum(_lanes(cpu, source)), 64), 0]


@models("shl ushr")
def _shift_lanes(cpu: Arm64, target: str, source: str, count: str) -> None:
    kind = "lsl" if cpu.instruction.mnemonic == "shl" else "lsr"
    cpu.vectors[_vector(target)] = [shifted(kind, lane, immediate(count), 64) for lane in _lanes(cpu, source)]


@models("ext")
def _extract_lanes(cpu: Arm64, target: str, lower: str, upper: str, count: str) -> None:
    if count != "#8":
        raise Rejected(f"unknown form of {cpu.instruction}")
    cpu.vectors[_vector(target)] = [cpu.vectors[_vector(lower)][1], cpu.vectors[_vector(upper)][0]]


def _bytes_reversed(word: Term) -> Term:
    return join(reversed(split(word, 8, 8)), 8)


@models("rev rev64")
def _reverse_bytes(cpu: Arm64, target: str, source: str) -> None:
    if target.startswith("x"):
        cpu.write(target, _bytes_reversed(cpu.read(source)))
    elif target.endswith(".16b"):
        cpu.vectors[_vector(target)] = [
            low(_bytes_reversed(lane), 64) for lane in cpu.vectors[_vector(source)]
        ]
    else:
        raise Rejected(f"unknown form of {cpu.instruction}")


@models("dup")
def _broadcast(cpu: Arm64, target: str, source: str) -> None:
    if not target.endswith(".2d"):
        raise Rejected(f"unknown form of {cpu.instruction}")
    cpu.vectors[_vector(target)] = [_lane_or_register(cpu, source)] * 2


@models("csel csinc csinv csneg cset csetm cinc cinv cneg")
def _select(cpu: Arm64, target: str, *operands: str) -> None:
    mnemonic, condition = cpu.instruction.mnemonic, _holds(cpu, operands[-1])
    sources = [cpu.read(operand) for operand in operands[:-1]] or [0]
    kind = {"cset": "inc", "csetm": "inv"}.get(mnemonic, mnemonic[-3:])
    last = sources[-1]
    changed = low({"sel": last, "inc": last + 1, "inv": -1 - last, "neg": -last}[kind], bits_of(target))
    if mnemonic in ("cset", "csetm"):
        cpu.write(target, condition * changed)
    elif mnemonic == "cinc":
        cpu.write(target, last + condition)
    elif len(sources) == 1:
        cpu.write(target, pick(condition, last, changed))
    else:
        cpu.write(target, pick(condition, changed, sources[0]))


def _transfer_size(mnemonic: str, register: str) -> int:
    if register[0] not in "xwdq":
        raise Rejected(f"unknown operand {register}")
    return 1 if mnemonic.endswith("b") else {"w": 4, "q": 16}.get(register[0], 8)


@models("ldr ldur ldrb ldurb ldrsb ldursb ldp str stur strb stp")
def _load_or_store(cpu: Arm64, *operands: str) -> None:
    mnemonic = cpu.instruction.mnemonic
    count = 2 if mnemonic.endswith("p") else 1
    size = _transfer_size(mnemonic, operands[0])
    old = [cpu.vectors[int(r[1:])] if r[0] in "dq" else [cpu.read(r)] for r in operands[:count]]
    address = cpu.address(*operands[count:])
    for i, register in enumerate(operands[:count]):
        offsets = range(address + i * size, address + (i + 1) * size, 8)
        if mnemonic.startswith("st"):
            for offset, word in zip(offsets, old[i], strict=False):
                cpu.memory.store(offset, low(word, 8 * size), min(size, 8))
        elif register[0] in "dq":
            cpu.vectors[int(register[1:])] = [*map(cpu.memory.load, offsets), 0][:2]
        else:
            value = cpu.memory.load(offsets[0], size)
            cpu.write(register, signed(value, 8) if mnemonic.endswith("sb") else value)


@models("ld1 st1")
def _load_or_store_list(cpu: Arm64, registers: str, *where: str) -> None:
    vectors = list(map(_vector, registers.strip("{}").split(", ")))
    address = cpu.address(*where)
    for i, vector in enumerate(vectors):
        if cpu.instruction.mnemonic == "st1":
            cpu.memory.store_words(address + 16 * i, cpu.vectors[vector])
        else:
            cpu.vectors[vector] = cpu.memory.load_words(address + 16 * i, 2)


@models("nop bti")
def _nothing(cpu: Arm64, *_: str) -> None:
    pass


@models("b bl br blr ret")
def _jump(cpu: Arm64, target: str = "x30") -> None:
    destination = number(cpu.read(target), "a jump")
    if cpu.instruction.mnemonic.startswith("bl"):
        cpu.registers[LINK] = cpu.pc
    cpu.pc = destination


@models(" ".join(f"b.{condition}" for pair in _OPPOSITES.items() for condition in pair))
def _branch(cpu: Arm64, target: str) -> None:
    if number(_holds(cpu, cpu.instruction.mnemonic[2:]), "a branch"):
        cpu.pc = immediate(target)


@models("cbz cbnz tbz tbnz")
def _branch_on_register(cpu: Arm64, source: str, *operands: str) -> None:
    value = cpu.read(source) >> immediate(operands[0]) & 1 if len(operands) == 2 else cpu.read(source)
    if bool(number(value, "a branch")) == cpu.instruction.mnemonic.endswith("nz"):
        cpu.pc = immediate(operands[-1])
