"""The decoding of a public key and a commitment, from their bytes, and the long power that it needs."""

from collections import Counter
from functools import cache
from itertools import product

from ..algebra.prover import Goal, Within, prove
from ..algebra.terms import Node, Term, cone, join, low, splice
from ..backends import Backend, new_processor
from ..errors import Rejected
from ..machine.library import Library
from ..machine.memory import unknown
from . import field, inlined, questions, rfc
from .multiples import TERM_BYTES
from .rfc import P

# The same variables serve every path, so what the paths share is proved once.
_Y_PIECES = [[unknown("y", bits) for bits in (63, 64, 64, 63)] for _ in range(2)]
_KEY_LOWEST_BIT = unknown("y", 1)
_POWERS = [field.element("power", field.TIGHT) for _ in range(2)]


def _exponents(value: Term, inputs: list[Node]) -> Counter[Node]:
    """How often each input is a factor of a value that contracts for products have made."""
    known: dict[Term, Counter[Node]] = {node: Counter([node]) for node in inputs}
    for node in cone([value], stop=inputs):
        factors = {"mul": node.args, "congruent": node.args[:1]}.get(node.op, ())
        if factors and all(factor in known for factor in factors):
            known[node] = sum((known[factor] for factor in factors), Counter())
    return known.get(value, Counter())


def check_root_powers(library: Library, backend: Backend) -> None:
    """For the scalar back ends, in place."""
    cpu, goals = new_processor(library), list[Goal]()
    field.summarise_kernels(cpu, goals)
    inlined.summarise(cpu, goals)
    inputs: list[Node] = [field.element("input", field.TIGHT) for _ in range(2)]
    both = cpu.memory.buffer(field.words_of(inputs), writable=True)
    cpu.call(backend.symbol("root_powers"), both, both)
    for base, power in zip(inputs, field.load_all(cpu, both, 2), strict=True):
        if _exponents(power, inputs) != {base: (P - 5) // 8}:
            raise Rejected("the exponent is not (p - 5) / 8")
        goals.append(Within("the power is tight", power, 0, field.TIGHT))
    prove(goals)


@cache
def _encoding(which: int, lowest_bit: Term, sign: int) -> tuple[list[Term], Term]:
    """Its words, and y."""
    first, *middle, last = _Y_PIECES[which]
    words = [splice(lowest_bit, first, 1), *middle]
    return [*words, splice(last, sign, 63)], join([*words, last])


def _check_path(
    library: Library, backend: Backend, answers: questions.Answers, signs: tuple[int, int], lowest_bit: int
) -> None:
    cpu, goals, radicands = new_processor(library), list[Goal](), list[Term]()
    field.summarise_kernels(cpu, goals)
    answers.summarise(cpu, backend)

    def root_powers() -> None:
        if radicands or cpu.argument(0) != cpu.argument(1):
            raise Rejected("the powers are not taken once and in place")
        radicands.extend(field.load_all(cpu, cpu.argument(1), 2))
        goals.extend(Within("a radicand is tight", value, 0, field.TIGHT) for value in radicands)
        cpu.memory.store_words(cpu.argument(0), field.words_of(_POWERS))

    def root_power(value: Term) -> Term:
        for radicand, power in zip(radicands, _POWERS, strict=False):
            if questions.is_congruent(radicand, value):
                return power
        raise Rejected("a radicand is wrong")

    cpu.summarise(backend.symbol("root_powers"), root_powers)
    (key, key_y), (commitment, y) = (
        _encoding(0, _KEY_LOWEST_BIT, signs[0]),
        _encoding(1, lowest_bit, signs[1]),
    )
    terms = cpu.memory.buffer([unknown("output") for _ in range(2 * TERM_BYTES // 8)], writable=True)
    cpu.call(backend.symbol("decode_vartime"), terms, cpu.memory.buffer(key + commitment))

    oracles = root_power, answers.is_zero, answers.parity
    first = rfc.decode(key_y, signs[0], *oracles)
    second = first and rfc.decode(y, signs[1], *oracles)
    # p is odd, so y is below it if reducing keeps the parity. Only x = 0 can be left with the wrong one.
    valid = second and answers.parity(y) == lowest_bit and answers.parity(second.x) == signs[1]
    if low(cpu.registers[0], 8) != bool(valid):
        raise Rejected("the verdict on the encodings is wrong")
    if first and second and valid:
        for i, point in enumerate([first, second]):
            for found, value in zip(field.load_all(cpu, terms + i * TERM_BYTES, 4), point, strict=True):
                goals += field.is_element("a decoded coordinate", [found], value, field.TIGHT)
    for goal in goals:
        prove([goal])


def check_decoding(library: Library, backend: Backend) -> None:
    for key_sign, sign, lowest_bit in product((0, 1), repeat=3):
        for answers in questions.every_path():
            _check_path(library, backend, answers, (key_sign, sign), lowest_bit)
