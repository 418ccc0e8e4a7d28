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

WINDOWS, ENTRIES, DIGITS = 64, 8, 16
WINDOW_WORDS = 12 * ENTRIES

Entry = Sequence[Term]
"""(y + x) / 2, (y - x) / 2 and d x y."""


def window_words(entries: Sequence[Entry]) -> list[Term]:
    """A window holds word 0 of each entry, then word 1 of each, and so on."""
    rows = [[word for element in entry for word in split(element)] for entry in entries]
    return [word for column in zip(*rows, strict=True) for word in column]


def any_window() -> list[Entry]:
    return [[field.element("entry", field.CANONICAL) for _ in range(3)] for _ in range(ENTRIES)]


def position(digit: int) -> int:
    """Digit n stands for n - 15/2, and entry j holds j + 1/2."""
    return abs(2 * digit - 15) // 2


def with_sign(entry: Entry, digit: int) -> Entry:
    return entry if 2 * digit > 15 else [entry[1], entry[0], -entry[2]]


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
    """Entry j of window i is [(j + 1/2) 16^i]B, and the offset undoes the 15/2 that each digit lacks."""
    half = pow(2, -1, L)
    base, half_step = Point(rfc.BASE_X, rfc.BASE_Y, 1, rfc.BASE_X * rfc.BASE_Y), Point(0, 1, 1, 0)
    for bit in f"{half:b}":
        half_step = _sum(half_step, half_step)
        half_step = _sum(half_step, base) if bit == "1" else half_step
    words = []
    for _ in range(WINDOWS):
        step, multiples = _sum(half_step, half_step), [half_step]
        while len(multiples) < ENTRIES:
            multiples.append(_sum(multiples[-1], step))
        words += window_words(list(map(_entry, multiples)))
        half_step = _sum(multiples[-1], half_step)
    _expect(library, "lb_comb_table", words)
    _expect(library, "lb_comb_offset", split(sum(15 * half * 16**i for i in range(WINDOWS)) % L))
    _expect(library, "lb_edwards_d", split(D))
    _expect(library, "lb_sqrt_minus_one", split(pow(2, (P - 1) // 4, P)))


def check_lookup(library: Library) -> None:
    entries = any_window()
    for digit in range(DIGITS):
        cpu = new_processor(library)
        out = cpu.memory.buffer([unknown("output") for _ in range(12)], writable=True)
        cpu.call("lb_fe_lookup", out, cpu.memory.buffer(window_words(entries), alignment=64), digit)
        for i, value in enumerate(with_sign(entries[position(digit)], digit)):
            found = cpu.memory.load_words(out + 32 * i, 4)
            prove(field.is_element(f"the entry for digit {digit}", found, value, field.LOOSE))
