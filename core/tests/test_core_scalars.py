"""Scalar arithmetic, and the scalars that stress the recodings and the half-size reduction."""

import itertools
import random

from edwards_model import BASE, TORSION, L, P, add, encode, multiply
from hypothesis import given
from hypothesis import strategies as st

EDGES = [0, 1, 2**128, 2**252 - 1, 2**252, L - 1, L, L + 1, 15 * L, 2**255, 2**256 - 1]
WORDS = st.sampled_from([0, 1, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)
NUMBERS = st.tuples(WORDS, WORDS, WORDS, WORDS).map(
    lambda words: sum(w << 64 * i for i, w in enumerate(words))
)


def hard_challenges():
    """Fractions of 8L with a small denominator give Euclid's algorithm one enormous quotient."""
    generator = random.Random(8)
    yield from (0, 1, 2, L - 1, L - 2, 2**128 - 1, 2**128, 2**128 + 1, int("7" * 32, 16), int("8" * 32, 16))
    yield from (2**n for n in range(129, 253))
    for bits in range(4, 140):
        denominator = generator.getrandbits(bits) | 1 << bits
        numerator = generator.randrange(1, denominator // 8)
        for offset in -1, 0, 1, generator.getrandbits(100):
            yield (8 * L * numerator // denominator + offset) % L
    small, large = 1, 1
    while large < L:  # every quotient is 1
        small, large = large, small + large
    yield 8 * L * small // (8 * large + small)


def test_arithmetic_at_the_edges(probe):
    for a, b, c in itertools.product(EDGES, repeat=3):
        assert probe.numbers("scalar_multiply_add", a, b, c)[0] == (a * b + c) % L
    for multiple, offset in itertools.product([1, 2**128, 2**259, 2**512 // L], [-1, 0, 1]):
        high, low = divmod(multiple * L + offset, 2**256)
        assert probe.numbers("scalar_reduce", low, high)[0] == offset % L


@given(NUMBERS, NUMBERS, NUMBERS)
def test_arithmetic(probe, a, b, c):
    assert probe.numbers("scalar_reduce", a, b)[0] == (a + (b << 256)) % L
    assert probe.numbers("scalar_multiply_add", a, b, c)[0] == (a * b + c) % L


def test_short_ratio_equals_the_challenge_modulo_the_whole_order(probe):
    generator = random.Random(1)
    usual = [generator.randrange(L) for _ in range(1000)]
    lengths = {}
    for k in [*hard_challenges(), *usual]:
        numerator, denominator, negative = probe.numbers("short_ratio", k)
        assert (denominator * k - (-1) ** negative * numerator) % (8 * L) == 0, k
        assert denominator % 2 == 1, k
        assert denominator < 2**192, k
        assert numerator < 2**253, k
        lengths[k] = max(numerator, denominator).bit_length()
    assert sum(lengths[k] for k in usual) / len(usual) < 130


def test_comb_with_every_digit_and_extreme_scalars(probe):
    offset = (2**264 - 1) * pow(2, -1, L)
    windows = [sum(int(f"{digit + shift:b}", 16) << shift for shift in range(4)) for digit in range(0, 64, 4)]
    repeated = [(int(f"{window:06x}" * 11, 16) % 2**252 - offset) % L for window in windows]
    for scalar in [*repeated, 0, 1, L - 1, L, 7 * L, 2**255 - 1]:
        assert probe.numbers("multiply_base", scalar)[0] == encode(multiply(scalar, BASE)), scalar


def test_equation_with_hard_challenges_notices_any_torsion(probe):
    """[S]B = [k]A + R must hold for exactly one of the eight R that differ by a point of small order."""
    secret, nonce = 2**200 + 12345, 2**251 + 999
    key = add(multiply(secret, BASE), TORSION[1])
    commitments = [encode(add(multiply(nonce, BASE), point)) for point in TORSION]
    for k in itertools.islice(hard_challenges(), 0, None, 7):
        response = (nonce + k * secret) % L
        verdicts = [probe.numbers("equation", k, response, encode(key), each)[0] for each in commitments]
        assert verdicts == [(i + k) % 8 == 0 for i in range(8)], k


def test_equation_accepts_a_non_canonical_key_of_large_order(probe):
    """With k = 0 the key only has to decode. Nobody knows the secret of a point whose y is below 19."""
    assert probe.numbers("equation", 0, 1, P + 3, encode(BASE))[0] == 1
    assert probe.numbers("equation", 0, 1, P + 2, encode(BASE))[0] == 0
