"""Running one connection of each arm, with captures and a key log."""

import secrets
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from lastbyte.experiments import endpoints
from lastbyte.experiments.block import Block, PreparedArm, Sample
from lastbyte.experiments.errors import RunError
from lastbyte.experiments.explain.timeline import Timeline, read_timeline
from lastbyte.experiments.prepare import calibrated, prepare_arms
from lastbyte.experiments.running.measure import MAX_DISTURBED_TRIES
from lastbyte.experiments.running.runner import check_engine_fits, check_kernel_fits, engine_name
from lastbyte.experiments.sweep.grid import Point
from lastbyte.experiments.sweep.model import Sweep
from lastbyte.netem import engines
from lastbyte.netem.job import Engine


@dataclass(frozen=True, kw_only=True)
class Connection:
    name: str
    arm: PreparedArm
    status: str
    last_byte_ms: float | None  # None: it failed
    captures: Mapping[str, bytes]  # a pcap for each end
    key_log: bytes
    timeline: Timeline


def _record(engine: Engine, point: Point, name: str, arm: PreparedArm, timeout_s: float) -> Connection:
    block = Block(
        link=point.link,
        client_slowdown=point.client_slowdown,
        server_slowdown=point.server_slowdown,
        timeout_s=timeout_s,
        arms={name: arm},
        samples=(Sample(name, point.transfer_bytes, 0, secrets.randbits(63)),),
    )
    job = replace(endpoints.build_job(block, key_log=True), capture=True)
    for _ in range(MAX_DISTURBED_TRIES):
        outcome = engine.run(job)
        measured = next(iter(endpoints.read_samples(block, outcome)), None)
        if measured is None:
            raise RunError(f"arm {name} gave no sample: {outcome.fault or 'no output'}")
        if not measured.disturbed:
            break
    else:
        raise RunError(
            f"the {engine.name} engine could not keep up with this link: "
            "stop other work on this machine, or use --engine virtual"
        )
    key_log = outcome.files.get(endpoints.KEY_LOG, b"")
    last_byte_ms = measured.values["ttlb_ms"]
    timeout_ms = 1000 * timeout_s if measured.values["status"] == "timeout" else 0
    return Connection(
        name=name,
        arm=arm,
        status=measured.values["status"],
        last_byte_ms=last_byte_ms,
        captures=outcome.captures,
        key_log=key_log,
        timeline=read_timeline(outcome.captures, key_log, point.link, last_byte_ms, timeout_ms),
    )


def record_arms(cell: Sweep, requested_engine: str, notify: Callable[[str], None]) -> list[Connection]:
    """One connection of each arm of a sweep that has one point."""
    (point,) = cell.points
    requested_engine = engine_name(requested_engine)
    arms = prepare_arms(cell.arms, notify)
    name, why = engines.choose(requested_engine)
    check_engine_fits(cell, name)
    notify(f"Engine: {name} ({why})")
    # The engine closes first, which ends the threads' jobs on an interrupt.
    with (
        ThreadPoolExecutor(len(arms)) as threads,
        closing(engines.open_engine(name, max_slots=len(arms), notify=notify)) as engine,
    ):
        if engine.real_time:
            check_kernel_fits(cell, arms, engine.describe())
        else:
            arms = calibrated(arms)
        return list(threads.map(lambda arm: _record(engine, point, arm, arms[arm], cell.timeout_s), arms))
