"""`lastbyte certs`."""

from pathlib import Path
from typing import Annotated

import typer

from lastbyte.experiments.cli.options import Typed, flags_for
from lastbyte.schema.arm import Arm
from lastbyte.schema.certificates import CERTIFICATES
from lastbyte.schema.spelling import path_text


@flags_for(
    "settings", CERTIFICATES, *(key for key in CERTIFICATES if not key.endswith(("_file", "fresh_landmarks")))
)
def certs(
    settings: Typed,
    out: Annotated[
        Path, typer.Option(help="The folder for the files. Nothing is overwritten.", metavar="DIR")
    ],
) -> None:
    """Write root.pem, chain.pem and key.pem, valid for localhost."""
    from lastbyte.experiments.certs import describe, files
    from lastbyte.experiments.certs.issue import issue

    credentials = issue(Arm.parse(settings))
    names = ", ".join(path.name for path in files.write(credentials, out))
    for paragraph in describe.chains_from_files({"chain.pem": credentials}):
        typer.echo(paragraph, err=True)
    server = credentials.server
    typer.echo(
        f"Wrote {names} to {path_text(out)}: {server.signature} leaf, {server.chain_bytes:,} bytes sent.",
        err=True,
    )
