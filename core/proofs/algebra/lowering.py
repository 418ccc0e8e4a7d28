"""Turns terms into polynomials over atoms. Each rule is an identity; search only picks the rule."""

from collections.abc import Sequence

from .atoms import Atoms, Range
from .polynomials import Monomial, Polynomial, add, as_constant, constant, key, scale, separate
from .terms import OPERATIONS, Node, Term, Variable, cone, number

Key = frozenset[tuple[Monomial, int]]
Division = tuple[Polynomial, Polynomial]


class NeedsCases(Exception):
    """A two-valued atom selects between terms, so each value has to be taken in turn."""

    def __init__(self, atom: int) -> None:
        self.atom = atom


class Lowering:
    def __init__(self, roots: Sequence[Term]) -> None:
        self.atoms = Atoms()
        self.selectors: list[int] = []
        """Two-valued atoms that were used as a mask or a factor."""
        self.witnesses: dict[int, tuple[Node, Range]] = {}
        """For each two-valued atom, the first node that is a function of it alone, with its two values."""
        self._shifted = {(node.args[0], node.args[1]) for node in cone(roots) if node.op == "shift"}
        self._exact: dict[Node, Polynomial] = {}
        self._congruent: dict[tuple[Node, int], Polynomial] = {}
        self._divisions: dict[Key, dict[int, Division]] = {}
        self._wrapped: dict[Monomial, tuple[int, Polynomial]] = {}
        self._names: dict[Key, int] = {}
        self._unknowns: dict[tuple[str, frozenset[Key]], Polynomial] = {}
        self._xor_partners: dict[tuple[Key, Key], Polynomial] = {}

    def exact(self, term: Term) -> Polynomial:
        if isinstance(term, int):
            return constant(term)
        if term not in self._exact:
            polynomial = self._exact[term] = self._lower(term)
            if (atom := self._only_boolean(polynomial)) is not None:
                self.witnesses.setdefault(atom, (term, self.atoms.interval(polynomial)))
        return self._exact[term]

    def _lower(self, node: Node) -> Polynomial:
        if isinstance(node, Variable):
            return self.atoms.polynomial(self.atoms.new((node.least, node.most)))
        first = node.args[0]
        match node.op:
            case "add":
                return add(self.exact(first), self.exact(node.args[1]))
            case "mul":
                return self._multiply(self.exact(first), self.exact(node.args[1]))
            case "splice":
                return add(self.exact(first), self.exact(node.args[1]), 1 << number(node.args[2]))
            case "bits":
                total: Polynomial = {}
                for place, bit in enumerate(node.args):
                    total = add(total, self.exact(bit), 1 << place)
                return total
            case "shift":
                return self._divide(self.exact(first), number(node.args[1]))[0]
            case "low" if node.args in self._shifted:
                return self._divide(self.exact(first), number(node.args[1]))[1]
            case "low":
                width = number(node.args[1])
                return self._wrap(self._modulo(first, max(width, 64)), width)
            case "congruent":
                modulus, least, most = map(number, node.args[1:4])
                value = self.exact(first)
                reach = max(map(abs, self.atoms.interval(value))) + abs(least) + abs(most)
                multiple = self.atoms.polynomial(self.atoms.new((-reach, reach)))
                return {(self.atoms.new((least, most), add(value, multiple, modulus)),): 1}
            case "pick" if not all(isinstance(option, int) for option in node.args[1:]) or len(node.args) > 3:
                return self.exact(node.args[1 + self._fixed(self.exact(first))])
        return self._logic(node.op, *map(self.exact, node.args))

    def _modulo(self, term: Term, width: int) -> Polynomial:
        """A polynomial that is congruent to the term. Sums may then wrap on the way, in any order."""
        if isinstance(term, int):
            return constant(term)
        if (term, width) not in self._congruent:
            args = term.args
            if term.op == "add":
                result = add(self._modulo(args[0], width), self._modulo(args[1], width))
            elif term.op == "mul":
                result = self._multiply(self._modulo(args[0], width), self._modulo(args[1], width))
            elif term.op == "low" and number(args[1]) >= width and args not in self._shifted:
                result = self._modulo(args[0], width)
            else:
                result = self.exact(term)
                for monomial in [m for m in result if self._wrapped.get(m, (0, {}))[0] >= width]:
                    result = add(result, add(self._wrapped[monomial][1], {monomial: -1}), result[monomial])
            self._congruent[term, width] = _balanced(result, width)
        return self._congruent[term, width]

    def _wrap(self, polynomial: Polynomial, width: int) -> Polynomial:
        """A remainder whose quotient the code drops. Only a constant quotient loses nothing, so try hard."""
        return self._divide(polynomial, width, thorough=True)[1]

    def _divide(self, dividend: Polynomial, places: int, thorough: bool = False) -> Division:
        above, rest = separate(dividend, places)
        if as_constant(rest) is None and all(c < 0 for m, c in rest.items() if m):
            # Inverting all bits commutes with dividing, so x and ~x share their pieces.
            quotient, remainder = self._divide(add({(): -1}, rest, -1), places, thorough)
            return add(add(above, {(): -1}), quotient, -1), add({(): (1 << places) - 1}, remainder, -1)
        known = self._divisions.setdefault(key(rest), {})
        if places not in known:
            known[places] = self._divide_anew(rest, places, known, thorough)
        quotient, remainder = known[places]
        return add(above, quotient), remainder

    def _divide_anew(
        self, dividend: Polynomial, places: int, known: dict[int, Division], thorough: bool
    ) -> Division:
        least, most = self.atoms.interval(dividend)
        if least >> places == most >> places:
            return constant(least >> places), add(dividend, constant(least >> places << places), -1)
        if (atom := self._only_boolean(dividend)) is not None:
            quotient = self._interpolate(atom, [value >> places for value in self._values(dividend, atom)])
            return quotient, add(dividend, quotient, -1 << places)
        # However far a small signed number is shifted, the quotient is the same: its sign.
        if least < 0 <= most and (size := max(~least, most).bit_length()) < places:
            quotient, remainder = self._divide(dividend, size, thorough)
            return quotient, add(remainder, quotient, (1 << size) - (1 << places))
        # Divisions of one dividend refine each other, so that its pieces add up to it.
        if earlier := [j for j, (quotient, _) in known.items() if as_constant(quotient) is None]:
            j = min(earlier, key=lambda j: abs(j - places))
            upper, lower = known[j]
            if j > places:
                quotient, remainder = self._divide(lower, places, thorough)
                return add(quotient, upper, 1 << j - places), remainder
            quotient, remainder = self._divide(upper, places - j, thorough)
            return quotient, add(lower, remainder, 1 << j)
        # If dividend = 2^j * upper + lower with lower in [0, 2^j), only upper has to be divided.
        for j in sorted({_twos(c) for m, c in dividend.items() if m} - {0}, reverse=True):
            upper, lower = separate(dividend, j)
            a, b = self.atoms.interval(lower)
            if j < places and a >> j == b >> j:
                quotient, remainder = self._divide(add(upper, constant(a >> j)), places - j, thorough)
                return quotient, add(add(lower, constant(a >> j << j), -1), remainder, 1 << j)
        least, most = self.atoms.bounds(dividend)
        if thorough and least >> places != most >> places:
            least, most = self.atoms.best_bounds(dividend)
        if most - least == 1:
            return self._divide(self.atoms.carry(dividend, (least, most)), places)
        quotient, remainder = self.atoms.divide(dividend, places, (least, most))
        if thorough and as_constant(quotient) is None:
            self._wrapped[max(remainder)] = places, dividend
        return quotient, remainder

    def _multiply(self, a: Polynomial, b: Polynomial) -> Polynomial:
        for factor, other in (a, b), (b, a):
            if (value := as_constant(factor)) is not None:
                if abs(value) > 2 and (atom := self._only_boolean(other)) is not None:
                    self.selectors.append(atom)
                return scale(other, value)
        for factor in a, b:
            if (atom := self._only_boolean(factor)) is not None:
                raise NeedsCases(atom)
        (first, c), (second, d) = self._name(a), self._name(b)
        return {tuple(sorted(first + second)): c * d}

    def _name(self, polynomial: Polynomial) -> tuple[Monomial, int]:
        """The polynomial as a single term, which keeps products small."""
        if len(polynomial) == 1:
            return next(iter(polynomial.items()))
        if (name := key(polynomial)) not in self._names:
            self._names[name] = self.atoms.new(self.atoms.bounds(polynomial), polynomial)
        return (self._names[name],), 1

    def _logic(self, op: str, *args: Polynomial) -> Polynomial:
        varying = [arg for arg in args if as_constant(arg) is None]
        if not varying:
            return constant(number(OPERATIONS[op](*(arg.get((), 0) for arg in args))))
        booleans = [self._only_boolean(arg) for arg in varying]
        if len(set(booleans)) == 1 and (atom := booleans[0]) is not None:
            self.selectors.append(atom)
            cases = zip(*(self._values(arg, atom) for arg in args), strict=True)
            return self._interpolate(atom, [number(OPERATIONS[op](*case)) for case in cases])
        if op == "pick":
            return args[1 + self._fixed(args[0])]
        if op == "is_zero":
            least, most = self.atoms.best_bounds(args[0])
            return {} if least > 0 or most < 0 else self._unknown(op, args, (0, 1))
        a, b = args
        if (both := self._and(a, b)) is not None:
            return both if op == "and" else add(add(a, b), both, -1 if op == "or" else -2)
        if op == "xor":
            for pair in (key(a), key(b)), (key(b), key(a)):
                if pair in self._xor_partners:
                    return self._xor_partners[pair]
        for atom in booleans:
            if atom is not None and op != "or":
                raise NeedsCases(atom)
        ends = [end for arg in args for end in self.atoms.bounds(arg)]
        size = 1 << max(end.bit_length() for end in ends)
        result = self._unknown(op, args, (-size if min(ends) < 0 else 0, size - 1))
        if op == "xor":
            self._xor_partners |= {(key(result), key(a)): b, (key(result), key(b)): a}
        return result

    def _and(self, a: Polynomial, b: Polynomial) -> Polynomial | None:
        """a & b, if one is a constant or their bits cannot meet."""
        for mask, other in (a, b), (b, a):
            if (value := as_constant(mask)) is not None and value >= 0:
                total: Polynomial = {}
                edges = value ^ value << 1
                for place in range(edges.bit_length()):
                    if edges >> place & 1:
                        total = add(total, self._divide(other, place)[1], -1 if value >> place & 1 else 1)
                return total
        for small, shifted in (a, b), (b, a):
            least, most = self.atoms.bounds(small)
            if least >= 0 and all(_twos(c) >= most.bit_length() for c in shifted.values()):
                return {}
        return a if a == b else None

    def _unknown(self, op: str, args: Sequence[Polynomial], bounds: Range) -> Polynomial:
        name = op, frozenset(map(key, args))
        if name not in self._unknowns:
            self._unknowns[name] = self.atoms.polynomial(self.atoms.new(bounds))
        return self._unknowns[name]

    def _fixed(self, polynomial: Polynomial) -> int:
        least, most = self.atoms.interval(polynomial)
        if least == most:
            return least
        booleans = [atom for monomial in polynomial for atom in monomial if self.atoms.is_boolean(atom)]
        raise NeedsCases(max(booleans, default=-1))

    def _only_boolean(self, polynomial: Polynomial) -> int | None:
        """The atom, if the polynomial is linear in a single one that has two values."""
        if len(polynomial) - (() in polynomial) != 1:
            return None
        monomial = max(polynomial)
        return monomial[0] if len(monomial) == 1 and self.atoms.is_boolean(monomial[0]) else None

    def _values(self, polynomial: Polynomial, atom: int) -> list[int]:
        return [
            polynomial.get((), 0) + polynomial.get((atom,), 0) * value for value in self.atoms.ranges[atom]
        ]

    def _interpolate(self, atom: int, values: Sequence[int]) -> Polynomial:
        slope = values[1] - values[0]
        return add(constant(values[0] - slope * self.atoms.ranges[atom][0]), {(atom,): 1}, slope)


def _twos(value: int) -> int:
    return (value & -value).bit_length() - 1


def _balanced(polynomial: Polynomial, width: int) -> Polynomial:
    """The same modulo 2^width, with each coefficient in (-2^(width - 1), 2^(width - 1)]."""
    offset, mask = (1 << width - 1) - 1, (1 << width) - 1
    return {m: (c + offset & mask) - offset for m, c in polynomial.items() if c & mask}
