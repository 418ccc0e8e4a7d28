"""RFC 8032's curve in Python integers, to make test inputs with."""

import hashlib
from functools import cache

P = 2**255 - 19
L = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P
IDENTITY = (0, 1)


def to_bytes(number):
    return number.to_bytes(32, "little")


def add(a, b):
    (x1, y1), (x2, y2) = a, b
    cross = D * x1 * x2 * y1 * y2 % P
    inverse = pow(1 - cross * cross, -1, P)
    return (x1 * y2 + x2 * y1) * (1 - cross) * inverse % P, (y1 * y2 + x1 * x2) * (1 + cross) * inverse % P


@cache
def _twice(point):
    return add(point, point)


@cache
def multiply(factor, point):
    total = IDENTITY
    for bit in reversed(f"{factor:b}"):
        total = add(total, point) if bit == "1" else total
        point = _twice(point)
    return total


def point_with_y(y):
    """The one with an even x, or None."""
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    root = pow(square, (P + 3) // 8, P)
    for x in root, root * pow(2, (P - 1) // 4, P) % P:
        if x * x % P == square:
            return P - x if x % 2 else x, y % P
    return None


def encode(point):
    return point[1] | point[0] % 2 << 255


def encodings(point):
    """The canonical encoding first, then those with y + p, or with a sign on x = 0."""
    x, y = point
    signs = [x % 2] if x else [0, 1]
    return [value | sign << 255 for value in (y, y + P) if value < 2**255 for sign in signs]


def challenge(commitment, key, message):
    return (
        int.from_bytes(hashlib.sha512(to_bytes(commitment) + to_bytes(key) + message).digest(), "little") % L
    )


BASE = point_with_y(4 * pow(5, -1, P))
_ORDER_8 = multiply(L, point_with_y(3))
TORSION = [multiply(i, _ORDER_8) for i in range(8)]
assert len(set(TORSION)) == 8
