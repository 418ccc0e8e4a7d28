"""lb_ifma_sum_of_multiples_vartime, for any two points, any digits and any number of them.

The digits steer addresses and their number steers branches, so the loop is proved by induction. It is cut
into stretches that each depend on few cases:

    _window     to _look_up             for each position: the offsets of the two digits' multiples
    _look_up    to _looked_up           for each pair of offsets: the prepared multiples
    _looked_up  to _add or _last_add    for each position: whether it is the last
    _add        to _window              sum = 16 (sum + multiple), in each half
    _last_add   to the end              the result is the total of both halves' sum + multiple
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product

from ..algebra.atoms import Range
from ..algebra.terms import Term, low, splice, substitute, variables
from ..errors import Rejected
from ..machine import cuts
from ..machine.cuts import Location
from ..machine.library import Library
from ..machine.memory import unknown
from ..machine.processor import undefined_flag
from ..machine.x86 import X86
from ..machine.x86_state import RAX, RCX, RDX
from . import limbs, rfc
from .blocks import Follower, Found, Place, Values, Weights, without_zeros
from .ifma import FOR_DOUBLING, pairs, point_steps
from .multiples import DIGIT_VALUES, MOST_DIGITS, any_digits
from .rfc import D, P, Point

_NAME = "lb_ifma_sum_of_multiples_vartime"
_MULTIPLE_BYTES = 5 * 64
_COUNTS = range(1, MOST_DIGITS + 1)

_SUMS, _MULTIPLES = pairs(2)[:2], pairs(2)[2:]
_POSITION, *_OFFSETS = (Location("register", i) for i in (RDX, 8, 9))
_SUM_LANES, _MULTIPLE_LANES = (
    [Location("vector", first + i, lane) for i in range(5) for lane in range(8)] for first in (0, 5)
)
_SUM_INPUTS, _MULTIPLE_INPUTS = (2, 3), (4, 5)  # after the two points


def _prepared_steps(*values: Values) -> Iterator[tuple[Sequence[Term], Weights]]:
    def prepared(p: Point) -> list[Term]:
        return [p.y - p.x, p.y + p.x, 2 * p.z, 2 * D * p.t]

    match [Point(*value) for value in values]:
        case []:
            yield prepared(rfc.IDENTITY), ()
        case [p]:
            yield from [(prepared(p), (1,)), (prepared(rfc.negate(p)), (-1,))]


class _Loop(Follower):
    def __init__(self, library: Library) -> None:
        """Runs to the head of the loop, where both sums are empty and the position is the count."""
        super().__init__(X86(library), point_steps)
        cpu, count = self.cpu, unknown("count", 32)
        self.digits, words = [], []
        for i in 0, 1:
            digits, digit_words = any_digits()
            self.digits.append(digits)
            words += self.input_words(i, 4) + digit_words
        self.out = cpu.memory.buffer([unknown("output") for _ in range(16)], writable=True)
        cpu.enter(_NAME, self.out, cpu.memory.buffer(words), splice(count, unknown("undefined", 32), 32))
        self.follow({f"{_NAME}_prepare": _SUMS}, self.address("window"))
        if any(substitute([cpu.registers[RDX]], {count: n}) != [n] for n in _COUNTS):
            raise Rejected("the first position is wrong")
        self.first_bounds = self.sums([{}, {}])
        # What a stretch may rely on. It must keep all of that, but for what it is there to change.
        scratch = {Location("register", RAX), Location("register", RCX)}
        self._frame = {
            where: word
            for where, word in cuts.snapshot(cpu).items()
            if where.kind != "vector" and where not in scratch
        }
        self._frame |= {w: unknown("live") for w in (_POSITION, *_OFFSETS, *_SUM_LANES, *_MULTIPLE_LANES)}

    def address(self, label: str) -> int:
        return self.cpu.library.symbol(f"{_NAME}_{label}").start

    def resume(self, label: str, state: Mapping[Location, Term]) -> None:
        cpu = self.cpu
        cpu.memory.words.clear()
        cpu.vectors.clear()
        cpu.registers = [unknown("register") for _ in cpu.registers]
        cpu.flags = dict.fromkeys(cpu.FLAGS, undefined_flag)
        cuts.write(cpu, state, state.values())
        cpu.move_stack()
        cpu.pc = self.address(label)

    @contextmanager
    def stretch(
        self, label: str, given: Mapping[Location, Term], changing: Collection[Location]
    ) -> Iterator[None]:
        before = {**self._frame, **given}
        self.resume(label, before)
        yield
        after = cuts.snapshot(self.cpu)
        if any(after.get(where) != word and where not in changing for where, word in before.items()):
            raise Rejected(f"the stretch from {label} changes what it should keep")

    def sums(self, expected: Sequence[dict[int, int]]) -> list[Range]:
        """Checks what both halves contain, and returns bounds on the limbs of either."""
        inputs, bounds = zip(*(self.explain(self.read(place)) for place in _SUMS), strict=True)
        if list(map(without_zeros, inputs)) != expected:
            raise Rejected("a running sum is wrong")
        return limbs.widest(bounds)

    def check_positions(self) -> None:
        for count in _COUNTS:
            with self.stretch("window", {_POSITION: count}, _OFFSETS):
                self.cpu.run_to(self.address("look_up"))
            for digits, offset in zip(self.digits, cuts.read(self.cpu, _OFFSETS), strict=True):
                (byte,) = variables([digits[count - 1]])
                for digit in DIGIT_VALUES:
                    if substitute([offset], {byte: low(digit, 8)}) != [low(digit * _MULTIPLE_BYTES, 64)]:
                        raise Rejected("a multiple's offset is wrong")
            with self.stretch("looked_up", {_POSITION: count}, [_POSITION]):
                self.cpu.run({self.address("add"), self.address("last_add")})
            following = self.address("add" if count > 1 else "last_add")
            if (self.cpu.pc, self.cpu.registers[RDX]) != (following, count - 1):
                raise Rejected("the next position is wrong")

    def check_look_ups(self) -> list[Range]:
        """Returns bounds on the limbs of any multiple."""
        cases: set[tuple[int, int, Found]] = set()
        for digits in product(DIGIT_VALUES, repeat=2):
            offsets = {where: low(d * _MULTIPLE_BYTES, 64) for where, d in zip(_OFFSETS, digits, strict=True)}
            with self.stretch("look_up", offsets, _MULTIPLE_LANES):
                self.cpu.run_to(self.address("looked_up"))
            cases |= {(half, digit, self.read(_MULTIPLES[half])) for half, digit in enumerate(digits)}
        bounds = []
        for half, digit, found in cases:
            inputs, ranges = self.explain(found, _prepared_steps)
            if {half: 0, **without_zeros(inputs)} != {half: digit}:
                raise Rejected(f"the multiple for digit {digit} is wrong")
            bounds.append(ranges)
        return limbs.widest(bounds)

    def _any_operands(self, sum_bounds: Sequence[Range], multiple_bounds: Sequence[Range]) -> None:
        place: Place
        for place, name in zip(_SUMS, _SUM_INPUTS, strict=True):
            self.new_item(self.make_arbitrary(place, sum_bounds), Counter([name]))
        for place, name in zip(_MULTIPLES, _MULTIPLE_INPUTS, strict=True):
            difference, total, z, dt = self.make_arbitrary(place, multiple_bounds)
            self.new_item(
                Point(total - difference, total + difference, z, dt * pow(D, -1, P)), Counter([name])
            )

    def check_turn(self, sum_bounds: Sequence[Range], multiple_bounds: Sequence[Range]) -> list[Range]:
        """Returns bounds on the limbs of the next sums."""
        with self.stretch("add", {}, {*_OFFSETS, *_SUM_LANES, *_MULTIPLE_LANES}):
            self._any_operands(sum_bounds, multiple_bounds)
            doublings = {f"{_NAME}_{label}": FOR_DOUBLING for label in ("double", "last_double")}
            self.follow(doublings, self.address("window"))
        return self.sums([{a: 16, b: 16} for a, b in zip(_SUM_INPUTS, _MULTIPLE_INPUTS, strict=True)])

    def check_end(self, sum_bounds: Sequence[Range], multiple_bounds: Sequence[Range]) -> None:
        self.resume("last_add", self._frame)
        self._any_operands(sum_bounds, multiple_bounds)
        self.follow({f"{_NAME}_two_points": _SUMS})
        if self.result(self.out, 4) != dict.fromkeys(_SUM_INPUTS + _MULTIPLE_INPUTS, 1):
            raise Rejected("the result is not the total of both halves")


def check_sum_of_multiples(library: Library) -> None:
    loop = _Loop(library)
    loop.check_positions()
    multiple_bounds, sum_bounds = loop.check_look_ups(), loop.first_bounds
    while (wider := limbs.widest([sum_bounds, loop.check_turn(sum_bounds, multiple_bounds)])) != sum_bounds:
        sum_bounds = wider
    loop.check_end(sum_bounds, multiple_bounds)
