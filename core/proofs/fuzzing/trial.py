"""One instruction with a whole machine state, and the program that runs such trials on a processor."""

from __future__ import annotations

import random
import struct
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import Rejected
from ..machine.processor import Flag, Processor, undefined_flag

WINDOW, VECTORS, REGISTERS, MASKS, FLAGS, TAKEN, WORDS = 0, 64, 320, 352, 360, 361, 362
_RECORD = struct.Struct(f"<{WORDS}Q16s")
_EDGES = [(1 << bit) + step & 2**64 - 1 for bit in (0, 7, 31, 32, 51, 52, 63, 64) for step in (-1, 0, 1)]


@dataclass
class Trial:
    words: list[int]
    code: bytes = b""

    @classmethod
    def arbitrary(cls, generator: random.Random) -> Trial:
        """Half of the words come from a few edge cases, so that carries and equalities are common."""
        pool = generator.sample(_EDGES, 4) * 16 + [generator.getrandbits(64) for _ in range(64)]
        return cls([*generator.choices(pool, k=TAKEN), 0])


class Harness:
    def __init__(
        self, architecture: str, compiler: Sequence[str], emulator: Sequence[str], folder: Path
    ) -> None:
        here, program = Path(__file__).parent, folder / f"harness_{architecture}"
        sources = here / "harness.c", here / f"trampoline_{architecture}.S"
        subprocess.run([*compiler, "-O1", "-static", "-o", program, *sources], check=True)
        self._command = [*emulator, str(program)]
        self.slot, self.branch_target, self.window = struct.unpack("<3Q", self._output(b""))

    def _output(self, records: bytes) -> bytes:
        result = subprocess.run(self._command, input=records, stdout=subprocess.PIPE, check=False)
        if result.returncode:
            raise Rejected(f"the harness ended with status {result.returncode}")
        return result.stdout

    def run(self, trials: Sequence[Trial]) -> list[list[int]]:
        output = self._output(b"".join(_RECORD.pack(*trial.words, trial.code) for trial in trials))
        return [list(record[:WORDS]) for record in _RECORD.iter_unpack(output[24:])]

    def load(self, cpu: Processor, trial: Trial, flag_bits: Mapping[str, int]) -> None:
        def fixed(value: int) -> Flag:
            return lambda: value

        words = trial.words
        cpu.memory.place(self.window, words[WINDOW:VECTORS], writable=True)
        cpu.vectors.update({i: [*words[VECTORS + 8 * i :][: cpu.VECTOR_LANES]] for i in range(32)})
        cpu.registers, cpu.masks = [*words[REGISTERS:][: cpu.REGISTERS]], [*words[MASKS:][: cpu.MASKS]]
        cpu.flags = {name: fixed(words[FLAGS] >> bit & 1) for name, bit in flag_bits.items()}
        cpu.pc = self.slot

    def agrees(
        self, cpu: Processor, real: Sequence[int], flag_bits: Mapping[str, int], vector_bits: int
    ) -> bool:
        """Whether the model's state is the processor's, where the one is defined and the other exists."""
        lanes, vectors = vector_bits // 64, 32 if vector_bits == 512 or not cpu.MASKS else 16
        flags = {name: flag for name, flag in cpu.flags.items() if flag is not undefined_flag}
        return (
            cpu.memory.load_words(self.window, VECTORS) == real[WINDOW:VECTORS]
            and all(cpu.vectors[i][:lanes] == real[VECTORS + 8 * i :][:lanes] for i in range(vectors))
            and cpu.registers == real[REGISTERS:][: cpu.REGISTERS]
            and cpu.masks == real[MASKS:][: cpu.MASKS]
            and all(flag() == real[FLAGS] >> flag_bits[name] & 1 for name, flag in flags.items())
            and (cpu.pc == self.branch_target) == bool(real[TAKEN])
        )
