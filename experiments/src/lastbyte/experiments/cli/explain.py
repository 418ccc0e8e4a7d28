"""`lastbyte explain`."""

from pathlib import Path
from typing import Annotated

import typer

from lastbyte.analysis.errors import writing_to
from lastbyte.experiments.cli.options import LINK_PANEL, EngineOption, Typed, flags_for
from lastbyte.experiments.definition.file import SHIPPED
from lastbyte.experiments.definition.presets import LINK_KEYS
from lastbyte.schema.certificates import CERTIFICATES
from lastbyte.schema.errors import InputError
from lastbyte.schema.sampling import SAMPLING


@flags_for("grid", LINK_KEYS, several=True, panel=LINK_PANEL)
@flags_for("sampling", SAMPLING, "timeout", "seed")
@flags_for("chain", CERTIFICATES, "like", "sent_alone", "fresh_landmarks")
@flags_for("plans", CERTIFICATES, "plan", several=True, shown_defaults={"plan": "drop-in"})
def explain(
    grid: Typed,
    sampling: Typed,
    chain: Typed,
    plans: Typed,
    sweep: Annotated[
        str | None,
        typer.Argument(help="A sweep, or a result folder to replay from. The flags pick its cell."),
    ] = None,
    arm: Annotated[
        list[str] | None, typer.Option(help="Only this arm. Repeat it for more.", metavar="NAME")
    ] = None,
    sample: Annotated[
        str | None,
        typer.Option(help="Replay this sample of a result folder: its number, or slowest.", metavar="N"),
    ] = None,
    engine: EngineOption = "auto",
    out: Annotated[
        Path | None, typer.Option(help="A new folder; else one under results/.", metavar="DIR")
    ] = None,
) -> None:
    """Show one connection of each arm packet by packet, with pcaps and key logs."""
    from lastbyte.experiments.explain.cell import new_scene, single_values

    def notify(message: str) -> None:
        typer.echo(message, err=True)

    chain = chain | plans
    # A result folder may well share a shipped sweep's name.
    if sweep and (sample or (Path(sweep, "manifest.json").exists() and sweep not in SHIPPED)):
        from lastbyte.experiments.explain.replay import stored_scene

        if chain or sampling:
            raise InputError(
                f"a replay keeps the run's own {next(iter(chain | sampling))}: leave out that flag"
            )
        scene = stored_scene(Path(sweep), single_values(grid), arm or [], sample)
    elif sample:
        raise InputError("--sample replays a stored connection: name the result folder too")
    else:
        scene = new_scene(sweep, single_values(grid), arm or [], chain, sampling, notify)

    from lastbyte.analysis.wording import printable
    from lastbyte.experiments.explain import files, words
    from lastbyte.experiments.explain.record import record_arms
    from lastbyte.experiments.running.store import fresh_folder

    if out:
        files.check_unused(out)
    connections = record_arms(scene, engine, notify)
    summary = words.summarise(scene, connections)
    print(summary, flush=True)
    for each in connections:
        if each.output:
            notify(f"\n{printable(each.name)}: " + "\n".join(map(printable, each.output.splitlines())))
    folder = out or fresh_folder()
    with writing_to(folder):
        files.write(folder, scene.trials[0].round.conditions, connections, summary)
    notify(f"\nPicture: {folder / 'timeline.png'}. Beside it are a PDF, and each arm's pcaps and key log.")
    if any(connection.last_byte_ms is None for connection in connections):
        raise typer.Exit(1)
