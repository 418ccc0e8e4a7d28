"""A driver turns trials into a job for any engine, and the job's outcome into checked samples."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from lastbyte.analysis.manifest import Calibration
from lastbyte.experiments.drivers.other.driver import OtherPrograms
from lastbyte.experiments.drivers.own.driver import OwnPrograms
from lastbyte.experiments.rounds import Block, PreparedArm, Sample, Trial
from lastbyte.netem.job import Job, Outcome
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import RunError


class Driver(Protocol):
    def calibrate(self, arm: PreparedArm, conditions: Conditions) -> Calibration | None:
        """The CPU times to charge for this kind of handshake where the clock is virtual, if it needs any."""

    def job_key(self, trial: Trial) -> Hashable:
        """Trials with equal keys can share a job."""

    def job(self, block: Block) -> Job: ...

    def samples(self, block: Block, outcome: Outcome) -> Iterator[Sample]:
        """Of the trials that finished, well or not, in the block's order. The rest are still to be run."""


@dataclass(frozen=True)
class _WithConditions:
    """Honours the conditions that mean the same whatever the programs: metrics_cache and clock_start."""

    programs: Driver

    def calibrate(self, arm: PreparedArm, conditions: Conditions) -> Calibration | None:
        return self.programs.calibrate(arm, conditions)

    def job_key(self, trial: Trial) -> Hashable:
        return self.programs.job_key(trial), trial.cache  # a job's new lane has an empty cache

    def job(self, block: Block) -> Job:
        return self.programs.job(block)

    def samples(self, block: Block, outcome: Outcome) -> Iterator[Sample]:
        samples = self.programs.samples(block, outcome)
        return samples if block.recorded else map(_on_its_clock, samples)  # a recording starts at the SYN


def _on_its_clock(sample: Sample) -> Sample:
    if sample.trial.conditions.clock_start == "tcp":
        return sample
    values = sample.values
    times = {
        name: values[name] for name in ("handshake_ms", "ttfb_ms", "ttlb_ms") if values[name] is not None
    }
    if times and values["connect_ms"] is None:
        raise RunError(f"the client of {sample.trial.arm} does not say when it connected: remove clock_start")
    return replace(
        sample, values=values | {name: each - values["connect_ms"] for name, each in times.items()}
    )


_OWN_PROGRAMS = OwnPrograms()


def driver_for(arm: Arm) -> Driver:
    other = OtherPrograms(one_transfer_a_server=bool(arm.server_command))
    return _WithConditions(other if arm.runs_other_programs else _OWN_PROGRAMS)
