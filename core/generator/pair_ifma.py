"""Two Edwards points at once, one in each half of the lanes. Letters are those of RFC 8032 section 5.1.4.

A point is raw, in one of two layouts: EXTENDED (X, Y, Z, T), or FOR_DOUBLING (Z, Y, Y, X), which puts X
beside a copy of Y. A *prepared* point is carried: (Y - X, Y + X, 2 Z, 2 d T), times any common factor.
"""

from . import field_ifma as field
from .constants import A24
from .field_ifma import Elements
from .vector import ZERO, Mask, constant, lanes, permute_halves, swap_neighbours

Layout = tuple[str, str, str, str]

# The first factors are in the order that a doubling makes them in.
EXTENDED: Layout = ("FE", "HG", "GF", "EH")
FOR_DOUBLING: Layout = ("FG", "HG", "GH", "EF")

LOWER_HALF, UPPER_HALF = lanes(0, 1, 2, 3), lanes(4, 5, 6, 7)
PREPARED_IDENTITY = field.numbers(1, 1, 2, 0)


def in_both_halves(*chosen: int) -> Mask:
    return lanes(*chosen, *(lane + 4 for lane in chosen))


def _finish(linear: Elements, letters: str, layout: Layout) -> Elements:
    """The last products of an addition or doubling. `letters` names the lanes of `linear`."""
    carried = field.carry(linear)
    sides = ([letters.index(pair[side]) for pair in layout] for side in (0, 1))
    left, right = (
        carried if indices == [0, 1, 2, 3] else [permute_halves(limb, indices) for limb in carried]
        for indices in sides
    )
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
    return [permute_halves(limb, [2, 1, 1, 0]) for limb in point]


def double(point: Elements, layout: Layout) -> Elements:
    """From a point FOR_DOUBLING."""
    last = in_both_halves(3)
    z_y_x_y = [swap_neighbours(limb).only_in(in_both_halves(2, 3), limb) for limb in point]
    z_y_x_sum = field.carry([(a + b).only_in(last, a) for a, b in zip(z_y_x_y, point, strict=True)])
    # A = X^2 is in all of F, G, H and E, so its bias keeps them all positive.
    squares = field.square(z_y_x_sum, start=field.multiple_of_p([0, 0, 2**9, 0]))
    linear = []
    for limb in squares:
        a, b = permute_halves(limb, [2] * 4), permute_halves(limb, [1] * 4)
        signed_b = (ZERO - b).only_in(in_both_halves(0, 2), b)
        linear.append(limb * constant([2, 0, 0, -1]) + a + signed_b)
    return _finish(linear, "FHGE", layout)


def exchanged(point: Elements) -> Elements:
    """Each half in the other's place."""
    return field.shuffle(point, constant([4, 5, 6, 7, 0, 1, 2, 3]))
