"""Half-delta divsteps (Bernstein and Yang), and the proof that one round of the code takes sixty of them.

The code's words are found by their values on samples. Each is then proved from those of the step before,
so neither the order of the instructions nor their registers matter.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ..algebra.prover import Goal, Within, Zero, prove, rewrite
from ..algebra.sampling import Samples
from ..algebra.terms import Node, Term, Variable, low, number
from ..machine.memory import unknown

BATCH_STEPS, ROUND_STEPS = 20, 60
LARGEST_ZETA = 1000


class Matrix(NamedTuple):
    """After n steps, 2^n (f, g) is (u f + v g, q f + r g) of the first f and g."""

    u: Term = 1
    v: Term = 0
    q: Term = 0
    r: Term = 1

    def apply(self, f: Term, g: Term) -> tuple[Term, Term]:
        return self.u * f + self.v * g, self.q * f + self.r * g

    def after(self, earlier: "Matrix") -> "Matrix":
        (u, q), (v, r) = self.apply(earlier.u, earlier.q), self.apply(earlier.v, earlier.r)
        return Matrix(u, v, q, r)


class State(NamedTuple):
    zeta: Term
    """-(delta + 1/2), so delta is positive when zeta is negative."""
    f: Term
    g: Term
    matrix: Matrix = Matrix()


def _divstep(state: State, delta_is_positive: bool, g_is_odd: int) -> State:
    zeta, f, g, (u, v, q, r) = state
    if delta_is_positive and g_is_odd:
        return State(-2 - zeta, g, g - f >> 1, Matrix(2 * q, 2 * r, q - u, r - v))
    return State(zeta - 1, f, g + g_is_odd * f >> 1, Matrix(2 * u, 2 * v, q + g_is_odd * u, r + g_is_odd * v))


def divsteps(zeta: Term, f: Term, g: Term, count: int) -> list[State]:
    """From numbers: the first state and each that follows."""
    states = [State(zeta, f, g)]
    for _ in range(count):
        states.append(_divstep(states[-1], number(states[-1].zeta) < 0, number(states[-1].g) & 1))
    return states


def _packings(state: State, step: int) -> list[Term]:
    """How code may hold a state: f or g of 20 bits under its row of the matrix, halved or inverted."""
    f, g = state.matrix.apply(1 << 41 - step, 1 << 62 - step)
    rows = [state.f + f, state.f + f >> 1, state.g + g]
    return [state.zeta, *rows, *(-1 - row for row in rows)]


def _any_matrix(name: str, steps: int) -> Matrix:
    return Matrix(*(Variable(f"{name}.{entry}", 1 - 2**steps, 2**steps) for entry in Matrix._fields))


def _cases(step: int, steps_before: int) -> Iterator[tuple[State, State]]:
    """Every state within the invariant, each with the next one."""
    half, reach = 2 ** (BATCH_STEPS - 1), LARGEST_ZETA + steps_before + step
    for positive, odd in product((False, True), (0, 1)):
        zeta = Variable("zeta", -reach, -1) if positive else Variable("zeta", 0, reach)
        f, g = 2 * Variable("f", -half, half - 1) + 1, 2 * Variable("g", 1 - half - odd, half - 1) + odd
        state = State(zeta, f, g, _any_matrix("matrix", step) if step else Matrix())
        yield state, _divstep(state, positive, odd)


def _invariant(state: State, step: int, steps_before: int) -> list[Goal]:
    size, reach = 2**BATCH_STEPS - 1, LARGEST_ZETA + steps_before + step
    return [
        Zero("f is odd", state.f - 1, 2),
        Within("zeta is small", state.zeta, -reach, reach),
        *(Within("f and g have 20 bits", value, -size, size) for value in (state.f, state.g)),
        *(Within("the matrix fits its fields", entry, 1 - 2**step, 2**step) for entry in state.matrix),
    ]


Words = Sequence[Sequence[Node]]
"""For each of some values, the words that hold it."""


def hold(words: Words, values: Sequence[Term], what: str) -> list[Goal]:
    return [
        Zero(what, node - value, 2**64) for nodes, value in zip(words, values, strict=True) for node in nodes
    ]


def holding(words: Words, values: Sequence[Term]) -> dict[Node, Term]:
    return {node: low(value, 64) for nodes, value in zip(words, values, strict=True) for node in nodes}


def _any_words(*words: Node) -> dict[Node, Term]:
    return {word: unknown("word") for word in words}


def _find(find: Callable[[Sequence[int]], list[Node]], by_sample: Sequence[Sequence[Term]]) -> Words:
    return [find(list(map(number, values))) for values in zip(*by_sample, strict=True)]


def _prove_batch(
    samples: Samples, starts: Sequence[State], zeta: Sequence[Node], f: Node, g: Node, done: int
) -> tuple[Sequence[Node], Words]:
    """Twenty steps on the low 20 bits of the words f and g. Returns the words of zeta and of the matrix."""
    runs = [divsteps(s.zeta, low(s.f, BATCH_STEPS), low(s.g, BATCH_STEPS), BATCH_STEPS) for s in starts]
    words = [
        _find(samples.all_equal_to, [_packings(run[step], step) for run in runs])
        for step in range(BATCH_STEPS + 1)
    ]
    first = State(0, low(f, BATCH_STEPS), low(g, BATCH_STEPS))
    words[0] = [zeta, *words[0][1:]]
    prove(rewrite(hold(words[0][1:], _packings(first, 0)[1:], "f and g are packed"), _any_words(f, g)))
    for step in range(BATCH_STEPS):
        for state, following in _cases(step, done):
            goals = hold(words[step + 1], _packings(following, step + 1), f"divstep {done + step} is right")
            before = holding(words[step], _packings(state, step))
            prove(rewrite(goals, before) + _invariant(following, step + 1, done))
    matrix = _find(
        lambda values: samples.equal_to(values, "a batch's matrix"), [run[-1].matrix for run in runs]
    )
    for state, _ in _cases(BATCH_STEPS, done):
        goals = hold(matrix, state.matrix, "the matrix is unpacked")
        prove(rewrite(goals, holding(words[-1], _packings(state, BATCH_STEPS))))
    return words[-1][0], matrix


def prove_round(
    samples: Samples, starts: Sequence[State], zeta: Sequence[Node], f: Node, g: Node
) -> tuple[Sequence[Node], Words]:
    """Sixty steps, from words that agree with f and g in 60 bits. Returns what a batch returns."""
    runs = [divsteps(start.zeta, start.f, start.g, ROUND_STEPS) for start in starts]
    total, batches = Matrix(), dict[Node, Term]()
    for done in range(0, ROUND_STEPS, BATCH_STEPS):
        zeta, words = _prove_batch(samples, [run[done] for run in runs], zeta, f, g, done)
        matrix = _any_matrix("batch", BATCH_STEPS)
        batches |= holding(words, matrix)
        total = matrix.after(total)
        if good_bits := ROUND_STEPS - done - BATCH_STEPS:
            later = [run[done + BATCH_STEPS] for run in runs]
            next_f = samples.first_congruent_to([number(s.f) for s in later], 2**good_bits, "the next f")
            next_g = samples.first_congruent_to([number(s.g) for s in later], 2**good_bits, "the next g")
            rows = zip((next_f, next_g), matrix.apply(f, g), strict=True)
            goals = [
                Zero("the low bits follow", word - (row >> BATCH_STEPS), 2**good_bits) for word, row in rows
            ]
            prove(rewrite(goals, batches | _any_words(f, g)))
            f, g = next_f, next_g
    words = _find(
        lambda values: samples.equal_to(values, "the round's matrix"), [run[-1].matrix for run in runs]
    )
    prove(rewrite(hold(words, total, "the batches' matrices are multiplied"), batches))
    return zeta, words
