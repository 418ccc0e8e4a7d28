"""Follows the ifma back end's vector code from label to label.

At a label the registers hold *items*: points or field elements. Each must be a step of the specification
applied to earlier items, and is then replaced by an arbitrary one. An item remembers how many times it
contains each input, so that the last one can be compared with what the whole function should return.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ..algebra.atoms import Range
from ..algebra.prover import Within, Zero, prove, ranges_of
from ..algebra.terms import Node, Term, Variable, join, split, substitute, variables
from ..errors import Rejected
from ..machine import cuts
from ..machine.processor import RETURN_ADDRESS, Processor
from . import edwards, field, limbs

Place = Sequence[Sequence[tuple[int, int]]]
"""For each value of an item, the first register and the lane of each copy. A value may have none."""

Values = tuple[Term, ...]
Weights = tuple[int, ...]

Steps = Callable[..., Iterable[tuple[Sequence[Term], Weights]]]
"""From the values of some items: what a block may make of them, and how many times that contains each."""


class Item(NamedTuple):
    values: Values
    inputs: Counter[int]


class Found(NamedTuple):
    """An item as the code holds it: the limbs or words of each value, or none."""

    pieces: tuple[Values, ...]

    @property
    def flat(self) -> list[Term]:
        return [piece for pieces in self.pieces for piece in pieces]

    def rewritten(self, replacements: Mapping[Node, Term]) -> "Found":
        new = iter(substitute(self.flat, replacements))
        return Found(tuple(tuple(next(new) for _ in pieces) for pieces in self.pieces))


@cache
def prove_step(found: Found, sources: tuple[Values, ...], steps: Steps) -> tuple[Weights, list[Range]]:
    """Proves that the item is one of the steps. Returns that step's weights, and bounds on the limbs."""
    held = [i for i, pieces in enumerate(found.pieces) if pieces]
    in_words = len(found.pieces[0]) == 4
    values = [join(found.pieces[i], 64 if in_words else limbs.RADIX) for i in held]
    for step, weights in steps(*sources):
        expected = [step[i] for i in held]
        if not (factor := edwards.common_factor(values, expected)) or (len(held) == 1 and factor != 1):
            continue
        goals = edwards.scaled("the step's result", values, expected, factor)
        prove(goals + [Within("the result is tight", value, 0, field.TIGHT) for value in values if in_words])
        return weights, [] if in_words else ranges_of(*found.flat)
    raise Rejected("a block computes no step of the specification")


class Follower:
    def __init__(self, cpu: Processor, steps: Steps) -> None:
        self.cpu, self.steps = cpu, steps
        self._owners: dict[Node, Item] = {}

    def new_item(self, values: Sequence[Term], inputs: Counter[int]) -> None:
        self._owners |= dict.fromkeys(variables(values), Item(tuple(values), inputs))

    def input_words(self, number: int, size: int) -> list[Term]:
        """Makes input `number`, of `size` tight elements."""
        values = [field.element("input", field.TIGHT) for _ in range(size)]
        self.new_item(values, Counter([number]))
        return [word for value in values for word in split(value)]

    def sources(self, found: Found) -> tuple[list[Item], tuple[Values, ...], dict[Node, Term]]:
        """The items that this one is made from, and their values under standard names, with the renaming.

        Blocks that do the same in another lane or turn so become the same terms, and are proved once.
        """
        items = list(
            {id(item): item for v in variables(found.flat) if (item := self._owners.get(v))}.values()
        )
        own = [variable for item in items for variable in variables(item.values)]
        standard = limbs.any_limbs("source", [(variable.least, variable.most) for variable in own])
        renaming = dict[Node, Term](zip(own, standard, strict=True))
        return items, tuple(tuple(substitute(item.values, renaming)) for item in items), renaming

    def explain(self, found: Found, steps: Steps | None = None) -> tuple[Counter[int], list[Range]]:
        """Proves the item. Returns how many times it contains each input, and bounds on its limbs."""
        items, values, renaming = self.sources(found)
        weights, ranges = prove_step(found.rewritten(renaming), values, steps or self.steps)
        return combined(items, weights), ranges

    def follow(self, labels: Mapping[str, Sequence[Place]], end: int = RETURN_ADDRESS) -> None:
        """Runs the entered function to its end, or to that address."""
        places = {self.cpu.library.symbol(label).start: (label, where) for label, where in labels.items()}
        self.cpu.run({*places, end})
        while self.cpu.pc in places:
            label, where = places[self.cpu.pc]
            try:
                for place in where:
                    inputs, bounds = self.explain(self.read(place))
                    self.new_item(self.make_arbitrary(place, limbs.widest([bounds])), inputs)
            except Rejected as reason:
                raise Rejected(f"{reason}, at {label}") from None
            self.cpu.run({*places, end})
        if self.cpu.pc != end:
            raise Rejected(f"the code never reaches {self.cpu.library.locate(end)}")
        if end == RETURN_ADDRESS:
            self.cpu.finish()

    def read(self, place: Place) -> Found:
        def limbs_at(register: int, lane: int) -> Values:
            return tuple(self.cpu.vectors[register + i][lane] for i in range(limbs.LIMBS))

        contents = [[limbs_at(*copy) for copy in value] for value in place]
        for copies in contents:
            for copy in copies[1:]:
                prove(Zero("two copies of a limb agree", a - b) for a, b in zip(copies[0], copy, strict=True))
        return Found(tuple(copies[0] if copies else () for copies in contents))

    def make_arbitrary(self, place: Place, bounds: Sequence[Range]) -> list[Term]:
        """Puts any limbs within the bounds there, and returns their values."""
        ranges, values = iter(bounds), []
        for value in place:
            fresh = [Variable("limb", *(next(ranges) if value else (0, 1))) for _ in range(limbs.LIMBS)]
            values.append(join(fresh, limbs.RADIX))
            for copy in value:
                cuts.write(self.cpu, limbs.lane_element(*copy), fresh)
        return values

    def result(self, address: int, size: int) -> dict[int, int]:
        """Proves the item of `size` tight elements in memory. Returns how often it contains each input."""
        words = (tuple(self.cpu.memory.load_words(address + 32 * i, 4)) for i in range(size))
        return without_zeros(self.explain(Found(tuple(words)))[0])


def without_zeros(inputs: Counter[int]) -> dict[int, int]:
    return {number: count for number, count in inputs.items() if count}


def combined(items: Sequence[Item], weights: Weights) -> Counter[int]:
    total = Counter[int]()
    for item, weight in zip(items, weights, strict=True):
        total.update({number: weight * count for number, count in item.inputs.items()})
    return total
