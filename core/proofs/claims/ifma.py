"""The ifma back end's comb and square-root power. x25519.py has its ladder, and ifma_sum.py the rest."""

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
from .blocks import Follower, Found, Place, Steps, Values, Weights, combined, prove_step
from .rfc import P, Point

_ONE_POINT_A_LANE: list[Place] = [[[(5 * coordinate, lane)] for coordinate in range(4)] for lane in range(8)]
FOR_DOUBLING: list[Place] = [[[(0, h + 3)], [(0, h + 1), (0, h + 2)], [(0, h)], []] for h in (0, 4)]
_TWO_ELEMENTS: list[Place] = [[[(0, lane)]] for lane in (0, 1)]


def pairs(count: int) -> list[Place]:
    return [
        [[(5 * i, half + coordinate)] for coordinate in range(4)] for i in range(count) for half in (0, 4)
    ]


# Where the items are at each label, as lib/multiply.h has it. A wrong entry can only make a proof fail.
_COMB = {
    "round": _ONE_POINT_A_LANE,
    "eight_points": _ONE_POINT_A_LANE,
    "added": pairs(1),
    "doubled": pairs(1),
}
_POWERS = {"step": _TWO_ELEMENTS, "square": _TWO_ELEMENTS}
_ENTRY = table.any_window()[0]


def point_steps(*values: Values) -> Iterator[tuple[Sequence[Term], Weights]]:
    match [Point(*value) for value in values]:
        case []:
            yield rfc.IDENTITY, ()
        case [p]:
            yield from [
                (rfc.double(p), (2,)),
                (rfc.add(p, p), (2,)),
                (rfc.add(p, rfc.IDENTITY), (1,)),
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


def _follow(follower: Follower, symbol: str, labels: dict[str, list[Place]], *arguments: int) -> None:
    follower.cpu.enter(symbol, *arguments)
    follower.follow({f"{symbol}_{label}": places for label, places in labels.items()})


class _CombFollower(Follower):
    """Input 4 i + s is the signed entry that digit s picks from window i. Digits and table are arbitrary."""

    def __init__(self, cpu: Processor) -> None:
        super().__init__(cpu, point_steps)
        self.bits = [unknown("bit", 1) for _ in range(table.BITS)]
        self._digits = [
            variables(table.digit_bits(self.bits, window, shift))
            for window in range(table.WINDOWS)
            for shift in range(table.SHIFTS)
        ]
        self._digit_of = {bit: i for i, digit in enumerate(self._digits) for bit in digit}
        self._windows = [table.any_window() for _ in range(table.WINDOWS)]
        words = [word for window in self._windows for word in table.window_words(window)]
        cpu.memory.place(cpu.library.symbol("lb_comb_table").start, words)

    def explain(self, found: Found, steps: Steps | None = None) -> tuple[Counter[int], list[Range]]:
        digits = {self._digit_of[v] for v in variables(found.flat) if v in self._digit_of}
        if not digits:
            return super().explain(found)
        if len(digits) > 1:
            raise Rejected("a look-up depends on several digits")
        (which,) = digits
        items, values, renaming = self.sources(found)
        uses_point = cuts.Dependence(renaming)
        parts = [*found.flat, *(a for node in cone(found.flat) if uses_point(node) for a in node.args)]
        looked_up = list(dict.fromkeys(a for a in parts if isinstance(a, Node) and not uses_point(a)))
        cases: set[tuple[Values, Point]] = set()
        for digit in range(table.DIGITS):
            case = dict[Node, Term](zip(self._digits[which], split(digit, table.DIGIT_BITS, 1), strict=True))
            entry = self._windows[which // table.SHIFTS][table.position(digit)]
            case |= zip(variables(entry), _ENTRY, strict=True)
            cases.add((tuple(substitute(looked_up, case)), table.as_point(table.with_sign(_ENTRY, digit))))
        bounds = []
        for terms, point in cases:
            standard = found.rewritten(renaming | dict(zip(looked_up, terms, strict=True)))
            weights, ranges = prove_step(standard, (*values, point), self.steps)
            if set(weights) != {1}:
                raise Rejected("an entry is not simply added")
            bounds.append(ranges)
        return combined(items, (1,) * len(items)) + Counter([which]), limbs.widest(bounds)


def check_comb(library: Library) -> None:
    follower = _CombFollower(X86(library))
    digits = follower.cpu.memory.buffer(split(from_bits(follower.bits), 5))
    out = follower.cpu.memory.buffer([unknown("output") for _ in range(16)], writable=True)
    _follow(follower, "lb_ifma_comb", _COMB, out, digits)
    if follower.result(out, 4) != {i: 2 ** (i % table.SHIFTS) for i in range(table.WINDOWS * table.SHIFTS)}:
        raise Rejected("the result is not the sum of each digit's entry, times its power of two")


def check_root_powers(library: Library) -> None:
    follower = Follower(X86(library), _power_steps)
    both = follower.cpu.memory.buffer(
        [word for i in (0, 1) for word in follower.input_words(i, 1)], writable=True
    )
    _follow(follower, "lb_ifma_root_powers", _POWERS, both, both)
    if any(follower.result(both + 32 * i, 1) != {i: (P - 5) // 8} for i in (0, 1)):
        raise Rejected("the exponent is not (p - 5) / 8")
