"""Terms: expressions over unbounded integers, with the meaning that Python's operators give them.

Constants are plain ints, so instruction models and specifications are ordinary integer code that runs on
numbers and on terms alike. Equal expressions are the same object.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import count, zip_longest
from typing import TypeAlias

from ..errors import Rejected

Term: TypeAlias = "Node | int"


class Node:
    """An operation on terms. If `width` is set, the value is in [0, 2^width)."""

    __slots__ = ("args", "op", "serial", "width")

    def __init__(self, op: str, args: tuple[Term, ...], width: int | None) -> None:
        self.op, self.args, self.width, self.serial = op, args, width, next(_serials)

    def __bool__(self) -> bool:
        raise Rejected("a branch depends on the data")

    def __add__(self, other: Term) -> Term:
        return self if other == 0 else _commuting("add", self, other, None)

    def __mul__(self, other: Term) -> Term:
        if isinstance(other, int):
            if other in (0, 1):
                return self if other else 0
            if self.op == "bits" and other > 0 and other.bit_count() == 1:
                return from_bits((0,) * (other.bit_length() - 1) + self.args)
        return _commuting("mul", self, other, None)

    def __sub__(self, other: Term) -> Term:
        return self + other * -1

    def __rsub__(self, other: int) -> Term:
        return self * -1 + other

    def __neg__(self) -> Term:
        return self * -1

    def __lshift__(self, places: int) -> Term:
        return self * (1 << places)

    def __rshift__(self, places: int) -> Term:
        if places == 0:
            return self
        if self.width is not None and self.width <= places:
            return 0
        if self.op == "bits":
            return from_bits(self.args[places:])
        if self.op == "splice" and places >= number(self.args[2]):
            return self.args[1] >> places - number(self.args[2])
        return _node("shift", (self, places), self.width and self.width - places)

    def __and__(self, other: Term) -> Term:
        if isinstance(other, int) and other >= 0 and other & (other + 1) == 0:
            return low(self, other.bit_length())
        return self if other is self else _bitwise("and", self, other)

    def __or__(self, other: Term) -> Term:
        if other == 1 and self.width == 1:
            return 1
        return self if other == 0 or other is self else _bitwise("or", self, other)

    def __xor__(self, other: Term) -> Term:
        return self if other == 0 else 0 if other is self else _bitwise("xor", self, other)

    def __radd__(self, other: int) -> Term:
        return self + other

    def __rmul__(self, other: int) -> Term:
        return self * other

    def __rand__(self, other: int) -> Term:
        return self & other

    def __ror__(self, other: int) -> Term:
        return self | other

    def __rxor__(self, other: int) -> Term:
        return self ^ other


class Variable(Node):
    """Any integer from `least` to `most`."""

    __slots__ = ("least", "most", "name")

    def __init__(self, name: str, least: int, most: int) -> None:
        super().__init__("variable", (), most.bit_length() if least >= 0 else None)
        self.name, self.least, self.most = name, least, most


_serials = count()
_nodes: dict[tuple[str, tuple[Term, ...]], Node] = {}


def _node(op: str, args: tuple[Term, ...], width: int | None) -> Node:
    node = _nodes.get((op, args))
    if node is None:
        node = _nodes[op, args] = Node(op, args, width)
    return node


def _commuting(op: str, a: Node, b: Term, width: int | None) -> Node:
    return _node(op, (a, b) if isinstance(b, int) or a.serial < b.serial else (b, a), width)


def _width(term: Term) -> int | None:
    return term.width if isinstance(term, Node) else term.bit_length() if term >= 0 else None


def _as_bits(term: Term) -> Sequence[Term] | None:
    if isinstance(term, int):
        return [term >> i & 1 for i in range(term.bit_length())] if term >= 0 else None
    return term.args if term.op == "bits" else None


def _bitwise(op: str, a: Node, b: Term) -> Term:
    if a.op == "bits" and (other := _as_bits(b)) is not None:
        return from_bits([OPERATIONS[op](x, y) for x, y in zip_longest(a.args, other, fillvalue=0)])
    first, second = a.width, _width(b)
    width = None if first is None or second is None else (min if op == "and" else max)(first, second)
    return _commuting(op, a, b, width)


def from_bits(bits: Sequence[Term]) -> Term:
    """The number with these binary digits, lowest first. Shifts and masks of it keep the digits apart."""
    bits = list(bits)
    while bits and bits[-1] == 0:
        bits.pop()
    if all(isinstance(bit, int) for bit in bits):
        return join(bits, 1)
    return _node("bits", tuple(bits), len(bits))


def low(term: Term, width: int) -> Term:
    """The term modulo 2^width."""
    if isinstance(term, int):
        return term & (1 << width) - 1
    if width == 0:
        return 0
    if term.width is not None and term.width <= width:
        return term
    if term.op == "bits":
        return from_bits(term.args[:width])
    if term.op == "splice" and width <= number(term.args[2]):
        return low(term.args[0], width)
    if term.op == "low" and isinstance(inner := term.args[0], Node) and inner.op == "splice":
        return low(inner, width)
    return _node("low", (term, width), width)


def splice(below: Term, above: Term, width: int) -> Term:
    """below + 2^width * above, for `below` in [0, 2^width). Reading `below` back does not involve `above`."""
    if isinstance(above, int) and (isinstance(below, int) or above == 0):
        return below + (above << width)
    lower, upper = _as_bits(below), _as_bits(above)
    if lower is not None and upper is not None:
        return from_bits([*lower, *[0] * (width - len(lower)), *upper])
    above_width = _width(above)
    return _node("splice", (below, above, width), None if above_width is None else above_width + width)


def signed(term: Term, width: int = 64) -> Term:
    """The two's complement reading of the term's low bits."""
    half = 1 << width - 1
    return low(term + half, width) - half


def sign_bit(term: Term, width: int) -> Term:
    """Bit width - 1."""
    top = low(term, width) >> width - 1 if isinstance(term, int) or term.op in ("bits", "splice") else None
    return top if isinstance(top, int) else -(signed(term, width) >> width - 1)


def is_zero(term: Term) -> Term:
    return int(term == 0) if isinstance(term, int) else _node("is_zero", (term,), 1)


def pick(index: Term, *options: Term) -> Term:
    """options[index], for an index in range."""
    if isinstance(index, int):
        return options[index]
    widths = [width for option in options if (width := _width(option)) is not None]
    return _node("pick", (index, *options), max(widths) if len(widths) == len(options) else None)


def congruent(value: Term, modulus: int, least: int, most: int, *origin: Term) -> Term:
    """Some number from `least` to `most` that is congruent to the value. Whoever asks must know of one.

    Equal arguments give the same number, so `origin` must tell apart any two that could differ.
    """
    return _node(
        "congruent", (value, modulus, least, most, *origin), most.bit_length() if least >= 0 else None
    )


def join(limbs: Iterable[Term], radix: int = 64) -> Term:
    return sum(limb << radix * i for i, limb in enumerate(limbs))


def split(term: Term, limbs: int = 4, radix: int = 64) -> list[Term]:
    return [low(term, radix), *split(term >> radix, limbs - 1, radix)] if limbs else []


def number(term: Term, what: str = "an operand that must be fixed") -> int:
    if not isinstance(term, int):
        raise Rejected(f"{what} depends on the data")
    return term


OPERATIONS: dict[str, Callable[..., Term]] = {
    "add": operator.add,
    "mul": operator.mul,
    "shift": operator.rshift,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "low": low,
    "splice": splice,
    "is_zero": is_zero,
    "pick": pick,
    "congruent": congruent,
    "bits": lambda *bits: from_bits(bits),
}


def cone(roots: Iterable[Term], stop: Container[Node] = ()) -> list[Node]:
    """The nodes that the roots are built from, each after its arguments, without looking inside `stop`."""
    seen: set[Node] = set()
    pending = list(roots)
    while pending:
        term = pending.pop()
        if isinstance(term, Node) and term not in seen:
            seen.add(term)
            if term not in stop:
                pending += term.args
    return sorted(seen, key=operator.attrgetter("serial"))


def variables(roots: Iterable[Term]) -> list[Variable]:
    return [node for node in cone(roots) if isinstance(node, Variable)]


def rebuild(
    roots: Iterable[Term],
    replacements: Mapping[Node, Term],
    operations: Mapping[str, Callable[..., Term]] = OPERATIONS,
) -> dict[Node, Term]:
    """What each node under the roots becomes. Replacing every variable by a number evaluates them."""
    new: dict[Node, Term] = {}
    for node in cone(roots, replacements):
        if node in replacements:
            new[node] = replacements[node]
        elif node.args:
            new[node] = operations[node.op](*[a if isinstance(a, int) else new[a] for a in node.args])
        else:
            new[node] = node
    return new


def substitute(roots: Sequence[Term], replacements: Mapping[Node, Term]) -> list[Term]:
    new = rebuild(roots, replacements)
    return [root if isinstance(root, int) else new[root] for root in roots]
