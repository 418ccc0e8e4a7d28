"""Spreads the guests of all runs on this machine over its cores.

A guest's kernel and programs take turns at every system call, which is three times faster on one core.
"""

import errno
import itertools
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

CLAIM_NAME = "lastbyte-guest"


@contextmanager
def claimed_core() -> Iterator[int]:
    """The core with the fewest guests. A claim is the name of an abstract socket, so it ends with us."""
    cores = sorted(os.sched_getaffinity(0))
    with socket.socket(socket.AF_UNIX) as claim:
        for turn, core in ((turn, core) for turn in itertools.count() for core in cores):
            try:
                claim.bind(f"\0{CLAIM_NAME}-{core}-{turn}")
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                yield core
                return


@contextmanager
def children_pinned_to(core: int) -> Iterator[None]:
    """Processes inherit the cores of the thread that starts them."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
