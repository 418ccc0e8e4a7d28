"""An arm: one TLS configuration under comparison."""

from typing import Literal

from lastbyte.experiments.certs.spec import ChainSpec


class Arm(ChainSpec):
    group: str = "X25519MLKEM768"
    provider: Literal["lastbyte", "openssl"] = "lastbyte"
