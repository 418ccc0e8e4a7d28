"""X25519 and Ed25519 from liblb25519."""
