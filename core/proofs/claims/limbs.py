"""The ifma back end's field elements: five limbs in radix 2^51, in one lane of five neighbouring registers.

No bounds are stated for them. At each cut the limbs get the bounds that the code before it is proved to
give, widened a little so that loops settle.
"""

from collections.abc import Iterable, Sequence
from functools import cache

from ..algebra.atoms import Range
from ..algebra.terms import Term, Variable
from ..machine.cuts import Location

RADIX, LIMBS = 51, 5
_SIGNIFICANT_BITS = 10


def lane_element(register: int, lane: int) -> tuple[Location, ...]:
    return tuple(Location("vector", register + i, lane) for i in range(LIMBS))


def widest(cases: Iterable[Sequence[Range]]) -> list[Range]:
    """Ranges that contain those of every case."""
    ranges = []
    for alternatives in zip(*cases, strict=True):
        least, most = min(a for a, _ in alternatives), max(b for _, b in alternatives)
        slack = (1 << max(0, most.bit_length() - _SIGNIFICANT_BITS)) - 1
        ranges.append((least & ~slack, most | slack))
    return ranges


@cache
def _limb(name: object, index: int, bounds: Range) -> Variable:
    return Variable(f"{name}[{index}]", *bounds)


def any_limbs(name: object, ranges: Sequence[Range]) -> list[Term]:
    """The same name and ranges give the same variables, so a stage that repeats is proved only once."""
    return [_limb(name, i, bounds) for i, bounds in enumerate(ranges)]
