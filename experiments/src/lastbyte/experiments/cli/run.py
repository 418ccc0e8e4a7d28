"""`lastbyte run`."""

import sys
from typing import Annotated

import typer

from lastbyte.experiments.cli.options import EngineOption, OutOption, Typed, flags_for
from lastbyte.schema.errors import RunError
from lastbyte.schema.sampling import SAMPLING


@flags_for("sampling", SAMPLING, "samples", "seed")
def run(
    sampling: Typed,
    sweep: Annotated[str, typer.Argument(help="A sweep file, or a shipped sweep such as paper.")],
    out: OutOption = None,
    engine: EngineOption = "auto",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the cells and a time estimate.")] = False,
    cluster: Annotated[str | None, typer.Option(help="A Dask scheduler.", metavar="ADDRESS")] = None,
    lanes: Annotated[int | None, typer.Option(help="Most connections at once.", metavar="N", min=1)] = None,
    report: Annotated[bool, typer.Option(help="Print a summary and write the report at the end.")] = True,
) -> None:
    """Run a sweep, or resume it."""
    from lastbyte.experiments.definition.file import load_sweep

    loaded = load_sweep(sweep, **sampling)

    if dry_run:
        from lastbyte.experiments.running.plan import describe_plan

        print(describe_plan(loaded, engine, lanes, print))
        return

    from lastbyte.experiments.running.runner import run_sweep
    from lastbyte.experiments.running.store import fresh_folder

    folder = out or fresh_folder()
    try:
        run_sweep(loaded, folder, engine=engine, cluster=cluster, lanes=lanes)
    except (KeyboardInterrupt, RunError):
        if any(folder.glob("samples/*")):
            print(f"To go on from the saved samples, run again with --out {folder}", file=sys.stderr)
        raise
    print(f"Samples saved in {folder}", file=sys.stderr)
    if report:
        from rich.console import Console

        from lastbyte.analysis.report import write_report
        from lastbyte.analysis.terminal import print_summary

        print_summary(folder, Console())
        print(f"Report: {write_report(folder)}")
