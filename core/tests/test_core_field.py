"""The contract of field.h against Python integers, on raw limbs at the bounds that the headers state."""

import itertools
import random
import struct
from dataclasses import dataclass

import pytest
from edwards_model import BASE, D, L, P, multiply

ROUNDS = 600


@dataclass
class Field:
    probe: object

    def __post_init__(self):
        self.bits, self.limbs = (51, 5) if self.probe.backend == "portable" else (64, 4)
        self.random = random.Random(25519)

    def value(self, limbs):
        return sum(limb << self.bits * i for i, limb in enumerate(limbs))

    def split(self, value):
        top = self.limbs - 1
        return [value >> self.bits * i & (2**self.bits - 1 if i < top else -1) for i in range(self.limbs)]

    def _edgy(self, bound):
        near = self.random.choice([0, 1, 2, 18, 19, 37, 38, self.random.getrandbits(24)])
        return self.random.choice([near, bound - 1 - near, bound // 2 + near, self.random.randrange(bound)])

    def loose(self):
        if self.random.random() < 0.2:
            return self.split(self.random.choice([P, 2 * P]) + self.random.randint(-38, 37))
        return [self._edgy(2**54 if self.bits == 51 else 2**64) for _ in range(self.limbs)]

    def tight(self):
        if self.bits == 51:
            return [self._edgy(2**51 + 2**18) for _ in range(self.limbs)]
        return self.split(self.random.choice([self._edgy(2**255 + 2**24), self.value(self.loose()) % 2**255]))

    def is_tight(self, limbs):
        return max(limbs) < 2**51 + 2**18 if self.bits == 51 else self.value(limbs) < 2**255 + 2**24

    def run(self, name, a, b=None, word=0):
        reply = self.probe(name, struct.pack(f"<{2 * self.limbs + 1}Q", *a, *(b or a), word))
        return [list(limbs) for limbs in struct.iter_unpack(f"<{self.limbs}Q", reply)]


@pytest.fixture
def field(probe):
    return Field(probe)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mul", lambda a, b: a * b),
        ("square", lambda a, _: a * a),
        ("mul_a24_add", lambda a, b: 121665 * a + b),
        ("invert", lambda a, _: pow(a, -1, P) if a % P else 0),
    ],
)
def test_products_are_right_and_tight(field, name, expected):
    for _ in range(ROUNDS):
        a, b = field.loose(), field.loose()
        out = field.run(name, a, b)[0]
        assert field.value(out) % P == expected(field.value(a), field.value(b)) % P, (a, b)
        assert field.is_tight(out), (a, b)


def test_sums_and_differences(field):
    for _ in range(ROUNDS):
        loose, a, b = field.loose(), field.tight(), field.tight()
        outputs = [
            field.run("add", loose, b)[0],
            field.run("sub", loose, b)[0],
            *field.run("add_sub", a, b)[:2],
        ]
        expected = [(field.value(x) + sign * field.value(b)) % P for x in (loose, a) for sign in (1, -1)]
        assert [field.value(out) % P for out in outputs] == expected, (loose, a, b)


def test_canonical_form_and_selection(field):
    for _ in range(ROUNDS):
        a, b, bit = field.loose(), field.loose(), field.random.getrandbits(1)
        assert field.value(field.run("canonical", a)[0]) == field.value(a) % P, a
        assert field.run("select", a, b, bit)[0] == [a, b][bit]


def test_inversion_with_long_runs_of_equal_bits(field):
    for x in itertools.chain.from_iterable((2**n, 2**n - 1, P - 2**n) for n in range(1, 255)):
        assert field.value(field.run("invert", field.split(x))[0]) * x % P == 1, x


@pytest.mark.parametrize("window", [0, 6, 10])
def test_lookup_gives_each_signed_entry(field, window):
    half = pow(2, -1, P)
    for digit in range(64):
        x, y = multiply((2 * int(f"{digit:b}", 16) - 0x111111) * pow(2, -1, L) * 2 ** (24 * window) % L, BASE)
        entry = field.run("lookup", field.split(0), word=64 * window + digit)
        assert [field.value(out) % P for out in entry] == [
            (y + x) * half % P,
            (y - x) * half % P,
            D * x * y % P,
        ]
