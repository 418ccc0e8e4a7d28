"""lb_x25519 is RFC 7748's function, from bytes to bytes.

The whole call is run. At each turn of the ladder the state is checked against the RFC's, and then replaced
by an arbitrary one. The turns so become the same terms, and that one inductive step is proved once.
"""

import random
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from ..algebra.atoms import Range
from ..algebra.prover import Goal, Zero, prove, ranges_of, rewrite
from ..algebra.terms import Node, Term, Variable, congruent, from_bits, join, low, number, split, substitute
from ..backends import Backend, new_processor
from ..errors import Rejected
from ..machine import cuts
from ..machine.library import Library
from ..machine.memory import unknown
from ..machine.processor import Processor
from . import field, inlined, inversion, limbs, questions, rfc
from .rfc import P

_TURNS = 255
_U = field.element("u", 2**255 - 1)
_STATE = rfc.Ladder(*(field.element(name, P - 1) for name in rfc.Ladder._fields))
# The scalar's bits are named by their distance from the current one, which is the same in every turn.
_BITS = {distance: unknown(f"k[t{distance:+}]", 1) for distance in range(-_TURNS, _TURNS + 2)}
_NEXT_NAMES: dict[Node, Term] = {_BITS[d]: _BITS[d + 1] for d in range(-_TURNS, _TURNS + 1)}


class _Place(NamedTuple):
    """Where the code keeps one of the `_held` values at the head of its loop."""

    held: int
    locations: tuple[cuts.Location, ...]

    @property
    def radix(self) -> int:
        return limbs.RADIX if len(self.locations) == limbs.LIMBS else 64


def _held(state: rfc.Ladder, u: Term) -> list[Term]:
    return [*state, u * state.x_3, u * state.z_3]


def _enter(library: Library, backend: Backend, key: Sequence[Term], u: Term) -> tuple[Processor, int]:
    cpu = new_processor(library)
    backend.choose(cpu)
    out = cpu.memory.buffer(split(unknown("output", 256)), writable=True)
    cpu.enter("lb_x25519", out, cpu.memory.buffer(split(from_bits(key))), cpu.memory.buffer(split(u)))
    return cpu, out


def _find_state(library: Library, backend: Backend) -> tuple[int, list[_Place]]:
    """Guesses the loop's head and the places, from the first turns of a run on numbers."""
    generator = random.Random(0)
    key: list[Term] = [generator.getrandbits(1) for _ in range(256)]
    u, bits = generator.getrandbits(255), rfc.decode_scalar(key)
    head = cuts.first_loop(_enter(library, backend, key, u)[0], backend.symbol("ladder"))
    states = list(cuts.turns(_enter(library, backend, key, u)[0], head, 4))
    state, expected = rfc.ladder_start(u), []
    for t in range(254, 254 - len(states), -1):
        expected.append([number(value) % P for value in _held(state, u)])
        state = rfc.ladder_step(state, u, bits[t] ^ bits[t + 1])
    candidates = [limbs.lane_element(register, lane) for register in range(28) for lane in range(8)]
    candidates += [
        tuple(start._replace(position=start.position + 8 * i) for i in range(4))
        for start in states[0]
        if start.kind == "memory"
    ]

    def is_right(place: _Place) -> bool:
        return cuts.holds(
            states, place.locations, lambda i, w: number(join(w, place.radix)) % P == expected[i][place.held]
        )

    guesses = (_Place(held, where) for where in candidates for held in range(len(expected[0])))
    places = list(filter(is_right, guesses))
    if not {place.held for place in places} >= set(range(len(_STATE))):
        raise Rejected("the ladder's state is wrong on a sample, or in no known form")
    return head, places


@cache
def _prove_turn(goals: tuple[Goal, ...], bounded: tuple[Term, ...]) -> list[Range]:
    """Proves the goals for each value of the two bits in use, and returns ranges for the bounded terms."""
    cases: list[dict[Node, Term]] = [{_BITS[0]: a, _BITS[1]: b} for a, b in product((0, 1), repeat=2)]
    for case in cases:
        prove(rewrite(goals, case))
    return limbs.widest(ranges_of(*substitute(bounded, case)) for case in cases)


def _check_state(
    cpu: Processor, places: Sequence[_Place], state: rfc.Ladder, goals: list[Goal]
) -> list[list[Term]]:
    """Proves the invariant and the goals. Returns arbitrary words within the invariant, for each place."""
    expected, bounded = _held(state, _U), []
    for place in places:
        words = cuts.read(cpu, place.locations)
        if place.radix == 64:
            goals += field.is_element(
                "the ladder's state", [field.whole(words)], expected[place.held], field.TIGHT
            )
        else:
            goals.append(
                Zero("the ladder's state is right mod p", join(words, place.radix) - expected[place.held], P)
            )
            bounded += words
    ranges = iter(_prove_turn(tuple(goals), tuple(bounded)))
    arbitrary = []
    for i, place in enumerate(places):
        value = _held(_STATE, _U)[place.held]
        if place.radix == 64:
            arbitrary.append(split(congruent(value, P, 0, field.TIGHT, i)))
        else:
            first, *others = (next(ranges) for _ in place.locations)
            upper = limbs.any_limbs(place, others)
            arbitrary.append([congruent(value - join([0, *upper], place.radix), P, *first, i), *upper])
    return arbitrary


def check_shared_secret(library: Library, backend: Backend) -> None:
    head, places = _find_state(library, backend)
    key: list[Term] = [_BITS[i - 254] for i in range(256)]
    cpu, out = _enter(library, backend, key, _U + (unknown("ignored bit", 1) << 255))
    goals: list[Goal] = []
    field.summarise_kernels(cpu, goals)
    inlined.summarise(cpu, goals)
    inversions = inversion.summarise(cpu)
    state_nodes = {value for value in _STATE if isinstance(value, Node)}
    uses_state, uses_bits = cuts.Dependence(state_nodes), cuts.Dependence(_NEXT_NAMES)

    def rename_bits() -> None:
        words = {where: word for where, word in cuts.snapshot(cpu).items() if uses_bits(word)}
        cuts.write(cpu, words, substitute(list(words.values()), _NEXT_NAMES))
        bits[:] = [_NEXT_NAMES[bit] if isinstance(bit, Node) else bit for bit in bits]

    bits, state = rfc.decode_scalar(key), rfc.ladder_start(_U)
    for t in reversed(range(_TURNS)):
        cpu.run_to(head)
        arbitrary = _check_state(cpu, places, state, goals)
        goals.clear()
        cuts.forget(cpu, uses_state)
        if t < 254:
            rename_bits()
        for place, words in zip(places, arbitrary, strict=True):
            state_nodes.update(word for word in words if isinstance(word, Variable))
            cuts.write(cpu, place.locations, words)
        state = rfc.ladder_step(_STATE, _U, bits[t] ^ bits[t + 1])
    cpu.finish()

    x_2, z_2, _, _ = rfc.ladder_swap(state, bits[0])
    if len(inversions) != 1:
        raise Rejected("there is not exactly one inversion")
    ((inverted, inverse),) = inversions
    shared = cpu.memory.load_words(out, 4)
    goals += field.is_element("the inverted number", inverted, z_2, field.CANONICAL)
    prove(goals + field.is_element("the shared secret", shared, x_2 * inverse, field.CANONICAL))
    questions.check_zero_test(1 - low(cpu.registers[0], 8), shared)
