"""The field kernels on four 64-bit words. A contract is proved once, then stands for its kernel."""

import random
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import permutations
from typing import NamedTuple

from ..algebra.prover import Goal, Within, Zero, prove, rewrite
from ..algebra.sampling import Samples
from ..algebra.terms import Node, Term, Variable, congruent, join, low, number, split, substitute
from ..backends import new_processor
from ..errors import Rejected
from ..machine.library import Library
from ..machine.memory import require_apart, unknown
from ..machine.processor import Processor
from .rfc import A24, P

# The greatest value of each kind of element.
CANONICAL, TIGHT, LOOSE = P - 1, 2**255 + 2**24 - 1, 2**256 - 1


class Contract(NamedTuple):
    """For inputs up to their bounds, the outputs are congruent to the results, and up to theirs."""

    inputs: Sequence[int]
    outputs: Sequence[int]
    results: Callable[..., Sequence[Term]]
    in_place: bool = True


CONTRACTS = {
    "fe_add": Contract((LOOSE, TIGHT), (LOOSE,), lambda a, b: [a + b]),
    "fe_sub": Contract((LOOSE, TIGHT), (LOOSE,), lambda a, b: [a - b]),
    "fe_add_sub": Contract((TIGHT, TIGHT), (LOOSE, LOOSE), lambda a, b: [a + b, a - b], in_place=False),
    "fe_mul": Contract((LOOSE, LOOSE), (TIGHT,), lambda a, b: [a * b]),
    "fe_square": Contract((LOOSE,), (TIGHT,), lambda a: [a * a]),
    "fe_mul_a24_add": Contract((LOOSE, LOOSE), (TIGHT,), lambda a, b: [A24 * a + b]),
    "fe_to_words": Contract((LOOSE,), (CANONICAL,), lambda a: [a]),
}


@cache
def kernels(library: Library) -> dict[str, Contract]:
    """Every symbol that is named as a field kernel."""
    return {
        symbol: contract
        for symbol in sorted(library.symbols)
        for name, contract in CONTRACTS.items()
        if symbol.startswith("lb_") and symbol.endswith(f"_{name}")
    }


def element(name: str, most: int) -> Variable:
    return Variable(name, 0, most)


def is_element(what: str, words: Sequence[Term], value: Term, most: int) -> list[Goal]:
    return [
        Zero(f"{what} is right mod p", join(words) - value, P),
        Within(f"{what} is in bounds", join(words), 0, most),
    ]


def _call(
    library: Library,
    symbol: str,
    inputs: dict[int, Term],
    pointers: Sequence[int],
    targets: int,
    *numbers: int,
) -> list[Term]:
    """Passes the numbered buffers, and returns the words of the first few. Only those may be written."""
    cpu, outputs = new_processor(library), pointers[:targets]
    contents = {i: unknown("output", 256) for i in outputs} | inputs
    buffers = {i: cpu.memory.buffer(split(value), writable=i in outputs) for i, value in contents.items()}
    cpu.call(symbol, *(buffers[i] for i in pointers), *numbers)
    return [word for i in outputs for word in cpu.memory.load_words(buffers[i], 4)]


def _outputs(
    library: Library, symbol: str, contract: Contract, *numbers: int
) -> tuple[list[Variable], list[Term]]:
    """Inputs and output words, after checking that buffers which coincide give the very same terms."""
    values = [element(name, most) for name, most in zip("ab", contract.inputs, strict=False)]
    count, apart = len(contract.outputs), range(len(values))
    spare = range(len(values), len(values) + count)
    words = _call(library, symbol, dict(enumerate(values)), [*spare, *apart], count, *numbers)
    for sources in {tuple(apart), (0,) * len(values)}:
        expected = substitute(words, {value: values[i] for value, i in zip(values, sources, strict=True)})
        for targets in permutations({*spare, *(sources if contract.in_place else ())}, count):
            inputs: dict[int, Term] = {i: values[i] for i in sources}
            if _call(library, symbol, inputs, [*targets, *sources], count, *numbers) != expected:
                raise Rejected("the result changes when buffers coincide")
    return values, words


