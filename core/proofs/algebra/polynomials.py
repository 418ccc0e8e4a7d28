"""Polynomials with integer coefficients, over atoms that are numbered in the order of their making."""

Monomial = tuple[int, ...]
"""Atoms in rising order. The empty monomial carries the constant."""

Polynomial = dict[Monomial, int]
"""Holds no zero coefficient, and is never changed once made."""


def constant(value: int) -> Polynomial:
    return {(): value} if value else {}


def as_constant(polynomial: Polynomial) -> int | None:
    return polynomial.get((), 0) if len(polynomial) == (() in polynomial) else None


def scale(polynomial: Polynomial, factor: int) -> Polynomial:
    return {monomial: c * factor for monomial, c in polynomial.items()} if factor else {}


def add(first: Polynomial, second: Polynomial, factor: int = 1) -> Polynomial:
    """first + factor * second."""
    total = dict(first)
    for monomial, coefficient in second.items():
        if value := total.get(monomial, 0) + factor * coefficient:
            total[monomial] = value
        else:
            total.pop(monomial, None)
    return total


def separate(polynomial: Polynomial, places: int) -> tuple[Polynomial, Polynomial]:
    """(above, rest) with polynomial = 2^places * above + rest, and rest's constant as near 0 as can be."""
    mask = (1 << places) - 1
    above = {m: c >> places for m, c in polynomial.items() if m and not c & mask}
    above |= constant(polynomial.get((), 0) + (mask + 1 >> 1) >> places)
    return above, add(polynomial, above, -1 << places)


def key(polynomial: Polynomial) -> frozenset[tuple[Monomial, int]]:
    return frozenset(polynomial.items())
