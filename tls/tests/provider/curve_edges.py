"""Points and scalars at the edges of Curve25519 and Ed25519 (RFC 7748, RFC 8032)."""

import hashlib

P = 2**255 - 19
ORDER = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P
NEUTRAL = (0, 1)


def little(number):
    return number.to_bytes(32, "little")


def add(a, b):
    cross = D * a[0] * b[0] * a[1] * b[1]
    x, y = a[0] * b[1] + a[1] * b[0], a[1] * b[1] + a[0] * b[0]
    return x * pow(1 + cross, -1, P) % P, y * pow(1 - cross, -1, P) % P


def times(scalar, point):
    product = NEUTRAL
    for bit in f"{scalar:b}":
        product = add(add(product, product), point if bit == "1" else NEUTRAL)
    return product


def point_at(y):
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    root = pow(square, (P + 3) // 8, P)
    (x,) = (x for x in (root, root * pow(2, (P - 1) // 4, P) % P) if x * x % P == square)
    return P - x if x % 2 else x, y


def encode(point):
    return little(point[1] | point[0] % 2 << 255)


BASE = point_at(4 * pow(5, -1, P) % P)
_OF_ORDER_8 = times(ORDER, point_at(3))
TORSION = [times(multiple, _OF_ORDER_8) for multiple in range(8)]
assert len(set(TORSION)) == 8


def _with_either_top_bit(numbers):
    return [little(number | top) for number in sorted(set(numbers)) for top in (0, 2**255)]


# The points of small order, and every number that has two encodings, in both.
_AROUND_P = [*range(19), *range(P - 2, 2**255)]
EDWARDS_ENCODINGS = _with_either_top_bit([*_AROUND_P, *(y for _, y in TORSION)])
MONTGOMERY_ENCODINGS = _with_either_top_bit(
    [*_AROUND_P, *((1 + y) * pow(1 - y, -1, P) % P for _, y in TORSION[1:])]
)


def signature(secret, public, nonce, commitment, message):
    """With a public key and a commitment that need not be the secret's and the nonce's."""
    challenge = int.from_bytes(hashlib.sha512(commitment + public + message).digest(), "little")
    return commitment + little((nonce + challenge * secret) % ORDER)
