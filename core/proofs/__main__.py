"""Checks built libraries, then fuzzes every instruction form that the checks relied on."""

import argparse
import os
import platform
import shutil
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from .checks import Check, checks
from .errors import Rejected, patience
from .fuzzing import arm64, x86
from .machine.library import Library
from .machine.processor import used_instructions

_NAMES = {"x64": "x86-64", "AArch64": "Arm64"}
_TRIALS_EACH, _PATIENCE_S = 48, 200
_PASSED, _FAILED, _NOT_CHECKED = "ok", "FAILED", "not checked"
_UNSUPPORTED = "not checked on this CPU"

Outcome = tuple[str, str]


def _run(library: Library, check: Check) -> tuple[Outcome, set[tuple[str, bytes]]]:
    name = f"{_NAMES[library.architecture]} library{' from clang' * library.by_clang}, {check.name}"
    try:
        with patience(_PATIENCE_S):
            check.run(library)
    except Rejected as reason:
        return (_FAILED, f"{name}: {reason}"), used_instructions
    return (_PASSED, name), used_instructions


def _fuzz(architecture: str, encodings: set[bytes]) -> list[Outcome]:
    name = f"{_NAMES[architecture]} instruction model"
    if architecture == "x64" and platform.machine() != "x86_64":
        return [(_UNSUPPORTED, name)]
    if architecture == "AArch64" and not all(map(shutil.which, arm64.COMPILER + arm64.EMULATOR)):
        return [(_NOT_CHECKED, f"{name}: install gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user")]
    try:
        with TemporaryDirectory() as folder:
            agreed, missing = (x86 if architecture == "x64" else arm64).fuzz(
                encodings, Path(folder), _TRIALS_EACH
            )
    except Rejected as reason:
        return [(_FAILED, f"{name}: {reason}")]
    outcomes = [(_PASSED, f"{name}: {agreed} forms agree with the processor in {_TRIALS_EACH} trials each")]
    mnemonics = ", ".join(sorted({text.split()[0] for text in missing}))
    return outcomes + [(_UNSUPPORTED, f"{name}: {len(missing)} forms of {mnemonics}")] * bool(missing)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m core.proofs", description=__doc__)
    parser.add_argument("libraries", nargs="+", type=Path, help="liblb25519.so, for either architecture")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the checks whose names contain this")
    arguments, started = parser.parse_args(), time.monotonic()
    try:
        libraries = [Library.load(path) for path in arguments.libraries]
    except (OSError, Rejected) as reason:
        parser.error(str(reason))
    jobs = [
        (library, check) for library in libraries for check in checks(library) if arguments.only in check.name
    ]
    if not jobs:
        parser.error(f"no check's name contains {arguments.only!r}")
    counts, encodings = Counter[str](), defaultdict[str, set[bytes]](set)

    def report(verdict: str, text: str) -> None:
        counts[verdict] += 1
        print(f"{verdict:<6} {text}", flush=True)

    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for outcome, used in pool.map(_run, *zip(*jobs, strict=True)):
            report(*outcome)
            for architecture, data in used:
                encodings[architecture].add(data)
        for outcomes in pool.map(_fuzz, encodings, encodings.values()):
            for outcome in outcomes:
                report(*outcome)
    if all(library.architecture != "AArch64" for library in libraries):
        report(
            _NOT_CHECKED,
            "the Arm64 back ends: `make prove` builds them if gcc-aarch64-linux-gnu is installed",
        )
    if not any(library.by_clang for library in libraries):
        report(_NOT_CHECKED, "a build by clang: `make prove` makes one if clang is installed")
    if all(library.architecture != "x64" for library in libraries):
        report(_UNSUPPORTED, "the x86-64 back ends")
    print(
        ", ".join(f"{count} {verdict}" for verdict, count in counts.items()),
        f"in {time.monotonic() - started:.0f} s",
    )
    return int(bool(counts[_FAILED] or (counts[_NOT_CHECKED] and os.environ.get("CI"))))


if __name__ == "__main__":
    sys.exit(main())
