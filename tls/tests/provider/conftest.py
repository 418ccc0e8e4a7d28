import functools
import sys
from pathlib import Path

import pytest

from tls.tests.provider.support import Provider, run


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A function from a signature algorithm to a folder with root.pem, chain.pem and key.pem."""

    @functools.cache
    def issue(signature):
        folder = tmp_path_factory.mktemp(signature)
        run(Path(sys.executable).with_name("lastbyte"), "certs", "--signature", signature, "--out", folder)
        return folder

    return issue


@pytest.fixture
def provider(tmp_path):
    return Provider(tmp_path / "trace")
