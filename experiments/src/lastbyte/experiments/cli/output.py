"""Standard output that takes any path's name, and that names its file when the disk is full."""

import io
import os
import sys
from pathlib import Path
from typing import Any

from lastbyte.analysis.errors import writing_to


class _StandardOutput(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            with writing_to(Path(f"/proc/self/fd/{self.fileno()}").resolve()):
                return super().write(data)
        except OSError:
            # Or Python would try the rest again as it exits, and complain in its own words.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            raise


def open_standard_output() -> None:
    if sys.stdout:
        buffer = io.BufferedWriter(_StandardOutput(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffer, sys.stdout.encoding, "surrogateescape", line_buffering=True)
