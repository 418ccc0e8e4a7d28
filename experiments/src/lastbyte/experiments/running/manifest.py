"""A result's manifest, and the rules for adding to an earlier run without mixing unlike samples."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lastbyte.analysis.columns import POINT_COLUMNS
from lastbyte.analysis.precision import Rule, followed, rules_of
from lastbyte.experiments import endpoints
from lastbyte.experiments.arm import Arm
from lastbyte.experiments.block import PreparedArm
from lastbyte.experiments.certs.spec import fingerprint
from lastbyte.experiments.errors import InputError
from lastbyte.experiments.running.machine import cpu_difference, difference
from lastbyte.experiments.sweep.grid import Point
from lastbyte.experiments.sweep.model import Sweep
from lastbyte.netem.engines import lane_commands
from lastbyte.netem.job import EngineError
from lastbyte.netem.link import Link

Manifest = dict[str, Any]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _refuse(reason: str) -> InputError:
    return InputError(f"this folder holds a different run: {reason}. Undo the change, or use another --out")


def _check_same_lanes(earlier: Manifest) -> None:
    for lane in earlier["lanes"]:
        with suppress(EngineError, TypeError):  # a link that is refused or unknown today
            if lane_commands(Link(**lane["link"])) == lane["commands"]:
                continue
        raise InputError(
            "this folder's links were built with other commands than this version of lastbyte gives them"
            " (see `lanes` in its manifest): use another --out, or go on with the version that began it"
        )


def check_same_experiment(earlier: Manifest, sweep: Sweep, requested_engine: str) -> None:
    if requested_engine not in ("auto", earlier["engine"]):
        raise _refuse(f"its engine is {earlier['engine']}, not {requested_engine}")
    if (timeout_s := earlier["sweep"]["timeout_s"]) != sweep.timeout_s:
        raise _refuse(f"its timeout is {timeout_s:g} s, not {sweep.timeout_s:g} s")
    _check_same_lanes(earlier)
    earlier_arms = earlier["sweep"]["arms"]
    if not earlier_arms.keys() & sweep.arms.keys():
        raise _refuse(f"its arms are {', '.join(earlier_arms)}")
    for name in earlier_arms.keys() & sweep.arms.keys():
        for key, value in sweep.arms[name].model_dump(mode="json").items():
            before = earlier_arms[name].get(key, Arm.model_fields[key].default)  # it may be a newer key
            # A file may be reached by another path: the fingerprint vouches for what it holds.
            if before != value and not (before and isinstance(getattr(sweep.arms[name], key), Path)):
                raise _refuse(f"its arms.{name}.{key} is {before}, not {value}")
        if earlier["chains"][name]["fingerprint"] != fingerprint(sweep.arms[name]):
            raise _refuse(f"the certificate files of arms.{name} have changed")


def check_same_machine(earlier: Manifest, description: Mapping[str, Any]) -> None:
    """The CPU matters on the virtual engine too, where a new arm is calibrated on it."""
    if reason := difference(description, earlier) or cpu_difference(description, earlier):
        raise _refuse(reason)


def check_same_set_up(earlier: Manifest, later: Manifest) -> None:
    """The same settings may have come to mean another chain or connection."""
    if earlier["connection"] != endpoints.CONNECTION:
        raise _refuse("its fixed TLS choices, under `connection` in its manifest, are not today's")
    for name, chain in earlier["chains"].items():
        for key in ("signature", "chain_bytes"):
            if chain[key] != later["chains"][name][key]:
                raise _refuse(f"the {key} of arms.{name} is {chain[key]}, not {later['chains'][name][key]}")


def new_manifest(description: Mapping[str, Any]) -> Manifest:
    return {
        "created": now(),
        "seed": secrets.randbits(48),
        **description,
        "connection": endpoints.CONNECTION,
        "jitter_is_rtt_deviation": True,
        "sessions": [],
        "sweep": {"arms": {}, "points": []},
        "chains": {},
        "calibration": {},
    }


def _rules_by_cell(
    earlier: Mapping[str, Any], sweep: Sweep, saved: Mapping[tuple[Point, str], int]
) -> dict[Point, dict[str, list[Rule]]]:
    cells: dict[Point, dict[str, list[Rule]]] = {}
    for listed in earlier["points"]:
        point = Point.from_columns({name: listed[name] for name in POINT_COLUMNS})
        cells[point] = {
            arm: rules_of(earlier, listed, arm, saved.get((point, arm), 0)) for arm in listed["arms"]
        }
    asked = Rule(sweep.samples, sweep.precision_pct)
    for point, names in sweep.points.items():
        for arm in names:
            count = saved.get((point, arm), 0)
            rules = followed(cells.setdefault(point, {}).get(arm, []), count)
            goes_on = rules and rules[-1]._replace(after=0) == asked
            cells[point][arm] = rules if goes_on else [*rules, asked._replace(after=count)]
    return cells


def extended(
    manifest: Manifest, sweep: Sweep, arms: Mapping[str, PreparedArm], saved: Mapping[tuple[Point, str], int]
) -> Manifest:
    """This changes no statistic: cells stay listed with their rules, and the first baseline stays.

    `saved` counts each cell's samples. The sweep's rule applies to a cell from its next sample on.
    """
    earlier = manifest["sweep"]
    points = _rules_by_cell(earlier, sweep, saved)
    baseline = earlier.get("baseline", sweep.baseline)
    # Whether this sweep, run by itself, would give another result than the folder holds.
    combined = baseline != sweep.baseline or any(
        arm not in sweep.points.get(point, ())
        or any(rule.precision_pct != sweep.precision_pct or rule.samples > sweep.samples for rule in rules)
        for point, cells in points.items()
        for arm, rules in cells.items()
    )
    chains = {
        name: {
            "signature": arm.credentials.server.signature,
            "chain_bytes": arm.credentials.server.chain_bytes,
            "fingerprint": fingerprint(arm.settings),
        }
        for name, arm in arms.items()
    }
    return manifest | {
        "sweep": {
            "name": sweep.name,
            "source": sweep.source,
            "text": sweep.text,
            "samples": sweep.samples,
            "combined": combined,
            "baseline": baseline,
            "timeout_s": sweep.timeout_s,
            "precision_pct": sweep.precision_pct,
            "arms": earlier["arms"] | {name: arm.model_dump(mode="json") for name, arm in sweep.arms.items()},
            "points": [
                point.columns()
                | {
                    "arms": list(cells),
                    "rules": {arm: [rule._asdict() for rule in cells[arm]] for arm in cells},
                }
                for point, cells in points.items()
            ],
        },
        "chains": manifest["chains"] | chains,
        "calibration": manifest["calibration"]
        | {name: arm.calibration for name, arm in arms.items() if arm.calibration},
        "lanes": [
            {"link": vars(link), "commands": lane_commands(link)}
            for link in dict.fromkeys(point.link for point in points)
        ],
    }
