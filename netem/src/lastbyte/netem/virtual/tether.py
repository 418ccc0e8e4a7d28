"""Processes and folders that cannot outlive this process, even if it is killed."""

import fcntl
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


@contextmanager
def tethered(
    command: Sequence[str | Path], pass_fds: Sequence[int] = (), **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a command in a process group of its own, which dies when the context or this process ends.

    The group holds one end of a pipe, set to raise SIGKILL when our end closes. PR_SET_PDEATHSIG would
    reach one process only, and would fire when the thread that started it ends. A new session would escape
    `nice` on hosts that schedule by session.
    """
    theirs, ours = os.pipe()
    with os.fdopen(ours, "wb"), os.fdopen(theirs, "rb"):
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, pass_fds=(*pass_fds, theirs), process_group=0, **options
        )
        with process:
            try:
                fcntl.fcntl(theirs, fcntl.F_SETOWN, -process.pid)
                fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def scratch_folder(parent: Path | None) -> Iterator[Path]:
    """A shell waits for our end of a pipe to close, then removes the folder."""
    folder = tempfile.mkdtemp(prefix="lastbyte-build-", dir=parent)
    # The second try catches files that a dying compiler wrote during the first.
    script = 'read -r _; rm -rf -- "$0" 2>/dev/null || rm -rf -- "$0"'
    with subprocess.Popen(["sh", "-c", script, folder], stdin=subprocess.PIPE, start_new_session=True):
        yield Path(folder)
