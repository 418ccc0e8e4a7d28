"""`lastbyte shell`."""

import os
import sys
from typing import Annotated

import typer

from lastbyte.experiments.cli.options import with_grid_flags
from lastbyte.experiments.errors import InputError
from lastbyte.netem.link import CLIENT_ADDRESS, SERVER_ADDRESS

_ADDRESSES = ("env", f"LASTBYTE_SERVER={SERVER_ADDRESS}", f"LASTBYTE_CLIENT={CLIENT_ADDRESS}")


@with_grid_flags(without=("transfer", "client_slowdown", "server_slowdown"), rtt="35ms", bandwidth="10mbit")
def shell(
    grid: dict[str, list[str]],
    server: Annotated[
        str,
        typer.Option(
            help=f"A shell command that listens on {SERVER_ADDRESS} or on all addresses.", metavar="COMMAND"
        ),
    ],
    client: Annotated[
        str | None,
        typer.Option(help="A shell command; else your own shell, to type in.", metavar="COMMAND"),
    ] = None,
    engine: Annotated[str, typer.Option(help="auto, netem or relay.", metavar="NAME")] = "auto",
) -> None:
    """Run your own server and client at the two ends of a shaped link, in real time."""
    from lastbyte.experiments.sweep.grid import expand
    from lastbyte.experiments.sweep.names import located, match_name
    from lastbyte.netem.attached import run_attached
    from lastbyte.netem.engines import choose

    point, *others = expand(grid | {"transfer": ["0 B"]})
    if others:
        raise InputError("a shell has one link: give each link flag one value")
    with located("--engine"):
        requested = match_name(engine, ["auto", "netem", "relay"], "real-time engine")
    name, why = choose(requested, real_time_only=True)
    print(f"Engine: {name} ({why})", file=sys.stderr)
    print(f"The client reaches the server at {SERVER_ADDRESS} ($LASTBYTE_SERVER).", file=sys.stderr)

    client_command = (os.environ.get("SHELL") or "/bin/sh",) if client is None else ("/bin/sh", "-c", client)
    session = run_attached(
        point.link, name, (*_ADDRESSES, "/bin/sh", "-c", server), (*_ADDRESSES, *client_command)
    )
    if session.disturbed_connections:
        print(
            f"The link fell behind in {session.disturbed_connections} of {session.connections} connections,"
            " so their times may be too long. Stop other work on this machine, or lower the bandwidth.",
            file=sys.stderr,
        )
    raise typer.Exit(session.exit_status)
