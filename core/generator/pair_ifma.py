"""Two Edwards points at once, one in each half of the lanes. Letters are those of RFC 8032 section 5.1.4.

A point is raw, in one of two layouts: EXTENDED (X, Y, Z, T), or FOR_DOUBLING (Z, Y, X, Y), which puts X
beside a copy of Y. A *prepared* point is carried: (Y - X, Y + X, 2 Z, 2 d T), times any common factor.
"""

from . import field_ifma as field
from .constants import A24
from .field_ifma import Elements
from .schedule import Kernel
from .vector import ZERO, Mask, constant, in_registers, lanes, permute_halves, swap_neighbours

Layout = tuple[str, str, str, str]

EXTENDED: Layout = ("EF", "GH", "FG", "EH")
FOR_DOUBLING: Layout = ("FG", "GH", "EF", "GH")

LOWER_HALF, UPPER_HALF = lanes(0, 1, 2, 3), lanes(4, 5, 6, 7)
PREPARED_IDENTITY = field.numbers(1, 1, 2, 0)


def in_both_halves(*chosen: int) -> Mask:
    return lanes(*chosen, *(lane + 4 for lane in chosen))


def _finish(linear: Elements, letters: str, layout: Layout) -> Elements:
    """The last products of an addition or doubling. `letters` names the lanes of `linear`."""
    carried = field.carry(linear)
    sides = ([letters.index(pair[side]) for pair in layout] for side in (0, 1))
    left, right = ([permute_halves(limb, indices) for limb in carried] for indices in sides)
    return field.multiply(left, right)


def _y_minus_and_plus_x(point: Elements) -> Elements:
    return field.butterfly(point, in_both_halves(0), changed=in_both_halves(0, 1))


def prepare(point: Elements) -> Elements:
    """d = -121665 / 121666, so with the common factor 121666 every factor is small."""
    sums = field.butterfly(point, in_both_halves(0, 3), changed=in_both_halves(0, 1))  # and -T
    factors = [A24 + 1, A24 + 1, 2 * (A24 + 1), 2 * A24]
    return field.carry_with_small_product(field.NOTHING, sums, factors)


def opposite(prepared: Elements) -> Elements:
    swapped = [swap_neighbours(limb).only_in(in_both_halves(0, 1), limb) for limb in prepared]
    return field.carry(field.negate(swapped, in_both_halves(3)))


def add(point: Elements, prepared: Elements, layout: Layout = EXTENDED) -> Elements:
    """From an EXTENDED point."""
    a_b_d_c = field.multiply(field.carry(_y_minus_and_plus_x(point)), prepared)
    return _finish(field.butterfly(a_b_d_c, in_both_halves(0, 3)), "EHGF", layout)


def for_doubling(point: Elements) -> Elements:
    """From an EXTENDED point."""
    return [permute_halves(limb, [2, 1, 0, 1]) for limb in point]


def double(point: Elements, layout: Layout) -> Elements:
    """From a point FOR_DOUBLING."""
    last = in_both_halves(3)
    z_y_x_sum = field.carry([(limb + swap_neighbours(limb)).only_in(last, limb) for limb in point])
    # A = X^2 is in all of F, G, H and E, so its bias keeps them all positive.
    squares = field.square(z_y_x_sum, start=field.multiple_of_p([0, 0, 2**9, 0]))
    linear = []
    for limb in squares:
        a, b = permute_halves(limb, [2] * 4), permute_halves(limb, [1] * 4)
        signed_b = (ZERO - b).only_in(in_both_halves(0, 1), b)
        linear.append(limb * constant([2, 0, 0, -1]) + a + signed_b)
    return _finish(linear, "FGHE", layout)


def store_sum_of_halves(owner: Kernel) -> None:
    """Add the two EXTENDED points in zmm0 to zmm4, and write the edwards_point at rdi."""
    points = in_registers(0, 5)
    exchanged = field.shuffle(points, constant([4, 5, 6, 7, 0, 1, 2, 3]))
    owner.block(stores=field.to_memory(add(exchanged, prepare(points)), "rdi", 4))
