"""X25519 and Ed25519 from liblb25519, with bytes in and out."""

from ._lb25519 import Ed25519Key, backend, ed25519_verify, x25519, x25519_public_key

__all__ = ["Ed25519Key", "backend", "ed25519_verify", "x25519", "x25519_public_key"]
