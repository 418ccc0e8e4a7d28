from pathlib import Path

import pytest

from core.proofs.errors import patience
from core.proofs.machine.library import Library

BUILD = Path(__file__).parents[3] / "build"
PATHS = {"x64": BUILD / "native/core/liblb25519.so", "AArch64": BUILD / "arm64/liblb25519.so"}


@pytest.fixture(autouse=True)
def _bounded_time():
    with patience(60):
        yield


@pytest.fixture(scope="session")
def library_path():
    def find(architecture):
        if not PATHS[architecture].exists():
            pytest.skip("run `make test` with gcc-aarch64-linux-gnu installed, which builds both libraries")
        if Library.load(PATHS[architecture]).architecture != architecture:
            pytest.skip("unsupported here: the native library is not for x86-64")
        return PATHS[architecture]

    return find


@pytest.fixture(scope="session")
def x64(library_path):
    return Library.load(library_path("x64"))


@pytest.fixture(scope="session")
def arm64(library_path):
    return Library.load(library_path("AArch64"))
