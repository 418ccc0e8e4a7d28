"""Eight field elements side by side: five vectors of limbs in radix 2^51.

The multiplier reads 52 bits, so factors must be *carried*: limbs below 2^51 + 2^35. A product is *raw*, with
limbs below 2^60, or 2^61 with a bias. Raw values are added and subtracted as they are, and carried once,
before the next product.
"""

from collections.abc import Sequence

from .constants import P, words
from .vector import (
    ZERO,
    Mask,
    Vector,
    add_high_product,
    add_low_product,
    at,
    blend,
    constant,
    permute,
    permute_two,
    swap_neighbours,
)

Elements = list[Vector]

ELEMENTS_BYTES = 5 * 64
LIMB_BITS = 51
LIMB_MASK = constant(2**LIMB_BITS - 1)
NOTHING = [ZERO] * 5
READY_ORDER = [1, 2, 3, 4, 0]  # of the limbs, after a carry


def multiple_of_p(factors: int | Sequence[int]) -> Elements:
    """Limb by limb, so that each limb is about factor * 2^51."""
    by_lane = [factors] if isinstance(factors, int) else factors
    return [constant(factor * limb for factor in by_lane) for limb in words(P, 5, LIMB_BITS)]


BIAS = multiple_of_p(2**9)  # exceeds any product, limb by limb


def numbers(*by_lane: int) -> Elements:
    limbs = [words(number % P, 5, LIMB_BITS) for number in by_lane]
    return [constant(limb) for limb in zip(*limbs, strict=True)]


def load(address: str) -> Elements:
    return [at(f"{address} + {64 * i}") for i in range(5)]


def stores(address: str, a: Elements) -> dict[str, Vector]:
    return {f"{address} + {64 * i}": limb for i, limb in enumerate(a)}


def add(a: Elements, b: Elements) -> Elements:
    return [x + y for x, y in zip(a, b, strict=True)]


def subtract(a: Elements, b: Elements) -> Elements:
    """Each limb of a must be at least that of b."""
    return [x - y for x, y in zip(a, b, strict=True)]


def select(mask: Mask | str, chosen: Elements, otherwise: Elements) -> Elements:
    return [blend(mask, x, y) for x, y in zip(chosen, otherwise, strict=True)]


def shuffle(a: Elements, indices: Vector) -> Elements:
    return [permute(limb, indices) for limb in a]


def negate(a: Elements, mask: Mask | str, bias: Elements = BIAS) -> Elements:
    """Only the lanes in the mask."""
    return [(above - limb).only_in(mask, limb) for above, limb in zip(bias, a, strict=True)]


def butterfly(a: Elements, differences: Mask, changed: Mask | None = None) -> Elements:
    """Each lane becomes its neighbour plus itself or, in `differences`, minus itself."""
    signed = negate(a, differences)
    sums = [own + swap_neighbours(limb) for own, limb in zip(signed, a, strict=True)]
    return [total.only_in(changed, own) for total, own in zip(sums, signed, strict=True)] if changed else sums


def carry(a: Elements) -> Elements:
    """All limbs at once."""
    carries = [limb >> LIMB_BITS for limb in a]
    rests = [limb & LIMB_MASK for limb in a]
    return [add_low_product(rests[0], carries[4], constant(19)), *add(rests[1:], carries[:4])]


Terms = list[tuple[Vector, Vector]]


def _low_sum(terms: Terms, total: Vector = ZERO) -> Vector:
    for a, b in terms:
        total = add_low_product(total, a, b)
    return total


def _high_sum(terms: Terms, total: Vector = ZERO) -> Vector:
    for a, b in terms:
        total = add_high_product(total, a, b)
    return total


def _twice(value: Vector) -> Vector:
    return value if value is ZERO else value + value


def _sum(*values: Vector) -> Vector:
    """From left to right, so the value that is ready last should come last."""
    terms = [value for value in values if value is not ZERO]
    return sum(terms[1:], terms[0]) if terms else ZERO


def _times(value: Vector, factor: int, plus: Vector = ZERO) -> Vector:
    if value is ZERO or factor == 1:
        return _sum(plus, value)
    if factor in (2, 4):
        return _sum(plus, _twice(value) if factor == 2 else value << 2)
    return _sum(plus, value * constant(factor))


