"""The scalar back ends' loops over points: the comb, and verification's sum of multiples.

edwards.py proves each addition and doubling. Here they stand for the group law: a point is four arbitrary
coordinates and a record of how many times it contains each input.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache

from ..algebra.prover import Goal, prove
from ..algebra.terms import Term, congruent, from_bits, low, splice, split, substitute, variables
from ..backends import Backend, new_processor
from ..errors import Rejected
from ..machine.library import Library
from ..machine.memory import require_apart, unknown
from . import edwards, field, questions, rfc, table
from .rfc import P, Point

POINT_BYTES, TERM_BYTES, MOST_DIGITS = 128, 192, 64
DIGIT_VALUES = range(-8, 8)
_LARGEST_MULTIPLE = 8
_PREPARED_BOUNDS = field.LOOSE, field.LOOSE, field.TIGHT, field.LOOSE

Sum = Mapping[Hashable, int]
"""How many times a point contains each input."""


def any_digits() -> tuple[list[Term], list[Term]]:
    """The bytes of an edwards_term's digits, and their words."""
    digits: list[Term] = [unknown("digit", 8) for _ in range(MOST_DIGITS)]
    words = []
    for first in range(0, MOST_DIGITS, 8):
        word = digits[first + 7]
        for digit in reversed(digits[first : first + 7]):
            word = splice(digit, word, 8)
        words.append(word)
    return digits, words


class _Group:
    def __init__(self, library: Library, backend: Backend) -> None:
        self.cpu, self.backend = new_processor(library), backend
        self._sums: dict[tuple[Term, ...], Sum] = {rfc.IDENTITY: {}}
        self._without_t: dict[tuple[Term, ...], Sum] = {}
        self.cpu.summarise(backend.symbol("edwards_double"), self._double)

    def new_point(self, inputs: Sum) -> Point:
        point = edwards.any_point(field.TIGHT)
        self._sums[point] = {name: count for name, count in inputs.items() if count}
        return point

    def buffer(self, inputs: Sum | None) -> int:
        """Of a point that may be written, or of nothing in particular."""
        values = edwards.any_point(field.LOOSE) if inputs is None else self.new_point(inputs)
        return self.cpu.memory.buffer(field.words_of(values), writable=True)

    def at(self, address: int) -> Sum:
        if (inputs := self._sums.get(tuple(field.load_all(self.cpu, address, 4)))) is None:
            raise Rejected("a point is wrong or incomplete")
        return inputs

    def add(self, addend: Sum, size: int) -> None:
        """To the first argument. The second is `size` bytes that stand for the addend."""
        address = self.cpu.argument(0)
        require_apart("an addition", (address, POINT_BYTES), (self.cpu.argument(1), size))
        old = self.at(address)
        total = {**old, **{name: old.get(name, 0) + count for name, count in addend.items()}}
        self.cpu.memory.store_words(address, field.words_of(self.new_point(total)))

    def _double(self) -> None:
        """Without t, it leaves some tight number there."""
        address, with_t = self.cpu.argument(0), self.cpu.argument(1)
        old = self._without_t.get(tuple(field.load_all(self.cpu, address, 4)))
        point = self.new_point(
            {name: 2 * n for name, n in (self.at(address) if old is None else old).items()}
        )
        if with_t != 1:
            if with_t != 0:
                raise Rejected("with_t is not a bool")
            self._without_t[point] = self._sums.pop(point)
        self.cpu.memory.store_words(address, field.words_of(point))

    def summarise_prepared_addition(self) -> None:
        def add_prepared() -> None:
            found = field.load_all(self.cpu, self.cpu.argument(1), 4)
            self.add(self.prepared(found), POINT_BYTES)

        self.cpu.summarise(self.backend.symbol("edwards_add_prepared"), add_prepared)

    def prepared(self, found: Sequence[Term]) -> Sum:
        """What these four numbers are the prepared form of."""
        used = set(variables(found))
        for coordinates, inputs in self._sums.items():
            point = Point(*coordinates)
            for sign, signed_point in (1, point), (-1, rfc.negate(point)):
                if point.x in used and all(map(questions.is_congruent, found, edwards.prepare(signed_point))):
                    return {name: sign * count for name, count in inputs.items()}
        raise Rejected("a prepared point is wrong")


def check_comb(library: Library, backend: Backend) -> None:
    """Input (i, s) is the signed entry that digit s picks from window i."""
    group, bits = _Group(library, backend), [unknown("bit", 1) for _ in range(table.BITS)]
    cpu, entries = group.cpu, dict[tuple[Term, ...], Hashable]()
    wanted = {
        (
            library.symbol("lb_comb_table").start + window * table.WINDOW_BYTES,
            from_bits(table.digit_bits(bits, window, shift)),
        ): (window, shift)
        for window in range(table.WINDOWS)
        for shift in range(table.SHIFTS)
    }

    def look_up() -> None:
        if (name := wanted.get((cpu.argument(1), cpu.registers[cpu.ARGUMENTS[2]]))) is None:
            raise Rejected("a window or a digit is wrong")
        entry = tuple(field.element("entry", field.LOOSE) for _ in range(3))
        entries[entry] = name
        cpu.memory.store_words(cpu.argument(0), field.words_of(entry))

    def add_entry() -> None:
        if (name := entries.get(tuple(field.load_all(cpu, cpu.argument(1), 3)))) is None:
            raise Rejected("an entry is wrong")
        group.add({name: 1}, 3 * 32)

    for symbol in table.lookups(library):
        cpu.summarise(symbol, look_up)
    cpu.summarise(backend.symbol("edwards_add_entry"), add_entry)
    out = group.buffer(None)
    cpu.call(backend.symbol("comb"), out, cpu.memory.buffer(split(from_bits(bits), 5)))
    if group.at(out) != {(window, shift): 2**shift for window, shift in wanted.values()}:
        raise Rejected("the result is not the sum of each digit's entry, times its power of two")


