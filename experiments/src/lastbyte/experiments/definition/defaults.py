"""What `compare` and `explain` measure when they are given no file."""

from collections.abc import Mapping

DEFAULT_GRID = {"rtt": "35 ms", "bandwidth": "10 Mbit/s", "transfer": "50 KiB"}

_ARMS = {
    "classical": {"group": "X25519"},
    "hybrid": {"group": "X25519MLKEM768"},
    "hybrid-mldsa": {"group": "X25519MLKEM768", "signature": "ML-DSA-44"},
}


def default_arms(chain: Mapping[str, object]) -> dict[str, dict[str, object]]:
    """`chain` has certificate settings for them all, such as `like`."""
    return {name: {**arm, **chain} for name, arm in _ARMS.items()}
