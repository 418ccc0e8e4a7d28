"""The x86-64 integer and control instructions, after the Intel manual, volume 2."""

import operator
from collections.abc import Callable
from functools import partial

from ..algebra.terms import Term, is_zero, low, number, pick, sign_bit, signed, splice, split
from ..errors import Rejected
from .processor import Flag, undefined_flag
from .x86_decoding import Address, Immediate, Operand, Register
from .x86_state import HANDLERS, RAX, RBP, RCX, RDI, RDX, RSI, RSP, X86, models


def _set_flags(cpu: X86, result: Term, bits: int, carry: Flag, overflow: Flag) -> None:
    cpu.flags = {
        "c": carry,
        "z": lambda: is_zero(low(result, bits)),
        "s": lambda: sign_bit(result, bits),
        "o": overflow,
    }


def _forget_flags(cpu: X86) -> None:
    cpu.flags = dict.fromkeys(cpu.FLAGS, undefined_flag)


def _sum(cpu: X86, a: Term, b: Term, carry: Term, sign: int, bits: int) -> Term:
    """a + sign * (b + carry), with its flags."""
    total = a + b + carry if sign > 0 else a - b - carry

    def overflow() -> Term:
        exact = signed(a, bits) + sign * (signed(b, bits) + carry)
        return low(exact + (1 << bits - 1) >> bits, 1)

    _set_flags(cpu, total, bits, lambda: sign * (total >> bits), overflow)
    return total


@models("add adc sub sbb cmp")
def _add_or_subtract(cpu: X86, target: Operand, source: Operand) -> None:
    mnemonic = cpu.instruction.mnemonic
    carry = cpu.flags["c"]() if mnemonic in ("adc", "sbb") else 0
    sign = 1 if mnemonic in ("add", "adc") else -1
    a, b = (0, 0) if sign < 0 and target == source else (cpu.read(target), cpu.read(source, target.bits))
    total = _sum(cpu, a, b, carry, sign, target.bits)
    if mnemonic != "cmp":
        cpu.write(target, total)


@models("neg")
def _negate(cpu: X86, target: Operand) -> None:
    cpu.write(target, _sum(cpu, 0, cpu.read(target), 0, -1, target.bits))


@models("inc dec")
def _count(cpu: X86, target: Operand) -> None:
    carry = cpu.flags["c"]
    cpu.write(
        target, _sum(cpu, cpu.read(target), 1, 0, 1 if cpu.instruction.mnemonic == "inc" else -1, target.bits)
    )
    cpu.flags["c"] = carry


@models("adcx adox")
def _add_on_one_chain(cpu: X86, target: Operand, source: Operand) -> None:
    flag = cpu.instruction.mnemonic[2]
    total = cpu.read(target) + cpu.read(source) + cpu.flags[flag]()
    cpu.flags = cpu.flags | {flag: lambda: total >> target.bits}
    cpu.write(target, total)


def _bitwise(cpu: X86, operation: Callable[[Term, Term], Term], a: Term, b: Term, bits: int) -> Term:
    """The sign is made from the operands' signs, which may be known where their other bits are not."""
    result = operation(a, b)
    _set_flags(cpu, result, bits, lambda: 0, lambda: 0)
    cpu.flags["s"] = lambda: operation(sign_bit(a, bits), sign_bit(b, bits))
    return result


@models("and or xor test")
def _logic(cpu: X86, target: Operand, source: Operand) -> None:
    mnemonic = cpu.instruction.mnemonic
    operation = {"or": operator.or_, "xor": operator.xor}.get(mnemonic, operator.and_)
    result = _bitwise(cpu, operation, cpu.read(target), cpu.read(source, target.bits), target.bits)
    if mnemonic != "test":
        cpu.write(target, result)


@models("andn")
def _and_not(cpu: X86, target: Operand, inverted: Operand, source: Operand) -> None:
    complement = cpu.read(inverted) ^ low(-1, target.bits)
    cpu.write(target, _bitwise(cpu, operator.and_, complement, cpu.read(source), target.bits))


