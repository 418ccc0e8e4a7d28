"""`lastbyte env`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer


def env(
    bundled: Annotated[
        bool, typer.Option("--bundled", help="Also run programs on our OpenSSL 3.5, which has ML-DSA.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(help="Where to write the configuration; else under ~/.local/state.", metavar="FILE"),
    ] = None,
) -> None:
    """Print shell lines that make programs load our OpenSSL provider: eval "$(lastbyte env)"."""
    from lastbyte.experiments.provider_environment import provider_environment

    for name, value in provider_environment(bundled, out).items():
        line = f"unset {name};" if value is None else f"export {name}={shlex.quote(value)};"
        sys.stdout.buffer.write(os.fsencode(f"{line}\n"))
