"""Finds the nodes that hold given values, on samples. Only a search: a wrong find fails its proof."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..errors import Rejected
from .terms import OPERATIONS, Node, Term, number, rebuild, variables

Signature = tuple[Term, ...]


def at_some_point(roots: Sequence[Term], seed: int) -> list[int]:
    """The values for one arbitrary choice of the variables."""
    generator = random.Random(seed)
    sample: dict[Node, Term] = {v: generator.randint(v.least, v.most) for v in variables(roots)}
    values = rebuild(roots, sample, OPERATIONS | {"congruent": lambda value, modulus, *_: value % modulus})
    return [root if isinstance(root, int) else number(values[root]) for root in roots]


class Samples:
    def __init__(self, roots: Sequence[Term], inputs: Sequence[Mapping[Node, Term]]) -> None:
        runs = [rebuild(roots, sample) for sample in inputs]
        self._words: defaultdict[Signature, list[Node]] = defaultdict(list)
        for node in runs[0]:
            if node.width is not None and node.width <= 64:
                self._words[tuple(run[node] for run in runs)].append(node)

    def all_equal_to(self, values: Sequence[int]) -> list[Node]:
        """The words that are each sample's value modulo 2^64, oldest first."""
        return self._words.get(tuple(value % 2**64 for value in values), [])

    def equal_to(self, values: Sequence[int], what: str) -> list[Node]:
        if not (found := self.all_equal_to(values)):
            raise Rejected(f"no word holds {what}")
        return found

    def first_congruent_to(self, values: Sequence[int], modulus: int, what: str) -> Node:
        for signature, nodes in self._words.items():
            if all(
                isinstance(a, int) and (a - b) % modulus == 0 for a, b in zip(signature, values, strict=True)
            ):
                return nodes[0]
        raise Rejected(f"no word holds {what}")
