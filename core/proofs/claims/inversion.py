"""The inversion: 600 divsteps from (f, g, d, e) = (p, x, 0, 1), then sign(f) * d mod p.

docs/proofs.md gives the facts about divsteps themselves by which that is 1 / x, and which keep the numbers
within the bounds that are assumed here at the head of each round.

A round finds the matrix of n steps and applies it, to numbers in radix 2^n. Code may leave the applying to
the next turn of its loop, so that the two overlap. The loop's state then includes a *pending* matrix, at
first 2^n times the identity.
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
from .divstep import Matrix
from .rfc import P

LARGEST_RESULT = 2**255 + 2**10 - 1
_STEPS, _BITS_BELOW_TOP_LIMB = 600, 240
_SAMPLES = 64  # enough that at every step, each case of a divstep occurs


class _Loop:
    """A form of the loop. Its state is signed words: delta, limbs of f, g, d and e, any pending matrix."""

    def __init__(self, radix: int, *, overlapped: bool) -> None:
        self.radix, self.overlapped = radix, overlapped
        self.rounds, self.limbs = _STEPS // radix, _BITS_BELOW_TOP_LIMB // radix + 1
        self.numbers = [slice(1 + self.limbs * i, 1 + self.limbs * (i + 1)) for i in range(4)]
        self.f, self.g, self.d, self.e = self.numbers
        self.pending = slice(self.e.stop, self.e.stop + 4)
        self.any_state = [
            Variable("delta", -divstep.LARGEST_DELTA, divstep.LARGEST_DELTA),
            *(limb for name in "fgde" for limb in self.any_limbs(name)),
            *(Variable(name, -(2**radix), 2**radix) for name in Matrix._fields),
        ]

    def any_limbs(self, name: str) -> list[Variable]:
        reach = (1 if name in "fg" else self.rounds + 1) << 255 - _BITS_BELOW_TOP_LIMB
        return [
            *(unknown(name, self.radix) for _ in range(self.limbs - 1)),
            Variable(name, -reach, reach - 1),
        ]

    def multiple(self, row: Term) -> Term:
        """The m below the radix for which the radix divides row + m p."""
        return low(row * -pow(P, -1, 2**self.radix), self.radix)

    def are_limbs(self, words: Sequence[Term]) -> list[Goal]:
        return [Within("a limb is below the radix", word, 0, 2**self.radix - 1) for word in words]

    def state(self, delta: Term, f: Term, g: Term, d: Term, e: Term) -> "_State":
        return _State(self, delta, f, g, d, e, Matrix(2**self.radix, 0, 0, 2**self.radix))


_LOOPS = _Loop(60, overlapped=False), _Loop(30, overlapped=True)


class _State(NamedTuple):
    """The loop's state in whole numbers, for finding the code's words by their values."""

    loop: _Loop
    delta: Term
    f: Term
    g: Term
    d: Term
    e: Term
    pending: Matrix

    def stepped(self) -> "_State":
        last = divstep.divsteps(self.delta, self.f, self.g, self.loop.radix)[-1]
        return self._replace(delta=last.delta, pending=last.matrix)

    def applied(self) -> "_State":
        loop = self.loop
        f, g = (row >> loop.radix for row in self.pending.apply(self.f, self.g))
        d, e = (row + loop.multiple(row) * P >> loop.radix for row in self.pending.apply(self.d, self.e))
        return loop.state(self.delta, f, g, d, e)

    def words(self) -> list[Term]:
        words = [self.delta]
        for value in self.f, self.g, self.d, self.e:
            words += [*split(value, self.loop.limbs - 1, self.loop.radix), value >> _BITS_BELOW_TOP_LIMB]
        return [*words, *self.pending]


def symbols(library: Library) -> list[str]:
    return sorted(name for name in library.symbols if name.startswith("lb_") and name.endswith("_invert"))


def _enter(library: Library, symbol: str, x: Term, in_place: bool = True) -> tuple[Processor, int]:
    cpu = new_processor(library)
    source = cpu.memory.buffer(split(x), writable=in_place)
    out = source if in_place else cpu.memory.buffer(split(unknown("output", 256)), writable=True)
    cpu.enter(symbol, out, source)
    return cpu, out


def _find_state(library: Library, symbol: str) -> tuple[_Loop, int, list[list[cuts.Location]]]:
    """Guesses the loop's form and head, and where each word of its state is, from a run on numbers."""
    x, function = random.Random(0).randrange(P), library.symbol(symbol)
    cpu, visits = _enter(library, symbol, x)[0], Counter[int]()
    while cpu.pc in function and visits.total() < 100_000:
        visits[cpu.pc] += 1
        cpu.run(function)
    for loop in _LOOPS:
        for head in [address for address, count in visits.items() if count == loop.rounds][:1]:
            found = list(cuts.turns(_enter(library, symbol, x)[0], head, loop.rounds - 1))
            expected = [loop.state(0, P, x, 0, 1)]
            while len(expected) < len(found):
                last = expected[-1]
                expected.append(last.applied().stepped() if loop.overlapped else last.stepped().applied())
            places = [
                [
                    where
                    for where in found[0]
                    if [s.get(where) for s in found] == [low(w, 64) for w in history]
                ]
                for history in zip(*(state.words() for state in expected), strict=True)
            ][: loop.pending.stop if loop.overlapped else loop.pending.start]
            if all(places):
                return loop, head, places
    raise Rejected(f"no loop of {_STEPS} steps holds f, g, d and e")


def _read(cpu: Processor, places: Sequence[Sequence[cuts.Location]]) -> tuple[Term, ...]:
    copies = [set(cuts.read(cpu, locations)) for locations in places]
    if any(len(words) != 1 for words in copies):
        raise Rejected("copies of the loop's state differ")
    return tuple(word for (word,) in copies)


