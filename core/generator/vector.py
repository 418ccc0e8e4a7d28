"""AVX-512 instructions on eight 64-bit lanes, as a graph of values that schedule.py puts in order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import count

_serials = count()


class Unit(Enum):
    MULTIPLY = "multiply"
    SHUFFLE = "shuffle"
    ANY = "any"


@dataclass(frozen=True)
class Mask:
    """A constant set of lanes."""

    bits: int


def lanes(*chosen: int) -> Mask:
    return Mask(sum(1 << lane for lane in chosen))


@dataclass(eq=False)
class Vector:
    """An instruction's result or, with no instruction, a value that is already somewhere."""

    instruction: str = ""
    inputs: Sequence["Vector"] = ()
    latency: int = 2
    unit: Unit = Unit.ANY
    overwrites: "Vector | None" = None  # the destination's old value, where the instruction reads it
    mask: Mask | str | None = None  # a register's name if the mask is secret
    immediate: int | None = None
    register: int | None = None
    address: str | None = None
    words: Sequence[int] | None = None
    serial: int = field(default_factory=lambda: next(_serials))

    @property
    def sources(self) -> list["Vector"]:
        return [*self.inputs, *([self.overwrites] if self.overwrites else [])]

    def __add__(self, other: "Vector") -> "Vector":
        return Vector("vpaddq", [self, other])

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector("vpsubq", [self, other])

    def __and__(self, other: "Vector") -> "Vector":
        return Vector("vpandq", [self, other])

    def __or__(self, other: "Vector") -> "Vector":
        return Vector("vporq", [self, other])

    def __mul__(self, other: "Vector") -> "Vector":
        return Vector("vpmullq", [self, other], latency=3, unit=Unit.MULTIPLY)

    def __lshift__(self, bits: int) -> "Vector":
        return Vector("vpsllq", [self], unit=Unit.SHUFFLE, immediate=bits)

    def __rshift__(self, bits: int) -> "Vector":
        return Vector("vpsrlq", [self], unit=Unit.SHUFFLE, immediate=bits)

    def only_in(self, mask: Mask | str, otherwise: "Vector") -> "Vector":
        """The same instruction under a mask, with the other lanes taken from `otherwise`."""
        self.mask, self.overwrites = mask, otherwise
        return self


_constants: dict[tuple[int, ...], Vector] = {}


def constant(words: int | Iterable[int]) -> Vector:
    """One word for every lane, or a pattern that repeats."""
    pattern = (words,) if isinstance(words, int) else tuple(words)
    pattern *= 8 // len(pattern)
    return _constants.setdefault(pattern, Vector(words=pattern))


ZERO = constant(0)


def in_registers(first: int, number: int) -> list[Vector]:
    return [Vector(register=first + i) for i in range(number)]


def at(address: str) -> Vector:
    return Vector(address=f"[{address}]")


def broadcast(address: str) -> Vector:
    return Vector("vpbroadcastq", [Vector(address=f"qword ptr [{address}]")])


def add_low_product(total: Vector, a: Vector, b: Vector) -> Vector:
    """total + (a * b mod 2^52), of the low 52 bits of a and b."""
    return Vector("vpmadd52luq", [a, b], latency=4, unit=Unit.MULTIPLY, overwrites=total)


def add_high_product(total: Vector, a: Vector, b: Vector) -> Vector:
    """total + (a * b >> 52), of the low 52 bits of a and b."""
    return Vector("vpmadd52huq", [a, b], latency=4, unit=Unit.MULTIPLY, overwrites=total)


def blend(mask: Mask | str, chosen: Vector, otherwise: Vector) -> Vector:
    return Vector("vpblendmq", [otherwise, chosen], mask=mask)


def swap_neighbours(value: Vector) -> Vector:
    """Exchange lanes 2i and 2i + 1, which is quicker than a permutation."""
    return Vector("vpermilpd", [value], immediate=0b01010101)


def permute(value: Vector, indices: Vector) -> Vector:
    return Vector("vpermq", [indices, value], latency=5, unit=Unit.SHUFFLE)


def permute_halves(value: Vector, indices: Sequence[int]) -> Vector:
    """The same four indices in each half."""
    immediate = sum(index << 2 * lane for lane, index in enumerate(indices))
    return Vector("vpermq", [value], latency=4, unit=Unit.SHUFFLE, immediate=immediate)


def permute_two(first: Vector, second: Vector, indices: Vector, mask: Mask | None = None) -> Vector:
    """Indices 8 to 15 are the lanes of `second`. Lanes outside the mask keep their index."""
    return Vector("vpermi2q", [first, second], latency=5, unit=Unit.SHUFFLE, overwrites=indices, mask=mask)