def _check_prepare_multiples(library: Library, backend: Backend) -> None:
    group, goals = _Group(library, backend), list[Goal]()
    cpu = group.cpu
    field.summarise_kernels(cpu, goals)
    group.summarise_prepared_addition()
    out = cpu.memory.buffer([unknown("output") for _ in range(16 * _LARGEST_MULTIPLE)], writable=True)
    cpu.call(
        backend.symbol("prepare_multiples"), out, cpu.memory.buffer(field.words_of(group.new_point({0: 1})))
    )
    for i in range(_LARGEST_MULTIPLE):
        found = field.load_all(cpu, out + i * POINT_BYTES, 4)
        if group.prepared(found) != {0: i + 1}:
            raise Rejected(f"multiple {i + 1} is wrong")
        for value, most in zip(found, _PREPARED_BOUNDS, strict=True):
            goals += field.is_element("a multiple", [value], value, most)
    prove(goals)


def _check_add_multiple(library: Library, backend: Backend, digit: int) -> None:
    group, goals, multiples = _Group(library, backend), list[Goal](), list[Term]()
    field.summarise_kernels(group.cpu, goals)
    group.summarise_prepared_addition()
    for factor in range(1, _LARGEST_MULTIPLE + 1):
        prepared = zip(edwards.prepare(group.new_point({"point": factor})), _PREPARED_BOUNDS, strict=True)
        multiples += [congruent(value, P, 0, most) for value, most in prepared]
    total, argument = group.buffer({"sum": 1}), splice(low(digit, 32), unknown("undefined", 32), 32)
    group.cpu.call(
        backend.symbol("add_multiple_vartime"),
        total,
        group.cpu.memory.buffer(field.words_of(multiples)),
        argument,
    )
    if {"point": 0, **group.at(total)} != {"sum": 1, "point": digit}:
        raise Rejected(f"the multiple for digit {digit} is wrong")
    prove(goals)


def _check_loop(
    library: Library, backend: Backend, count: int, digits: Sequence[tuple[list[Term], list[Term]]]
) -> None:
    """Input (i, d) is point i times the digit d, which stays unknown."""
    group, tables = _Group(library, backend), dict[int, tuple[list[Term], Sum]]()
    cpu, table_words = group.cpu, 16 * _LARGEST_MULTIPLE

    def prepare_multiples() -> None:
        out, point = cpu.argument(0), cpu.argument(1)
        require_apart("prepare_multiples", (out, 8 * table_words), (point, POINT_BYTES))
        tables[out] = [unknown("multiple") for _ in range(table_words)], group.at(point)
        cpu.memory.store_words(out, tables[out][0])

    def add_multiple() -> None:
        words, inputs = tables.get(cpu.argument(1), ([], {}))
        if cpu.memory.load_words(cpu.argument(1), table_words) != words:
            raise Rejected("the table of multiples is wrong")
        digit = _digit_in(low(cpu.registers[cpu.ARGUMENTS[2]], 32))
        group.add({(name, digit): times for name, times in inputs.items()}, 8 * table_words)

    cpu.summarise(backend.symbol("prepare_multiples"), prepare_multiples)
    cpu.summarise(backend.symbol("add_multiple_vartime"), add_multiple)
    terms = [word for i in (0, 1) for word in field.words_of(group.new_point({i: 1})) + digits[i][1]]
    out, argument = group.buffer(None), splice(count, unknown("undefined", 32), 32)
    cpu.call(backend.symbol("sum_of_multiples_vartime"), out, cpu.memory.buffer(terms), argument)
    if group.at(out) != {(i, digits[i][0][place]): 16**place for i in (0, 1) for place in range(count)}:
        raise Rejected(f"the sum for {count} digits is wrong")


@cache
def _digit_in(argument: Term) -> Term:
    """The byte of which this int is the value."""
    match variables([argument]):
        case [byte] if all(substitute([argument], {byte: low(d, 8)}) == [low(d, 32)] for d in DIGIT_VALUES):
            return byte
    raise Rejected("a digit is wrong")


def check_sum_of_multiples(library: Library, backend: Backend) -> None:
    _check_prepare_multiples(library, backend)
    for digit in DIGIT_VALUES:
        _check_add_multiple(library, backend, digit)
    digits = any_digits(), any_digits()
    for count in range(1, MOST_DIGITS + 1):
        _check_loop(library, backend, count, digits)
