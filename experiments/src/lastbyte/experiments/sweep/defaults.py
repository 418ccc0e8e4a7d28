"""What `compare` and `explain` measure when they are given no file."""

from pathlib import Path

DEFAULT_GRID = {"rtt": "35 ms", "bandwidth": "10 Mbit/s", "transfer": "50 KiB"}

_ARMS = {
    "classical": {"group": "X25519"},
    "hybrid": {"group": "X25519MLKEM768"},
    "hybrid-mldsa": {"group": "X25519MLKEM768", "signature": "ML-DSA-44"},
}


def default_arms(like: Path | None, sent_alone: bool) -> dict[str, dict[str, object]]:
    """With `like`, their certificates mirror the user's."""
    return {name: {**arm, "like": like, "sent_alone": sent_alone} for name, arm in _ARMS.items()}
