"""The `lastbyte` command."""

import typer

from lastbyte.experiments.cli.algorithms import algorithms
from lastbyte.experiments.cli.certs import certs

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(certs)
app.command()(algorithms)


def main() -> None:
    app()
