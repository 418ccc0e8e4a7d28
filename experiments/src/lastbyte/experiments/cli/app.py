"""The `lastbyte` command."""

import signal
import sys
from typing import Annotated

import typer

from lastbyte.analysis.errors import as_run_error
from lastbyte.experiments.cli.algorithms import algorithms
from lastbyte.experiments.cli.budget import budget
from lastbyte.experiments.cli.certs import certs
from lastbyte.experiments.cli.check import check
from lastbyte.experiments.cli.compare import compare
from lastbyte.experiments.cli.crosscheck import crosscheck
from lastbyte.experiments.cli.doctor import doctor
from lastbyte.experiments.cli.env import env
from lastbyte.experiments.cli.explain import explain
from lastbyte.experiments.cli.export import export
from lastbyte.experiments.cli.options import StrictCommand
from lastbyte.experiments.cli.output import open_standard_output
from lastbyte.experiments.cli.report import report
from lastbyte.experiments.cli.run import run
from lastbyte.experiments.cli.shell import shell
from lastbyte.schema.errors import Error, name_arguments_as_flags

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(run)
app.command()(compare)
app.command()(budget)
app.command()(check)
app.command()(report)
app.command()(export)
app.command()(explain)
app.command()(shell)
app.command()(env)
app.command()(certs)
app.command()(algorithms)
app.command()(doctor)
app.command()(crosscheck)
for registered in app.registered_commands:
    registered.cls = StrictCommand


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"lastbyte {version('lastbyte')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure what post-quantum cryptography costs a TLS 1.3 connection, to the last byte."""


def main() -> None:
    # A batch system's SIGTERM saves what is measured, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    open_standard_output()
    name_arguments_as_flags()
    try:
        with as_run_error():
            app()
    except Error as error:
        print(f"lastbyte: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
