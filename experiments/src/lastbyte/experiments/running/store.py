"""A run's hold on its result folder."""

import fcntl
import os
import secrets
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from lastbyte.analysis.columns import SAMPLE_COLUMNS
from lastbyte.analysis.folder import ResultFolder
from lastbyte.experiments.running.measure import BlockResult
from lastbyte.schema.errors import InputError, argument

_SAVE_EVERY_S = 1.0


def fresh_folder() -> Path:
    return Path("results", f"run-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")


@contextmanager
def claim(path: Path) -> Iterator[ResultFolder]:
    """The kernel holds the lock, so it goes with the process however that ends."""
    try:
        is_new = not path.exists()
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"cannot make the folder {path} ({error.strerror}): give another {argument('out')}"
        ) from None
    folder = ResultFolder(path)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another run is using {path}: wait for it, or use another {argument('out')}"
            ) from None
        if not folder.manifest_path.exists() and any(path.glob("[!.]*")):
            raise InputError(f"{path} holds other files: give {argument('out')} a new or empty folder")
        try:
            yield folder
        finally:
            if is_new and not any(path.iterdir()):
                path.rmdir()
    finally:
        os.close(descriptor)


def count_by_cell(folder: ResultFolder) -> Counter[tuple[int, str]]:
    counts: Counter[tuple[int, str]] = Counter()
    for samples in folder.iter_samples(("point", "arm")):
        counts.update(zip(samples["point"].tolist(), samples["arm"].tolist(), strict=True))
    return counts


class SampleWriter:
    """Saves samples as they come, in one file a second at most."""

    def __init__(self, folder: ResultFolder) -> None:
        self._folder = folder
        self._rows: list[dict[str, Any]] = []
        self._saved_at = 0.0
        self.samples = self.disturbed = 0

    def add(self, result: BlockResult) -> None:
        for sample in result.samples:
            trial, round = sample.trial, sample.trial.round
            identity: dict[str, Any] = {
                "point": round.point,
                "arm": trial.arm,
                "sample": round.number,
                "seed": round.seed,
            }
            identity["population"] = round.population
            self._rows.append(
                {**identity, **vars(trial.conditions), **sample.values, "worker": result.worker}
            )

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= _SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        # Taken first: if the write is cut short after all, samples are run again rather than doubled.
        rows, self._rows = self._rows, []
        if rows:
            self._folder.append({name: [row.get(name) for row in rows] for name in SAMPLE_COLUMNS})
            self.samples += len(rows)
            self.disturbed += sum(row["disturbed"] for row in rows)
            self._saved_at = time.monotonic()
