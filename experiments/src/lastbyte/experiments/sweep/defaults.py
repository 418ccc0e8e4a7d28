"""What `compare` and `explain` measure when they are given no file."""

DEFAULT_GRID = {"rtt": "35 ms", "bandwidth": "10 Mbit/s", "transfer": "50 KiB"}

DEFAULT_ARMS = {
    "classical": {"group": "X25519", "signature": "RSA-2048"},
    "hybrid": {"group": "X25519MLKEM768", "signature": "RSA-2048"},
    "hybrid-mldsa": {"group": "X25519MLKEM768", "signature": "ML-DSA-44"},
}
