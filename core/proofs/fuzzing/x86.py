"""Compares the x86-64 model, and the information flow that the constant-time check assumes, with this CPU."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import iced_x86 as iced

from ..errors import Rejected
from ..machine import x86_flow
from ..machine.library import Library
from ..machine.memory import WORD
from ..machine.x86 import X86
from ..machine.x86_decoding import Address, Immediate, Instruction, Register, decode, names
from ..machine.x86_state import HANDLERS, RBP, RCX, RDI, RSI, RSP
from .trial import FLAGS, MASKS, REGISTERS, VECTORS, WINDOW, Harness, Trial

_FLAG_BITS = {"c": 0, "z": 6, "s": 7, "o": 11}
_ICED_FLAG_BITS = 11, 7, 6, 4, 0, 2
_ARITHMETIC_FLAGS = sum(1 << bit for bit in _ICED_FLAG_BITS)
_FEATURES = names(iced.CpuidFeature)
_ALWAYS_THERE = {
    "intel8086",
    "intel186",
    "intel286",
    "intel386",
    "intel486",
    "x64",
    "multibytenop",
    "cet_ibt",
}
_MIDDLE = 256


def _cpu_flags() -> set[str]:
    line = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("flags"))
    return {*line.split(), *_ALWAYS_THERE}


def _form(instruction: Instruction) -> object:
    """The encoding, with any small immediate and which registers coincide."""
    source = instruction.source
    small = [op.value for op in instruction.operands if isinstance(op, Immediate) and op.value < 256]
    kinds = [(type(op), instruction.operands.index(op)) for op in instruction.operands]
    return source.code, *small, *kinds, source.has_op_mask, source.zeroing_masking, source.is_broadcast


def _trial(harness: Harness, instruction: Instruction, generator: random.Random) -> Trial:
    """An arbitrary state, but for what has to point into the window or at the branch target."""
    trial, source = Trial.arbitrary(generator), instruction.source.copy()
    words, middle = trial.words, harness.window + _MIDDLE
    words[FLAGS] = generator.getrandbits(12) & _ARITHMETIC_FLAGS
    if source.is_stack_instruction or instruction.mnemonic == "leave":
        words[REGISTERS + (RBP if instruction.mnemonic == "leave" else RSP)] = middle
    if source.is_string_instruction:
        for index, value in (RCX, generator.randrange(9)), (RDI, middle), (RSI, harness.window):
            words[REGISTERS + index] = value
    source.segment_prefix = iced.Register.NONE  # the stack protector's word is read like any other
    for operand in instruction.operands:
        if isinstance(operand, Address) and source.is_ip_rel_memory_operand:
            source.memory_displacement = middle
        elif isinstance(operand, Address) and instruction.mnemonic != "lea":
            offset = 0
            if operand.index is not None:
                words[REGISTERS + operand.index] = generator.randrange(100)
                offset = words[REGISTERS + operand.index] * (operand.scale + (operand.base == operand.index))
            if operand.base is None or operand.base == operand.index:
                source.memory_displacement, source.memory_displ_size = middle - offset, 8
            else:
                words[REGISTERS + operand.base] = middle - offset - operand.displacement & WORD
    if source.flow_control != iced.FlowControl.NEXT:
        words[_MIDDLE // 8] = harness.branch_target
        if source.op_count and source.op0_kind == iced.OpKind.NEAR_BRANCH64:
            source.near_branch64 = harness.branch_target
        elif source.op_count and isinstance(target := instruction.operands[0], Register):
            words[REGISTERS + target.index] = harness.branch_target
    encoder = iced.Encoder(64)
    encoder.encode(source, harness.slot)
    trial.code = encoder.take_buffer().ljust(16, b"\x90")
    return trial


def _bit_masks(flow_bits: int, in_memory: int) -> list[int]:
    """For each word of a trial, the bits that a set of x86_flow.py names, with some bytes of memory."""
    by_byte = [0] * (FLAGS + 1)
    parts = (REGISTERS, 0, 16), (VECTORS, x86_flow.VECTORS, 256), (MASKS, x86_flow.MASKS, 8)
    for first, position, count in parts:
        by_byte[first : first + count] = (flow_bits >> position & (1 << 8 * count) - 1).to_bytes(
            count, "little"
        )
    by_byte[WINDOW:VECTORS] = ((1 << in_memory) - 1 << _MIDDLE).to_bytes(VECTORS, "little")
    masks = [sum(0xFF << 8 * i for i in range(8) if bits >> i & 1) if bits else 0 for bits in by_byte]
    masks[FLAGS] = sum(
        1 << bit for i, bit in enumerate(_ICED_FLAG_BITS) if flow_bits >> x86_flow.FLAGS + i & 1
    )
    return masks


def _check_flow(
    harness: Harness, instruction: Instruction, trials: Sequence[Trial], vector_bits: int
) -> None:
    """Nothing changes but what is said to be written, and that depends only on what is said to be read."""
    flow = x86_flow.flow(instruction)
    size = flow.memory.bits // 8 if flow.memory else 0
    undefined = instruction.source.rflags_undefined << x86_flow.FLAGS
    read, written = _bit_masks(flow.reads, size * flow.loads), _bit_masks(flow.writes, size * flow.stores)
    defined = _bit_masks(flow.writes & ~undefined, size * flow.stores)
    for i in range(VECTORS, REGISTERS):
        defined[i] *= (i - VECTORS) % 8 < vector_bits // 64
    twins = [
        Trial(
            [a & mask | b & ~mask for a, b, mask in zip(one.words, other.words, read, strict=False)] + [0],
            one.code,
        )
        for one, other in zip(trials, reversed(trials), strict=True)
    ]
    results = harness.run([*trials, *twins])
    for trial, result, twin in zip(trials, results, results[len(trials) :], strict=False):
        result[FLAGS] &= _ARITHMETIC_FLAGS
        for before, after, other, changing, fixed in zip(
            trial.words, result, twin, written, defined, strict=False
        ):
            if (before ^ after) & ~changing or (after ^ other) & fixed:
                raise Rejected(f"`{instruction.source}` moves information in a way that was not expected")


def fuzz(encodings: Iterable[bytes], folder: Path, trials_each: int) -> tuple[int, list[str]]:
    """Returns how many forms agreed with the CPU, and those that it cannot run."""
    flags, generator = _cpu_flags(), random.Random(0)
    vector_bits = 512 if "avx512bw" in flags else 256 if "avx" in flags else 128
    harness = Harness("x64", ["cc", f"-DVECTOR_BITS={vector_bits}"], [], folder)
    forms = {
        _form(instruction): instruction for data in sorted(encodings) for instruction in [decode(data, 0)]
    }
    missing = []
    for instruction in forms.values():
        if (
            not {_FEATURES[f].replace("avx512_", "avx512") for f in instruction.source.cpuid_features()}
            <= flags
        ):
            missing.append(str(instruction.source))
            continue
        trials = [_trial(harness, instruction, generator) for _ in range(trials_each)]
        if instruction.mnemonic in HANDLERS:
            for trial, real in zip(trials, harness.run(trials), strict=True):
                cpu = X86(Library.empty("x64"))
                harness.load(cpu, trial, _FLAG_BITS)
                cpu.execute(decode(trial.code, harness.slot))
                if not harness.agrees(cpu, real, _FLAG_BITS, vector_bits):
                    raise Rejected(f"the model of `{instruction.source}` differs from the CPU")
        if (
            instruction.mnemonic not in x86_flow.IMPLIED_MEMORY
            and instruction.source.flow_control == iced.FlowControl.NEXT
        ):
            _check_flow(harness, instruction, trials[:8], vector_bits)
    return len(forms) - len(missing), missing
