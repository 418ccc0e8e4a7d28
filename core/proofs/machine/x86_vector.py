"""The SSE, AVX and AVX-512 instructions on 64-bit lanes, after the Intel manual, volume 2."""

import operator
from collections.abc import Callable, Sequence
from functools import partial

from ..algebra.terms import Term, from_bits, is_zero, low, number, pick, signed, splice, split
from ..errors import Rejected
from .memory import WORD
from .x86_decoding import Immediate, Mask, Operand, Vector
from .x86_state import X86, models


def _sources(cpu: X86, operands: Sequence[Operand], count: int = 2) -> list[list[Term]]:
    """The lanes of the last operands: in the SSE encodings, the target is the first source."""
    return [cpu.read_lanes(operand) for operand in operands[-count:]]


def _lane_by_lane(operation: Callable[[Term, Term], Term], cpu: X86, *operands: Operand) -> None:
    cpu.write_lanes(operands[0], list(map(operation, *_sources(cpu, operands))))


_LANE_OPERATIONS: dict[str, Callable[[Term, Term], Term]] = {
    "paddq vpaddq": operator.add,
    "psubq vpsubq": operator.sub,
    "pand andps vpand vpandq vpandd": operator.and_,
    "por orps vpor vporq vpord": operator.or_,
    "pxor xorps vxorps vpxor vpxorq vpxord": operator.xor,
    "pandn andnps vpandn vpandnq": lambda a, b: (a ^ WORD) & b,
    "vpmullq": operator.mul,
    "vpmuludq": lambda a, b: low(a, 32) * low(b, 32),
    "vpmuldq": lambda a, b: signed(a, 32) * signed(b, 32),
    "vpsrlvq": lambda a, b: a >> min(number(b, "a shift count"), 64),
}
for _mnemonics, _operation in _LANE_OPERATIONS.items():
    models(_mnemonics)(partial(_lane_by_lane, _operation))


@models("vpblendmq")
def _blend(cpu: X86, target: Vector, *sources: Operand) -> None:
    kept, chosen = _sources(cpu, sources)
    cpu.vectors[target.index] = [*kept, *[0] * (8 - len(kept))]
    cpu.write_lanes(target, chosen)


@models("vpmadd52luq vpmadd52huq")
def _multiply_add(cpu: X86, *operands: Operand) -> None:
    half: Callable[[Term, int], Term] = low if cpu.instruction.mnemonic == "vpmadd52luq" else operator.rshift
    lanes = zip(*_sources(cpu, operands, 3), strict=False)
    cpu.write_lanes(operands[0], [total + half(low(a, 52) * low(b, 52), 52) for total, a, b in lanes])


@models("psllq vpsllq psrlq vpsrlq vpsraq")
def _shift(cpu: X86, *operands: Operand) -> None:
    places = min(number(cpu.read(operands[-1]), "a shift count"), 64)
    kind = cpu.instruction.mnemonic[-3:]
    lanes = cpu.read_lanes(operands[-2])
    shifted = [a << places if kind == "llq" else (a if kind == "rlq" else signed(a)) >> places for a in lanes]
    cpu.write_lanes(operands[0], shifted)


@models("vpternlogq vpternlogd")
def _three_way_logic(cpu: X86, *operands: Operand) -> None:
    def apply(table: int, inputs: Sequence[Term]) -> Term:
        if not inputs:
            return WORD * (table & 1)
        half = 1 << len(inputs) - 1
        if_clear, if_set = (
            apply(low_table := table % (1 << half), inputs[1:]),
            apply(table >> half, inputs[1:]),
        )
        return if_clear if low_table == table >> half else if_clear ^ inputs[0] & (if_clear ^ if_set)

    table = number(cpu.read(operands[-1], 8))
    cpu.write_lanes(
        operands[0], [apply(table, abc) for abc in zip(*_sources(cpu, operands[:3], 3), strict=False)]
    )


