"""lastbyte.core."""

import inspect
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

core = pytest.importorskip("lastbyte.core", exc_type=ImportError)

KEYS = st.binary(min_size=32, max_size=32)
KEY = bytes(range(32))


@given(KEYS, KEYS)
def test_x25519_agrees_with_openssl(ours, theirs):
    own, peer = map(X25519PrivateKey.from_private_bytes, (ours, theirs))
    assert core.x25519_public_key(ours) == own.public_key().public_bytes_raw()
    assert core.x25519(ours, peer.public_key().public_bytes_raw()) == peer.exchange(own.public_key())


@given(KEYS, st.binary())
def test_ed25519_agrees_with_openssl(seed, message):
    key = core.Ed25519Key(seed)
    signature = key.sign(message)
    assert signature == Ed25519PrivateKey.from_private_bytes(seed).sign(message)
    assert core.ed25519_verify(signature, message, key.public_key) is True
    assert core.ed25519_verify(signature, message + b"\0", key.public_key) is False
    assert core.ed25519_verify(signature + b"\0", message, key.public_key) is False
    assert core.ed25519_verify(signature[:-1], message, key.public_key) is False


def test_threads_share_a_key_for_long_messages():
    key, messages = core.Ed25519Key(KEY), [bytes([i]) * 100_000 for i in range(16)]
    with ThreadPoolExecutor(4) as pool:
        signatures = list(pool.map(key.sign, messages))
        assert all(pool.map(core.ed25519_verify, signatures, messages, [key.public_key] * 16))
    assert signatures == list(map(Ed25519PrivateKey.from_private_bytes(KEY).sign, messages))


@pytest.mark.parametrize(
    ("function", "arguments", "error", "text"),
    [
        (core.x25519_public_key, [KEY[1:]], ValueError, "private_key must be 32 bytes long, not 31"),
        (core.x25519, [KEY.hex(), KEY], TypeError, "private_key must be bytes, not .*str"),
        (core.x25519, [KEY, b""], ValueError, "peer must be 32 bytes long, not 0"),
        (core.x25519, [KEY, bytes(32)], ValueError, "small order"),
        (core.x25519, [KEY], TypeError, "expected 2 arguments"),
        (core.Ed25519Key, [KEY * 2], ValueError, "seed must be 32 bytes long, not 64"),
        (core.Ed25519Key(KEY).sign, [bytearray(1)], TypeError, "message must be bytes"),
        (core.ed25519_verify, [None, b"", KEY], TypeError, "signature must be bytes"),
        (core.ed25519_verify, [KEY * 2, b"", KEY[1:]], ValueError, "public_key must be 32 bytes long"),
    ],
)
def test_bad_input_names_the_argument(function, arguments, error, text):
    with pytest.raises(error, match=text):
        function(*arguments)


def test_environment_chooses_the_back_end():
    command = [sys.executable, "-c", "import lastbyte.core; print(lastbyte.core.backend())"]
    assert subprocess.check_output(command, env=os.environ | {"LB25519_BACKEND": "portable"}) == b"portable\n"


def test_help_shows_the_arguments():
    assert str(inspect.signature(core.ed25519_verify)) == "(signature, message, public_key, /)"
