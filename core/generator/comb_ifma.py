"""lb_ifma_comb: eight sums of table entries, one in each lane, then the sum of the lanes times 1, 2, 4 or 8.

Lanes s and s + 4 take digit s (lib/constants.h): the lower one of windows 0, 1, 3, ..., and the upper one of
windows 2, 4, .... Every word of the table is read, whatever the digits.
"""

from . import field_ifma as field
from . import pair_ifma as pair
from .assembly import X86Assembly
from .constants import COMB_ENTRIES, COMB_WINDOWS, P
from .field_ifma import Elements
from .pair_ifma import LOWER_HALF, UPPER_HALF
from .schedule import SECRET_MASKS, Kernel, kernel
from .vector import Vector, at, blend, constant, in_registers, permute_two

ROW_BYTES = 8 * COMB_ENTRIES
WINDOW_BYTES = 12 * ROW_BYTES
INDEX_REGISTER = 20
NEGATIVE, FROM_ENTRY_16 = SECRET_MASKS

Point = list[Elements]  # raw X, Y, Z, T; Y and Z have a bias, so that a product can be taken from them


def _read_digits(asm: X86Assembly) -> None:
    """Set both masks, and the index of each lane's entry among sixteen, from the six bytes at rsi."""

    def words(*pattern: int) -> str:
        return f"[rip + {asm.constant(pattern * (8 // len(pattern)))}]"

    index = f"zmm{INDEX_REGISTER}"
    asm(
        f"vpbroadcastq {index}, qword ptr [rsi]",
        f"vpsrlvq {index}, {index}, {words(0, 1, 2, 3, 24, 25, 26, 27)}",
    )
    asm(f"vptestnmq {NEGATIVE}, {index}, {words(1 << 20)}")
    for spread, gap in (0x11111, 3), (0x10303, 6):
        asm(f"vpandq {index}, {index}, {words(spread)}", f"vpsrlq zmm31, {index}, {gap}")
        asm(f"vporq {index}, {index}, zmm31")
    asm(f"vmovdqa64 zmm31, {words(0x1000F)}", f"vpxorq {index}{{{NEGATIVE}}}, {index}, zmm31")
    asm(f"vptestmq {FROM_ENTRY_16}, {index}, {words(1 << 16)}")


def _look_up(index: Vector, element: int, windows: int) -> list[Vector]:
    """From the window at rdx or, if there are two, from the next one in the upper lanes."""

    def among_sixteen(offset: int) -> Vector:
        found = index
        for window, half in enumerate([LOWER_HALF, UPPER_HALF][:windows]):
            first, second = (at(f"rdx + {WINDOW_BYTES * window + offset + 64 * i}") for i in (0, 1))
            found = permute_two(first, second, found, half)
        return found

    rows = range(4 * element * ROW_BYTES, 4 * (element + 1) * ROW_BYTES, ROW_BYTES)
    return [blend(FROM_ENTRY_16, among_sixteen(row + 128), among_sixteen(row)) for row in rows]


def _half_sum_and_difference(index: Vector, windows: int = 2) -> tuple[Elements, Elements]:
    """(y + x) / 2 and (y - x) / 2 of the signed entry."""
    first, second = _look_up(index, 0, windows), _look_up(index, 1, windows)
    half_sum = field.from_words(field.select(NEGATIVE, second, first))
    return half_sum, field.from_words(field.select(NEGATIVE, first, second))


def _first_point(index: Vector) -> Point:
    """The upper lanes start from the identity."""
    half_sum, half_difference = (
        field.select(UPPER_HALF, field.numbers(pow(2, -1, P)), found)
        for found in _half_sum_and_difference(index, 1)
    )
    x = field.subtract(field.add(half_sum, field.multiple_of_p(2)), half_difference)
    y = field.add(half_sum, half_difference)
    one = [field.BIAS[0] + constant(1), *field.BIAS[1:]]
    return [x, field.add(y, field.BIAS), one, field.multiply(field.carry(x), field.carry(y))]


