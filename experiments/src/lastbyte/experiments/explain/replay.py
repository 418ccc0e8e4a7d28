"""A stored sample's round, to be run again."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lastbyte.analysis.axes import value_of
from lastbyte.analysis.errors import FolderError
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.manifest import Manifest
from lastbyte.experiments.certs.fingerprint import fingerprint
from lastbyte.experiments.definition.grid import checked
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.explain.cell import MAX_ARMS, Scene, check_size, pick_arms, pick_points
from lastbyte.experiments.rounds import Round, Trial
from lastbyte.schema.conditions import CONDITIONS, Conditions
from lastbyte.schema.errors import InputError, located


def stored_scene(path: Path, flags: Mapping[str, str], arm_names: Sequence[str], sample: str | None) -> Scene:
    """`sample` is a round's number, or "slowest": that of the first arm named, or else of any."""
    folder = ResultFolder(path)
    manifest = folder.read_manifest()
    if "seed" not in manifest.columns:
        raise FolderError(
            f"{path} is from before samples had seeds, so none can be replayed: run its sweep again"
        )
    if sample is None:
        raise InputError("--sample is missing: give the number of the sample to replay, or slowest")
    named = pick_arms(arm_names, manifest.sweep.arms)
    points = _points(manifest, flags, named, several=sample.casefold() == "slowest")
    saved = pd.concat(each[each["point"].isin(points)] for each in folder.iter_samples(manifest.columns))
    rows = _round(saved, named, sample)
    rows = rows.set_index(rows["arm"].astype(str))
    if missing := [name for name in named if name not in rows.index]:
        raise InputError(f"--sample: {missing[0]} has no sample {sample}")
    names = named or _shown_arms(manifest, rows)
    met = {name: _conditions(rows.loc[name]) for name in names}
    first = rows.iloc[0]
    plain = min(names, key=lambda name: len(manifest.sweep.arms[name].overrides))
    shared = Round(
        int(first["point"]),
        int(first["sample"]),
        int(first["seed"]),
        met[plain],
        value_of(first["population"]),
    )
    check_size(names, shared.conditions)
    return Scene(
        _sweep(manifest, met),
        [Trial(shared, name, met[name]) for name in names],
        manifest,
        {name: value_of(rows.loc[name, "ttlb_ms"]) for name in names},
    )


def _shown_arms(manifest: Manifest, rows: pd.DataFrame) -> tuple[str, ...]:
    """All of a round's if a picture holds them, and else its baseline and its slowest."""
    shown = set(rows.index)
    if len(shown) > MAX_ARMS:
        shown &= {manifest.sweep.baseline, rows["ttlb_ms"].fillna(np.inf).idxmax()}
    return tuple(name for name in manifest.sweep.arms if name in shown)


def _points(manifest: Manifest, flags: Mapping[str, str], arms: Sequence[str], *, several: bool) -> list[int]:
    if manifest.sweep.populations:
        if flags:
            raise InputError("a population's sample has conditions of its own: leave out the link's flags")
        return [0]
    listed = {point.conditions: point for point in manifest.sweep.points if point.conditions}
    fitting, varying = pick_points(
        {conditions: tuple(point.rules) for conditions, point in listed.items()}, flags, arms
    )
    if varying and not several:
        raise InputError(
            f"each of {len(fitting):,} points has such a sample: pick one with {', '.join(varying)}"
        )
    return [number for number, point in enumerate(manifest.sweep.points) if point.conditions in fitting]


def _round(saved: pd.DataFrame, arms: Sequence[str], sample: str) -> pd.DataFrame:
    own = saved[saved["arm"] == arms[0]] if arms else saved
    if own.empty:
        raise InputError("--sample: the folder has no sample of that cell yet")
    if sample.casefold() == "slowest":
        slowest = own.iloc[int(own["ttlb_ms"].fillna(np.inf).to_numpy().argmax())]
        return saved[saved["point"].eq(slowest["point"]) & saved["sample"].eq(slowest["sample"])]
    if not (
        sample.isascii() and sample.isdecimal() and len(sample) < 10 and (own["sample"] == int(sample)).any()
    ):
        raise InputError(
            f"--sample: there is no sample {sample}: give one from 0 to {own['sample'].max()}, or slowest"
        )
    return saved[saved["sample"] == int(sample)]


def _conditions(row: "pd.Series | pd.DataFrame") -> Conditions:
    values = {}
    for each in CONDITIONS.values():
        value = value_of(row.get(each.column, each.value_in_old_results))
        # Words end up in commands, so they are read as a user's would be.
        values[each.column] = each.parse(value) if isinstance(value, str) else np.asarray(value).item()
    return checked(Conditions(**values))


def _sweep(manifest: Manifest, met: Mapping[str, Conditions]) -> Sweep:
    arms = {name: manifest.sweep.arms[name] for name in met}
    for name, arm in arms.items():
        with located(f"arms.{name}"):
            if fingerprint(arm) != manifest.chains[name].fingerprint:
                raise InputError("its certificate files have changed since the run: put the old ones back")
    points = {
        conditions: tuple(name for name in met if met[name] == conditions) for conditions in met.values()
    }
    return Sweep(
        name="replay", baseline=next(iter(arms)), arms=arms, points=points, timeout_s=manifest.sweep.timeout_s
    )
