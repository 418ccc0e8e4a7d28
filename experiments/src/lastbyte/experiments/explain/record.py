"""Running one round, with captures and key logs."""

from collections.abc import Callable
from dataclasses import dataclass

from lastbyte.experiments.explain import quic, timeline
from lastbyte.experiments.explain.cell import Scene
from lastbyte.experiments.explain.timeline import Timeline
from lastbyte.experiments.rounds import Block, PreparedArm, Recording, Sample
from lastbyte.experiments.running.machine import difference
from lastbyte.experiments.running.plan import describe_commands
from lastbyte.experiments.running.testbed import open_testbed
from lastbyte.netem.engines import engine_name
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError

_NOTHING = Timeline([], {"client": [], "server": []}, [], [])


@dataclass(frozen=True, kw_only=True)
class Trace:
    """One arm's sample."""

    name: str
    arm: PreparedArm
    conditions: Conditions  # that it met
    status: str
    output: str | None  # of another program's failure
    last_byte_ms: float | None  # None: it failed
    recording: Recording
    timelines: list[Timeline]  # one for each connection, in the order that they began
    focus: int | None  # the one that ended last or, in a failure, got least; None: there was none

    @property
    def timeline(self) -> Timeline:
        return _NOTHING if self.focus is None else self.timelines[self.focus]


def trace_of(sample: Sample, arm: PreparedArm, timeout_s: float) -> Trace:
    assert sample.recording
    status, last_byte_ms, met = sample.values["status"], sample.values["ttlb_ms"], sample.trial.conditions
    read = quic.read_timelines if met.transport == "quic" else timeline.read_timelines
    timelines = read(sample.recording, met, last_byte_ms, 1000 * timeout_s if status == "timeout" else 0)

    def lateness(number: int) -> float:
        if last_byte_ms is None:
            return -sum(size for _, size in timelines[number].deliveries())
        return timelines[number].last_data_ms(last_byte_ms) or 0.0

    return Trace(
        name=sample.trial.arm,
        arm=arm,
        conditions=met,
        status=status,
        output=sample.values.get("output"),
        last_byte_ms=last_byte_ms,
        recording=sample.recording,
        timelines=timelines,
        focus=max(reversed(range(len(timelines))), key=lateness, default=None),
    )


def record_arms(scene: Scene, engine: str, notify: Callable[[str], None]) -> list[Trace]:
    sweep, earlier = scene.sweep, scene.earlier
    if earlier and engine_name(engine) not in ("auto", earlier.engine):
        raise InputError(f"a sample is replayed on its own engine, {earlier.engine}: leave out --engine")
    samples: list[Sample] = []
    with open_testbed(sweep, engine, notify, lanes=len(scene.trials), earlier=earlier) as testbed:
        for paragraph in describe_commands(sweep, testbed.arms):
            notify(paragraph)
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
        trace_of(sample, testbed.arms[sample.trial.arm].met_in(sample.trial), sweep.timeout_s)
        for sample in samples
    ]
