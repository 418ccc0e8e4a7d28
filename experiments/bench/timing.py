"""The wall time and peak memory of a `lastbyte` command."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

LASTBYTE = Path(sys.executable).with_name("lastbyte")
_LOOK_EVERY_S = 2.0  # reading hundreds of processes' memory maps takes CPU from the run


@dataclass(frozen=True)
class Usage:
    wall_s: float
    peak_mb: float  # proportional set size of all its processes; 0 if it ended before the first look

    @property
    def memory(self) -> str:
        return f"{self.peak_mb:,.0f} MB" if self.peak_mb else ""


def _tree_bytes(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def time_lastbyte(*arguments: object, cwd: Path) -> Usage:
    command = [str(each) for each in (LASTBYTE, *arguments)]
    started, peak_bytes = time.monotonic(), 0
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while True:
            try:
                errors = process.communicate(timeout=_LOOK_EVERY_S)[1]
                break
            except subprocess.TimeoutExpired:
                peak_bytes = max(peak_bytes, _tree_bytes(psutil.Process(process.pid)))
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{errors.decode()}")
    return Usage(time.monotonic() - started, peak_bytes / 1e6)
