"""The ifma back end's comb, square-root power and sum of multiples. x25519.py has its ladder."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..algebra.atoms import Range
from ..algebra.terms import Node, Term, cone, from_bits, split, substitute, variables
from ..errors import Rejected
from ..machine import cuts
from ..machine.library import Library
from ..machine.memory import unknown
from ..machine.processor import Processor
from ..machine.x86 import X86
from . import limbs, rfc, table
from .blocks import Follower, Found, Place, Values, Weights, combined, prove_step
from .rfc import P, Point

_ONE_POINT_A_LANE: list[Place] = [[[(5 * coordinate, lane)] for coordinate in range(4)] for lane in range(8)]
_FOR_DOUBLING: list[Place] = [[[(0, h + 2)], [(0, h + 1), (0, h + 3)], [(0, h)], []] for h in (0, 4)]
_TWO_ELEMENTS: list[Place] = [[[(0, lane)]] for lane in (0, 1)]


def _pairs(count: int) -> list[Place]:
    return [
        [[(5 * i, half + coordinate)] for coordinate in range(4)] for i in range(count) for half in (0, 4)
    ]


# Where the items are at each label, as lib/multiply.h has it. A wrong entry can only make a proof fail.
_COMB = {
    "round": _ONE_POINT_A_LANE,
    "eight_points": _ONE_POINT_A_LANE,
    "four_points": _pairs(2),
    "two_points": _pairs(1),
}
_POWERS = {"step": _TWO_ELEMENTS, "square": _TWO_ELEMENTS}
_SUM = {
    "prepare": _pairs(1),
    "window": _pairs(1),
    "double": _FOR_DOUBLING,
    "last_double": _FOR_DOUBLING,
    "two_points": _pairs(1),
}

_IDENTITY = Point(0, 1, 1, 0)
_ENTRY = table.any_window()[0]
_TERM_DIGITS = 64


def _point_steps(*values: Values) -> Iterator[tuple[Sequence[Term], Weights]]:
    match [Point(*value) for value in values]:
        case []:
            yield _IDENTITY, ()
        case [p]:
            yield from [
                (rfc.double(p), (2,)),
                (rfc.add(p, p), (2,)),
                (rfc.add(p, _IDENTITY), (1,)),
                (p, (1,)),
            ]
            if p.z == 1:
                yield p._replace(t=p.x * p.y), (1,)
        case [p, q]:
            yield from [(rfc.add(p, q), (1, 1)), (rfc.add(rfc.negate(p), q), (-1, 1))]
            yield rfc.add(p, rfc.negate(q)), (1, -1)


def _power_steps(*values: Values) -> Iterator[tuple[Sequence[Term], Weights]]:
    match values:
        case [[a]]:
            yield from [([a], (1,)), ([a * a], (2,))]
        case [[a], [b]]:
            yield from [([a * b], (1, 1)), ([a * a * b], (2, 1)), ([a * b * b], (1, 2))]


def _follow(
    follower: Follower, symbol: str, labels: dict[str, list[Place]], size: int, *arguments: int
) -> int:
    """Returns the address of the output, which is `size` elements."""
    out = follower.cpu.memory.buffer([unknown("output") for _ in range(4 * size)], writable=True)
    follower.cpu.enter(symbol, out, *arguments)
    follower.follow({f"{symbol}_{label}": places for label, places in labels.items()})
    return out


class _CombFollower(Follower):
    """Input i is the signed entry that digit i picks from window i. Digits and table are arbitrary."""

    def __init__(self, cpu: Processor) -> None:
        super().__init__(cpu, _point_steps)
        self.bits = [unknown("bit", 1) for _ in range(4 * table.WINDOWS)]
        self._window_of: dict[Node, int] = {bit: i // 4 for i, bit in enumerate(self.bits)}
        self._windows = [table.any_window() for _ in range(table.WINDOWS)]
        words = [word for window in self._windows for word in table.window_words(window)]
        cpu.memory.place(cpu.library.symbol("lb_comb_table").start, words)

    def _digit(self, window: int, value: int) -> dict[Node, Term]:
        return dict(zip(self.bits[4 * window :], split(value, 4, 1), strict=False))

    def _windows_in(self, terms: Sequence[Term]) -> set[int]:
        return {self._window_of[variable] for variable in variables(terms) if variable in self._window_of}

    def _deciding_window(self, terms: Sequence[Term]) -> int:
        """Other digits of the same word appear too, until the mask that drops them can be applied."""
        for window in self._windows_in(terms):
            if not self._windows_in(substitute(terms, self._digit(window, 0))):
                return window
        raise Rejected("a look-up depends on several digits")

    def explain(self, found: Found) -> tuple[Counter[int], list[Range]]:
        if not self._windows_in(found.flat):
            return super().explain(found)
        items, values, renaming = self.sources(found)
        uses_point = cuts.Dependence(renaming)
        parts = [*found.flat, *(a for node in cone(found.flat) if uses_point(node) for a in node.args)]
        looked_up = list(dict.fromkeys(a for a in parts if isinstance(a, Node) and not uses_point(a)))
        window = self._deciding_window(looked_up)
        cases: set[tuple[Values, Point]] = set()
        for digit in range(table.DIGITS):
            case = self._digit(window, digit)
            case |= zip(variables(self._windows[window][table.position(digit)]), _ENTRY, strict=True)
            cases.add((tuple(substitute(looked_up, case)), table.as_point(table.with_sign(_ENTRY, digit))))
        bounds = []
        for terms, entry in cases:
            standard = found.rewritten(renaming | dict(zip(looked_up, terms, strict=True)))
            weights, ranges = prove_step(standard, (*values, entry), self.steps)
            if set(weights) != {1}:
                raise Rejected("an entry is not simply added")
            bounds.append(ranges)
        return combined(items, (1,) * len(items)) + Counter([window]), limbs.widest(bounds)


def check_comb(library: Library) -> None:
    follower = _CombFollower(X86(library))
    out = _follow(
        follower, "lb_ifma_comb", _COMB, 4, follower.cpu.memory.buffer(split(from_bits(follower.bits)))
    )
    if follower.result(out, 4) != dict.fromkeys(range(table.WINDOWS), 1):
        raise Rejected("the result is not the sum of one entry from each window")


def check_root_powers(library: Library) -> None:
    follower = Follower(X86(library), _power_steps)
    inputs = follower.cpu.memory.buffer([word for i in (0, 1) for word in follower.input_words(i, 1)])
    out = _follow(follower, "lb_ifma_root_powers", _POWERS, 2, inputs)
    if any(follower.result(out + 32 * i, 1) != {i: (P - 5) // 8} for i in (0, 1)):
        raise Rejected("the exponent is not (p - 5) / 8")


def check_sum_of_multiples(library: Library) -> None:
    """The digits steer addresses, so they are fixed: each factor has every digit once."""
    follower, factors, words = Follower(X86(library), _point_steps), {}, []
    for i, digits in enumerate([range(-8, 8), range(7, -9, -1)]):
        factors[i] = sum(digit * 16**place for place, digit in enumerate(digits))
        packed = int.from_bytes(bytes(digit % 256 for digit in digits), "little")
        words += follower.input_words(i, 4) + split(packed, _TERM_DIGITS // 8)
    out = _follow(
        follower, "lb_ifma_sum_of_multiples_vartime", _SUM, 4, follower.cpu.memory.buffer(words), 16
    )
    if follower.result(out, 4) != factors:
        raise Rejected("the result is not the sum of the two multiples")
