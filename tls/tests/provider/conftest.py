import functools

import pytest

from tls.peers.certificates import issue
from tls.tests.provider.support import Provider


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A function from a signature algorithm to a folder with root.pem, chain.pem and key.pem."""
    return functools.cache(lambda signature: issue(signature, tmp_path_factory.mktemp(signature)))


@pytest.fixture
def provider(tmp_path):
    return Provider(tmp_path / "trace")
