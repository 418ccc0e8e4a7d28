"""Ways to plant a fault in a library's machine code."""

import re

from core.proofs.machine.x86_decoding import decode
from core.proofs.mutation.mutants import instructions, padded

WRONG = "cannot show|no step of the specification|no word holds|is wrong"


def find(library, symbol, pattern, which=0):
    return [i for i in instructions(library, symbol) if re.match(pattern, i.text)][which]


def overwritten(library, instruction, code):
    assert len(code) <= len(instruction.data)
    return library.patched(instruction.address, padded(library.architecture, code, len(instruction.data)))


def flipped(library, address, bits):
    return library.patched(address, bytes([library.read(address, 1)[0] ^ bits]))


def with_immediate_changed(library, instruction, bits=1):
    return flipped(library, instruction.address + len(instruction.data) - 1, bits)


def with_constants(library, symbol, is_wanted, change):
    """Changes those vectors among the function's constants that are wanted."""
    patched = library
    for source in (decode(i.data, i.address).source for i in instructions(library, symbol)):
        if source.is_ip_rel_memory_operand:
            address = source.memory_displacement
            words = [int.from_bytes(library.read(address + 8 * i, 8), "little") for i in range(8)]
            if is_wanted(words):
                patched = patched.patched(address, b"".join(w.to_bytes(8, "little") for w in change(words)))
    assert patched.image != library.image
    return patched


def calls(library, symbol, callee):
    pattern = re.compile(rf"call 0*{library.symbol(callee).start:x}h$", re.IGNORECASE)
    return [i for i in instructions(library, symbol) if pattern.match(i.text)]


def redirected(library, call, callee):
    """For x86-64."""
    distance = library.symbol(callee).start - call.address - len(call.data)
    return library.patched(call.address + 1, distance.to_bytes(4, "little", signed=True))
