"""Draws up a run's manifest, or extends that of an earlier run in its folder."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from lastbyte.analysis.manifest import Chain, Lane, Manifest, Point, PopulationRecord, SweepRecord
from lastbyte.analysis.precision import followed
from lastbyte.experiments.certs.fingerprint import fingerprint
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.drivers.own.driver import FIXED_CHOICES
from lastbyte.experiments.rounds import drawn_seed
from lastbyte.experiments.running.testbed import Testbed
from lastbyte.netem.commands import lane_commands, lane_key
from lastbyte.netem.job import Turn
from lastbyte.schema.conditions import Conditions, NetworkPath, Transport
from lastbyte.schema.sampling import Rule

Counts = Mapping[tuple[int, str], int]  # of saved samples, by point and arm


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def extended(earlier: Manifest | None, sweep: Sweep, testbed: Testbed, saved: Counts) -> Manifest:
    """This changes no statistic: cells stay listed with their rules, and the first baseline stays."""
    record = _sweep_record(earlier.sweep if earlier else None, sweep, saved)
    kept: dict[str, Any] = dict(earlier or testbed.platform)
    if not earlier:
        kept |= {
            "created": now(),
            "seed": drawn_seed() if sweep.seed is None else sweep.seed,
            "connection": FIXED_CHOICES,
        }
        kept |= {"sessions": [], "chains": {}, "calibration": {}}
    chains = {
        name: Chain(
            signature=arm.credentials.server.signature,
            chain_bytes=arm.credentials.server.chain_bytes,
            fingerprint=fingerprint(arm.settings),
        )
        for name, arm in testbed.arms.items()
    }
    calibration = {name: arm.calibrations for name, arm in testbed.arms.items() if arm.calibrations}
    kept |= {"chains": kept["chains"] | chains, "calibration": kept["calibration"] | calibration}
    kept["programs"] = kept.get("programs", {}) | testbed.programs
    return Manifest.model_validate(kept | {"sweep": record, "lanes": lanes_of(record)})


def lanes_of(sweep: SweepRecord) -> list[Lane]:
    met = dict.fromkeys(
        sweep.arms[arm].meeting(point.conditions)
        for point in sweep.points
        if point.conditions
        for arm in point.rules
    )
    turns = [Turn(each.part(NetworkPath), each.part(Transport), 0, each.transfer_bytes) for each in met]
    links = {(turn.path, turn.transport, lane_key(turn)): turn for turn in turns}
    return [
        Lane.model_validate({"link": vars(turn.path) | vars(turn.transport), "commands": lane_commands(turn)})
        for turn in links.values()
    ]


def population_records(sweep: Sweep) -> list[PopulationRecord]:
    return [
        PopulationRecord(
            name=each.name,
            share_pct=each.share_pct,
            conditions=each.in_words,
            note=each.note,
            fingerprint=each.fingerprint,
        )
        for each in (sweep.mixture.populations if sweep.mixture else ())
    ]


def _sweep_record(earlier: SweepRecord | None, sweep: Sweep, saved: Counts) -> SweepRecord:
    points = _rules_by_cell(earlier.points if earlier else [], sweep, saved)
    baseline = earlier.baseline if earlier else sweep.baseline
    combined = baseline != sweep.baseline or any(
        arm not in sweep.series.get(conditions, ())
        or any(rule.precision_pct != sweep.precision_pct or rule.samples > sweep.samples for rule in rules)
        for conditions, cells in points.items()
        for arm, rules in cells.items()
    )
    return SweepRecord(
        name=sweep.name,
        source=sweep.source,
        text=sweep.text,
        samples=sweep.samples,
        precision_pct=sweep.precision_pct,
        timeout_s=sweep.timeout_s,
        baseline=baseline,
        combined=combined,
        arms={**(earlier.arms if earlier else {}), **sweep.arms},
        populations=population_records(sweep),
        points=[Point(conditions=conditions, rules=cells) for conditions, cells in points.items()],
        publication=sweep.publication(list(points)) or (earlier.publication if earlier else None),
    )


def _rules_by_cell(
    earlier: list[Point], sweep: Sweep, saved: Counts
) -> dict[Conditions | None, dict[str, list[Rule]]]:
    """The sweep's rule applies to a cell from its next sample on."""
    points = {point.conditions: dict(point.rules) for point in earlier}
    for conditions in sweep.series:
        points.setdefault(conditions, {})
    asked = Rule(sweep.samples, sweep.precision_pct, gated=bool(sweep.limits))
    for number, (conditions, cells) in enumerate(points.items()):
        for arm in sweep.series.get(conditions, ()):
            count = saved.get((number, arm), 0)
            rules = followed(cells.get(arm, []), count)
            goes_on = rules and replace(rules[-1], after=0) == asked
            cells[arm] = rules if goes_on else [*rules, replace(asked, after=count)]
    return points
