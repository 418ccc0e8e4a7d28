"""Running one round, with captures and key logs."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.explain.timeline import Timeline, read_timeline
from lastbyte.experiments.rounds import Block, PreparedArm, Recording, Round, Sample, Trial
from lastbyte.experiments.running.testbed import open_testbed
from lastbyte.schema.conditions import Conditions


@dataclass(frozen=True, kw_only=True)
class Trace:
    """One arm's connection."""

    name: str
    arm: PreparedArm
    conditions: Conditions  # that it met
    status: str
    last_byte_ms: float | None  # None: it failed
    recording: Recording
    timeline: Timeline


def _trace(sample: Sample, arm: PreparedArm, timeout_s: float) -> Trace:
    assert sample.recording
    status, last_byte_ms = sample.values["status"], sample.values["ttlb_ms"]
    timeout_ms = 1000 * timeout_s if status == "timeout" else 0
    captures, key_log, conditions = (
        sample.recording.captures,
        sample.recording.key_log,
        sample.trial.conditions,
    )
    return Trace(
        name=sample.trial.arm,
        arm=arm,
        conditions=conditions,
        status=status,
        last_byte_ms=last_byte_ms,
        recording=sample.recording,
        timeline=read_timeline(captures, key_log, conditions, last_byte_ms, timeout_ms),
    )


def record_arms(cell: Sweep, engine: str, notify: Callable[[str], None]) -> list[Trace]:
    """One connection of each arm of a sweep that has one point."""
    (conditions,) = cell.points
    shared = Round(0, 0, secrets.randbits(48), conditions)
    samples: dict[str, Sample] = {}
    with open_testbed(cell, engine, notify, lanes=len(cell.arms)) as testbed:
        # A block each, as a recording is of a whole job.
        blocks = (
            Block(
                arms={name: arm},
                trials=(Trial(shared, name, arm.settings.meeting(conditions)),),
                timeout_s=cell.timeout_s,
                recorded=True,
            )
            for name, arm in testbed.arms.items()
        )
        testbed.run(
            lambda _: next(blocks, None),
            lambda result: samples.update({each.trial.arm: each for each in result.samples}),
        )
    return [_trace(samples[name], arm, cell.timeout_s) for name, arm in testbed.arms.items()]
