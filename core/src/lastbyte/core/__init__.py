"""X25519 and Ed25519 from liblb25519, with bytes in and out."""

try:
    from ._lb25519 import Ed25519Key, backend, ed25519_verify, x25519, x25519_public_key
except ModuleNotFoundError:
    raise ImportError(
        "lastbyte was built without Python's headers, so it has no lastbyte.core. "
        "Install python3-dev, then reinstall lastbyte (in a checkout: make clean build)."
    ) from None

__all__ = ["Ed25519Key", "backend", "ed25519_verify", "x25519", "x25519_public_key"]
