"""The functions to mutate: the check that covers each, inputs to try, and what counts as the same output."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..backends import IFMA
from ..claims import field, ifma, ifma_sum, inversion, scalars, table, x25519
from ..claims.field import CANONICAL, LOOSE, TIGHT
from ..claims.rfc import L, P
from ..machine.library import Library

_EDGE_WORDS = 0, 1, 19, 38, 2**63 - 1, 2**63, 2**64 - 38, 2**64 - 19, 2**64 - 2, 2**64 - 1

Argument = Callable[[random.Random], list[int] | int]
"""Draws a buffer's 256-bit values, or a plain number."""


class Target(NamedTuple):
    symbol: str
    check: Callable[[Library], None]
    outputs: Sequence[int]
    """How many values each output argument holds. They come first."""
    inputs: Sequence[Argument]
    modulus: int = P
    most: int = TIGHT
    cost: int = 1
    """Divides the share of mutants that is tried."""


def _value(generator: random.Random, most: int) -> int:
    words = [
        generator.choice([*_EDGE_WORDS, *(generator.getrandbits(64) for _ in range(3))]) for _ in range(4)
    ]
    value = sum(word << 64 * i for i, word in enumerate(words))
    return generator.choice([value, most - words[0] % 64, generator.getrandbits(256), value]) % (most + 1)


def _values(most: int, count: int = 1) -> Argument:
    return lambda generator: [_value(generator, most) for _ in range(count)]


def _clamped(generator: random.Random) -> list[int]:
    return [generator.getrandbits(251) << 3 | 1 << 254]


def _terms(generator: random.Random) -> list[int]:
    def digits() -> int:
        return int.from_bytes(bytes(generator.randrange(-8, 8) % 256 for _ in range(32)), "little")

    return [value for _ in range(2) for value in (*(_value(generator, TIGHT) for _ in range(4)), digits(), 0)]


def _window(generator: random.Random) -> list[int]:
    """Any words will do, as long as each element's top word keeps it below p."""
    return [
        generator.getrandbits(256) & sum(2**62 - 1 << 64 * i for i in range(4))
        for _ in range(3 * table.ENTRIES)
    ]


def targets(library: Library) -> Iterator[Target]:
    for symbol, contract in field.kernels(library).items():
        check, inputs = partial(field.check_kernel, symbol=symbol), list(map(_values, contract.inputs))
        yield Target(symbol, check, [1] * len(contract.outputs), inputs, most=contract.outputs[0])
    loose = _values(LOOSE)
    yield Target(
        "lb_fe_select", field.check_select, [1], [loose, loose, lambda g: g.randrange(2)], 2**256, LOOSE
    )
    for symbol in table.lookups(library):
        check = partial(table.check_lookup, symbol=symbol)
        yield Target(symbol, check, [3], [_window, lambda g: g.randrange(table.DIGITS)], P, LOOSE, cost=16)
    yield Target("lb_scalar_reduce", scalars.check_reduce, [1], [_values(LOOSE, 2)], L, L - 1, cost=6)
    yield Target("lb_scalar_multiply_add", scalars.check_multiply_add, [1], [loose] * 3, L, L - 1, cost=8)
    for symbol in inversion.symbols(library):
        check = partial(inversion.check_inversion, symbol=symbol)
        yield Target(symbol, check, [1], [_values(CANONICAL)], most=inversion.LARGEST_RESULT, cost=50)
    if library.architecture == "x64":
        ladder = partial(x25519.check_shared_secret, backend=IFMA)
        yield Target("lb_ifma_ladder", ladder, [2], [_clamped, _values(2**255 - 1)], cost=60)
        yield Target("lb_ifma_comb", ifma.check_comb, [4], [lambda g: [_value(g, LOOSE), 0]], cost=300)
        yield Target("lb_ifma_root_powers", ifma.check_root_powers, [2], [_values(TIGHT, 2)], cost=25)
        symbol = "lb_ifma_sum_of_multiples_vartime"
        yield Target(symbol, ifma_sum.check_sum_of_multiples, [4], [_terms, lambda _: 16], cost=400)
