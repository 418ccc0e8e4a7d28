"""Runs the published sweeps again, and rewrites results/ and the tables that quote it."""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path

from docs.generator import trust
from docs.generator.sections import with_section
from docs.generator.trust import RESULTS, STUDIES
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.report import write_report
from lastbyte.experiments.definition.file import SHIPPED, load_sweep
from lastbyte.experiments.running.runner import run_sweep

SWEEPS = [name for name in SHIPPED if name != "crosscheck"]
VARIATIONS = RESULTS / "variations.md"
MOST_BYTES = 15_000_000

_UNFINISHED = RESULTS.parent / "build/results"


def run_again(name: str, folder: Path, unfinished: Path) -> None:
    """With the earlier run's seed, so that figures move only as the code does. A failure leaves that run."""
    sweep, earlier = load_sweep(name), ResultFolder(folder)
    seed = earlier.read_manifest().seed if sweep.seed is None and earlier.manifest_path.exists() else None
    shutil.rmtree(unfinished, ignore_errors=True)
    write_report(run_sweep(sweep, unfinished, seed=seed, engine="virtual"), embed_figures=False)
    shutil.rmtree(folder, ignore_errors=True)
    shutil.move(unfinished, folder)


def vary(study: str) -> None:
    command = [sys.executable, "-m", "experiments.bench.variations", study]
    table = subprocess.check_output(command, cwd=RESULTS.parent, text=True)
    VARIATIONS.write_text(with_section(VARIATIONS.read_text(), study, table))


def published_bytes() -> int:
    """Without users' own runs, which land in results/ too."""
    own = [RESULTS / name for name in SWEEPS]
    files = [*RESULTS.glob("*.md"), *(file for folder in own for file in folder.rglob("*"))]
    return sum(file.stat().st_size for file in files)


def main() -> None:
    every = [*SWEEPS, "variations"]
    parser = argparse.ArgumentParser(prog="python -m docs.generator.published_runs", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help=f"of {', '.join(every)}; by default all")
    chosen = parser.parse_args().only or every
    if unknown := [name for name in chosen if name not in every]:
        parser.error(f"nothing is published as {unknown[0]}: use {', '.join(every)}")
    for name in filter(chosen.__contains__, every):
        started = time.monotonic()
        if name in SWEEPS:
            run_again(name, RESULTS / name, _UNFINISHED / name)
        else:
            for study in STUDIES:
                vary(study)
        print(f"{name} took {time.monotonic() - started:.0f} s.", flush=True)
    trust.PAGE.write_text(trust.page())
    print(f"results/ holds {published_bytes() / 1e6:.1f} MB.")
    if published_bytes() >= MOST_BYTES:
        sys.exit(f"That is past its limit of {MOST_BYTES / 1e6:.0f} MB: give a sweep fewer samples.")


if __name__ == "__main__":
    main()
