"""The folder that `explain` leaves."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lastbyte.experiments.explain import picture
from lastbyte.experiments.explain.quic import split_qlog
from lastbyte.experiments.explain.record import Trace
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError


def check_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"--out: {folder} is in use, and nothing is overwritten: give a new or empty folder")


def _stems(names: Sequence[str]) -> list[str]:
    """File names for arms, which may be named anything."""
    stems = [re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_-") for name in names]
    if all(stems) and len({stem.lower() for stem in stems}) == len(stems):
        return stems
    return [f"{number}-{stem or 'arm'}" for number, stem in enumerate(stems, start=1)]


def write(folder: Path, conditions: Conditions, connections: Sequence[Trace], summary: str) -> None:
    check_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for stem, connection in zip(_stems([each.name for each in connections]), connections, strict=True):
        (folder / f"{stem}.pcap").write_bytes(connection.recording.captures["client"])
        (folder / f"{stem}.server.pcap").write_bytes(connection.recording.captures["server"])
        for end, qlog in connection.recording.qlogs.items():
            for port, own in split_qlog(qlog).items():
                name = f"{stem}.{port}" if connection.conditions.connections > 1 else stem
                (folder / f"{name}{'.server' * (end == 'server')}.sqlog").write_bytes(own)
        with open(folder / f"{stem}.keylog", "xb", opener=partial(os.open, mode=0o600)) as file:
            file.write(connection.recording.key_log)
    (folder / "summary.txt").write_text(summary + "\n", encoding="utf-8")
    picture.save(conditions, connections, folder / "timeline.png", folder / "timeline.pdf")
