"""`lastbyte run`."""

import sys
from typing import Annotated

import typer

from lastbyte.experiments.cli.options import EngineOption, OutOption, SamplesOption
from lastbyte.experiments.errors import RunError


def run(
    sweep: Annotated[str, typer.Argument(help="A sweep file, or a shipped sweep such as paper.")],
    out: OutOption = None,
    engine: EngineOption = "auto",
    samples: SamplesOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the cells and a time estimate.")] = False,
    cluster: Annotated[str | None, typer.Option(help="A Dask scheduler.", metavar="ADDRESS")] = None,
    lanes: Annotated[int | None, typer.Option(help="Most connections at once.", metavar="N", min=1)] = None,
    report: Annotated[bool, typer.Option(help="Print a summary and write the report at the end.")] = True,
) -> None:
    """Run a sweep, or resume it."""
    from lastbyte.experiments.sweep.file import load_sweep

    loaded = load_sweep(sweep, samples=samples)

    from lastbyte.experiments.running import runner
    from lastbyte.experiments.running.store import fresh_folder

    if dry_run:
        from lastbyte.experiments.prepare import prepare_arms
        from lastbyte.experiments.running.plan import describe_plan, virtual_saves_s
        from lastbyte.netem.engines import choose

        engine = runner.engine_name(engine)
        arms = prepare_arms(loaded.arms, print)
        if engine == "auto":
            engine, _ = choose(engine, virtual_saves_s=virtual_saves_s(loaded, arms, lanes))
        runner.check_engine_fits(loaded, engine)
        print(describe_plan(loaded, arms, engine, lanes))
        return

    folder = out or fresh_folder()
    try:
        runner.run_sweep(loaded, folder, engine=engine, cluster=cluster, lanes=lanes)
    except (KeyboardInterrupt, RunError, OSError):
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
