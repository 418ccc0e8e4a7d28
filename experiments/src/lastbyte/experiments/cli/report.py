"""`lastbyte report`: a result folder's page and figures."""

from pathlib import Path
from typing import Annotated

import typer

from lastbyte.experiments.cli.options import BaselineOption


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `lastbyte run` wrote.")],
    baseline: BaselineOption = None,
) -> None:
    """Write DIR/report.html, DIR/README.md and DIR/figures/, and print the page's path."""
    from lastbyte.analysis.report import write_report

    print(write_report(folder, baseline))
