from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from prerequisites import opened

from lastbyte.netem.real_time import RealTimeEngine
from lastbyte.netem.tools import find_tools

SANITIZED_LANE = Path(__file__).parents[2] / "build/sanitized/lastbyte/native/bin/lastbyte-lane"


@pytest.fixture(scope="module")
def relay_engine():
    with opened("relay") as engine:
        yield engine


@pytest.fixture(scope="module")
def netem_engine():
    with opened("netem") as engine:
        yield engine


@pytest.fixture(scope="module")
def virtual_engine():
    with opened("virtual") as engine:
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