@models("movdqa movdqu movaps movups vmovdqa vmovdqu vmovaps vmovups vmovdqa64 vmovdqu64 vmovdqa32 vmovdqu8")
def _move(cpu: X86, target: Operand, source: Operand) -> None:
    cpu.write_lanes(target, cpu.read_lanes(source))


@models("movq vmovq movd vmovd")
def _move_lowest(cpu: X86, target: Operand, source: Operand) -> None:
    value = low(cpu.read(source), 64 if cpu.instruction.mnemonic.endswith("q") else 32)
    if isinstance(target, Vector):
        cpu.write_lanes(target, [value, 0])
    else:
        cpu.write(target, value)


@models("movhps")
def _move_upper(cpu: X86, target: Operand, source: Operand) -> None:
    if isinstance(target, Vector):
        cpu.write_lanes(target, [cpu.read(target), cpu.read(source)])
    else:
        cpu.write(target, cpu.read_lanes(source)[1])


@models("movhlps")
def _move_upper_down(cpu: X86, target: Operand, source: Operand) -> None:
    cpu.write_lanes(target, [cpu.read_lanes(source)[1], cpu.read_lanes(target)[1]])


@models("vpextrq")
def _extract_lane(cpu: X86, target: Operand, source: Operand, lane: Immediate) -> None:
    cpu.write(target, cpu.read_lanes(source)[lane.value % 2])


@models("vpinsrq")
def _insert_lane(cpu: X86, target: Operand, kept: Operand, source: Operand, lane: Immediate) -> None:
    lanes = cpu.read_lanes(kept)
    lanes[lane.value % 2] = cpu.read(source)
    cpu.write_lanes(target, lanes)


@models("vextracti128")
def _extract_half(cpu: X86, target: Operand, source: Operand, half: Immediate) -> None:
    cpu.write_lanes(target, cpu.read_lanes(source)[2 * (half.value % 2) :])


@models("vpbroadcastq")
def _broadcast(cpu: X86, target: Operand, source: Operand) -> None:
    cpu.write_lanes(target, [cpu.read(source)] * 8)


@models("vpbroadcastd")
def _broadcast_half(cpu: X86, target: Operand, source: Operand) -> None:
    half = low(cpu.read(source), 32)
    cpu.write_lanes(target, [splice(half, half, 32)] * 8)


