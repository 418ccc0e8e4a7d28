"""Ed25519 against RFC 8032's vectors and against OpenSSL, whose verdict is the specification."""

import itertools
import random
from functools import cache

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from edwards_model import BASE, TORSION, L, P, add, challenge, encode, encodings, multiply, to_bytes

RFC_8032 = {  # section 7.1: the message, then the seed, the public key and the signature
    "": """9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60
        d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a
        e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155
        5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b""",
    "72": """4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb
        3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c
        92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da
        085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00""",
    "af82": """c5aa8df43f9f837bedb7442f31dcb7b166d38535076f094b85ce3a2e0b4458f7
        fc51cd8e6218a1a38da47ed00230f0580816ed13ba3303ac5deb911548908025
        6291d657deec24024827e69c3abe01a30ce548a284743a445e3680d7db5ac3ac
        18ff9b538d16f290ae67f760984dc6594a7c15e9716ed28dc027beceea1ec40a""",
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


@pytest.mark.parametrize("message", RFC_8032)
def test_rfc_8032_vectors(probe, message):
    vector, message = bytes.fromhex(RFC_8032[message]), bytes.fromhex(message)
    assert probe("sign", vector[:32], message) == vector[32:]
    assert accepts(probe, vector[32:64], vector[64:], message)


def test_every_padding_and_long_messages_agree_with_openssl(probe):
    generator = random.Random(8032)
    for length in [*range(400), 1023, 2**16 + 1, 2**20]:
        seed, message = generator.randbytes(32), generator.randbytes(length)
        key = Ed25519PrivateKey.from_private_bytes(seed)
        public_key, signature = key.public_key().public_bytes_raw(), key.sign(message)
        assert probe("sign", seed, message) == public_key + signature, length
        assert accepts(probe, public_key, signature, message)


def test_any_changed_bit_is_rejected(probe):
    signed = int.from_bytes(bytes.fromhex(RFC_8032["72"])[32:] + b"\x72", "little")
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
