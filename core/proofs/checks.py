"""The list of everything that is checked in a library."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from . import constant_time
from .backends import ADX, ARM64, IFMA, KARATSUBA, PORTABLE, X86_64
from .claims import edwards, field, ifma, inversion, scalars, table, x25519
from .machine.library import Library

_SCALAR_BACKENDS = {"x64": (X86_64, ADX), "AArch64": (ARM64, KARATSUBA)}


class Check(NamedTuple):
    name: str
    run: Callable[[Library], None]


def checks(library: Library) -> Iterator[Check]:
    """The slowest come first. Kernels are listed from the symbols, so none is relied on unproved."""
    if library.architecture == "x64":
        yield Check("ifma: X25519 is RFC 7748's function", partial(x25519.check_shared_secret, backend=IFMA))
        yield Check("lb_ifma_comb", ifma.check_comb)
        yield Check("lb_ifma_sum_of_multiples_vartime", ifma.check_sum_of_multiples)
        yield Check("lb_ifma_root_powers", ifma.check_root_powers)
        for backend in PORTABLE, X86_64, ADX, IFMA:
            for symbol in constant_time.CALLS:
                run = partial(constant_time.check, backend=backend, symbol=symbol)
                yield Check(f"{backend.name}: {symbol} takes constant time and leaves no secret", run)
    for backend in _SCALAR_BACKENDS[library.architecture]:
        yield Check(
            f"{backend.name}: X25519 is RFC 7748's function",
            partial(x25519.check_shared_secret, backend=backend),
        )
        yield Check(
            f"{backend.name}: Edwards addition and doubling", partial(edwards.check_formulas, backend=backend)
        )
    for symbol in inversion.symbols(library):
        yield Check(symbol, partial(inversion.check_inversion, symbol=symbol))
    for symbol in field.kernels(library):
        yield Check(symbol, partial(field.check_kernel, symbol=symbol))
    yield Check("lb_fe_select", field.check_select)
    yield Check("lb_fe_lookup", table.check_lookup)
    yield Check("lb_scalar_reduce", scalars.check_reduce)
    yield Check("lb_scalar_multiply_add", scalars.check_multiply_add)
    yield Check("the comb table and the curve's constants", table.check_constants)
