"""Memory that holds terms, in words. Every access must lie inside one buffer that the caller handed over."""

from collections.abc import Sequence
from itertools import pairwise

from ..algebra.terms import Term, Variable, low, splice
from ..errors import Rejected
from .library import Library

WORD = (1 << 64) - 1
_BUFFERS, _SPACING = 0x61C5_8E4B_D700, 0x1B_6D80


def unknown(name: str, bits: int = 64) -> Variable:
    return Variable(name, 0, (1 << bits) - 1)


def require_apart(symbol: str, *buffers: tuple[int, int]) -> None:
    """Each is an address and a size. A function that was proved on separate buffers must get such."""
    for (start, size), (following, _) in pairwise(sorted(buffers)):
        if start + size > following:
            raise Rejected(f"the buffers of {symbol} overlap")


def replace_bits(word: Term, position: int, width: int, value: Term, word_width: int = 64) -> Term:
    end = position + width
    upper = splice(value, word >> end, width) if end < word_width else value
    return splice(low(word, position), upper, position) if position else upper


class Memory:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.words: dict[int, Term] = {}
        self.stack = range(0)
        """The part of the stack that the running code may use."""
        self.writable: list[range] = []
        self.readable: list[range] = []

    def buffer(self, words: Sequence[Term], writable: bool = False, alignment: int = 8) -> int:
        """Places the words far from everything else, no better aligned than asked. Returns their address."""
        address = _BUFFERS + len(self.readable) * _SPACING + alignment
        self.place(address, words, writable)
        return address

    def place(self, address: int, words: Sequence[Term], writable: bool = False) -> None:
        span = range(address, address + 8 * len(words))
        self.readable.append(span)
        if writable:
            self.writable.append(span)
        self.words.update(zip(span[::8], words, strict=True))

    def check(self, address: int, size: int, writing: bool) -> None:
        for span in self.stack, *(self.writable if writing else self.readable):
            if span.start <= address and address + size <= span.stop:
                return
        if writing or not self.library.is_constant(address, size):
            raise Rejected(f"a {'write' if writing else 'read'} of {size} bytes is out of bounds")

    def unwritten(self) -> Term:
        return unknown("memory")

    def _word(self, address: int) -> Term:
        if address not in self.words:
            if self.library.is_constant(address, 1):
                return int.from_bytes(self.library.read(address, 8), "little")
            self.words[address] = self.unwritten()
        return self.words[address]

    def load(self, address: int, size: int = 8) -> Term:
        """Reads at most 8 bytes."""
        self.check(address, size, writing=False)
        offset = address % 8
        value = self._word(address - offset) >> 8 * offset
        if offset + size > 8:
            value = splice(value, self._word(address - offset + 8), 64 - 8 * offset)
        return low(value, 8 * size)

    def store(self, address: int, value: Term, size: int = 8) -> None:
        self.check(address, size, writing=True)
        offset = address % 8
        if offset == 0 and size == 8:
            self.words[address] = value
            return
        fits = min(size, 8 - offset)
        word = self._word(address - offset)
        self.words[address - offset] = replace_bits(word, 8 * offset, 8 * fits, low(value, 8 * fits))
        if fits < size:
            self.store(address + fits, value >> 8 * fits, size - fits)

    def load_words(self, address: int, count: int) -> list[Term]:
        return [self.load(address + 8 * i) for i in range(count)]

    def store_words(self, address: int, words: Sequence[Term]) -> None:
        for i, word in enumerate(words):
            self.store(address + 8 * i, word)
