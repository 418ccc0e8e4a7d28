"""`lastbyte compare`."""

import tempfile
from dataclasses import replace
from typing import Annotated

import typer

from lastbyte.experiments.cli.options import LINK_PANEL, EngineOption, OutOption, Typed, flags_for
from lastbyte.experiments.definition.defaults import (
    DEFAULT_LINK,
    ONE_LINK_ROUNDS,
    POPULATION_SAMPLES,
    comparison,
)
from lastbyte.experiments.definition.presets import LINK_KEYS
from lastbyte.schema.certificates import CERTIFICATES
from lastbyte.schema.programs import Programs
from lastbyte.schema.sampling import SAMPLING, Sampling
from lastbyte.schema.setting import settings_of

_OTHER_PROGRAMS_ROUNDS = 400  # enough for p99, as their clients take long to start
_ROUNDS = f"{POPULATION_SAMPLES} over all arms; for one link {ONE_LINK_ROUNDS}; for a size {Sampling.samples}"


@flags_for(
    "flags", LINK_KEYS, several=True, panel=LINK_PANEL, shown_defaults=DEFAULT_LINK | {"transfer": "a spread"}
)
@flags_for("sampling", SAMPLING, shown_defaults={"samples": _ROUNDS})
@flags_for("chain", CERTIFICATES, "like", "sent_alone", "fresh_landmarks")
@flags_for("plans", CERTIFICATES, "plan", several=True, shown_defaults={"plan": "drop-in; with --like, all"})
@flags_for("programs", settings_of(Programs), "server", "client", "server_command", "client_command")
def compare(
    programs: Typed,
    flags: Typed,
    sampling: Typed,
    chain: Typed,
    plans: Typed,
    population: Annotated[
        str | None,
        typer.Option(
            help="web, a CSV file of your connections, or a sweep file's populations.", metavar="NAME|FILE"
        ),
    ] = None,
    engine: EngineOption = "auto",
    out: OutOption = None,
) -> None:
    """Find what post-quantum TLS costs the web's users, yours, or one link. Plans and links may repeat."""
    sweep = comparison(flags, population, chain | plans | programs, sampling)
    ours = not any(arm.runs_other_programs for arm in sweep.arms.values())
    if not ours and "samples" not in sampling:
        sweep = replace(sweep, samples=min(sweep.samples, _OTHER_PROGRAMS_ROUNDS))

    from rich.console import Console

    from lastbyte.analysis.folder import ResultFolder
    from lastbyte.analysis.terminal import print_summary
    from lastbyte.experiments.cliffs.nearest import describe_nearest_cliffs
    from lastbyte.experiments.running.runner import run_sweep

    with tempfile.TemporaryDirectory(prefix="lastbyte-") as scratch:
        folder = run_sweep(sweep, out or scratch, engine=engine)
        print_summary(folder, Console())
        engine = ResultFolder(folder).read_manifest().engine
    if ours and len(sweep.points) == 1:
        print("", *describe_nearest_cliffs(sweep, engine, lambda _: None), sep="\n")
