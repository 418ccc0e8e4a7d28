"""Running one round, with captures and key logs."""

from collections.abc import Callable
from dataclasses import dataclass

from lastbyte.experiments.explain import quic
from lastbyte.experiments.explain.cell import Scene
from lastbyte.experiments.explain.timeline import Timeline, read_timeline
from lastbyte.experiments.rounds import Block, PreparedArm, Recording, Sample
from lastbyte.experiments.running.machine import difference
from lastbyte.experiments.running.testbed import open_testbed
from lastbyte.netem.engines import engine_name
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError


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
        timeline=quic.read_timeline(sample.recording, conditions, last_byte_ms, timeout_ms)
        if conditions.transport == "quic"
        else read_timeline(captures, key_log, conditions, last_byte_ms, timeout_ms),
    )


def record_arms(scene: Scene, engine: str, notify: Callable[[str], None]) -> list[Trace]:
    sweep, earlier = scene.sweep, scene.earlier
    if earlier and engine_name(engine) not in ("auto", earlier.engine):
        raise InputError(f"a sample is replayed on its own engine, {earlier.engine}: leave out --engine")
    samples: list[Sample] = []
    with open_testbed(sweep, engine, notify, lanes=len(scene.trials), earlier=earlier) as testbed:
        if earlier and (reason := difference(testbed.platform, earlier)):
            notify(f"The stored run's testbed was not this one, so its connection may not repeat: {reason}.")
        # A block each, as a recording is of a whole job.
        blocks = (
            Block(
                arms={each.arm: testbed.arms[each.arm]},
                trials=(each,),
                timeout_s=sweep.timeout_s,
                recorded=True,
            )
            for each in scene.trials
        )
        testbed.run(lambda _: next(blocks, None), lambda result: samples.extend(result.samples))
    samples.sort(key=lambda sample: scene.trials.index(sample.trial))
    return [
        _trace(sample, testbed.arms[sample.trial.arm].met_in(sample.trial), sweep.timeout_s)
        for sample in samples
    ]
