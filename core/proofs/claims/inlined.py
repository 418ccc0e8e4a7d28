"""Field operations that stand in line in the adx back end's steps.

A local symbol such as step7.fe_square.rsp_32.rdi_0 spans each, and names its contract and its operands. The
span is proved to keep that contract and is then skipped, so a wrong name can only make a proof fail.
"""

import re
from functools import cache, partial
from typing import NamedTuple

from ..algebra.prover import Goal, prove
from ..algebra.terms import number, split
from ..errors import Rejected
from ..machine import cuts
from ..machine.library import Library
from ..machine.memory import require_apart, unknown
from ..machine.processor import STACK_TOP, Processor, undefined_flag
from ..machine.x86 import X86
from ..machine.x86_state import RDI, RSI, RSP
from . import field

_POINTERS = {"rsp": RSP, "rsi": RSI, "rdi": RDI}
_SCRATCH = [cuts.Location("register", i) for i in range(14) if i not in _POINTERS.values()]


class Operation(NamedTuple):
    symbol: str
    contract: field.Contract
    slots: list[tuple[int, int]]
    """The register and the offset of each operand, outputs first."""

    def pointers(self, cpu: Processor) -> list[int]:
        return [number(cpu.registers[register], "an address") + offset for register, offset in self.slots]


@cache
def operations(library: Library) -> list[Operation]:
    found = []
    for symbol in library.symbols:
        if re.match(r"step\d+\.", symbol):
            _, name, *operands = symbol.split(".")
            slots = [(_POINTERS[operand[:3]], int(operand[4:])) for operand in operands]
            found.append(Operation(symbol, field.CONTRACTS[name], slots))
    return found


def check(library: Library, operation: Operation) -> None:
    contract, span, cpu = operation.contract, library.symbol(operation.symbol), X86(library)
    for register in RDI, RSI:
        cpu.registers[register] = cpu.memory.buffer([unknown("memory") for _ in range(16)], writable=True)
    cpu.registers[RSP] = STACK_TOP - 1024
    cpu.move_stack()
    pointers, count = operation.pointers(cpu), len(contract.outputs)
    for pointer, most in zip(pointers[count:], contract.inputs, strict=True):
        cpu.memory.store_words(pointer, split(field.element("input", most)))
    inputs, before = [field.load(cpu, pointer) for pointer in pointers[count:]], cuts.snapshot(cpu)
    cpu.pc = span.start
    cpu.run_to(span.stop)
    outputs = {cuts.Location("memory", pointer + 8 * i) for pointer in pointers[:count] for i in range(4)}
    if {where for where, word in cuts.snapshot(cpu).items() if before.get(where) != word} - {
        *outputs,
        *_SCRATCH,
    }:
        raise Rejected(f"{operation.symbol} touches more than its operands")
    for pointer, value, most in zip(pointers, contract.results(*inputs), contract.outputs, strict=False):
        prove(field.is_element(operation.symbol, cpu.memory.load_words(pointer, 4), value, most))


def check_all(library: Library) -> None:
    for operation in operations(library):
        check(library, operation)


def summarise(cpu: Processor, preconditions: list[Goal]) -> None:
    def shortcut(operation: Operation) -> None:
        pointers = operation.pointers(cpu)
        distinct = dict(zip(operation.slots, pointers, strict=True))
        require_apart(operation.symbol, *((pointer, 32) for pointer in distinct.values()))
        field.follow_contract(cpu, operation.symbol, operation.contract, pointers, preconditions)
        cuts.write(cpu, _SCRATCH, (unknown("register") for _ in _SCRATCH))
        cpu.flags = dict.fromkeys(cpu.FLAGS, undefined_flag)
        cpu.pc = cpu.library.symbol(operation.symbol).stop

    for operation in operations(cpu.library):
        cpu.shortcuts[cpu.library.symbol(operation.symbol).start] = partial(shortcut, operation)
