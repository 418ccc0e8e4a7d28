"""lb_ifma_comb: eight sums of eight table entries, one sum in each lane, then the sum of the lanes.

In round r, lane i takes window 8 r + i. Every word of the table is read, whatever the digits.
"""

from . import field_ifma as field
from . import pair_ifma as pair
from .assembly import X86Assembly
from .field_ifma import Elements
from .schedule import SECRET_MASK, kernel
from .vector import Vector, at, constant, in_registers, lanes, permute_two

WINDOW_BYTES = 12 * 64
INDEX_REGISTER = 20
NEGATIVE = SECRET_MASK

Point = list[Elements]  # raw X, Y, Z, T; Y and Z have a bias, so that a product can be taken from them


def _read_digits(asm: X86Assembly) -> None:
    """Set NEGATIVE, and the index of each lane's entry among those of its own window and its neighbour's."""

    def words(*pattern: int) -> str:
        return f"[rip + {asm.constant(pattern * (8 // len(pattern)))}]"

    index = f"zmm{INDEX_REGISTER}"
    asm(f"vpbroadcastd {index}, dword ptr [rsi]", f"vpsrlvq {index}, {index}, {words(*range(0, 32, 4))}")
    asm(f"vptestnmq {NEGATIVE}, {index}, {words(8)}", f"vmovdqa64 zmm31, {words(7)}")
    asm(f"vpxorq {index}{{{NEGATIVE}}}, {index}, zmm31", f"vpandq {index}, {index}, zmm31")
    asm(f"vporq {index}, {index}, {words(0, 8)}")


def _look_up(index: Vector, element: int) -> list[Vector]:
    words = []
    for word in range(4 * element, 4 * element + 4):
        found = index
        for lane in range(0, 8, 2):
            first, second = (at(f"rdx + {WINDOW_BYTES * (lane + i) + 64 * word}") for i in (0, 1))
            found = permute_two(first, second, found, lanes(lane, lane + 1))
        words.append(found)
    return words


def _half_sum_and_difference(index: Vector) -> tuple[Elements, Elements]:
    """(y + x) / 2 and (y - x) / 2 of the signed entry."""
    first, second = _look_up(index, 0), _look_up(index, 1)
    half_sum = field.from_words(field.select(NEGATIVE, second, first))
    return half_sum, field.from_words(field.select(NEGATIVE, first, second))


def _first_point(index: Vector) -> Point:
    half_sum, half_difference = _half_sum_and_difference(index)
    x = field.subtract(field.add(half_sum, field.multiple_of_p(2)), half_difference)
    y = field.add(half_sum, half_difference)
    one = [field.BIAS[0] + constant(1), *field.BIAS[1:]]
    return [x, field.add(y, field.BIAS), one, field.multiply(field.carry(x), field.carry(y))]


def _add_entry(point: Point, index: Vector) -> Point:
    """RFC 8032 section 5.1.4, with A, B, C and D halved."""

    def multiply(a: Elements, b: Elements, start: Elements = field.NOTHING) -> Elements:
        return field.multiply(a, b, start, longest_chain=9)

    x, y, z, t = point
    dxy = field.negate(field.from_words(_look_up(index, 2)), NEGATIVE, field.multiple_of_p(2))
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


def source() -> str:
    asm = X86Assembly()
    with kernel(asm, "lb_ifma_comb") as comb:
        asm("lea rdx, [rip + lb_comb_table]")
        _read_digits(asm)
        comb.block(_flat(_first_point(Vector(register=INDEX_REGISTER))), lookahead=60)
        asm("mov ecx, 7")
        asm.label("lb_ifma_comb_round")
        asm("add rsi, 4", f"add rdx, {8 * WINDOW_BYTES}")
        _read_digits(asm)
        comb.block(_flat(_add_entry(_fours(0, 4), Vector(register=INDEX_REGISTER))), lookahead=60)
        asm("dec ecx", "jnz lb_ifma_comb_round")

        comb.forget_masks()
        asm.label("lb_ifma_comb_eight_points")
        a, b, c, d = _as_pairs(_fours(0, 4))
        comb.block(_flat([pair.add(a, pair.prepare(b)), pair.add(c, pair.prepare(d))]), lookahead=150)
        asm.label("lb_ifma_comb_four_points")
        a, b = _fours(0, 2)
        comb.block(pair.add(a, pair.prepare(b)))
        asm.label("lb_ifma_comb_two_points")
        pair.store_sum_of_halves(comb)
    return asm.text()
