"""Units of work: a round, one arm's trial in it, a block of trials, and the sample that a trial gives."""

import hashlib
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from lastbyte.analysis.manifest import Calibration
from lastbyte.experiments.certs.credentials import Credentials
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import CONDITIONS, Conditions
from lastbyte.schema.sampling import SEED_BITS

MAX_BLOCK_TRIALS = 20_000
ROUNDS_A_CACHE = 50  # that share a metrics cache, which starts empty


@dataclass(frozen=True)
class PreparedArm:
    settings: Arm
    credentials: Credentials
    # CPU times to charge where the clock is virtual, by the kind of handshake.
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)  # of the programs that it names

    def kinds(self, conditions: Conditions) -> dict[str, Self]:
        """The kinds of handshake that it makes, each with the arm as those clients meet it."""
        kind, given = handshake_kind(conditions), self.credentials
        if conditions.resumption or not given.other_form or self.settings.fresh_landmarks in (0, 100):
            return {kind: self}
        swapped = given.swapped()
        return {kind: self, f"{kind}, {swapped.server.form}": replace(self, credentials=swapped)}

    def kind_in(self, trial: "Trial") -> str:
        """A client that has the landmark at one share has it at every larger one."""
        kind, other = handshake_kind(trial.conditions), self.credentials.other_form
        if trial.conditions.resumption or not other:
            return kind
        luck = hashlib.blake2b(b"landmark %d" % trial.round.seed, digest_size=6).digest()
        fresh = 100 * int.from_bytes(luck) / 2**48 < self.settings.fresh_landmarks
        return f"{kind}, {other.form}" if fresh == bool(other.landmarks) else kind

    def met_in(self, trial: "Trial") -> Self:
        return self.kinds(trial.conditions)[self.kind_in(trial)]


def handshake_kind(conditions: Conditions) -> str:
    """An arm's handshakes of one kind do the same work."""
    kind = "resumed" if conditions.resumption else "full"
    return kind if conditions.transport == "tcp" else f"{kind} {conditions.transport}"


def drawn_seed() -> int:
    return secrets.randbits(SEED_BITS)


def round_seed(run_seed: int, conditions: Conditions, number: int) -> int:
    """A condition at its default has no part in it."""
    stated = [
        f"{each.key}={float(value) if isinstance(value, int) else value}"
        for each in CONDITIONS.values()
        if (value := getattr(conditions, each.column)) != each.default
        and not (each.column == "uplink_loss_pct" and value == conditions.loss_pct)
    ]
    return int.from_bytes(
        hashlib.blake2b(f"{run_seed} {number} {stated}".encode(), digest_size=SEED_BITS // 8).digest()
    )


@dataclass(frozen=True, slots=True, eq=False)
class Round:
    """One set of conditions and one seed, which every arm then meets."""

    point: int  # its place in the manifest
    number: int
    seed: int
    conditions: Conditions
    population: str | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    round: Round
    arm: str
    conditions: Conditions  # the round's, with those that the arm sets for itself

    @property
    def cache(self) -> tuple[str, int, int] | None:
        """Names TCP's metrics cache, which only trials of one cell may share."""
        if not self.conditions.metrics_cache:
            return None
        return self.arm, self.round.point, self.round.number // ROUNDS_A_CACHE


@dataclass(frozen=True, kw_only=True)
class Block:
    """Described fully enough to run on any machine."""

    arms: Mapping[str, PreparedArm]
    trials: tuple[Trial, ...]  # in the order to run them
    timeout_s: float  # for each
    recorded: bool = False  # whether to keep packets and keys


@dataclass(frozen=True)
class Recording:
    captures: Mapping[str, bytes]  # a pcap for each end
    key_log: bytes
    qlogs: Mapping[str, bytes] = field(default_factory=dict)  # for each end, of QUIC


@dataclass(frozen=True, slots=True)
class Sample:
    trial: Trial
    values: dict[str, Any]  # the MEASURED_COLUMNS that its driver knows; None where a failure has no value
    disturbed: bool  # by the machine, so that it must be taken again
    recording: Recording | None = None  # of its whole job

    @property
    def ttlb_ms(self) -> float:
        """Infinite for a failure."""
        return float(self.values["ttlb_ms"] if self.values["status"] == "ok" else "inf")
