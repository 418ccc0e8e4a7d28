"""Atoms, the unknown integers of a proof: their ranges, their definitions, and the bounds that follow.

Every carry, shift, mask and high product is one division P = 2^k q + r. Identities eliminate r, and bounds
eliminate q. Either way a carry chain telescopes.
"""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from .polynomials import Monomial, Polynomial, add, constant, scale

Range = tuple[int, int]

_FACT_ROUNDS = 8
_MOST_SUBSTITUTIONS = 1_000_000


class Ratio(NamedTuple):
    numerator: Polynomial
    denominator: int


class Atoms:
    def __init__(self) -> None:
        self.ranges: list[Range] = []
        self._definitions: dict[int, Polynomial] = {}
        # Each quotient in terms of atoms that are no quotients. With its range, that is a linear fact.
        self._expansions: dict[int, Ratio] = {}
        self._quotient_of: dict[int, int] = {}
        self._narrowed: defaultdict[Monomial, list[int]] = defaultdict(list)

    def new(self, bounds: Range, definition: Polynomial | None = None) -> int:
        self.ranges.append(bounds)
        if definition is not None:
            self._definitions[len(self.ranges) - 1] = definition
        return len(self.ranges) - 1

    def polynomial(self, atom: int) -> Polynomial:
        least, most = self.ranges[atom]
        return constant(least) if least == most else {(atom,): 1}

    def divide(self, dividend: Polynomial, places: int, bounds: Range) -> tuple[Polynomial, Polynomial]:
        """Quotient and remainder by 2^places of a dividend that is within the bounds."""
        least, most = bounds
        unit = 1 << places
        quotient = self.new((least >> places, most >> places))
        is_fixed = least >> places == most >> places
        remainder = self.new(
            (least % unit, most % unit) if is_fixed else (0, unit - 1),
            add(dividend, self.polynomial(quotient), -unit),
        )
        numerator, denominator = self._expand(dividend)
        self._expansions[quotient] = Ratio(add(numerator, {(remainder,): -denominator}), denominator * unit)
        self._quotient_of[remainder] = quotient
        if is_fixed:
            self._remember(quotient)
        return self.polynomial(quotient), self.polynomial(remainder)

    def carry(self, polynomial: Polynomial, bounds: Range) -> Polynomial:
        """An atom for a sum of carries that has fewer values than its interval shows."""
        atom = self.new(bounds, polynomial)
        self._expansions[atom] = self._expand(polynomial)
        return self.polynomial(atom)

    def assume(self, polynomial: Polynomial, bounds: Range) -> None:
        if len(varying := [m for m in polynomial if m]) == 1 and len(varying[0]) == 1:
            (atom,), offset = varying[0], polynomial.get((), 0)
            ends = sorted(Fraction(end - offset, polynomial[atom,]) for end in bounds)
            least, most = self.ranges[atom]
            self.ranges[atom] = max(least, -(-ends[0] // 1)), min(most, ends[1] // 1)
        else:
            atom = self.new(bounds)
            self._expansions[atom] = self._expand(polynomial)
        if atom in self._expansions:
            self._remember(atom)

    def _remember(self, quotient: int) -> None:
        for monomial in self._expansions[quotient].numerator:
            if monomial:
                self._narrowed[monomial].append(quotient)

    def _monomial_range(self, monomial: Monomial) -> Range:
        least = most = 1
        for atom in monomial:
            a, b = self.ranges[atom]
            corners = least * a, least * b, most * a, most * b
            least, most = min(corners), max(corners)
        return least, most

    def interval(self, polynomial: Polynomial) -> Range:
        """Bounds from the ranges alone."""
        least = most = 0
        for monomial, c in polynomial.items():
            a, b = self.ranges[monomial[0]] if len(monomial) == 1 else self._monomial_range(monomial)
            least, most = (least + c * a, most + c * b) if c > 0 else (least + c * b, most + c * a)
        return least, most

    def _expand(self, polynomial: Polynomial) -> Ratio:
        quotients = {
            m: self._expansions[m[0]] for m in polynomial if len(m) == 1 and m[0] in self._expansions
        }
        denominator = max((ratio.denominator for ratio in quotients.values()), default=1)  # all powers of two
        total = {m: c * denominator for m, c in polynomial.items() if m not in quotients}
        for monomial, ratio in quotients.items():
            total = add(total, ratio.numerator, polynomial[monomial] * (denominator // ratio.denominator))
        return Ratio(total, denominator)

    def bounds(self, polynomial: Polynomial) -> Range:
        """The interval, narrowed by letting carry chains telescope."""
        least, most = self.interval(polynomial)
        numerator, denominator = self._expand(polynomial)
        a, b = self.interval(numerator)
        return max(least, -(-a // denominator)), min(most, b // denominator)

    def best_bounds(self, polynomial: Polynomial) -> Range:
        """The bounds, narrowed by facts, and by taking each value of the newest carry in turn."""
        least, most = self._bounds_by_facts(polynomial)
        if carries := [m[0] for m in polynomial if len(m) == 1 and self.is_boolean(m[0])]:
            carry = max(carries)
            both = self.ranges[carry]
            cases = []
            for value in both:
                self.ranges[carry] = value, value
                fixed = add(polynomial, {(carry,): 1, (): -value}, -polynomial[carry,])
                cases.append(self._bounds_by_facts(fixed, carry))
            self.ranges[carry] = both
            least, most = max(least, min(a for a, _ in cases)), min(most, max(b for _, b in cases))
        return least, most

    def is_boolean(self, atom: int) -> bool:
        return self.ranges[atom][1] - self.ranges[atom][0] == 1

    def _bounds_by_facts(self, polynomial: Polynomial, *assumed: int) -> Range:
        least, most = self.interval(polynomial)
        return (
            max(least, -self._upper_bound(scale(polynomial, -1), assumed)),
            min(most, self._upper_bound(polynomial, assumed)),
        )

    def _upper_bound(self, polynomial: Polynomial, assumed: tuple[int, ...]) -> int:
        def size(ratio: Ratio) -> Fraction:
            return Fraction(self.interval(ratio.numerator)[1], ratio.denominator)

        best = self._expand(polynomial)
        for _ in range(_FACT_ROUNDS):
            better = min([best, *self._weakenings(best, assumed)], key=size)
            if better is best:
                break
            best = better
        return size(best) // 1

    def _weakenings(self, ratio: Ratio, assumed: tuple[int, ...]) -> Iterator[Ratio]:
        """Ratios that are never less: in each, a multiple of a fact gives way to its greatest value."""
        facts = {atom for atom in assumed if atom in self._expansions}
        for monomial in ratio.numerator:
            facts.update(self._narrowed.get(monomial, ()))
            if len(monomial) == 1 and monomial[0] in self._quotient_of:
                facts.add(self._quotient_of[monomial[0]])
        for quotient in sorted(facts):
            fact, unit = self._expansions[quotient]
            least, most = self.ranges[quotient]
            for multiple in {
                Fraction(ratio.numerator[m], fact[m]) for m in fact if m and m in ratio.numerator
            }:
                slack = add(fact, constant(unit * (most if multiple > 0 else least)), -1)
                numerator = add(scale(ratio.numerator, multiple.denominator), slack, -multiple.numerator)
                yield Ratio(numerator, ratio.denominator * multiple.denominator)

    def vanishes(self, polynomial: Polynomial, modulus: int) -> bool:
        """Whether substituting definitions, newest first, leaves 0. Modulus 0 asks for equality."""
        definitions = {
            atom: constant(a) for atom, (a, b) in enumerate(self.ranges) if a == b
        } | self._definitions
        by_newest: defaultdict[int, defaultdict[Monomial, int]] = defaultdict(lambda: defaultdict(int))

        def collect(addend: Polynomial, factors: Monomial, multiple: int) -> None:
            for monomial, coefficient in addend.items():
                product = tuple(sorted(factors + monomial))
                by_newest[max(product[-1], -1) if product else -1][product] += coefficient * multiple

        def undefined_first(source: Polynomial) -> Polynomial:
            return {tuple(a if a in definitions else ~a for a in m): c for m, c in source.items()}

        collect(undefined_first(polynomial), (), 1)
        work = 0
        for atom in sorted(definitions, reverse=True):
            while terms := by_newest.pop(atom, None):
                if (work := work + len(terms)) > _MOST_SUBSTITUTIONS:
                    return False
                definition = undefined_first(definitions[atom])
                for monomial, total in terms.items():
                    if coefficient := total % modulus if modulus else total:
                        collect(definition, monomial[:-1], coefficient)
        return not any(total % modulus if modulus else total for total in by_newest[-1].values())
