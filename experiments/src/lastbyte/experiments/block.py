"""A block: some samples of one link, described fully enough to run on any machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lastbyte.experiments.arm import Arm
from lastbyte.experiments.certs.credentials import Credentials
from lastbyte.netem.link import Link

MAX_BLOCK_SAMPLES = 20_000  # each has a TCP port of its own


@dataclass(frozen=True)
class PreparedArm:
    settings: Arm
    credentials: Credentials
    calibration: Mapping[str, Any] | None = None  # CPU times to charge, where the clock is virtual


@dataclass(frozen=True, slots=True)
class Sample:
    arm: str
    transfer_bytes: int
    index: int
    seed: int  # 63 bits, the same whenever this sample is run


@dataclass(frozen=True, kw_only=True)
class Block:
    link: Link
    client_slowdown: float = 1.0
    server_slowdown: float = 1.0
    timeout_s: float = 120.0  # a sample
    arms: Mapping[str, PreparedArm]
    samples: tuple[Sample, ...]  # in the order to run them