def _pairs(column: int) -> list[tuple[int, int]]:
    pairs = [(i, column - i) for i in range(5) if 0 <= column - i < 5]
    return sorted(pairs, key=lambda pair: max(map(READY_ORDER.index, pair)))


def multiply(a: Elements, b: Elements, start: Elements = NOTHING, longest_chain: int = 1) -> Elements:
    """start + a * b. A high half has weight 2^52, so it counts twice in the next column.

    A column is one chain of dependent instructions, or two and an addition if that would be too long.
    """

    def column(k: int, first: Vector = ZERO, wrapped: Vector = ZERO) -> Vector:
        lows, highs = ([(a[i], b[j]) for i, j in _pairs(n)] for n in (k, k - 1))
        if len(lows) + len(highs) <= longest_chain:
            return _sum(_low_sum(lows, _sum(_twice(_high_sum(highs)), first)), wrapped)
        return _sum(_twice(_high_sum(highs)), _low_sum(lows, first), wrapped)

    upper = [column(k) * constant(19) for k in range(5, 9)]
    upper.append(_high_sum([(a[4], b[4])]) * constant(38))
    return [column(k, start[k], upper[k]) for k in range(5)]


def square(a: Elements, start: Elements = NOTHING) -> Elements:
    """start + a * a. Products of different limbs count twice, so their high halves count four times."""

    def mixed(k: int) -> Terms:
        return [(a[i], a[j]) for i, j in _pairs(k) if i < j]

    def alike(k: int) -> Terms:
        return [(a[i], a[j]) for i, j in _pairs(k) if i == j]

    def column(k: int, weight: int, first: Vector = ZERO) -> Vector:
        fourfold = _high_sum(mixed(k - 1))
        twofold = _low_sum(mixed(k), _high_sum(alike(k - 1)))
        if k % 2:
            return _times(_sum(_twice(fourfold), twofold), 2 * weight, first)
        single = _low_sum(alike(k), first)
        return _times(_sum(single, _times(fourfold, 4), _twice(twofold)), weight)

    upper = [column(k, 19) for k in range(5, 10)]
    return [column(k, 1, start[k]) + upper[k] for k in range(5)]


def carry_with_small_product(base: Elements, a: Elements, factors: Sequence[int]) -> Elements:
    """base + a * factors, carried. a may be raw, and each lane's factor is below 2^18."""
    once, twice = constant(factors), constant(2 * factor for factor in factors)
    lows = [add_low_product(total, limb, once) for total, limb in zip(base, a, strict=True)]
    highs = [
        _twice(add_high_product(ZERO, limb, once)) + add_low_product(ZERO, limb >> 52, twice) for limb in a
    ]
    carried = carry(lows)
    return [add_low_product(carried[0], highs[4], constant(19)), *add(carried[1:], highs[:4])]


def from_words(word: Sequence[Vector]) -> Elements:
    """Words below 2^255 + 2^24 give carried limbs."""
    middle = [(word[i - 1] >> 64 - 13 * i | word[i] << 13 * i) & LIMB_MASK for i in range(1, 4)]
    return [word[0] & LIMB_MASK, *middle, word[3] >> 12]


def _carry_upward(a: Elements) -> Elements:
    limbs = list(a)
    for i in range(4):
        limbs[i : i + 2] = limbs[i] & LIMB_MASK, limbs[i + 1] + (limbs[i] >> LIMB_BITS)
    return limbs


def to_memory(a: Elements, pointer: str, count: int) -> dict[str, Vector]:
    """The stores that write the first two or four lanes as tight elements of field_64.h."""
    limbs = _carry_upward(a)
    first = add_low_product(limbs[0], limbs[4] >> LIMB_BITS, constant(19))
    limbs = _carry_upward([first, *limbs[1:4], limbs[4] & LIMB_MASK])
    word = [(limbs[i] >> 13 * i if i else limbs[0]) | limbs[i + 1] << 51 - 13 * i for i in range(4)]
    interleave = constant([0, 8, 1, 9, 2, 10, 3, 11])
    low, high = permute_two(word[0], word[1], interleave), permute_two(word[2], word[3], interleave)
    return {
        f"{pointer} + {64 * i}": permute_two(
            low, high, constant(n + 4 * i for n in (0, 1, 8, 9, 2, 3, 10, 11))
        )
        for i in range(count // 2)
    }
