"""X25519 against RFC 7748's vectors and against OpenSSL."""

import random

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from edwards_model import BASE, TORSION, L, P, add, to_bytes

ALICE = "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a"
BOB = "5dab087e624a8a4b79e17f8b83800ee66f3bb1292618b6fd1c2f8b27ff88e0eb"
PRIVATE_KEYS = [to_bytes(n) for n in (0, 2**256 - 1, 5 * L - 1, int("a" * 64, 16), int("5" * 64, 16))]


def shared_secret(probe, private_key, peer):
    reply = probe("x25519", private_key, peer)
    assert reply[32] == any(reply[:32])
    return reply[:32]


def openssl_shared_secret(private_key, peer):
    try:
        return X25519PrivateKey.from_private_bytes(private_key).exchange(
            X25519PublicKey.from_public_bytes(peer)
        )
    except ValueError:
        return bytes(32)


@pytest.mark.parametrize(
    ("scalar", "u", "expected"),
    [
        (
            "a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4",
            "e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c",
            "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552",
        ),
        (
            "4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d",
            "e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493",
            "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957",
        ),
    ],
    ids=["first", "second"],
)
def test_rfc_7748_vectors(probe, scalar, u, expected):
    assert shared_secret(probe, bytes.fromhex(scalar), bytes.fromhex(u)).hex() == expected


def test_rfc_7748_thousand_iterations(probe):
    scalar = u = to_bytes(9)
    for _ in range(1000):
        scalar, u = shared_secret(probe, scalar, u), scalar
    assert scalar.hex() == "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51"


def test_rfc_7748_key_agreement(probe):
    alice, bob = (probe("x25519_public_key", bytes.fromhex(key)) for key in (ALICE, BOB))
    assert alice.hex() == "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"
    assert bob.hex() == "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f"
    expected = "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742"
    assert shared_secret(probe, bytes.fromhex(ALICE), bob).hex() == expected


def test_random_keys_agree_with_openssl(probe):
    """Half of all random peers are on the twist."""
    generator = random.Random(7748)
    for private_key in [*PRIVATE_KEYS, *(generator.randbytes(32) for _ in range(500))]:
        public_key = X25519PrivateKey.from_private_bytes(private_key).public_key().public_bytes_raw()
        assert probe("x25519_public_key", private_key) == public_key
        peer = generator.randbytes(32)
        assert shared_secret(probe, private_key, peer) == openssl_shared_secret(private_key, peer)


def test_special_peers_agree_with_openssl(probe):
    points = [*TORSION[1:], *(add(BASE, point) for point in TORSION)]
    small_or_mixed = {(1 + y) * pow(1 - y, -1, P) % P for _, y in points}
    limb_edges = {2**n - less for n in (51, 64, 102, 128, 153, 192, 204, 254) for less in (0, 1)}
    refused = set()
    for u in small_or_mixed | limb_edges | {*range(19), *range(P - 19, 2**255)}:
        for private_key in PRIVATE_KEYS[:3]:
            for peer in to_bytes(u), to_bytes(u + 2**255):
                shared = shared_secret(probe, private_key, peer)
                assert shared == openssl_shared_secret(private_key, peer), u
                if not any(shared):
                    refused.add(u)
    assert len(refused) == 7  # five of small order, on the curve or its twist, and p and p + 1
