"""Whether a field element is zero, and its parity: all that the code asks about one.

The two functions that answer are proved apart. A caller is then run once for each sequence of answers, so
that its branches are on known values, and the specification is given the same answers.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from ..algebra.prover import Goal, Zero, prove, rewrite
from ..algebra.sampling import at_some_point
from ..algebra.terms import Node, Term, from_bits, low, splice, split
from ..backends import Backend, new_processor
from ..errors import Rejected
from ..machine.library import Library
from ..machine.memory import unknown
from ..machine.processor import Processor
from . import field
from .rfc import P

_MOST_QUESTIONS = 12


@cache
def is_congruent(a: Term, b: Term) -> bool:
    """Yes is proved, and no is shown by a sample."""
    if at_some_point([a - b], 0)[0] % P:
        return False
    prove([Zero("two values are the same mod p", a - b, P)])
    return True


class Answers:
    """Those of one run: the ones given, and then 0."""

    def __init__(self, given: Sequence[int]) -> None:
        self._given = given
        self.asked: list[tuple[str, Term, int]] = []

    def _earlier(self, question: str, value: Term) -> int | None:
        same = [value, -value] if question == "is_zero" else [value]
        for other_question, other, answer in self.asked:
            if question == other_question and any(is_congruent(other, each) for each in same):
                return answer
        return None

    def _to_code(self, cpu: Processor, question: str) -> Term:
        value = field.load(cpu, cpu.argument(0))
        if (answer := self._earlier(question, value)) is None:
            if len(self.asked) == _MOST_QUESTIONS:
                raise Rejected("the code does not stop asking")
            answer = [*self._given[len(self.asked) :], 0][0]
            self.asked.append((question, value, answer))
        return splice(answer, unknown("undefined", 56), 8) if question == "is_zero" else answer

    def _to_specification(self, question: str, value: Term) -> int:
        if (answer := self._earlier(question, value)) is None:
            raise Rejected(f"the code's `{question}` is wrong or missing")
        return answer

    def is_zero(self, value: Term) -> int:
        return self._to_specification("is_zero", value)

    def parity(self, value: Term) -> int:
        return self._to_specification("parity", value)

    def summarise(self, cpu: Processor, backend: Backend) -> None:
        for question in "is_zero", "parity":
            cpu.summarise(backend.symbol(question), partial(self._to_code, cpu, question))


def every_path() -> Iterator[Answers]:
    """Use each for a whole run before taking the next, which depends on how many questions were asked."""
    pending: list[list[int]] = [[]]
    while pending:
        given = pending.pop()
        answers = Answers(given)
        yield answers
        pending += [[*given, *[0] * zeros, 1] for zeros in range(len(answers.asked) - len(given))]


def check_zero_test(verdict: Term, number: Sequence[Term]) -> None:
    """The verdict is 1 if every bit of the four words is clear, and 0 if any one is set."""
    words = [word for word in number if isinstance(word, Node)]
    prove(rewrite([Zero("zero is noticed", verdict - 1)], dict.fromkeys(words, 0)))
    bits = [unknown("bit", 1) for _ in range(256)]
    for i in range(256):
        lowest_set_bit_is_i = from_bits([*[0] * i, 1, *bits[i + 1 :]])
        case = dict(zip(words, split(lowest_set_bit_is_i), strict=True))
        prove(rewrite([Zero("nothing else passes for zero", verdict)], case))


def _check_answer(library: Library, symbol: str, check: Callable[[Term, list[Term]], None]) -> None:
    cpu, value = new_processor(library), field.element("a", field.LOOSE)
    canonical: list[Term] = [unknown("canonical") for _ in range(4)]

    def to_words() -> None:
        if field.load(cpu, cpu.argument(1)) is not value:
            raise Rejected(f"{symbol} reduces the wrong number")
        cpu.memory.store_words(cpu.argument(0), canonical)

    cpu.summarise("lb_fe_to_words", to_words)
    cpu.call(symbol, cpu.memory.buffer(split(value)))
    check(cpu.registers[0], canonical)


def check_answers(library: Library, backend: Backend) -> None:
    def is_lowest_bit(answer: Term, words: list[Term]) -> None:
        goal: Goal = Zero("the parity is the lowest bit", answer - low(words[0], 1))
        prove([goal])

    _check_answer(library, backend.symbol("parity"), is_lowest_bit)
    _check_answer(
        library, backend.symbol("is_zero"), lambda answer, words: check_zero_test(low(answer, 8), words)
    )
