"""The comb's table of multiples of the base point, the other constants, and the scalar back ends' look-up."""

from collections.abc import Sequence

from ..algebra.prover import prove
from ..algebra.terms import Term, number, split
from ..backends import new_processor
from ..errors import Rejected
from ..machine.library import Library
from ..machine.memory import unknown
from . import field, rfc
from .rfc import D, L, P, Point

WINDOWS, SHIFTS, DIGIT_BITS = 11, 4, 6
DIGITS, ENTRIES, BITS = 1 << DIGIT_BITS, 1 << DIGIT_BITS - 1, WINDOWS * SHIFTS * DIGIT_BITS
WINDOW_BYTES = 3 * 32 * ENTRIES
OFFSET = (2**BITS - 1) * pow(2, -1, L) % L
"""The comb counts each bit as 1/2 less than it is, so its result is [digits - OFFSET]B."""

Entry = Sequence[Term]
"""(y + x) / 2, (y - x) / 2 and d x y."""


def window_words(entries: Sequence[Entry]) -> list[Term]:
    """A window holds word 0 of each entry, then word 1 of each, and so on."""
    rows = [[word for element in entry for word in split(element)] for entry in entries]
    return [word for column in zip(*rows, strict=True) for word in column]


def any_window() -> list[Entry]:
    return [[field.element("entry", field.CANONICAL) for _ in range(3)] for _ in range(ENTRIES)]


def digit_bits(bits: Sequence[Term], window: int, shift: int) -> Sequence[Term]:
    return bits[SHIFTS * DIGIT_BITS * window + shift :: SHIFTS][:DIGIT_BITS]


def position(digit: int) -> int:
    """Inverting each bit of a digit negates what it stands for."""
    return digit - ENTRIES if digit >= ENTRIES else ENTRIES - 1 - digit


def with_sign(entry: Entry, digit: int) -> Entry:
    return entry if digit >= ENTRIES else [entry[1], entry[0], -entry[2]]


def as_point(entry: Entry) -> Point:
    half_sum, half_difference, dxy = entry
    return Point(half_sum - half_difference, half_sum + half_difference, 1, dxy * pow(D, -1, P))


def _sum(p: Point, q: Point) -> Point:
    return Point(*(number(coordinate) % P for coordinate in rfc.add(p, q)))


def _entry(point: Point) -> Entry:
    x, y, z, _ = map(number, point)
    scale = pow(2 * z, -1, P)
    return [(y + x) * scale % P, (y - x) * scale % P, 4 * D * x * y * scale**2 % P]


def _expect(library: Library, symbol: str, words: Sequence[Term]) -> None:
    span = library.symbol(symbol)
    expected = b"".join(number(word).to_bytes(8, "little") for word in words)
    if library.read(span.start, len(span)) != expected or not library.is_constant(span.start, len(span)):
        raise Rejected(f"{symbol} holds a wrong value")


def check_constants(library: Library) -> None:
    """Bit j of a digit of window i stands for [+-2^(24 i + 4 j) / 2]B."""
    base, half = Point(rfc.BASE_X, rfc.BASE_Y, 1, rfc.BASE_X * rfc.BASE_Y), rfc.IDENTITY
    for bit in f"{pow(2, -1, L):b}":
        half = _sum(half, half)
        half = _sum(half, base) if bit == "1" else half
    words = []
    for _ in range(WINDOWS):
        by_digit = [rfc.IDENTITY]
        for _ in range(DIGIT_BITS):
            by_digit = [_sum(point, tooth) for tooth in (rfc.negate(half), half) for point in by_digit]
            for _ in range(SHIFTS):
                half = _sum(half, half)
        words += window_words(list(map(_entry, by_digit[ENTRIES:])))
    _expect(library, "lb_comb_table", words)
    _expect(library, "lb_comb_offset", split(OFFSET))
    _expect(library, "lb_edwards_d", split(D))
    _expect(library, "lb_sqrt_minus_one", split(rfc.SQRT_MINUS_ONE))


def lookups(library: Library) -> list[str]:
    return sorted(name for name in library.symbols if name.startswith("lb_") and name.endswith("_fe_lookup"))


def check_lookup(library: Library, symbol: str) -> None:
    entries = any_window()
    words = window_words(entries)
    for digit in range(DIGITS):
        cpu = new_processor(library)
        out = cpu.memory.buffer([unknown("output") for _ in range(12)], writable=True)
        cpu.call(symbol, out, cpu.memory.buffer(words, alignment=64), digit)
        for i, value in enumerate(with_sign(entries[position(digit)], digit)):
            found = cpu.memory.load_words(out + 32 * i, 4)
            prove(field.is_element(f"the entry for digit {digit}", found, value, field.LOOSE))
