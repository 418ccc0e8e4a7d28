"""The inversion: ten rounds of sixty divsteps from (f, g, d, e) = (p, x, 0, 1), then sign(f) * d mod p.

docs/proofs.md gives the facts about divsteps themselves by which that is 1 / x, and which keep the numbers
within the bounds that are assumed here at the head of each round.
"""

import random
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ..algebra.prover import Goal, Within, Zero, prove, rewrite
from ..algebra.sampling import Samples
from ..algebra.terms import Node, Term, Variable, join, low, number, signed, split
from ..backends import new_processor
from ..errors import Rejected
from ..machine import cuts
from ..machine.library import Library
from ..machine.memory import unknown
from ..machine.processor import Processor
from . import divstep, field
from .divstep import ROUND_STEPS, Matrix
from .rfc import P

LARGEST_RESULT = 2**255 + 2**10 - 1
_ROUNDS, _RADIX = 10, 60
_SAMPLES = 12


class _Numbers(NamedTuple):
    zeta: Term
    f: Term
    g: Term
    d: Term
    e: Term

    def words(self) -> list[Term]:
        """zeta, then five limbs of each number. The top limb has the sign."""
        limbs = [[*split(value, 4, _RADIX), value >> 4 * _RADIX] for value in self[1:]]
        return [low(word, 64) for word in (self.zeta, *(limb for five in limbs for limb in five))]


def _any_limbs(name: str, multiple_of_p: int) -> list[Variable]:
    reach = multiple_of_p << 255 - 4 * _RADIX
    return [*(unknown(name, _RADIX) for _ in range(4)), Variable(name, -reach, reach - 1)]


_ZETA = Variable("zeta", -divstep.LARGEST_ZETA, divstep.LARGEST_ZETA)
_LIMBS = _F, _G, _D, _E = [_any_limbs(name, 1 if name in "fg" else _ROUNDS + 1) for name in "fgde"]
_VARIABLES = [_ZETA, *_F, *_G, *_D, *_E]


def symbols(library: Library) -> list[str]:
    return sorted(name for name in library.symbols if name.startswith("lb_") and name.endswith("_invert"))


def _multiple(row: Term) -> Term:
    """The m in [0, 2^60) for which 2^60 divides row + m p."""
    return low(row * -pow(P, -1, 2**_RADIX), _RADIX)


def _round(numbers: _Numbers) -> _Numbers:
    zeta, f, g, matrix = divstep.divsteps(*numbers[:3], ROUND_STEPS)[-1]
    return _Numbers(
        zeta, f, g, *(row + _multiple(row) * P >> _RADIX for row in matrix.apply(numbers.d, numbers.e))
    )


def _enter(library: Library, symbol: str, x: Term, in_place: bool) -> tuple[Processor, int]:
    cpu = new_processor(library)
    source = cpu.memory.buffer(split(x), writable=in_place)
    out = source if in_place else cpu.memory.buffer(split(unknown("output", 256)), writable=True)
    cpu.enter(symbol, out, source)
    return cpu, out


def _find_state(library: Library, symbol: str) -> tuple[int, list[list[cuts.Location]]]:
    """Guesses the head of the rounds' loop, and where each of the words is there, from a run on numbers."""
    x = random.Random(0).randrange(P)
    cpu, visits = _enter(library, symbol, x, in_place=True)[0], dict[int, int]()
    while cpu.pc in library.symbol(symbol):
        visits[cpu.pc] = visits.get(cpu.pc, 0) + 1
        cpu.run(library.symbol(symbol))
    heads = [address for address, count in visits.items() if count == _ROUNDS]
    if not heads:
        raise Rejected(f"no loop has {_ROUNDS} rounds")
    states = list(cuts.turns(_enter(library, symbol, x, in_place=True)[0], heads[0], _ROUNDS - 1))
    numbers, expected = _Numbers(-1, P, x, 0, 1), []
    for _ in states:
        expected.append(numbers.words())
        numbers = _round(numbers)
    return heads[0], [
        [where for where in states[0] if tuple(state.get(where) for state in states) == history]
        for history in zip(*expected, strict=True)
    ]


def _read(cpu: Processor, places: Sequence[Sequence[cuts.Location]]) -> tuple[Term, ...]:
    copies = [set(cuts.read(cpu, locations)) for locations in places]
    if any(len(words) != 1 for words in copies):
        raise Rejected("the limbs of f, g, d and e are not where they were")
    return tuple(word for (word,) in copies)


def _value(words: Sequence[Term]) -> Term:
    return join([*words[:4], signed(words[4])], _RADIX)


def _are_limbs(words: Sequence[Term]) -> list[Goal]:
    return [Within("a limb has 60 bits", word, 0, 2**_RADIX - 1) for word in words[:4]]


