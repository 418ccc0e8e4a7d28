"""The X25519 public key, and Ed25519's key and signature, from bytes to bytes.

Each public function is run whole. The comb, the inversion and the arithmetic follow their contracts, and
SHA-512 gives arbitrary bytes, so what is hashed is compared with the RFC's as well.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..algebra.prover import Goal, Within, Zero, prove
from ..algebra.terms import Term, from_bits, join, split
from ..backends import Backend, new_processor
from ..errors import Rejected
from ..machine.library import Library
from ..machine.memory import require_apart, unknown
from . import edwards, field, inversion, questions, rfc, scalars, table
from .multiples import POINT_BYTES
from .rfc import L, Point


class _Hash(NamedTuple):
    head: list[Term]
    message: Term
    length: Term
    digest: list[Term]
    """Its bits."""


def _bits(name: str, count: int) -> list[Term]:
    return [unknown(name, 1) for _ in range(count)]


def _words(bits: Sequence[Term]) -> list[Term]:
    return split(from_bits(bits), len(bits) // 64)


def _clamped(bits: list[Term]) -> Term:
    return join(_words(rfc.decode_scalar(bits[:256])))


def _same(what: str, found: Sequence[Term], expected: Sequence[Term]) -> list[Goal]:
    if len(found) != len(expected):
        raise Rejected(f"{what} is wrong")
    return [Zero(f"{what} is right", a - b) for a, b in zip(found, expected, strict=True)]


class _Call:
    def __init__(self, library: Library, backend: Backend, answers: questions.Answers) -> None:
        self.cpu, self.goals, self.answers = new_processor(library), list[Goal](), answers
        self._hashes: list[_Hash] = []
        self._multiples: list[tuple[Term, Point]] = []
        self._compression = library.symbol(backend.symbol("sha512_blocks")).start
        backend.choose(self.cpu)
        field.summarise_kernels(self.cpu, self.goals)
        scalars.summarise(self.cpu)
        answers.summarise(self.cpu, backend)
        self._inversions = inversion.summarise(self.cpu)
        self.cpu.summarise(backend.symbol("comb"), self._comb)
        self.cpu.summarise("lb_sha512", self._sha512)

    def _comb(self) -> None:
        out, digits = self.cpu.argument(0), self.cpu.argument(1)
        require_apart("the comb", (out, POINT_BYTES), (digits, 40))
        value, point = join(self.cpu.memory.load_words(digits, 5)), edwards.any_point(field.TIGHT)
        self.goals.append(Within("the comb reads all of its digits", value, 0, 2**table.BITS - 1))
        self._multiples.append((value - table.OFFSET, point))
        self.cpu.memory.store_words(out, field.words_of(point))

    def _sha512(self) -> None:
        compression, out, head, head_count = map(self.cpu.argument, range(4))
        if compression != self._compression or head_count not in (1, 2):
            raise Rejected("lb_sha512 is misused")
        message, length = (self.cpu.registers[i] for i in self.cpu.ARGUMENTS[4:6])
        words = self.cpu.memory.load_words(head, 4 * head_count)
        self._hashes.append(_Hash(words, message, length, _bits("digest", 512)))
        self.cpu.memory.store_words(out, _words(self._hashes[-1].digest))

    def run(self, symbol: str, output_words: int, *arguments: list[Term] | Term) -> list[Term]:
        """A list is passed as a buffer. Returns the output."""
        memory = self.cpu.memory
        out = memory.buffer([unknown("output") for _ in range(output_words)], writable=True)
        self.cpu.call(symbol, out, *(memory.buffer(a) if isinstance(a, list) else a for a in arguments))
        return memory.load_words(out, output_words)

    def next_hash(self, head: Sequence[Term], message: Term = 0, length: Term = 0) -> list[Term]:
        """The bits of SHA-512(head || message)."""
        if not self._hashes:
            raise Rejected("a hash is missing")
        found = self._hashes.pop(0)
        self.goals += _same(
            "what is hashed", [*found.head, found.message, found.length], [*head, message, length]
        )
        return found.digest

    def base_times(self, scalar: Term) -> Point:
        if len(self._multiples) != 1:
            raise Rejected("the comb is not run exactly once")
        ((found, point),) = self._multiples
        self.goals.append(Zero("the multiple of the base point is right", found - scalar, L))
        return point

    def inverse_of(self, value: Term) -> Term:
        if len(self._inversions) != 1:
            raise Rejected("there is not exactly one inversion")
        ((inverted, inverse),) = self._inversions
        self.goals += field.is_element("the inverted number", inverted, value, field.CANONICAL)
        return inverse

    def require_encoding(self, words: Sequence[Term], point: Point) -> None:
        """RFC 8032 section 5.1.2."""
        inverse = self.inverse_of(point.z)
        y = join(words) - (self.answers.parity(point.x * inverse) << 255)
        self.goals += field.is_element("the encoded y", [y], point.y * inverse, field.CANONICAL)


def check_x25519_public_key(library: Library, backend: Backend) -> None:
    """u = (1 + y) / (1 - y) of [k]B: RFC 7748 sections 4.1 and 6.1."""
    for answers in questions.every_path():
        call, key = _Call(library, backend, answers), _bits("key", 256)
        u = call.run("lb_x25519_public_key", 4, _words(key))
        _, y, z, _ = call.base_times(_clamped(key))
        inverse = call.inverse_of(z - y)
        prove(call.goals + field.is_element("the public key", u, (z + y) * inverse, field.CANONICAL))


def check_ed25519_key(library: Library, backend: Backend) -> None:
    """RFC 8032 section 5.1.5. The key holds the seed's hash, and then the public key."""
    for answers in questions.every_path():
        call, seed = _Call(library, backend, answers), split(unknown("seed", 256))
        key = call.run("lb_ed25519_key_from_seed", 12, seed)
        digest = call.next_hash(seed)
        call.require_encoding(key[8:], call.base_times(_clamped(digest)))
        prove(call.goals + _same("the key's secret", key[:8], _words(digest)))


def check_signature(library: Library, backend: Backend) -> None:
    """RFC 8032 section 5.1.6, for any message of any length."""
    for answers in questions.every_path():
        call, secret, public_key = _Call(library, backend, answers), _bits("h", 512), split(unknown("A", 256))
        message, length = unknown("message"), unknown("length")
        signature = call.run("lb_ed25519_sign", 8, _words(secret) + public_key, message, length)
        r = join(_words(call.next_hash(_words(secret[256:]), message, length)))
        call.require_encoding(signature[:4], call.base_times(r))
        k = join(_words(call.next_hash(signature[:4] + public_key, message, length)))
        s = join(signature[4:])
        prove(
            [*call.goals, Zero("S is right", s - r - k * _clamped(secret), L), Within("S < L", s, 0, L - 1)]
        )