def _samples(loop: _Loop, words: Sequence[Term]) -> tuple[Samples, list[_State]]:
    """Arbitrary states that the loop could reach, with what the words are in each."""
    generator, states = random.Random(0), []
    for _ in range(_SAMPLES):
        f, g, d, e = (generator.randrange(-P, P) for _ in range(4))
        states.append(loop.state(generator.randint(-9, 9), f | 1, g, d, e).stepped())
    return Samples(words, [dict(zip(loop.any_state, s.words(), strict=True)) for s in states]), states


def _prove_steps(
    loop: _Loop, samples: Samples, starts: Sequence[divstep.State], delta: Term, f: Node, g: Node
) -> divstep.Words:
    """Shows that `delta` follows by a round from the low bits f and g. Returns the matrix's words."""
    first_delta = low(loop.any_state[0], 64)
    assert isinstance(first_delta, Node)
    deltas, matrix = divstep.prove_round(samples, starts, [first_delta], f, g, loop.radix)
    if delta not in deltas:
        raise Rejected("delta is not passed on")
    return matrix


def _applied(loop: _Loop, samples: Samples, states: Sequence[_State], words: Sequence[Term]) -> list[Goal]:
    """That f, g, d and e in the words are what the pending matrix makes of the arbitrary state."""
    matrix, radix, goals = Matrix(*loop.any_state[loop.pending]), loop.radix, list[Goal]()
    for i, part in enumerate(loop.numbers):
        x, y = (loop.any_state[source] for source in ((loop.f, loop.g) if i < 2 else (loop.d, loop.e)))
        dividend = join((pair[i % 2] for pair in map(matrix.apply, x, y)), radix)
        if i >= 2:
            values = [number(loop.multiple(s.pending.apply(s.d, s.e)[i % 2])) for s in states]
            multiple = samples.equal_to(values, "the multiple of p")[0]
            dividend += multiple * P
            goals += [*loop.are_limbs([multiple]), Zero("the division is exact", dividend, 2**radix)]
        *limbs, top = words[part]
        remainder = dividend - (join([*limbs, signed(top)], radix) << radix)
        goals += [*loop.are_limbs(limbs), Within("the matrix is applied", remainder, 0, 2**radix - 1)]
    return goals


@cache
def _prove_turn(loop: _Loop, words: tuple[Term, ...]) -> None:
    samples, states = _samples(loop, words)
    f, g, pending = (loop.any_state[part] for part in (loop.f, loop.g, loop.pending))
    if loop.overlapped:
        prove(_applied(loop, samples, states, words))
        starts = [divstep.State(*state.applied()[1:4]) for state in states]
        rows = Matrix(*pending).apply(join(f[:2], loop.radix), join(g[:2], loop.radix))
        matrix = _prove_steps(
            loop, samples, starts, words[0], *divstep.prove_low_bits(samples, starts, rows, {})
        )
        if any(entry not in found for entry, found in zip(words[loop.pending], matrix, strict=True)):
            raise Rejected("the matrix is not passed on")
    else:
        matrix = _prove_steps(loop, samples, [divstep.State(*s[1:4]) for s in states], words[0], f[0], g[0])
        goals = _applied(loop, samples, [s.stepped() for s in states], words)
        prove(rewrite(goals, divstep.holding(matrix, pending)))


def _prove_finish(loop: _Loop, words: Sequence[Term], result: Sequence[Term]) -> None:
    """The words hold the last f and d."""
    d = loop.any_limbs("d")
    for sign, top in (1, Variable("f", 0, 2**15)), (-1, Variable("f", -(2**15), -1)):
        pairs = zip([*words[loop.f], *words[loop.d]], [*loop.any_limbs("f")[:-1], top, *d], strict=True)
        last: dict[Node, Term] = {word: low(value, 64) for word, value in pairs if isinstance(word, Node)}
        goals = field.is_element("the inverse", result, sign * join(d, loop.radix), LARGEST_RESULT)
        prove(rewrite(goals, last))


def _one_turn_earlier(loop: _Loop, words: Sequence[Term], result: Sequence[Term]) -> list[Term]:
    """The result as a function of the arbitrary state, in place of the last turn's `words`.

    Code that applies the last matrix as a turn does then contains that turn's f and d again.
    """
    last: dict[Node, Term] = {
        w: low(v, 64) for w, v in zip(words, loop.any_state, strict=True) if isinstance(w, Node)
    }
    if any(node in loop.any_state for node in cone(result, stop=last)):
        raise Rejected("the result uses more than the last state")
    return substitute(result, last)


def check_inversion(library: Library, symbol: str) -> None:
    loop, head, places = _find_state(library, symbol)
    x = field.element("x", field.CANONICAL)
    for in_place in False, True:
        cpu, out = _enter(library, symbol, x, in_place)
        for done in range(loop.rounds):
            cpu.run_to(head)
            words = _read(cpu, places)
            if done:
                _prove_turn(loop, words)
            else:
                first = zip(words, loop.state(0, P, x, 0, 1).words(), strict=False)
                prove(Zero("the start is (1/2, p, x, 0, 1)", word - low(value, 64)) for word, value in first)
            cuts.forget(cpu, cuts.Dependence(set(loop.any_state)))
            for locations, variable in zip(places, loop.any_state, strict=False):
                cuts.write(cpu, locations, [low(variable, 64)] * len(locations))
        cpu.finish()
        # The last turn made the very terms that every other did, so `words` stands for its state too.
        result = cpu.memory.load_words(out, 4)
        _prove_finish(loop, words, _one_turn_earlier(loop, words, result) if loop.overlapped else result)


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
