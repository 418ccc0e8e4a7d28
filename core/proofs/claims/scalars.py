"""Arithmetic modulo the group order L."""

from collections.abc import Sequence

from ..algebra.prover import Within, Zero, prove
from ..algebra.terms import Term, join
from ..backends import new_processor
from ..machine.library import Library
from ..machine.memory import unknown
from .rfc import L


def _words(name: str, count: int) -> list[Term]:
    return [unknown(name) for _ in range(count)]


def _check(library: Library, symbol: str, inputs: Sequence[Sequence[Term]], value: Term) -> None:
    cpu = new_processor(library)
    out = cpu.memory.buffer(_words("output", 4), writable=True)
    cpu.call(symbol, out, *map(cpu.memory.buffer, inputs))
    result = join(cpu.memory.load_words(out, 4))
    prove(
        [
            Zero("the result is right mod L", result - value, L),
            Within("the result is below L", result, 0, L - 1),
        ]
    )


def check_reduce(library: Library) -> None:
    wide = _words("wide", 8)
    _check(library, "lb_scalar_reduce", [wide], join(wide))


def check_multiply_add(library: Library) -> None:
    a, b, c = (_words(name, 4) for name in "abc")
    _check(library, "lb_scalar_multiply_add", [a, b, c], join(a) * join(b) + join(c))
