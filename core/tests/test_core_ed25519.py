"""Ed25519 against RFC 8032's vectors and against OpenSSL, whose verdict is the specification."""

import itertools
import random
import tomllib
from functools import cache
from pathlib import Path

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from edwards_model import BASE, TORSION, L, P, add, challenge, encode, encodings, multiply, to_bytes

RFC_8032 = {
    name: {field: bytes.fromhex(text) for field, text in vector.items()}
    for name, vector in tomllib.loads(Path(__file__).with_name("rfc8032.toml").read_text()).items()
}


@cache
def openssl_accepts(public_key, signature, message):
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, message)
    except InvalidSignature:
        return False
    return True


def accepts(probe, public_key, signature, message):
    """Our verdict, which must be OpenSSL's."""
    verdict = probe("verify", public_key, signature, message) == b"\1"
    assert verdict == openssl_accepts(public_key, signature, message), (public_key.hex(), signature.hex())
    return verdict


def accepts_numbers(probe, key, commitment, response, message=b""):
    return accepts(probe, to_bytes(key), to_bytes(commitment) + to_bytes(response), message)


@pytest.mark.parametrize("name", RFC_8032)
def test_rfc_8032_vectors(probe, name):
    seed, public_key, message, signature = RFC_8032[name].values()
    assert probe("sign", seed, message) == public_key + signature
    assert accepts(probe, public_key, signature, message)


def test_every_padding_and_long_messages_agree_with_openssl(probe):
    generator = random.Random(8032)
    for length in [*range(400), 1023, 2**16 + 1, 2**20]:
        seed, message = generator.randbytes(32), generator.randbytes(length)
        key = Ed25519PrivateKey.from_private_bytes(seed)
        public_key, signature = key.public_key().public_bytes_raw(), key.sign(message)
        assert probe("sign", seed, message) == public_key + signature, length
        assert accepts(probe, public_key, signature, message)


def test_any_changed_bit_is_rejected(probe):
    _, public_key, message, signature = RFC_8032["test-2"].values()
    signed = int.from_bytes(public_key + signature + message, "little")
    for bit in range(8 * 97):
        changed = (signed ^ 1 << bit).to_bytes(97, "little")
        assert not accepts(probe, changed[:32], changed[32:96], changed[96:])


def test_response_must_be_below_the_order(probe):
    """Under the identity as key, R = [S]B is all that the equation asks."""
    for response in 0, 1, 2**252 - 1, 2**252, L - 1, L, L + 1, 2 * L, 2**253, 2**255, 15 * L, 2**256 - 1:
        commitment = encode(multiply(response % L, BASE))
        assert accepts_numbers(probe, 1, commitment, response) == (response < L)


def test_small_order_points_in_every_encoding(probe):
    every = [encoding for point in TORSION for encoding in encodings(point)]
    accepted = {
        (key, commitment)
        for key, commitment, length in itertools.product(every, every, range(6))
        if accepts_numbers(probe, key, commitment, 0, bytes(length))
    }
    assert {key for key, _ in accepted} == set(every)
    assert {commitment for _, commitment in accepted} == set(map(encode, TORSION))


def test_mixed_order_points_are_judged_without_the_cofactor(probe):
    secret, nonce = 2**250 + 7, 2**249 + 11
    for i, j, length in itertools.product(range(8), range(8), range(6)):
        key = encode(add(multiply(secret, BASE), TORSION[i]))
        commitment = encode(add(multiply(nonce, BASE), TORSION[j]))
        k = challenge(commitment, key, bytes(length))
        verdict = accepts_numbers(probe, key, commitment, (nonce + k * secret) % L, bytes(length))
        assert verdict == ((k * i + j) % 8 == 0)


def test_tiny_and_overlong_coordinates_on_and_off_the_curve(probe):
    for y, sign in itertools.product([*range(19), *range(P - 2, 2**255)], [0, 2**255]):
        assert accepts_numbers(probe, 1, y + sign, 0) == (y + sign == 1)
        accepts_numbers(probe, y + sign, encode(BASE), 1)
