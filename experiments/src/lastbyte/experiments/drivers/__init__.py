"""A driver turns trials into a job for any engine, and the job's outcome into checked samples."""

from collections.abc import Hashable, Iterator
from typing import Protocol

from lastbyte.analysis.manifest import Calibration
from lastbyte.experiments.drivers.own.driver import OwnPrograms
from lastbyte.experiments.rounds import Block, PreparedArm, Sample, Trial
from lastbyte.netem.job import Job, Outcome
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions


class Driver(Protocol):
    def calibrate(self, arm: PreparedArm, conditions: Conditions) -> Calibration:
        """The CPU times to charge for this kind of handshake where the clock is virtual."""

    def job_key(self, trial: Trial) -> Hashable:
        """Trials with equal keys can share a job."""

    def job(self, block: Block) -> Job: ...

    def samples(self, block: Block, outcome: Outcome) -> Iterator[Sample]:
        """Of the trials that finished, well or not, in the block's order. The rest are still to be run."""


_OWN_PROGRAMS = OwnPrograms()


def driver_for(arm: Arm) -> Driver:
    return _OWN_PROGRAMS
