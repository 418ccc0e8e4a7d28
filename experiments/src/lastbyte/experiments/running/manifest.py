"""A result's manifest, and the rules for adding to an earlier run without mixing unlike samples."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lastbyte.experiments import endpoints
from lastbyte.experiments.arm import Arm
from lastbyte.experiments.block import PreparedArm
from lastbyte.experiments.certs.spec import fingerprint
from lastbyte.experiments.errors import InputError
from lastbyte.experiments.running.machine import software_difference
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
        with suppress(EngineError):  # a link that is refused today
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
    if difference := software_difference(description, earlier):
        raise _refuse(difference)
    if (cpu := earlier["machine"]["cpu"]) != description["machine"]["cpu"]:
        raise _refuse(f"its CPU is {cpu}, not {description['machine']['cpu']}")


def new_manifest(description: Mapping[str, Any]) -> Manifest:
    return {
        "created": now(),
        "seed": secrets.randbits(48),
        **description,
        "connection": endpoints.CONNECTION,
        "jitter_is_rtt_deviation": True,
        "sessions": [],
        "sweep": {"samples": 0, "arms": {}, "points": []},
        "chains": {},
        "calibration": {},
    }


def extended(manifest: Manifest, sweep: Sweep, arms: Mapping[str, PreparedArm]) -> Manifest:
    """Cells that the sweep no longer names stay listed, as their samples stay saved."""
    earlier = manifest["sweep"]
    points = {
        Point.from_columns({name: value for name, value in columns.items() if name != "arms"}): columns[
            "arms"
        ]
        for columns in earlier["points"]
    }
    for point, names in sweep.points.items():
        points[point] = list(dict.fromkeys([*points.get(point, []), *names]))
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
            "samples": max(sweep.samples, earlier["samples"]),
            "baseline": sweep.baseline,
            "timeout_s": sweep.timeout_s,
            "precision_pct": sweep.precision_pct,
            "arms": earlier["arms"] | {name: arm.model_dump(mode="json") for name, arm in sweep.arms.items()},
            "points": [point.columns() | {"arms": names} for point, names in points.items()],
        },
        "chains": manifest["chains"] | chains,
        "calibration": manifest["calibration"]
        | {name: arm.calibration for name, arm in arms.items() if arm.calibration},
        "lanes": [
            {"link": vars(link), "commands": lane_commands(link)}
            for link in dict.fromkeys(point.link for point in points)
        ],
    }