@models("not")
def _not(cpu: X86, target: Operand) -> None:
    cpu.write(target, cpu.read(target) ^ low(-1, target.bits))


@models("mulx")
def _multiply_without_flags(cpu: X86, upper: Operand, lower: Operand, source: Operand) -> None:
    product = cpu.read(Register(RDX, upper.bits)) * cpu.read(source)
    cpu.write(lower, product)
    cpu.write(upper, product >> upper.bits)


@models("mul imul")
def _multiply(cpu: X86, *operands: Operand) -> None:
    bits = operands[0].bits
    if len(operands) > 1:
        cpu.write(operands[0], cpu.read(operands[-2]) * cpu.read(operands[-1], bits))
    elif bits == 64:
        a, b = cpu.registers[RAX], cpu.read(operands[0])
        product = a * b if cpu.instruction.mnemonic == "mul" else signed(a) * signed(b)
        cpu.registers[RAX], cpu.registers[RDX] = split(product, 2)
    else:
        raise Rejected(f"unknown form of {cpu.instruction.source}")
    _forget_flags(cpu)


def _places(cpu: X86, count: Operand, bits: int) -> int:
    places = number(cpu.read(count), "a shift count") % max(bits, 32)
    if places >= bits:
        raise Rejected(f"unknown form of {cpu.instruction.source}")
    return places


def _shifted(kind: str, value: Term, places: int, bits: int) -> Term:
    match kind:
        case "shl":
            return value << places
        case "shr":
            return value >> places
        case "sar":
            return signed(value, bits) >> places
        case "ror":
            return splice(value >> places, low(value, places), bits - places)
    return _shifted("ror", value, -places % bits, bits)


@models("shl shr sar rol ror")
def _shift(cpu: X86, target: Operand, count: Operand) -> None:
    kind, value, bits = cpu.instruction.mnemonic, cpu.read(target), target.bits
    places = _places(cpu, count, bits)
    result = _shifted(kind, value, places, bits)
    cpu.write(target, result)
    if kind in ("rol", "ror"):
        _forget_flags(cpu)
    elif places:
        last_out = bits - places if kind == "shl" else places - 1
        _set_flags(cpu, result, bits, lambda: value >> last_out & 1, undefined_flag)


@models("shlx shrx sarx rorx")
def _shift_without_flags(cpu: X86, target: Operand, source: Operand, count: Operand) -> None:
    places = _places(cpu, count, target.bits)
    cpu.write(target, _shifted(cpu.instruction.mnemonic[:3], cpu.read(source), places, target.bits))


@models("shld shrd")
def _shift_pair(cpu: X86, target: Operand, source: Operand, count: Operand) -> None:
    bits, places = target.bits, _places(cpu, count, target.bits)
    lower, upper = cpu.read(target), cpu.read(source)
    if cpu.instruction.mnemonic == "shld":
        lower, upper, places = upper, lower, bits - places
    cpu.write(target, (lower >> places) + (upper << bits - places))
    _forget_flags(cpu)


@models("bt btr bts btc")
def _bit(cpu: X86, target: Operand, position: Operand) -> None:
    place = number(cpu.read(position), "a bit position")
    if isinstance(target, Address) and not isinstance(position, Immediate):
        raise Rejected(f"unknown form of {cpu.instruction.source}")
    place %= target.bits
    value, bit = cpu.read(target), 1 << place
    _forget_flags(cpu)
    cpu.flags["c"] = lambda: value >> place & 1
    if (kind := cpu.instruction.mnemonic) != "bt":
        cpu.write(
            target,
            value & low(~bit, target.bits)
            if kind == "btr"
            else value | bit
            if kind == "bts"
            else value ^ bit,
        )


@models("mov movzx")
def _move(cpu: X86, target: Operand, source: Operand) -> None:
    cpu.write(target, cpu.read(source))


@models("movsx movsxd")
def _move_signed(cpu: X86, target: Operand, source: Operand) -> None:
    cpu.write(target, signed(cpu.read(source), source.bits))


