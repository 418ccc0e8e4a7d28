"""`lastbyte export`: a result folder as CSV."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from lastbyte.experiments.cli.options import BaselineOption
from lastbyte.schema.errors import InputError


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `lastbyte run` wrote.")],
    summary: Annotated[bool, typer.Option("--summary", help="A row a cell, not a row a sample.")] = False,
    baseline: BaselineOption = None,
) -> None:
    """Write a result's samples, or their summary, as CSV on standard output."""
    from lastbyte.analysis.export import export_samples, export_summary

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `head`, as other filters do
    if summary:
        export_summary(folder, sys.stdout.buffer, baseline)
    elif baseline:
        raise InputError("--baseline changes only the summary: add --summary")
    else:
        export_samples(folder, sys.stdout.buffer)
    sys.stdout.buffer.flush()
