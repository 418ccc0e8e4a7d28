"""Gives one-instruction mutants to the proofs, and runs each one for real to see whether it is wrong."""

import argparse
import multiprocessing
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

from ..errors import Rejected, patience
from ..fuzzing import arm64
from ..machine.library import BASE, Library
from .mutants import Located, mutants
from .targets import Target, targets

_TRIALS, _RUN_TIMEOUT_S, _PATIENCE_S = 400, 5, 20
_ARGUMENTS, _BUFFER_BYTES = 4, 3072
_RECORD_BYTES = _ARGUMENTS * (_BUFFER_BYTES + 8)
_COLUMNS = "mutants", "rejected", "seen wrong", "got through"


class _Experiment:
    def __init__(self, path: Path, library: Library, runner: Sequence[str], target: Target) -> None:
        self.file, self.library, self.runner, self.target = path.read_bytes(), library, runner, target
        generator = random.Random(0)
        self.records = b"".join(self._record(generator) for _ in range(_TRIALS))
        self.right = self._outputs(self.file)

    def _record(self, generator: random.Random) -> bytes:
        arguments: list[list[int] | int] = [[] for _ in self.target.outputs]
        arguments += [draw(generator) for draw in self.target.inputs]
        arguments += [0] * (_ARGUMENTS - len(arguments))
        buffers = [[a] if isinstance(a, int) else a for a in arguments]
        contents = [b"".join(value.to_bytes(32, "little") for value in buffer) for buffer in buffers]
        kinds = [isinstance(a, int).to_bytes(8, "little") for a in arguments]
        return b"".join([*(content.ljust(_BUFFER_BYTES, b"\0") for content in contents), *kinds])

    def _outputs(self, file: bytes) -> list[int] | None:
        """Residues, with -1 for a value out of bounds. None if the code crashes or hangs."""
        target, symbol = self.target, self.library.symbol
        with NamedTemporaryFile(suffix=".so") as copy:
            Path(copy.name).write_bytes(file)
            command = [*self.runner, copy.name, str(symbol(target.symbol).start - symbol("lb_x25519").start)]
            try:
                run = subprocess.run(
                    command, input=self.records, capture_output=True, timeout=_RUN_TIMEOUT_S, check=True
                )
            except subprocess.SubprocessError:
                return None
        offsets = [i * _BUFFER_BYTES + 32 * j for i, count in enumerate(target.outputs) for j in range(count)]
        starts = (
            record + offset for record in range(0, len(run.stdout), _RECORD_BYTES) for offset in offsets
        )
        values = (int.from_bytes(run.stdout[start : start + 32], "little") for start in starts)
        return [value % target.modulus if value <= target.most else -1 for value in values]

    def judge(self, mutant: Located) -> tuple[bool, bool]:
        """Whether the proof rejects the mutant, and whether a run shows that it is wrong."""
        offset = mutant.address - BASE
        assert self.file[offset : offset + 16] == self.library.read(mutant.address, 16), (
            "code is mapped in place"
        )
        wrong = (
            self._outputs(self.file[:offset] + mutant.data + self.file[offset + len(mutant.data) :])
            != self.right
        )
        try:
            with patience(_PATIENCE_S):
                self.target.check(self.library.patched(mutant.address, mutant.data))
        except Rejected:
            return True, wrong
        return False, wrong


_experiments: list[_Experiment] = []
"""Workers inherit these by forking."""


def _judge(experiment: int, mutant: Located) -> tuple[bool, bool]:
    return _experiments[experiment].judge(mutant)


def _runner(architecture: str, folder: Path) -> list[str]:
    compiler, emulator = (["cc"], []) if architecture == "x64" else (arm64.COMPILER, arm64.EMULATOR)
    program = folder / architecture
    subprocess.run([*compiler, "-O1", "-o", program, Path(__file__).with_name("runner.c")], check=True)
    return [*emulator, *(["-L", "/usr/aarch64-linux-gnu"] if emulator else []), str(program)]


def _try_target(experiment: _Experiment, share: float, generator: random.Random) -> Counter[str]:
    target, counts = experiment.target, Counter[str]()
    target.check(
        experiment.library
    )  # also leaves the workers every step that a mutant does not touch, proved
    every = list(mutants(experiment.library, target.symbol, generator))
    chosen = generator.sample(every, min(len(every), max(1, round(len(every) * share / target.cost))))
    _experiments.append(experiment)
    with multiprocessing.get_context("fork").Pool() as pool:
        verdicts = pool.map(partial(_judge, len(_experiments) - 1), chosen, chunksize=1)
    for mutant, (rejected, wrong) in zip(chosen, verdicts, strict=True):
        counts.update(dict(zip(_COLUMNS, (1, rejected, wrong, wrong and not rejected), strict=True)))
        if wrong and not rejected:
            print(f"GOT THROUGH at {experiment.library.locate(mutant.address)}: {mutant.text}")
    return counts


def _row(name: str, cells: Sequence[object]) -> None:
    print(f"{name:<42}", *(f"{cell:>11}" for cell in map(str, cells)), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m core.proofs.mutation", description=__doc__)
    parser.add_argument("libraries", nargs="+", type=Path, help="liblb25519.so, for either architecture")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="mutate the functions whose names contain this"
    )
    parser.add_argument(
        "--share", default=0.5, type=float, help="of a field kernel's mutants; fewer of slow proofs'"
    )
    parser.add_argument("--seed", default=0, type=int)
    arguments, total = parser.parse_args(), Counter[str]()
    generator = random.Random(arguments.seed)
    _row("function", _COLUMNS)
    with TemporaryDirectory() as folder:
        for path in arguments.libraries:
            try:
                library = Library.load(path)
            except (OSError, Rejected) as reason:
                parser.error(str(reason))
            runner = _runner(library.architecture, Path(folder))
            for target in (target for target in targets(library) if arguments.only in target.symbol):
                experiment, name = (
                    _Experiment(path, library, runner, target),
                    f"{library.architecture} {target.symbol}",
                )
                if experiment.right is None:
                    _row(name, ["not checked: this CPU cannot run it"])
                    continue
                counts = _try_target(experiment, arguments.share, generator)
                _row(name, [counts[column] for column in _COLUMNS])
                total.update(counts)
    _row("all", [total[column] for column in _COLUMNS])
    return int(total["got through"] > 0 or not total["mutants"])


if __name__ == "__main__":
    sys.exit(main())
