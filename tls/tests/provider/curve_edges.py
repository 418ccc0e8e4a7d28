"""Points at the edges of Curve25519 and Ed25519 (RFC 7748, RFC 8032), as bytes."""

from core.tests.edwards_model import TORSION, L, P, challenge, to_bytes


def _with_either_top_bit(numbers):
    return [to_bytes(number | top) for number in sorted(set(numbers)) for top in (0, 2**255)]


# The points of small order, and every number that has two encodings, in both.
_AROUND_P = [*range(19), *range(P - 2, 2**255)]
EDWARDS_ENCODINGS = _with_either_top_bit([*_AROUND_P, *(y for _, y in TORSION)])
MONTGOMERY_ENCODINGS = _with_either_top_bit(
    [*_AROUND_P, *((1 + y) * pow(1 - y, -1, P) % P for _, y in TORSION[1:])]
)


def signature(secret, public, nonce, commitment, message):
    """With a public key and a commitment that need not be the secret's and the nonce's."""
    return to_bytes(commitment) + to_bytes((nonce + challenge(commitment, public, message) * secret) % L)