@models("xchg")
def _exchange(cpu: X86, first: Operand, second: Operand) -> None:
    a, b = cpu.read(first), cpu.read(second)
    cpu.write(first, b)
    cpu.write(second, a)


@models("lea")
def _load_address(cpu: X86, target: Operand, source: Address) -> None:
    cpu.write(target, cpu.offset(source))


@models("cdqe")
def _widen_eax(cpu: X86) -> None:
    _move_signed(cpu, Register(RAX, 64), Register(RAX, 32))


@models("cqo")
def _widen_rax(cpu: X86) -> None:
    cpu.registers[RDX] = low(signed(cpu.registers[RAX]) >> 63, 64)


@models("nop endbr64 prefetcht0")
def _nothing(cpu: X86, *_: Operand) -> None:
    pass


def _repeat(copying: bool, cpu: X86) -> None:
    """rep stosq and rep movsq. The C convention keeps the direction flag clear."""
    count, target = number(cpu.registers[RCX], "a length"), number(cpu.registers[RDI], "an address")
    source = number(cpu.registers[RSI], "an address") if copying else 0
    for offset in range(0, 8 * count, 8):
        cpu.memory.store(target + offset, cpu.memory.load(source + offset) if copying else cpu.registers[RAX])
    cpu.registers[RCX], cpu.registers[RDI] = 0, target + 8 * count
    if copying:
        cpu.registers[RSI] = source + 8 * count


HANDLERS["rep stosq64"] = partial(_repeat, False)
HANDLERS["rep movsq64"] = partial(_repeat, True)


@models("push")
def _push(cpu: X86, source: Operand) -> None:
    if source.bits != 64:
        raise Rejected(f"unknown form of {cpu.instruction.source}")
    cpu.push(cpu.read(source))


@models("pop")
def _pop(cpu: X86, target: Operand) -> None:
    if target.bits != 64:
        raise Rejected(f"unknown form of {cpu.instruction.source}")
    cpu.write(target, cpu.pop())


@models("leave")
def _leave_frame(cpu: X86) -> None:
    cpu.registers[RSP] = cpu.registers[RBP]
    cpu.registers[RBP] = cpu.pop()


@models("jmp call")
def _jump(cpu: X86, target: Operand) -> None:
    destination = number(cpu.read(target), "a jump")
    if cpu.instruction.mnemonic == "call":
        cpu.push(cpu.pc)
    cpu.pc = destination


@models("ret")
def _return(cpu: X86, *operands: Operand) -> None:
    if operands:
        raise Rejected(f"unknown form of {cpu.instruction.source}")
    cpu.leave()


_OPPOSITES = {"no": "o", "ae": "b", "ne": "e", "a": "be", "ns": "s", "ge": "l", "g": "le"}
_CONDITIONS = [*_OPPOSITES, *_OPPOSITES.values()]


def _holds(cpu: X86, condition: str) -> Term:
    match condition:
        case "o" | "s":
            return cpu.flags[condition]()
        case "b":
            return cpu.flags["c"]()
        case "e":
            return cpu.flags["z"]()
        case "l":
            return cpu.flags["s"]() ^ cpu.flags["o"]()
        case "be" | "le":
            return _holds(cpu, condition[0]) | cpu.flags["z"]()
    return 1 - _holds(cpu, _OPPOSITES[condition])


@models(" ".join(f"j{condition}" for condition in _CONDITIONS))
def _branch(cpu: X86, target: Immediate) -> None:
    if number(_holds(cpu, cpu.instruction.mnemonic.removeprefix("j")), "a branch"):
        cpu.pc = target.value


@models(" ".join(f"set{condition}" for condition in _CONDITIONS))
def _set_if(cpu: X86, target: Operand) -> None:
    cpu.write(target, _holds(cpu, cpu.instruction.mnemonic.removeprefix("set")))


@models(" ".join(f"cmov{condition}" for condition in _CONDITIONS))
def _move_if(cpu: X86, target: Operand, source: Operand) -> None:
    condition = _holds(cpu, cpu.instruction.mnemonic.removeprefix("cmov"))
    cpu.write(target, pick(condition, cpu.read(target), cpu.read(source)))