@cache
def _prove_round(words: tuple[Term, ...]) -> None:
    generator = random.Random(0)
    starts = [
        _Numbers(generator.randint(-9, 9), *(generator.randrange(-P, P) | (name == "f") for name in "fgde"))
        for _ in range(_SAMPLES)
    ]
    samples = Samples(
        words, [dict(zip(_VARIABLES, map(signed, start.words()), strict=True)) for start in starts]
    )
    first_zeta = low(_ZETA, 64)
    assert isinstance(first_zeta, Node)
    states = [divstep.State(*start[:3]) for start in starts]
    zeta, entries = divstep.prove_round(samples, states, [first_zeta], _F[0], _G[0])
    if words[0] not in zeta:
        raise Rejected("zeta is not passed on")

    matrix = Matrix(*(Variable(name, -(2**ROUND_STEPS), 2**ROUND_STEPS) for name in Matrix._fields))
    rows = [
        join(column, _RADIX)
        for x, y in ((_F, _G), (_D, _E))
        for column in zip(*map(matrix.apply, x, y), strict=True)
    ]
    goals: list[Goal] = []
    sampled = [divstep.divsteps(*s[:3], ROUND_STEPS)[-1].matrix.apply(s.d, s.e) for s in starts]
    for i, row in enumerate(rows):
        limbs, dividend = words[1 + 5 * i : 6 + 5 * i], row
        if i >= 2:
            multiple = samples.equal_to(
                [number(_multiple(pair[i - 2])) for pair in sampled], "the multiple of p"
            )[0]
            dividend = row + multiple * P
            goals += [*_are_limbs([multiple]), Zero("the division is exact", dividend, 2**_RADIX)]
        remainder = dividend - (_value(limbs) << _RADIX)
        goals += [*_are_limbs(limbs), Within("the matrix is applied", remainder, 0, 2**_RADIX - 1)]
    prove(rewrite(goals, divstep.holding(entries, matrix)))


def check_inversion(library: Library, symbol: str) -> None:
    head, places = _find_state(library, symbol)
    x = field.element("x", field.CANONICAL)
    for in_place in False, True:
        cpu, out = _enter(library, symbol, x, in_place)
        for done in range(_ROUNDS):
            cpu.run_to(head)
            words = _read(cpu, places)
            if done:
                _prove_round(words)
            else:
                _prove_start(words, x)
            cuts.forget(cpu, cuts.Dependence(set(_VARIABLES)))
            for locations, variable in zip(places, _VARIABLES, strict=True):
                cuts.write(cpu, locations, [low(variable, 64)] * len(locations))
        cpu.finish()
        _prove_finish(words, cpu.memory.load_words(out, 4))


def _prove_start(words: Sequence[Term], x: Term) -> None:
    goals: list[Goal] = [Zero("delta starts at 1/2", signed(words[0]) + 1)]
    for i, value in enumerate((P, x, 0, 1)):
        limbs = words[1 + 5 * i : 6 + 5 * i]
        goals += [*_are_limbs(limbs), Zero("f, g, d and e start at p, x, 0 and 1", _value(limbs) - value)]
    prove(goals)


def _prove_finish(round_words: Sequence[Term], result: Sequence[Term]) -> None:
    """The last round leaves the same terms as any other, and the result is built on them."""
    if len({*round_words}) < len(round_words):
        raise Rejected("two limbs are the same")
    zeta, f, g, d, e = (
        Variable("zeta", _ZETA.least, _ZETA.most),
        *(_any_limbs(name, _ROUNDS + 1) for name in "fgde"),
    )
    for sign, top in (1, Variable("f", 0, f[4].most)), (-1, Variable("f", f[4].least, -1)):
        values = zip(round_words, [zeta, *f[:4], top, *g, *d, *e], strict=True)
        last: dict[Node, Term] = {word: low(value, 64) for word, value in values if isinstance(word, Node)}
        prove(rewrite(field.is_element("the inverse", result, sign * join(d, _RADIX), LARGEST_RESULT), last))


def summarise(cpu: Processor) -> list[tuple[list[Term], Term]]:
    """Makes calls of an inversion follow its contract. The list collects their inputs and results."""
    calls: list[tuple[list[Term], Term]] = []

    def summary() -> None:
        out, source = cpu.argument(0), cpu.argument(1)
        if 0 < abs(out - source) < 32:
            raise Rejected("the inversion's buffers overlap")
        calls.append((cpu.memory.load_words(source, 4), field.element("inverse", LARGEST_RESULT)))
        cpu.memory.store_words(out, split(calls[-1][1]))

    cpu.summaries |= {cpu.library.symbol(name).start: summary for name in symbols(cpu.library)}
    return calls
