"""The inversion: ten rounds of sixty divsteps from (f, g, d, e) = (p, x, 0, 1), then sign(f) * d mod p.

docs/proofs.md gives the facts about divsteps themselves by which that is 1 / x, and which keep the numbers
within the bounds that are assumed here at the head of each round.

A round finds a matrix and applies it. Code may leave the applying to the next turn of its loop, so that the
two overlap. The loop's state then includes a *pending* matrix, at first 2^60 times the identity.
"""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ..algebra.prover import Goal, Within, Zero, prove, rewrite
from ..algebra.sampling import Samples
from ..algebra.terms import Node, Term, Variable, cone, join, low, number, signed, split, substitute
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
_SAMPLES = 64  # enough that at every step, each case of a divstep occurs
_NO_CHANGE = Matrix(2**ROUND_STEPS, 0, 0, 2**ROUND_STEPS)

# The loop's state as a list of signed words: zeta, five limbs each of f, g, d and e, and any pending matrix.
_NUMBERS = _F, _G, _D, _E = [slice(1 + 5 * i, 6 + 5 * i) for i in range(4)]
_PENDING = slice(21, 25)


def _any_limbs(name: str, multiple_of_p: int) -> list[Variable]:
    reach = multiple_of_p << 255 - 4 * _RADIX
    return [*(unknown(name, _RADIX) for _ in range(4)), Variable(name, -reach, reach - 1)]


_ANY_STATE = [
    Variable("zeta", -divstep.LARGEST_ZETA, divstep.LARGEST_ZETA),
    *(limb for name in "fgde" for limb in _any_limbs(name, 1 if name in "fg" else _ROUNDS + 1)),
    *(Variable(name, -(2**ROUND_STEPS), 2**ROUND_STEPS) for name in Matrix._fields),
]


def _multiple(row: Term) -> Term:
    """The m in [0, 2^60) for which 2^60 divides row + m p."""
    return low(row * -pow(P, -1, 2**_RADIX), _RADIX)


class _State(NamedTuple):
    """The loop's state in whole numbers, for finding the code's words by their values."""

    zeta: Term
    f: Term
    g: Term
    d: Term
    e: Term
    pending: Matrix = _NO_CHANGE

    def stepped(self) -> "_State":
        last = divstep.divsteps(self.zeta, self.f, self.g, ROUND_STEPS)[-1]
        return self._replace(zeta=last.zeta, pending=last.matrix)

    def applied(self) -> "_State":
        f, g = (row >> _RADIX for row in self.pending.apply(self.f, self.g))
        d, e = (row + _multiple(row) * P >> _RADIX for row in self.pending.apply(self.d, self.e))
        return _State(self.zeta, f, g, d, e)

    def words(self) -> list[Term]:
        limbs = [limb for value in self[1:5] for limb in (*split(value, 4, _RADIX), value >> 4 * _RADIX)]
        return [self.zeta, *limbs, *self.pending]


def symbols(library: Library) -> list[str]:
    return sorted(name for name in library.symbols if name.startswith("lb_") and name.endswith("_invert"))


def _enter(library: Library, symbol: str, x: Term, in_place: bool = True) -> tuple[Processor, int]:
    cpu = new_processor(library)
    source = cpu.memory.buffer(split(x), writable=in_place)
    out = source if in_place else cpu.memory.buffer(split(unknown("output", 256)), writable=True)
    cpu.enter(symbol, out, source)
    return cpu, out


def _find_state(library: Library, symbol: str) -> tuple[int, list[list[cuts.Location]]]:
    """Guesses the head of the loop, and where each word of its state is, from a run on numbers."""
    x, function = random.Random(0).randrange(P), library.symbol(symbol)
    cpu, visits = _enter(library, symbol, x)[0], Counter[int]()
    while cpu.pc in function and visits.total() < 100_000:
        visits[cpu.pc] += 1
        cpu.run(function)
    for head in [address for address, count in visits.items() if count == _ROUNDS][:1]:
        found = list(cuts.turns(_enter(library, symbol, x)[0], head, _ROUNDS - 1))
        for overlapped in False, True:
            expected = [_State(-1, P, x, 0, 1)]
            while len(expected) < len(found):
                last = expected[-1]
                expected.append(last.applied().stepped() if overlapped else last.stepped().applied())
            places = [
                [
                    where
                    for where in found[0]
                    if [s.get(where) for s in found] == [low(w, 64) for w in history]
                ]
                for history in zip(*(state.words() for state in expected), strict=True)
            ][: _PENDING.stop if overlapped else _PENDING.start]
            if all(places):
                return head, places
    raise Rejected(f"no loop of {_ROUNDS} rounds holds f, g, d and e")


def _read(cpu: Processor, places: Sequence[Sequence[cuts.Location]]) -> tuple[Term, ...]:
    copies = [set(cuts.read(cpu, locations)) for locations in places]
    if any(len(words) != 1 for words in copies):
        raise Rejected("copies of the loop's state differ")
    return tuple(word for (word,) in copies)


def _are_limbs(words: Sequence[Term]) -> list[Goal]:
    return [Within("a limb has 60 bits", word, 0, 2**_RADIX - 1) for word in words]


