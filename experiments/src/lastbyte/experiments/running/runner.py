"""Running a sweep into a result folder."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console

from lastbyte.analysis.errors import as_run_error
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.manifest import Manifest, Session
from lastbyte.experiments.definition.file import as_sweep
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.running import manifest as manifests
from lastbyte.experiments.running import resuming
from lastbyte.experiments.running.measure import BlockResult
from lastbyte.experiments.running.progress import showing_progress
from lastbyte.experiments.running.schedule import Schedule
from lastbyte.experiments.running.store import SampleWriter, claim, count_by_cell, fresh_folder
from lastbyte.experiments.running.testbed import Testbed, open_testbed
from lastbyte.netem.engines import engine_name


@as_run_error()
def run_sweep(
    sweep: str | Path | Mapping[str, Any] | Sweep,
    out: str | Path | None = None,
    *,
    samples: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    cluster: str | None = None,
    lanes: int | None = None,
    quiet: bool = False,
) -> Path:
    """Measure the samples that the folder `out` still lacks, and return its path.

    `sweep` is a file, a shipped sweep's name, or a dict with a sweep file's keys, and `samples` and `seed`
    replace its own. Without `out`, a new folder is made under results/. `cluster` is a Dask scheduler's
    address, and `lanes` caps the connections that run at once on this machine.
    """
    sweep, engine = as_sweep(sweep, samples=samples, seed=seed), engine_name(engine)
    console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with claim(Path(out) if out else fresh_folder()) as folder:
        earlier = folder.read_manifest() if folder.manifest_path.exists() else None
        if earlier:
            resuming.check_same_experiment(earlier, sweep, engine)
        with open_testbed(
            sweep, engine, console.print, cluster=cluster, lanes=lanes, earlier=earlier
        ) as testbed:
            if earlier:
                resuming.check_same_testbed(earlier, testbed)
            manifest = manifests.extended(earlier, sweep, testbed, count_by_cell(folder))
            if (baseline := manifest.sweep.baseline) != sweep.baseline:
                console.print(
                    f"This folder's baseline stays {baseline}. Reports and exports can take another."
                )
            numbers = {point.conditions: number for number, point in enumerate(manifest.sweep.points)}
            schedule = Schedule(sweep, testbed, manifest.seed, numbers, saved=folder)
            if schedule.wanted_samples:
                folder.write_manifest(manifest)
                with showing_progress(schedule, console) as show_progress:
                    _run_session(testbed, schedule, folder, manifest, show_progress)
            else:
                console.print("Nothing to measure: the folder has every sample already")
                if earlier and manifest.sweep.publication != earlier.sweep.publication:
                    folder.write_manifest(manifest)
        folder.merge_parts()
    return folder.path


def _run_session(
    testbed: Testbed,
    schedule: Schedule,
    folder: ResultFolder,
    manifest: Manifest,
    show_progress: Callable[[], None],
) -> None:
    writer = SampleWriter(folder)

    def take(result: BlockResult) -> None:
        writer.add(result)
        schedule.record(result.samples)

    def tick() -> None:
        writer.save_if_due()
        show_progress()

    started, started_s = manifests.now(), time.monotonic()
    try:
        testbed.run(schedule.next_block, take, tick)
    finally:
        writer.save()
        wall_s = round(time.monotonic() - started_s, 2)
        session = Session(started=started, wall_s=wall_s, samples=writer.samples, disturbed=writer.disturbed)
        folder.write_manifest(manifest.model_copy(update={"sessions": [*manifest.sessions, session]}))
