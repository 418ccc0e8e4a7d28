"""What tests need of the machine. A test that lacks it is skipped, which in CI is a failure."""

import os
import platform
import shutil
from contextlib import closing

import pytest

from lastbyte.netem.engines import ENGINES
from lastbyte.netem.virtual.kernel import ensure_kernel

UNSUPPORTED = "unsupported here:"  # the one kind of skip that CI accepts

needs_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason=f"{UNSUPPORTED} needs x86-64")

# For tests that are not about an engine: the one that other work cannot disturb, where it runs.
ANY_ENGINE = "virtual" if platform.machine() == "x86_64" else "relay"


def system_program(name):
    """/usr/bin first: a pyenv or conda Python may bring an OpenSSL of its own."""
    search = f"/usr/bin:/usr/sbin:{os.environ['PATH']}"
    return shutil.which(name, path=search) or pytest.skip(f"needs {name}: see .ci/packages")


def needs_engine(name):
    if not (found := ENGINES[name].probe()).usable:
        # Any other reason may be a fault of ours.
        beyond_us = "has no netem" in found.reason or (name == "virtual" and platform.machine() != "x86_64")
        pytest.skip(f"{UNSUPPORTED} {found.reason}" if beyond_us else found.reason)


def opened(name, max_slots=None):
    needs_engine(name)
    return closing(ENGINES[name].open(max_slots, print))


# `make test` builds the guest kernel first, or the engine that `auto` picks would depend on the tests' order.
if __name__ == "__main__" and ENGINES["virtual"].probe().usable:
    ensure_kernel(print)
