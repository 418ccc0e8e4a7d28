"""Half-delta divsteps (Bernstein and Yang), and the proof that one round of the code takes its share of them.

The code's words are found by their values on samples. Each is then proved from those of the step before,
so neither the order of the instructions nor their registers matter.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from ..algebra.prover import Goal, Within, Zero, prove, rewrite
from ..algebra.sampling import Samples
from ..algebra.terms import Node, Term, Variable, low, number
from ..machine.memory import unknown

BATCH_STEPS = 30
LARGEST_DELTA = 1000
_BIAS = 0x5555_5555_5555_5555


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
    delta: Term
    """Rounded down, so the true one is positive from 0 on."""
    f: Term
    g: Term
    matrix: Matrix = Matrix()


def _divstep(state: State, delta_is_positive: bool, g_is_odd: int) -> State:
    delta, f, g, (u, v, q, r) = state
    if delta_is_positive and g_is_odd:
        return State(-delta, g, g - f >> 1, Matrix(2 * q, 2 * r, q - u, r - v))
    return State(
        delta + 1, f, g + g_is_odd * f >> 1, Matrix(2 * u, 2 * v, q + g_is_odd * u, r + g_is_odd * v)
    )


def divsteps(delta: Term, f: Term, g: Term, count: int) -> list[State]:
    """From numbers: the first state and each that follows."""
    states = [State(delta, f, g)]
    for _ in range(count):
        states.append(_divstep(states[-1], number(states[-1].delta) >= 0, number(states[-1].g) & 1))
    return states


def _packings(state: State, step: int) -> list[Term]:
    """How the code holds a state (lib/invert.h): f and g, each above its row of the matrix."""
    f_row, g_row = state.matrix.apply(1 << 32, 1)
    place = 64 - BATCH_STEPS + step
    return [state.delta, (state.f << place) + f_row, (state.g << place) + g_row + _BIAS]


def _any_matrix(name: str, steps: int) -> Matrix:
    return Matrix(*(Variable(f"{name}.{entry}", 1 - 2**steps, 2**steps) for entry in Matrix._fields))


def _cases(step: int, steps_before: int) -> Iterator[tuple[State, State]]:
    """Every state within the invariant, each with the next one."""
    half, reach = 2 ** (BATCH_STEPS - 1), LARGEST_DELTA + steps_before + step
    for positive, odd in product((False, True), (0, 1)):
        delta = Variable("delta", 0, reach) if positive else Variable("delta", -reach, -1)
        f, g = 2 * Variable("f", -half, half - 1) + 1, 2 * Variable("g", 1 - half - odd, half - 1) + odd
        state = State(delta, f, g, _any_matrix("matrix", step) if step else Matrix())
        yield state, _divstep(state, positive, odd)


def _invariant(state: State, step: int, steps_before: int) -> list[Goal]:
    size, reach = 2**BATCH_STEPS - 1, LARGEST_DELTA + steps_before + step
    return [
        Zero("f is odd", state.f - 1, 2),
        Within("delta is small", state.delta, -reach, reach),
        *(Within("f and g have 30 bits", value, -size, size) for value in (state.f, state.g)),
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
    samples: Samples, starts: Sequence[State], delta: Sequence[Node], f: Node, g: Node, done: int
) -> tuple[Sequence[Node], Words]:
    """Thirty steps on the low 30 bits of the words f and g. Returns the words of delta and of the matrix."""
    runs = [divsteps(s.delta, low(s.f, BATCH_STEPS), low(s.g, BATCH_STEPS), BATCH_STEPS) for s in starts]
    words = [
        _find(samples.all_equal_to, [_packings(run[step], step) for run in runs])
        for step in range(BATCH_STEPS + 1)
    ]
    first = State(0, low(f, BATCH_STEPS), low(g, BATCH_STEPS))
    words[0] = [delta, *words[0][1:]]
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


def prove_low_bits(
    samples: Samples,
    later: Sequence[State],
    rows: tuple[Term, Term],
    replacements: Mapping[Node, Term],
) -> tuple[Node, Node]:
    """Finds the words from which the next batch starts. They must agree with rows / 2^30 in 30 bits."""
    f = samples.first_congruent_to([number(s.f) for s in later], 2**BATCH_STEPS, "the next f")
    g = samples.first_congruent_to([number(s.g) for s in later], 2**BATCH_STEPS, "the next g")
    goals = [
        Zero("the low bits follow", word - (row >> BATCH_STEPS), 2**BATCH_STEPS)
        for word, row in zip((f, g), rows, strict=True)
    ]
    prove(rewrite(goals, replacements))
    return f, g


def prove_round(
    samples: Samples, starts: Sequence[State], delta: Sequence[Node], f: Node, g: Node, steps: int
) -> tuple[Sequence[Node], Words]:
    """One batch or two, from words that agree with f and g in as many bits. Returns what a batch does."""
    delta, first_words = _prove_batch(samples, starts, delta, f, g, 0)
    if steps == BATCH_STEPS:
        return delta, first_words
    first, second = _any_matrix("first", BATCH_STEPS), _any_matrix("second", BATCH_STEPS)
    runs = [divsteps(start.delta, start.f, start.g, steps) for start in starts]
    later, batches = [run[BATCH_STEPS] for run in runs], holding(first_words, first)
    f, g = prove_low_bits(samples, later, first.apply(f, g), batches | _any_words(f, g))
    delta, second_words = _prove_batch(samples, later, delta, f, g, BATCH_STEPS)
    words = _find(
        lambda values: samples.equal_to(values, "the round's matrix"), [run[-1].matrix for run in runs]
    )
    goals = hold(words, second.after(first), "the batches' matrices are multiplied")
    prove(rewrite(goals, batches | holding(second_words, second)))
    return delta, words
