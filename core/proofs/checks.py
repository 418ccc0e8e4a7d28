"""The list of everything that is checked in a library."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

from . import constant_time
from .backends import ADX, ARM64, IFMA, KARATSUBA, PORTABLE, X86_64, Backend
from .claims import (
    decoding,
    edwards,
    field,
    ifma,
    ifma_sum,
    inlined,
    inversion,
    keys,
    multiples,
    questions,
    scalars,
    table,
    x25519,
)
from .machine.library import Library

_SCALAR_BACKENDS = {"x64": (X86_64, ADX), "AArch64": (ARM64, KARATSUBA)}
_VECTOR_BACKENDS: dict[str, tuple[Backend, ...]] = {"x64": (IFMA,), "AArch64": ()}

_IN_ASSEMBLY = {
    "X25519 is RFC 7748's function": x25519.check_shared_secret,
    "the X25519 public key": keys.check_x25519_public_key,
    "the Ed25519 key, given its hash": keys.check_ed25519_key,
    "the Ed25519 signature, given its hashes": keys.check_signature,
    "point decoding": decoding.check_decoding,
    "the zero test and the parity": questions.check_answers,
}
_SCALAR = {
    "Edwards addition and doubling": edwards.check_formulas,
    "the comb": multiples.check_comb,
    "the sum of multiples, for all digits": multiples.check_sum_of_multiples,
    "the square root's power": decoding.check_root_powers,
}


class Check(NamedTuple):
    name: str
    run: Callable[[Library], None]


def checks(library: Library) -> Iterator[Check]:
    """The slowest come first. Kernels are listed from the symbols, so none is relied on unproved."""
    scalar, vector = _SCALAR_BACKENDS[library.architecture], _VECTOR_BACKENDS[library.architecture]
    listed = {each.symbol("backend") for each in (PORTABLE, *scalar, *vector)}
    if (
        unlisted := {name for name in library.symbols if re.fullmatch(r"lb_(?!chosen_)\w+_backend", name)}
        - listed
    ):
        raise LookupError(f"{min(unlisted)} would go unproved: list its back end in {__file__}")
    if vector:
        yield Check("ifma: the comb", ifma.check_comb)
        yield Check("ifma: the sum of multiples, for all digits", ifma_sum.check_sum_of_multiples)
        yield Check("ifma: the square root's power", ifma.check_root_powers)
    for backend in PORTABLE, *scalar, *vector:
        for symbol in constant_time.CALLS:
            run = partial(constant_time.check, backend=backend, symbol=symbol)
            yield Check(f"{backend.name}: {symbol} takes constant time and leaves no secret", run)
    for claims, backends in (_IN_ASSEMBLY, vector + scalar), (_SCALAR, scalar):
        for (name, check), backend in product(claims.items(), backends):
            yield Check(f"{backend.name}: {name}", partial(check, backend=backend))
    if inlined.operations(library):
        yield Check("the field operations that stand in line", inlined.check_all)
    for symbol in inversion.symbols(library):
        yield Check(symbol, partial(inversion.check_inversion, symbol=symbol))
    for symbol in field.kernels(library):
        yield Check(symbol, partial(field.check_kernel, symbol=symbol))
    yield Check("lb_fe_select", field.check_select)
    for symbol in table.lookups(library):
        yield Check(symbol, partial(table.check_lookup, symbol=symbol))
    yield Check("lb_scalar_reduce", scalars.check_reduce)
    yield Check("lb_scalar_multiply_add", scalars.check_multiply_add)
    yield Check("the comb table and the curve's constants", table.check_constants)
