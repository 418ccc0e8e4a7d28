"""The scalar back ends' Edwards addition and doubling, against RFC 8032 section 5.1.4."""

from collections.abc import Sequence

from ..algebra.prover import Goal, Within, Zero, prove
from ..algebra.sampling import at_some_point
from ..algebra.terms import Term, congruent
from ..backends import Backend, new_processor
from ..errors import Rejected
from ..machine.library import Library
from . import field, inlined, rfc, table
from .rfc import D, P, Point


def common_factor(found: Sequence[Term], expected: Sequence[Term]) -> int:
    """Guesses the constant by which the found coordinates are scaled. Returns 0 if there is none."""
    factors = set()
    for seed in 0, 1:
        values = [value % P for value in at_some_point([*found, *expected], seed)]
        pairs = zip(values[: len(found)], values[len(found) :], strict=True)
        factors |= {a * pow(b, -1, P) % P if b else 0 for a, b in pairs if a or b}
    return factors.pop() if len(factors) == 1 else 0


def scaled(what: str, found: Sequence[Term], expected: Sequence[Term], factor: int) -> list[Goal]:
    if not factor:
        raise Rejected(f"{what} is wrong")
    return [Zero(f"{what} is right", a - factor * b, P) for a, b in zip(found, expected, strict=True)]


def any_point(most: int) -> Point:
    return Point(*(field.element(name, most) for name in Point._fields))


def prepare(point: Point) -> list[Term]:
    return [point.y + point.x, point.y - point.x, 2 * D * point.t, 2 * point.z]


def _check(
    library: Library, symbol: str, point: Point, argument: Sequence[Term] | int, expected: Sequence[Term]
) -> None:
    cpu, goals = new_processor(library), list[Goal]()
    field.summarise_kernels(cpu, goals)
    inlined.summarise(cpu, goals)
    address = cpu.memory.buffer(field.words_of(point), writable=True)
    if not isinstance(argument, int):
        argument = cpu.memory.buffer(field.words_of(argument))
    cpu.call(symbol, address, argument)
    found = field.load_all(cpu, address, 4)
    goals += [Within("the result is tight", coordinate, 0, field.TIGHT) for coordinate in found]
    found = found[: len(expected)]
    prove(goals + scaled(symbol, found, expected, common_factor(found, expected)))


def check_formulas(library: Library, backend: Backend) -> None:
    p, q = any_point(field.TIGHT), any_point(field.CANONICAL)
    entry = [field.element("entry", field.LOOSE) for _ in range(3)]
    prepared = [congruent(value, P, 0, field.LOOSE) for value in prepare(q)]
    _check(library, backend.symbol("edwards_add_entry"), p, entry, rfc.add(p, table.as_point(entry)))
    _check(library, backend.symbol("edwards_add_prepared"), p, prepared, rfc.add(p, q))
    _check(library, backend.symbol("edwards_double"), p, 1, rfc.double(p))
    _check(library, backend.symbol("edwards_double"), p, 0, rfc.double(p)[:3])
