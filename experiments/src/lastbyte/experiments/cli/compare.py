"""`lastbyte compare`."""

import tempfile
from typing import Annotated

import typer

from lastbyte.experiments.cli.options import (
    EngineOption,
    LikeOption,
    OutOption,
    SamplesOption,
    SentAloneOption,
    with_grid_flags,
)
from lastbyte.experiments.sweep.defaults import DEFAULT_GRID, default_arms


@with_grid_flags(without=(), **DEFAULT_GRID)
def compare(
    grid: dict[str, list[str]],
    like: LikeOption = None,
    sent_alone: SentAloneOption = False,
    samples: SamplesOption = None,
    precision: Annotated[
        str | None,
        typer.Option(help="Stop once medians are known to this share, such as 2%.", metavar="VALUE"),
    ] = None,
    timeout: Annotated[str | None, typer.Option(help="For a sample; else 120 s.", metavar="VALUE")] = None,
    engine: EngineOption = "auto",
    out: OutOption = None,
) -> None:
    """Compare classical and post-quantum TLS on one link. Repeat a link flag for several values."""
    from lastbyte.experiments.sweep.file import parse_sweep

    sweep = parse_sweep(
        {"name": "compare", "arms": default_arms(like, sent_alone), "grid": grid},
        overrides={"samples": samples, "precision": precision, "timeout": timeout},
    )

    from rich.console import Console

    from lastbyte.analysis.terminal import print_summary
    from lastbyte.experiments.running.runner import run_sweep

    with tempfile.TemporaryDirectory(prefix="lastbyte-") as scratch:
        print_summary(run_sweep(sweep, out or scratch, engine=engine), Console())
