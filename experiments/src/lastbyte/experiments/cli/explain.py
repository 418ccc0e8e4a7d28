"""`lastbyte explain`."""

from pathlib import Path
from typing import Annotated

import typer

from lastbyte.analysis.errors import writing_to
from lastbyte.experiments.cli.options import LINK_PANEL, EngineOption, Typed, flags_for
from lastbyte.schema.certificates import CERTIFICATES
from lastbyte.schema.conditions import CONDITIONS
from lastbyte.schema.sampling import SAMPLING


@flags_for("grid", CONDITIONS, several=True, panel=LINK_PANEL)
@flags_for("sampling", SAMPLING, "timeout")
@flags_for("chain", CERTIFICATES, "like", "sent_alone")
def explain(
    grid: Typed,
    sampling: Typed,
    chain: Typed,
    sweep: Annotated[
        str | None,
        typer.Argument(help="A sweep file or a shipped sweep, whose cell the flags pick; else as `compare`."),
    ] = None,
    arm: Annotated[
        list[str] | None, typer.Option(help="Only this arm. Repeat it for more.", metavar="NAME")
    ] = None,
    engine: EngineOption = "auto",
    out: Annotated[
        Path | None, typer.Option(help="A new folder; else one under results/.", metavar="DIR")
    ] = None,
) -> None:
    """Show one connection of each arm packet by packet, with pcaps and key logs."""
    from lastbyte.experiments.explain.cell import choose_cell

    def notify(message: str) -> None:
        typer.echo(message, err=True)

    cell = choose_cell(sweep, grid, arm or [], chain, sampling, notify)

    from lastbyte.experiments.explain import files, words
    from lastbyte.experiments.explain.record import record_arms
    from lastbyte.experiments.running.store import fresh_folder

    if out:
        files.check_unused(out)
    (point,) = cell.points
    connections = record_arms(cell, engine, notify)
    summary = words.summarise(point, connections)
    print(summary, flush=True)
    folder = out or fresh_folder()
    with writing_to(folder):
        files.write(folder, point, connections, summary)
    notify(f"\nPicture: {folder / 'timeline.png'}. Beside it are a PDF, and each arm's pcaps and key log.")
    if any(connection.last_byte_ms is None for connection in connections):
        raise typer.Exit(1)
