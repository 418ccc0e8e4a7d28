import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from prerequisites import needs_engine, opened
from stock_kernel import netem_on_stock_kernel

from lastbyte.netem.real_time import RealTimeEngine
from lastbyte.netem.tools import find_tools
from lastbyte.netem.virtual.engine import NetemInGuests

STOCK_KERNEL = os.environ.get("STOCK_KERNEL")
SANITIZED_LANE = Path(__file__).parents[2] / "build/sanitized/lastbyte/native/bin/lastbyte-lane"


@pytest.fixture(scope="module")
def relay_engine():
    with opened("relay") as engine:
        yield engine


@pytest.fixture(scope="module")
def netem_engine(tmp_path_factory):
    """On the host's kernel or, for `make test-stock-kernel`, on that of a Debian package."""
    with (
        netem_on_stock_kernel(STOCK_KERNEL, tmp_path_factory.mktemp("qemu"))
        if STOCK_KERNEL
        else opened("netem") as engine
    ):
        yield engine


@pytest.fixture(scope="module")
def virtual_engine():
    with opened("virtual") as engine:
        yield engine


@pytest.fixture(scope="module")
def guest_netem_engine():
    """The netem engine, whatever the host's kernel has, and on a clock that the host's load cannot upset."""

    class NetemInVirtualTime(NetemInGuests):
        real_time = False

    needs_engine("virtual")
    with closing(NetemInVirtualTime(1, print)) as engine:
        yield engine


@pytest.fixture(scope="module")
def sanitized_engine(relay_engine):
    """The relay, under ASan and UBSan."""
    if not SANITIZED_LANE.exists():
        pytest.skip("`make test` builds the sanitized programs")
    with closing(RealTimeEngine("relay", replace(find_tools(), lane=str(SANITIZED_LANE)))) as engine:
        yield engine


@pytest.fixture(params=["sanitized", "netem", "virtual"])
def any_engine(request):
    return request.getfixturevalue(f"{request.param}_engine")


@pytest.fixture(params=["virtual", "netem"] if STOCK_KERNEL else ["virtual"])
def steady_engine(request):
    """One whose clock the host cannot disturb."""
    return request.getfixturevalue(f"{request.param}_engine")