def _samples(words: Sequence[Term]) -> tuple[Samples, list[_State]]:
    """Arbitrary states that the loop could reach, with what the words are in each."""
    generator, states = random.Random(0), []
    for _ in range(_SAMPLES):
        f, g, d, e = (generator.randrange(-P, P) for _ in range(4))
        states.append(_State(generator.randint(-9, 9), f | 1, g, d, e).stepped())
    return Samples(words, [dict(zip(_ANY_STATE, s.words(), strict=True)) for s in states]), states


def _prove_steps(samples: Samples, states: Sequence[_State], zeta: Term, f: Term, g: Term) -> divstep.Words:
    """Shows that `zeta` follows by sixty steps from the lowest limbs f and g. Returns the matrix's words."""
    first_zeta = low(_ANY_STATE[0], 64)
    if not (isinstance(first_zeta, Node) and isinstance(f, Node) and isinstance(g, Node)):
        raise Rejected("f or g is constant")
    zetas, matrix = divstep.prove_round(samples, [divstep.State(*s[:3]) for s in states], [first_zeta], f, g)
    if zeta not in zetas:
        raise Rejected("zeta is not passed on")
    return matrix


def _applied(
    samples: Samples, states: Sequence[_State], words: Sequence[Term], rows: Sequence[int]
) -> list[Goal]:
    """That those of f, g, d and e in the words are what the pending matrix makes of the arbitrary state."""
    matrix, goals = Matrix(*_ANY_STATE[_PENDING]), list[Goal]()
    for i in rows:
        x, y = (_ANY_STATE[part] for part in ((_F, _G) if i < 2 else (_D, _E)))
        dividend = join((pair[i % 2] for pair in map(matrix.apply, x, y)), _RADIX)
        if i >= 2:
            values = [number(_multiple(s.pending.apply(s.d, s.e)[i % 2])) for s in states]
            multiple = samples.equal_to(values, "the multiple of p")[0]
            dividend += multiple * P
            goals += [*_are_limbs([multiple]), Zero("the division is exact", dividend, 2**_RADIX)]
        *limbs, top = words[_NUMBERS[i]]
        remainder = dividend - (join([*limbs, signed(top)], _RADIX) << _RADIX)
        goals += [*_are_limbs(limbs), Within("the matrix is applied", remainder, 0, 2**_RADIX - 1)]
    return goals


@cache
def _prove_turn(words: tuple[Term, ...]) -> None:
    samples, states = _samples(words)
    if pending := words[_PENDING]:
        prove(_applied(samples, states, words, range(4)))
        matrix = _prove_steps(samples, [s.applied() for s in states], words[0], words[_F][0], words[_G][0])
        if any(entry not in found for entry, found in zip(pending, matrix, strict=True)):
            raise Rejected("the matrix is not passed on")
    else:
        matrix = _prove_steps(samples, states, words[0], _ANY_STATE[_F][0], _ANY_STATE[_G][0])
        goals = _applied(samples, [s.stepped() for s in states], words, range(4))
        prove(rewrite(goals, divstep.holding(matrix, _ANY_STATE[_PENDING])))


def _prove_finish(words: Sequence[Term], result: Sequence[Term]) -> None:
    """The words hold the last f and d."""
    *f, sign_limb = words[_F]
    d = _any_limbs("d", _ROUNDS + 1)
    for sign, top in (1, Variable("f", 0, 2**15)), (-1, Variable("f", -(2**15), -1)):
        pairs = zip([*f, sign_limb, *words[_D]], [*_any_limbs("f", 1)[:4], top, *d], strict=True)
        last: dict[Node, Term] = {word: low(value, 64) for word, value in pairs if isinstance(word, Node)}
        prove(rewrite(field.is_element("the inverse", result, sign * join(d, _RADIX), LARGEST_RESULT), last))


def check_inversion(library: Library, symbol: str) -> None:
    head, places = _find_state(library, symbol)
    x = field.element("x", field.CANONICAL)
    for in_place in False, True:
        cpu, out = _enter(library, symbol, x, in_place)
        for done in range(_ROUNDS):
            cpu.run_to(head)
            words = _read(cpu, places)
            if done:
                _prove_turn(words)
            else:
                first = zip(words, _State(-1, P, x, 0, 1).words(), strict=False)
                prove(Zero("the start is (1/2, p, x, 0, 1)", word - low(value, 64)) for word, value in first)
            cuts.forget(cpu, cuts.Dependence(set(_ANY_STATE)))
            for locations, variable in zip(places, _ANY_STATE, strict=False):
                cuts.write(cpu, locations, [low(variable, 64)] * len(locations))
        cpu.finish()
        # The last turn made the very terms that every other did, so `words` stands for its state too.
        result = cpu.memory.load_words(out, 4)
        if words[_PENDING]:
            _prove_last_matrix(words, _read(cpu, places), result)
        else:
            _prove_finish(words, result)


def _prove_last_matrix(before: Sequence[Term], after: Sequence[Term], result: Sequence[Term]) -> None:
    last: dict[Node, Term] = {
        w: low(v, 64) for w, v in zip(before, _ANY_STATE, strict=True) if isinstance(w, Node)
    }
    if any(node in _ANY_STATE for node in cone([*after[_F], *after[_D], *result], stop=last)):
        raise Rejected("the result uses more than the last state")
    *after, a, b, c, d = substitute([*after, *result], last)
    prove(_applied(*_samples([*after[_F], *after[_D]]), after, (0, 2)))
    _prove_finish(after, [a, b, c, d])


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