@models("pcmpeqb pcmpeqd")
def _compare_pieces(cpu: X86, *operands: Operand) -> None:
    bits = 8 if cpu.instruction.mnemonic == "pcmpeqb" else 32

    def equal(a: Term, b: Term) -> Term:
        pairs = zip(split(a, 64 // bits, bits), split(b, 64 // bits, bits), strict=True)
        return from_bits([bit for x, y in pairs for bit in [is_zero(x - y)] * bits])

    _lane_by_lane(equal, cpu, *operands)


@models("pmovmskb")
def _gather_top_bits(cpu: X86, target: Operand, source: Operand) -> None:
    cpu.write(target, from_bits([byte >> 7 for lane in cpu.read_lanes(source) for byte in split(lane, 8, 8)]))


@models("punpcklqdq vpunpcklqdq movlhps punpckhqdq vpunpckhqdq")
def _interleave(cpu: X86, *operands: Operand) -> None:
    start = cpu.instruction.mnemonic.endswith("hqdq")
    a, b = _sources(cpu, operands)
    cpu.write_lanes(
        operands[0], [lane for pair in zip(a[start::2], b[start::2], strict=False) for lane in pair]
    )


@models("shufpd vshufpd")
def _shuffle_pairs(cpu: X86, *operands: Operand) -> None:
    order, sources = number(cpu.read(operands[-1])), _sources(cpu, operands[:-1])
    lanes = range(operands[0].bits // 64)
    cpu.write_lanes(operands[0], [sources[i % 2][i - i % 2 + (order >> i & 1)] for i in lanes])


@models("vpermilpd")
def _shuffle_within_pairs(cpu: X86, target: Operand, source: Operand, order: Operand) -> None:
    if not isinstance(order, Immediate):
        raise Rejected(f"unknown form of {cpu.instruction.source}")
    _shuffle_pairs(cpu, target, source, source, order)


@models("pshufd vpshufd")
def _shuffle_halves(cpu: X86, target: Operand, source: Operand, order: Immediate) -> None:
    def lane(pair: Sequence[Term], choice: int) -> Term:
        first, second = choice % 4, choice // 4 % 4
        if (first, second) in ((0, 1), (2, 3)):
            return pair[first // 2]
        lower, upper = (low(pair[half // 2] >> 32 * (half % 2), 32) for half in (first, second))
        return splice(lower, upper, 32)

    lanes = cpu.read_lanes(source)
    cpu.write_lanes(target, [lane(lanes[i - i % 2 :], order.value >> 4 * (i % 2)) for i in range(len(lanes))])


@models("valignq")
def _align(cpu: X86, target: Operand, upper: Operand, lower: Operand, places: Immediate) -> None:
    count = target.bits // 64
    cpu.write_lanes(target, (cpu.read_lanes(lower)[:count] + cpu.read_lanes(upper))[places.value % count :])


def _look_up(indices: Sequence[Term], table: Sequence[Term]) -> list[Term]:
    return [pick(low(index, len(table).bit_length() - 1), *table) for index in indices]


@models("vpermq")
def _permute(cpu: X86, target: Operand, first: Operand, second: Operand) -> None:
    count = target.bits // 64
    if isinstance(second, Immediate):
        lanes = cpu.read_lanes(first)
        cpu.write_lanes(target, [lanes[i - i % 4 + (second.value >> 2 * (i % 4) & 3)] for i in range(count)])
    else:
        cpu.write_lanes(target, _look_up(cpu.read_lanes(first), cpu.read_lanes(second)[:count]))


@models("vpermt2q vpermi2q")
def _permute_two(cpu: X86, *operands: Operand) -> None:
    lower, indices, upper = _sources(cpu, operands, 3)
    if cpu.instruction.mnemonic == "vpermi2q":
        lower, indices = indices, lower
    cpu.write_lanes(operands[0], _look_up(indices, lower + upper[: len(lower)]))


@models("vptestmq vptestnmq vpcmpeqq")
def _compare(cpu: X86, target: Operand, *sources: Operand) -> None:
    mnemonic = cpu.instruction.mnemonic
    if not isinstance(target, Mask):
        _lane_by_lane(lambda a, b: is_zero(a - b) * WORD, cpu, target, *sources)
        return
    combine = operator.sub if mnemonic == "vpcmpeqq" else operator.and_
    bits = [is_zero(lane) ^ (mnemonic == "vptestmq") for lane in map(combine, *_sources(cpu, sources))]
    allowed = cpu.masks[cpu.instruction.mask] if cpu.instruction.mask else WORD
    cpu.write(target, from_bits(bits) & allowed)


_MASK_BITS = {"b": 8, "w": 16, "d": 32, "q": 64}


@models("kmovb kmovw kmovd kmovq")
def _move_mask(cpu: X86, target: Operand, source: Operand) -> None:
    cpu.write(target, low(cpu.read(source), _MASK_BITS[cpu.instruction.mnemonic[-1]]))


@models("knotb knotw kandb kandw korb korw kxorb kxorw")
def _mask_logic(cpu: X86, target: Operand, *sources: Operand) -> None:
    kind, size = cpu.instruction.mnemonic[1:-1], cpu.instruction.mnemonic[-1]
    values = [cpu.read(source) for source in sources] + [WORD] * (kind == "not")
    operation = {"and": operator.and_, "or": operator.or_}.get(kind, operator.xor)
    cpu.write(target, low(operation(*values), _MASK_BITS[size]))


@models("vzeroupper")
def _zero_upper(cpu: X86) -> None:
    for i in range(16):
        cpu.vectors[i] = [*cpu.vectors[i][:2], *[0] * 6]