def check_kernel(library: Library, symbol: str) -> None:
    contract = kernels(library)[symbol]
    values, words = _outputs(library, symbol, contract)
    goals = []
    for i, (value, most) in enumerate(zip(contract.results(*values), contract.outputs, strict=True)):
        goals += is_element("the result", words[4 * i : 4 * i + 4], value, most)
    prove(_past_middle_product(goals, *values) if "karatsuba" in symbol else goals)


def _past_middle_product(goals: Sequence[Goal], a: Variable, b: Variable) -> list[Goal]:
    """Karatsuba's middle term is a0 b1 + a1 b0 in halves. Linear bounds cannot show that it is positive."""
    x, y = split(a), split(b)
    middle = sum(x[i] * y[j] << 64 * (i + j - 2) for i in range(4) for j in range(4) if (i < 2) != (j < 2))
    generator = random.Random(0)
    inputs: list[dict[Node, Term]] = [
        {v: 2**256 - generator.getrandbits(255 + i % 2) for v in (a, b)} for i in range(24)
    ]
    samples = Samples([goal.term for goal in goals], inputs)
    values = [number(substitute([middle], sample)[0]) for sample in inputs]
    words = [samples.equal_to([v >> 64 * i for v in values], "the middle product")[-1] for i in range(5)]
    # Both sides are in [0, 2^320), so congruent means equal.
    prove(
        [
            Zero("the middle product is right", join(words) - middle, 2**320),
            Within("it fits", middle, 0, 2**320 - 1),
        ]
    )
    return rewrite(goals, dict(zip(words, split(middle, 5), strict=True)))


def check_select(library: Library) -> None:
    for bit in 0, 1:
        values, words = _outputs(library, "lb_fe_select", Contract((LOOSE, LOOSE), (LOOSE,), list), bit)
        prove([Zero("the chosen element is copied", join(words) - values[bit])])


def follow_contract(
    cpu: Processor, symbol: str, contract: Contract, pointers: Sequence[int], preconditions: list[Goal]
) -> None:
    """Writes what the contract promises. What it asks of the caller's values is added to the list."""
    inputs = [load(cpu, pointer) for pointer in pointers[len(contract.outputs) :]]
    for value, most in zip(inputs, contract.inputs, strict=True):
        preconditions.append(Within(f"an input of {symbol} is in bounds", value, 0, most))
    for i, (value, most) in enumerate(zip(contract.results(*inputs), contract.outputs, strict=True)):
        cpu.memory.store_words(pointers[i], split(congruent(value, P, 0, most, cpu.pc, i, *inputs)))


def summarise_kernels(cpu: Processor, preconditions: list[Goal]) -> None:
    """Makes calls of kernels follow their contracts."""

    def summary(symbol: str, contract: Contract) -> None:
        count = len(contract.outputs)
        pointers = [cpu.argument(i) for i in range(count + len(contract.inputs))]
        for i, target in enumerate(pointers[:count]):
            for j, other in enumerate(pointers):
                if i != j and not (target == other and j >= count and contract.in_place):
                    require_apart(symbol, (target, 32), (other, 32))
        follow_contract(cpu, symbol, contract, pointers, preconditions)

    for symbol, contract in kernels(cpu.library).items():
        cpu.summarise(symbol, partial(summary, symbol, contract))


def load(cpu: Processor, address: int) -> Term:
    return whole(cpu.memory.load_words(address, 4))


def load_all(cpu: Processor, address: int, count: int) -> list[Term]:
    return [load(cpu, address + 32 * i) for i in range(count)]


def words_of(elements: Iterable[Term]) -> list[Term]:
    return [word for value in elements for word in split(value)]


def whole(words: Sequence[Term]) -> Term:
    """join(words), but the number itself if they are its four words."""
    source = words[0].args[0] if isinstance(words[0], Node) and words[0].op == "low" else 0
    return source if low(source, 256) is source and split(source) == list(words) else join(words)
