"""Times `report` and `export` on a million made-up samples, in few cells and in many."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LASTBYTE = Path(sys.executable).with_name("lastbyte")
COMMANDS = (["report"], ["export"], ["export", "--summary"])
SHAPES = ("70 cells of 14,286 samples", "10,002 cells of 100 samples")


def write(folder, shape):
    from synthetic_results import grid, paper_points, write_result

    if shape == SHAPES[0]:
        write_result(folder, paper_points(), samples=14_286, before_publications=True)
    else:
        sizes = [1024 * kib for kib in (0, 1, 4, 16, 64, 256, 1024)]
        points = grid(rtt_ms=list(range(5, 125, 2)), loss_pct=list(range(8)), transfer_bytes=sizes)
        write_result(folder, points[:3334], samples=100)


def timed(arguments):
    start = time.perf_counter()
    with subprocess.Popen([LASTBYTE, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


if __name__ == "__main__":
    print("| Result |", " | ".join(f"`{' '.join(command)}`" for command in COMMANDS), "|\n|---|---|---|---|")
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            # A child's peak memory starts from its parent's, so this process stays small.
            writer = multiprocessing.Process(target=write, args=(Path(folder), shape))
            writer.start()
            writer.join()
            print(f"| {shape} |", " | ".join(timed([*command, folder]) for command in COMMANDS), "|")
