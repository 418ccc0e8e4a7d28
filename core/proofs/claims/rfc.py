"""The specification: RFC 7748 and RFC 8032, with their names. Reduction modulo p is left to the caller."""

from collections.abc import Callable
from typing import NamedTuple

from ..algebra.terms import Term, pick

P = 2**255 - 19
L = 2**252 + 27742317777372353535851937790883648493
A24 = 121665
D = 37095705934669439343138083508754565189542113879843219016388785533085940283555
SQRT_MINUS_ONE = pow(2, (P - 1) // 4, P)
BASE_X = 15112221349535400772501151409588531511454012693041857206046113283949847762202
BASE_Y = 46316835694926478169428394003475163141307993866256225615783033603165251855960


class Ladder(NamedTuple):
    x_2: Term
    z_2: Term
    x_3: Term
    z_3: Term


def ladder_start(u: Term) -> Ladder:
    return Ladder(1, 0, u, 1)


def ladder_swap(state: Ladder, swap: Term) -> Ladder:
    x_2, z_2, x_3, z_3 = state
    return Ladder(pick(swap, x_2, x_3), pick(swap, z_2, z_3), pick(swap, x_3, x_2), pick(swap, z_3, z_2))


def ladder_step(state: Ladder, x_1: Term, swap: Term) -> Ladder:
    """The body of the loop in RFC 7748 section 5, where swap is k_t xor the bit before it."""
    x_2, z_2, x_3, z_3 = ladder_swap(state, swap)
    a, b, c, d = x_2 + z_2, x_2 - z_2, x_3 + z_3, x_3 - z_3
    aa, bb, da, cb = a * a, b * b, d * a, c * b
    e = aa - bb
    return Ladder(aa * bb, e * (aa + A24 * e), (da + cb) * (da + cb), x_1 * ((da - cb) * (da - cb)))


def decode_scalar(bits: list[Term]) -> list[Term]:
    """decodeScalar25519, on 256 bits, lowest first."""
    return [0, 0, 0, *bits[3:254], 1, 0]


class Point(NamedTuple):
    """Extended coordinates."""

    x: Term
    y: Term
    z: Term
    t: Term


IDENTITY = Point(0, 1, 1, 0)


def negate(p: Point) -> Point:
    return Point(-p.x, p.y, p.z, -p.t)


def add(p: Point, q: Point) -> Point:
    """RFC 8032 section 5.1.4."""
    a, b = (p.y - p.x) * (q.y - q.x), (p.y + p.x) * (q.y + q.x)
    c, d = p.t * 2 * D * q.t, p.z * 2 * q.z
    e, f, g, h = b - a, d - c, d + c, b + a
    return Point(e * f, g * h, f * g, e * h)


def double(p: Point) -> Point:
    """RFC 8032 section 5.1.4."""
    a, b, c = p.x * p.x, p.y * p.y, 2 * (p.z * p.z)
    h = a + b
    e, g = h - (p.x + p.y) * (p.x + p.y), a - b
    f = c + g
    return Point(e * f, g * h, f * g, e * h)


def decode(
    y: Term,
    x_0: int,
    root_power: Callable[[Term], Term],
    is_zero: Callable[[Term], int],
    parity: Callable[[Term], int],
) -> Point | None:
    """RFC 8032 section 5.1.3, but like OpenSSL it lets y be p or more, and x = 0 have either sign.

    root_power(a) is a^((p - 5) / 8). The candidate differs from the RFC's by a fourth root of 1, and v x^2 is
    u (u v)^((p - 1) / 4). So that is u or -u exactly if u / v is a square, as it is for the RFC's.
    """
    u, v = y * y - 1, D * (y * y) + 1
    x = u * root_power(u * v)
    if not is_zero(v * (x * x) - u):
        if not is_zero(v * (x * x) + u):
            return None
        x *= SQRT_MINUS_ONE
    if parity(x) != x_0:
        x = -x
    return Point(x, y, 1, x * y)
