"""Arithmetic modulo the group order L."""

from collections.abc import Sequence

from ..algebra.prover import Within, Zero, prove
from ..algebra.terms import Term, congruent, join, split
from ..backends import new_processor
from ..machine.library import Library
from ..machine.memory import require_apart, unknown
from ..machine.processor import Processor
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


def summarise(cpu: Processor) -> None:
    """Makes calls of both functions follow their contracts."""

    def arguments(count: int, words: int) -> list[Term]:
        pointers = [cpu.argument(1 + i) for i in range(count)]
        for pointer in pointers:
            require_apart("the arithmetic mod L", (cpu.argument(0), 32), (pointer, 8 * words))
        return [join(cpu.memory.load_words(pointer, words)) for pointer in pointers]

    def reduce(value: Term) -> None:
        cpu.memory.store_words(cpu.argument(0), split(congruent(value, L, 0, L - 1)))

    def multiply_add() -> None:
        a, b, c = arguments(3, 4)
        reduce(a * b + c)

    cpu.summarise("lb_scalar_reduce", lambda: reduce(*arguments(1, 8)))
    cpu.summarise("lb_scalar_multiply_add", multiply_add)
