"""Compares the Arm64 model with qemu, or with the CPU on an Arm64 host."""

import platform
import random
import re
from collections.abc import Iterable
from pathlib import Path

from ..errors import Rejected
from ..machine.arm64 import Arm64
from ..machine.arm64_state import LINK, Instruction, decode, general_index, immediate
from ..machine.library import Library
from .trial import FLAGS, REGISTERS, Harness, Trial

COMPILER, EMULATOR = (
    (["cc"], []) if platform.machine() == "aarch64" else (["aarch64-linux-gnu-gcc"], ["qemu-aarch64"])
)
_FLAG_BITS = {"n": 31, "z": 30, "c": 29, "v": 28}
_NOP = bytes.fromhex("1f2003d5")
# The lowest bit and the width of each direct branch's offset.
_OFFSETS = {r"bl?": (0, 26), r"b\..*|cbn?z": (5, 19), r"tbn?z": (5, 14)}


class _AnyStack(Arm64):
    def move_stack(self) -> None:
        """Here the stack is the harness's window."""


def _form(instruction: Instruction) -> str:
    """The text, without offsets, addresses or moved constants, and with registers renumbered."""
    text, seen = str(instruction), dict[str, int]()
    if re.match(r"b|cb|tb|ld|st|adr|mov", text) and not text.startswith(("bf", "bic")):
        text = re.sub(r"(?<!lsl )#(-?)\w+", r"#\1", text)
    return re.sub(
        r"\b([xwvdq])(\d+)", lambda match: f"{match[1]}{seen.setdefault(match[2], len(seen))}", text
    )


def _trial(harness: Harness, instruction: Instruction, generator: random.Random) -> Trial:
    """An arbitrary state, but for what has to point into the window or at the branch target."""
    trial, code = Trial.arbitrary(generator), int.from_bytes(instruction.data, "little")

    def put(register: str, value: int) -> None:
        trial.words[REGISTERS + (general_index(register) or 0)] = value % 2**64

    trial.words[FLAGS] = generator.getrandbits(4) << 28
    for operand in instruction.operands:
        if operand.startswith("["):
            base, *offset = operand.strip("[]!").split(", ")
            distance = immediate(offset[0]) if offset and offset[0].startswith("#") else 0
            if offset and not offset[0].startswith("#"):
                put(offset[0], generator.randrange(8))
            put(base, harness.window + 256 - (distance & -16))
    if instruction.mnemonic in ("ret", "br", "blr"):
        put(instruction.operands[0] if instruction.operands else f"x{LINK}", harness.branch_target)
    for pattern, (position, width) in _OFFSETS.items():
        if re.fullmatch(pattern, instruction.mnemonic):
            code = (
                code & ~((1 << width) - 1 << position)
                | (harness.branch_target - harness.slot) // 4 << position
            )
    trial.code = code.to_bytes(4, "little") + 3 * _NOP
    return trial


def fuzz(encodings: Iterable[bytes], folder: Path, trials_each: int) -> tuple[int, list[str]]:
    """Returns how many forms agreed, and those that could not be run: none."""
    harness, generator = Harness("AArch64", COMPILER, EMULATOR, folder), random.Random(0)
    forms = {
        _form(instruction): instruction for data in sorted(encodings) for instruction in [decode(data, 0)]
    }
    trials = [
        _trial(harness, instruction, generator) for instruction in forms.values() for _ in range(trials_each)
    ]
    for trial, real in zip(trials, harness.run(trials), strict=True):
        cpu = _AnyStack(Library.empty("AArch64"))
        harness.load(cpu, trial, _FLAG_BITS)
        cpu.execute(decode(trial.code[:4], harness.slot))
        if not harness.agrees(cpu, real, _FLAG_BITS, 128):
            raise Rejected(f"the model of `{cpu.instruction}` differs from the processor")
    return len(forms), []
