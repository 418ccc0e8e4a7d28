"""The algebra against plain arithmetic: it may fail to prove a truth, but must never prove a falsehood."""

import itertools
import operator
import random

import pytest

from core.proofs.algebra.prover import Within, Zero, prove
from core.proofs.algebra.terms import (
    Variable,
    from_bits,
    is_zero,
    join,
    low,
    pick,
    signed,
    splice,
    split,
    substitute,
)
from core.proofs.errors import Rejected

OPERATIONS = [
    lambda a, b, n: a + b,
    lambda a, b, n: a - b,
    lambda a, b, n: a * b,
    lambda a, b, n: a * (n * n - 7) + n,
    lambda a, b, n: a << n,
    lambda a, b, n: a >> n,
    lambda a, b, n: (a + b) >> n,
    lambda a, b, n: low(a, n),
    lambda a, b, n: low(a - b, n),
    lambda a, b, n: low(a, 64) >> 60 + n,
    lambda a, b, n: low(low(a, 64) + b, 64),
    lambda a, b, n: signed(a, n),
    lambda a, b, n: signed(low(a * b, 64)),
    lambda a, b, n: a & b,
    lambda a, b, n: a | b,
    lambda a, b, n: a ^ b,
    lambda a, b, n: a ^ b ^ a,
    lambda a, b, n: a & 3 * n,
    lambda a, b, n: a ^ (1 << n) - 1,
    lambda a, b, n: b & low(-low(a, 1), 64),
    lambda a, b, n: is_zero(a),
    lambda a, b, n: pick(low(a, 1), b, n),
    lambda a, b, n: pick(low(a >> n, 1), 0, 38),
    lambda a, b, n: splice(low(a, n), b, n),
    lambda a, b, n: from_bits([low(a, 1), 1, low(b, 1)]) << n - 1,
]


def program(generator):
    """A function of three integers, made of a few random operations."""
    steps = [
        (
            generator.choice(OPERATIONS),
            generator.randint(1, 2),
            generator.randint(1, 3 + i),
            generator.randint(1, 4),
        )
        for i in range(generator.randint(1, 7))
    ]

    def run(*values):
        values = list(values)
        for operation, first, second, size in steps:
            values.append(operation(values[-first], values[-second], size))
        return values[-1]

    return run


def is_proved(goal):
    try:
        prove([goal])
    except Rejected:
        return False
    return True


@pytest.mark.parametrize("seed", range(4))
def test_nothing_false_is_proved(seed):
    generator, truths = random.Random(seed), 0
    for _ in range(400):
        starts = [generator.choice([0, 0, -3, 6, 2**63 - 2, 2**64 - 4]) for _ in range(3)]
        ranges = [range(start, start + generator.choice([1, 2, 2, 5, 8])) for start in starts]
        unknowns = [Variable("v", span[0], span[-1]) for span in ranges]
        run, other = program(generator), program(generator)
        points = list(itertools.product(*ranges))
        term, values = run(*unknowns), [run(*point) for point in points]

        assert substitute([term], dict(zip(unknowns, points[-1], strict=True))) == [values[-1]]
        assert not is_proved(Within("", term, min(values) + 1, 2**9999))
        assert not is_proved(Within("", term, -(2**9999), max(values) - 1))
        truths += is_proved(Within("", term, min(values), max(values)))
        others = [other(*point) for point in points]
        for rival, rivals in (other(*unknowns), others), (values[0], itertools.repeat(values[0])):
            for modulus in 0, 2, 19, 2**64:
                differences = map(operator.sub, values, rivals)
                if any(d % modulus if modulus else d for d in differences):
                    assert not is_proved(Zero("", term - rival, modulus))
    assert truths > 150


def add_with_carries(a, b):
    words, carry = [], 0
    for x, y in zip(a, b, strict=True):
        total = x + y + carry
        words.append(low(total, 64))
        carry = total >> 64
    return words


@pytest.mark.parametrize(("most", "fits"), [(2**255 - 1, True), (2**255, False)])
def test_a_carry_may_be_dropped_exactly_when_it_cannot_occur(most, fits):
    a, b = Variable("a", 0, most), Variable("b", 0, most)
    assert is_proved(Zero("", join(add_with_carries(split(a), split(b))) - a - b)) == fits
