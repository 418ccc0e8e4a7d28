"""`lastbyte certs`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lastbyte.experiments.cli.options import LikeOption, SentAloneOption


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def certs(
    out: Annotated[Path, _option("The folder for the files. Nothing in it is overwritten.", "DIR")],
    signature: Annotated[str | None, _option("The leaf's key; else RSA-2048.", "ALG")] = None,
    intermediate_signature: Annotated[
        list[str] | None, _option("Once for all, or once for each from the leaf up; else as the leaf.", "ALG")
    ] = None,
    root_signature: Annotated[str | None, _option("The root's key; else as the level below.", "ALG")] = None,
    chain_length: Annotated[int | None, _option("Certificates without the root; else 2.", "N")] = None,
    chain_size: Annotated[str | None, _option("Pad them to this size in all, such as 16KB.", "SIZE")] = None,
    sct_count: Annotated[int, _option("Certificate transparency signatures in the leaf.", "N")] = 0,
    sct_signature: Annotated[str | None, _option("What they are sized for; else as the leaf.", "ALG")] = None,
    suppress_intermediates: Annotated[bool, _option("Move the intermediates to root.pem.")] = False,
    like: LikeOption = None,
    sent_alone: SentAloneOption = False,
    client_signature: Annotated[str | None, _option("Also write a client's chain.", "ALG")] = None,
    client_chain_length: Annotated[int | None, _option("Its length; else 1.", "N")] = None,
) -> None:
    """Write root.pem, chain.pem and key.pem, valid for localhost."""
    from lastbyte.experiments.certs import describe, files
    from lastbyte.experiments.certs.issue import issue
    from lastbyte.experiments.sweep.file import parse_arm
    from lastbyte.experiments.sweep.names import printable

    intermediates = intermediate_signature or []
    settings = {
        "signature": signature,
        "intermediate_signature": intermediates
        if len(intermediates) > 1
        else next(iter(intermediates), None),
        "root_signature": root_signature,
        "chain_length": chain_length,
        "chain_size": chain_size,
        "sct_count": sct_count,
        "sct_signature": sct_signature,
        "suppress_intermediates": suppress_intermediates,
        "like": like,
        "sent_alone": sent_alone,
        "client_signature": client_signature,
        "client_chain_length": client_chain_length,
    }
    credentials = issue(parse_arm(settings, Path()))
    names = ", ".join(path.name for path in files.write(credentials, out))
    for paragraph in describe.chains_from_files({"chain.pem": credentials}):
        typer.echo(paragraph, err=True)
    server = credentials.server
    typer.echo(
        f"Wrote {names} to {printable(out)}: {server.signature} leaf, {server.chain_bytes:,} bytes sent.",
        err=True,
    )
