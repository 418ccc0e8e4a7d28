"""What `compare` and `explain` measure when they are given no file."""

from pathlib import Path

DEFAULT_GRID = {"rtt": "35 ms", "bandwidth": "10 Mbit/s", "transfer": "50 KiB"}

DEFAULT_ARMS = {
    "classical": {"group": "X25519"},
    "hybrid": {"group": "X25519MLKEM768"},
    "hybrid-mldsa": {"group": "X25519MLKEM768", "signature": "ML-DSA-44"},
}


def arms_like(chain: Path) -> dict[str, dict[str, str]]:
    """The default arms, with certificates that mirror the user's."""
    return {name: arm | {"like": str(chain)} for name, arm in DEFAULT_ARMS.items()}