def _add_entry(point: Point, index: Vector) -> Point:
    """RFC 8032 section 5.1.4, with A, B, C and D halved."""

    def multiply(a: Elements, b: Elements, start: Elements = field.NOTHING) -> Elements:
        return field.multiply(a, b, start, longest_chain=9)

    x, y, z, t = point
    dxy = field.negate(field.from_words(_look_up(index, 2, 2)), NEGATIVE, field.multiple_of_p(2))
    c = multiply(field.carry(t), dxy)
    f, g = field.carry(field.subtract(z, c)), field.carry(field.add(z, c))
    half_sum, half_difference = _half_sum_and_difference(index)
    a = multiply(field.carry(field.subtract(y, x)), half_difference)
    b = multiply(field.carry(field.add(y, x)), half_sum, field.BIAS)
    z = multiply(f, g, field.BIAS)
    e, h = field.carry(field.subtract(b, a)), field.carry(field.add(b, a))
    t = multiply(e, h)
    return [multiply(e, f), multiply(g, h, field.BIAS), z, t]


def _as_pairs(point: Point) -> list[Elements]:
    """Transpose eight points into four EXTENDED pairs."""

    def merge(a: Elements, b: Elements, indices: list[int]) -> Elements:
        return [permute_two(first, second, constant(indices)) for first, second in zip(a, b, strict=True)]

    x, y, z, t = point
    pairs = []
    for half in 0, 4:
        interleave = [half + n for n in (0, 8, 1, 9, 2, 10, 3, 11)]
        xy, zt = merge(x, y, interleave), merge(z, t, interleave)
        pairs += [merge(xy, zt, [quarter + n for n in (0, 1, 8, 9, 2, 3, 10, 11)]) for quarter in (0, 4)]
    return pairs


def _fours(first: int, count: int) -> list[Elements]:
    return [in_registers(first + 5 * i, 5) for i in range(count)]


def _flat(elements: list[Elements]) -> list[Vector]:
    return [limb for element in elements for limb in element]


def _add_lanes(comb: Kernel) -> None:
    """From the sums S0 to S3 of each shift: (Q0, Q1) = (S0, S1) + 4 (S2, S3), and then Q0 + 2 Q1.

    The formulas are called, since copies of them would not fit the processor's cache of decoded instructions.
    """
    asm, add, double = comb.asm, "call lb_ifma_comb_add", "call lb_ifma_comb_double"
    first, second, kept = (f"rsp + {i * field.ELEMENTS_BYTES}" for i in range(3))
    asm.label("lb_ifma_comb_eight_points")
    a, b, c, d = _as_pairs(_fours(0, 4))
    comb.block([*a, *c], field.stores(first, b) | field.stores(second, d))
    asm(add)
    comb.block([*field.load(first), *field.load(second)], field.stores(kept, in_registers(0, 5)))
    asm(add, double, double)
    comb.block([*in_registers(0, 5), *field.load(kept)])
    asm(add)
    comb.block(both := in_registers(0, 5), field.stores(kept, both))
    asm(double)
    comb.block([*pair.exchanged(in_registers(0, 5)), *field.load(kept)])
    asm(add)
    comb.block(stores=field.to_memory(in_registers(0, 5), "rdi", 4))
    with comb.subroutine("lb_ifma_comb_add"):
        comb.block(pair.add(in_registers(0, 5), pair.prepare(in_registers(5, 5))))
        asm.label("lb_ifma_comb_added")
    with comb.subroutine("lb_ifma_comb_double"):
        comb.block(pair.double(pair.for_doubling(in_registers(0, 5)), pair.EXTENDED))
        asm.label("lb_ifma_comb_doubled")


def source() -> str:
    asm = X86Assembly()
    with kernel(asm, "lb_ifma_comb", 3 * field.ELEMENTS_BYTES) as comb:
        asm("lea rdx, [rip + lb_comb_table]")
        _read_digits(asm)
        comb.block(_flat(_first_point(Vector(register=INDEX_REGISTER))), lookahead=60)
        asm("add rsi, 3", f"add rdx, {WINDOW_BYTES}", f"mov ecx, {COMB_WINDOWS // 2}")
        asm.label("lb_ifma_comb_round")
        _read_digits(asm)
        comb.block(_flat(_add_entry(_fours(0, 4), Vector(register=INDEX_REGISTER))), lookahead=60)
        asm("add rsi, 6", f"add rdx, {2 * WINDOW_BYTES}", "dec ecx", "jnz lb_ifma_comb_round")
        comb.forget_masks()
        _add_lanes(comb)
    return asm.text()
