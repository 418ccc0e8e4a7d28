"""Improves the order of the hot vector blocks by timing changes on this CPU, and saves it in orders.json.

Run `python -m generator.search SECONDS [BLOCK...]`, then the generator. Order never changes a result.
"""

import argparse
import ctypes
import json
import mmap
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from . import comb_ifma, ladder_ifma, verify_ifma
from .assembly import X86Assembly
from .schedule import HOT_BLOCKS, ORDERS, fingerprint, kernel, needed
from .vector import Vector

INSTRUCTIONS_A_TIMING = 15000
_DATA = mmap.mmap(-1, 2**16)  # what the blocks' pointers point at

Timer = Callable[[], int]


def _address(memory: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def _timer(order: list[Vector], keep: Sequence[Vector]) -> Timer:
    """Machine code that repeats the block, and returns the time that took."""
    asm = X86Assembly()
    clock = ["lfence", "rdtsc", "shl rdx, 32", "add rax, rdx"]
    with kernel(asm, "trial") as trial:
        asm(*clock, "mov r11, rax", "mov rdx, rdi", "mov r10, rdi", "xor r8d, r8d", "xor r9d, r9d")
        asm(f"mov ecx, {INSTRUCTIONS_A_TIMING // len(order)}", ".p2align 6")
        asm.label("again")
        trial.emit(order, keep, {})
        asm("dec ecx", "jnz again", *clock, "sub rax, r11")
    with tempfile.TemporaryDirectory() as folder:
        source = asm.text().replace(".section .rodata", "").encode()
        subprocess.run(["as", "-o", "trial.o"], input=source, cwd=folder, check=True)
        subprocess.run(["objcopy", "-Obinary", "-j.text", "trial.o"], cwd=folder, check=True)
        code = Path(folder, "trial.o").read_bytes()
    memory = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    memory.write(code)
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
    return lambda: signature(_address(memory))(_address(_DATA))


def _time_ratio(new: Timer, old: Timer) -> float:
    return statistics.median(min(new(), new()) / min(old(), old()) for _ in range(15))


def _changed(order: list[Vector]) -> list[Vector]:
    """Move a few instructions, each with those that it then has to take along."""
    order = list(order)
    centre = random.randrange(len(order))
    for _ in range(random.randint(1, 8)):
        start = min(max(centre + random.randint(-20, 20), 0), len(order) - 1)
        distance = 1 + int(random.expovariate(1 / 25))
        later = random.random() < 0.5
        span = slice(start, start + distance + 1) if later else slice(max(start - distance, 0), start + 1)
        passed = order[span] if later else order[span][::-1]
        moved = passed[:1]
        for value in passed[1:]:
            if any(other in value.sources or value in other.sources for other in moved):
                moved.append(value)
        passed = [value for value in passed if value not in moved] + moved
        order[span] = passed if later else passed[::-1]
    return order


def search(name: str, seconds: float) -> None:
    order, keep = HOT_BLOCKS[name]
    best = first = _timer(order, keep)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        candidate = _changed(order)
        timer = _timer(candidate, keep)
        if all(_time_ratio(timer, best) < 1.0005 for _ in range(2)):
            order, best = candidate, timer
    print(f"{name}: {_time_ratio(best, first):.3f} of the time")
    values = needed(keep)
    found = {"graph": fingerprint(values), "order": " ".join(str(values.index(value)) for value in order)}
    ORDERS.write_text(json.dumps(json.loads(ORDERS.read_text()) | {name: found}, indent=2) + "\n")


if __name__ == "__main__":
    for module in ladder_ifma, comb_ifma, verify_ifma:
        module.source()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, help="for each block")
    parser.add_argument("blocks", nargs="*", help=f"default: {', '.join(HOT_BLOCKS)}")
    options = parser.parse_args()
    for block in options.blocks or list(HOT_BLOCKS):
        search(block, options.seconds)
