"""Shows that the code's timing does not depend on secrets, and that none is left behind.

A whole call is run without knowing any input byte, so one run covers every input of that length, on any host.
"""

from collections.abc import Sequence

from ..backends import Backend
from ..errors import Rejected
from ..machine.library import Library
from ..machine.processor import STACK_TOP
from .arm64 import Arm64Shadow
from .x86 import X86Shadow

# After the 32 or 64 bytes hashed first, these reach each case of SHA-512's padding, and a run of blocks.
MESSAGE_LENGTHS = 0, 56, 88, 700

CALLS: dict[str, Sequence[Sequence[int]]] = {
    "lb_x25519_public_key": [(32, 32)],
    "lb_x25519": [(32, 32, 32)],
    "lb_ed25519_key_from_seed": [(96, 32)],
    "lb_ed25519_sign": [(64, 96, length) for length in MESSAGE_LENGTHS],
}
"""The sizes of each function's buffers. Every byte of them counts as secret."""


def _check_call(library: Library, backend: Backend, symbol: str, buffers: Sequence[int]) -> None:
    cpu = X86Shadow(library) if library.architecture == "x64" else Arm64Shadow(library)
    backend.choose(cpu)
    length = buffers[2:] if symbol == "lb_ed25519_sign" else ()
    cpu.call(symbol, *map(cpu.secret_buffer, buffers), *length)
    if left := [address for address in cpu.secret_addresses() if address > STACK_TOP - (1 << 32)]:
        raise Rejected(f"{len(left)} secret bytes stay on the stack, {STACK_TOP - min(left)} bytes down")
    if registers := cpu.secret_registers() - ({"rax", "x0"} if symbol == "lb_x25519" else set()):
        raise Rejected(f"a secret stays in {min(registers)} after {symbol}")


def check(library: Library, backend: Backend, symbol: str) -> None:
    for buffers in CALLS[symbol]:
        _check_call(library, backend, symbol, buffers)
