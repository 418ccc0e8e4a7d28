"""Proves goals for every value of their variables, taking cases where a carry selects or masks."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ..errors import Rejected
from .atoms import Range
from .lowering import Lowering, NeedsCases
from .polynomials import as_constant
from .terms import Node, Term, substitute

_MOST_CASE_SPLITS = 10

# Lowering recurses along chains of dependent instructions.
sys.setrecursionlimit(100_000)


class Zero(NamedTuple):
    """The term is a multiple of the modulus; with modulus 0, it is 0."""

    what: str
    term: Term
    modulus: int = 0


class Within(NamedTuple):
    """least <= term <= most."""

    what: str
    term: Term
    least: int
    most: int


Goal = Zero | Within


def rewrite(goals: Sequence[Goal], replacements: Mapping[Node, Term]) -> list[Goal]:
    terms = substitute([goal.term for goal in goals], replacements)
    return [goal._replace(term=term) for goal, term in zip(goals, terms, strict=True)]


def prove(goals: Iterable[Goal]) -> None:
    """Returns if the goals hold for all values of their variables, and raises Rejected otherwise."""
    _prove(tuple(goals), (), _MOST_CASE_SPLITS)


@cache
def ranges_of(*terms: Term) -> list[Range]:
    lowering = Lowering(terms)
    try:
        return [lowering.atoms.bounds(lowering.exact(term)) for term in terms]
    except NeedsCases:
        raise Rejected("cannot bound a value that the data selects") from None


@cache
def _prove(goals: tuple[Goal, ...], given: tuple[Within, ...], splits: int) -> None:
    lowering = Lowering([claim.term for claim in (*given, *goals)])
    try:
        if not all(_assume(lowering, bound) for bound in given):
            return
        failed = [goal for goal in goals if not _holds(lowering, goal)]
        if not failed:
            return
        selector = max(filter(lowering.atoms.is_boolean, lowering.selectors), default=-1)
    except NeedsCases as need:
        failed, selector = list(goals), need.atom
    if splits == 0 or selector not in lowering.witnesses:
        raise Rejected(f"cannot show: {failed[0].what}")
    node, values = lowering.witnesses[selector]
    for value in values:
        terms = substitute([bound.term for bound in given], {node: value})
        case = [Within("case", node, value, value)]
        case += [bound._replace(term=term) for bound, term in zip(given, terms, strict=True)]
        _prove(tuple(rewrite(failed, {node: value})), tuple(case), splits - 1)


def _assume(lowering: Lowering, bound: Within) -> bool:
    """Returns False if no input meets the bound."""
    polynomial = lowering.exact(bound.term)
    least, most = lowering.atoms.best_bounds(polynomial)
    if most < bound.least or least > bound.most:
        return False
    if as_constant(polynomial) is None:
        lowering.atoms.assume(polynomial, (bound.least, bound.most))
    return all(least <= most for least, most in lowering.atoms.ranges)


def _holds(lowering: Lowering, goal: Goal) -> bool:
    polynomial = lowering.exact(goal.term)
    if isinstance(goal, Zero):
        return lowering.atoms.vanishes(polynomial, goal.modulus)
    searches = lowering.atoms.bounds, lowering.atoms.best_bounds
    return any(goal.least <= a and b <= goal.most for a, b in (search(polynomial) for search in searches))
