"""Gives older results of the sweep `paper` the published values that were built in when they were made."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from lastbyte.analysis.manifest import Manifest
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError
from lastbyte.schema.hello import LEAN
from lastbyte.schema.publication_tables import Cells, parse_publication

_ARMS = {
    "classical": ("X25519", 2500),
    "pq-8kb": ("X25519MLKEM768", 8000),
    "pq-16kb": ("X25519MLKEM768", 16000),
}
_SIZE_TOLERANCE = 0.02
_JITTER_MS, _FORMAT_1_JITTER_MS = 5.16, 8.75  # the same link


def with_former_paper(manifest: Manifest) -> Manifest:
    """Its arms and points are known by their settings, whatever they are called."""
    if "publication" in manifest.sweep.model_fields_set:
        return manifest
    names = {usual: _arm_like(manifest, *kind) for usual, kind in _ARMS.items()}
    if None in names.values():
        return manifest
    links, points = _links(), {}
    for place, point in enumerate(manifest.sweep.points):
        if point.conditions and (link := _in_the_sweeps_terms(point.conditions, manifest)) in links:
            links.remove(link)
            points[place] = link, [name for name in names.values() if name and name in point.rules]
    if links or any(len(arms) < len(_ARMS) for link, arms in points.values() if not _only_in_figure_6(link)):
        return manifest
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    try:
        publication = parse_publication(_renamed(tables, names), Cells(points, str(names["classical"])))
    except InputError:  # an arm is missing at some point
        return manifest
    return manifest.model_copy(
        update={"sweep": manifest.sweep.model_copy(update={"publication": publication})}
    )


def _arm_like(manifest: Manifest, group: str, chain_bytes: int) -> str | None:
    for name in (manifest.sweep.baseline, *manifest.sweep.arms):
        arm, built = manifest.sweep.arms[name], manifest.chains[name]
        if (
            (arm.group, built.signature, arm.client_hello) == (group, "RSA-2048", LEAN)
            and abs(built.chain_bytes / chain_bytes - 1) <= _SIZE_TOLERANCE
            and arm.record_size == Arm.record_size
            and not (arm.tickets or arm.first_key_share or arm.client_signature or arm.overrides)
        ):
            return name
    return None


def _links() -> set[Conditions]:
    sizes = (0, 50, 100, 200)
    listed = [
        *((1, rtt_ms, loss_pct, 0, 0) for rtt_ms in (35, 200) for loss_pct in (0, 1, 3, 10)),
        *((1, 200, loss_pct, 0, size) for loss_pct in (0, 10) for size in sizes),
        *((1000, 35, 0, jitter_ms, size) for jitter_ms in (0, _JITTER_MS) for size in sizes),
        *((1, 35, loss_pct, 0, 200) for loss_pct in (0, 5, 10)),
        (1000, 35, 5, 0, 200),
    ]
    same = {"initcwnd": 20, "loss_unit": "gso", "jitter_distribution": "paretonormal"}
    return {
        Conditions.of(
            bandwidth_mbps=rate,
            rtt_ms=rtt,
            loss_pct=loss,
            jitter_ms=jitter,
            transfer_bytes=1024 * kib,
            **same,
        )
        for rate, rtt, loss, jitter, kib in listed
    }


def _only_in_figure_6(link: Conditions) -> bool:
    return link.rtt_ms == 35 and bool(link.transfer_bytes) and (link.bandwidth_mbps == 1 or link.loses)


def _in_the_sweeps_terms(point: Conditions, manifest: Manifest) -> Conditions:
    """Also evens out the settings that have no effect without loss or jitter."""
    if not point.loses:
        point = replace(point, loss_unit="gso", loss_burst=None)
    if not point.jitter_ms:
        return replace(point, jitter_distribution="paretonormal")
    scale = 1 if manifest.jitter_is_rtt_deviation else _JITTER_MS / _FORMAT_1_JITTER_MS
    return replace(point, jitter_ms=round(point.jitter_ms * scale, 6))


def _renamed(part: Any, names: dict[str, str | None]) -> Any:
    if isinstance(part, dict):
        return {key: _renamed(each, names) for key, each in part.items()}
    return [_renamed(each, names) for each in part] if isinstance(part, list) else names.get(part, part)
