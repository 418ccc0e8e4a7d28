"""`lastbyte shell`."""

import os
import sys
from typing import Annotated

import typer

from lastbyte.experiments.cli.options import LINK_PANEL, Typed, flags_for
from lastbyte.experiments.definition.defaults import DEFAULT_LINK, on_default_link
from lastbyte.experiments.definition.presets import LINK
from lastbyte.netem.addresses import CLIENT_ADDRESS, SERVER_ADDRESS
from lastbyte.schema.conditions import NetworkPath, Transport
from lastbyte.schema.errors import InputError
from lastbyte.schema.setting import settings_of

_ADDRESSES = ("env", f"LASTBYTE_SERVER={SERVER_ADDRESS}", f"LASTBYTE_CLIENT={CLIENT_ADDRESS}")


@flags_for(
    "grid",
    {"link": LINK}
    | settings_of(NetworkPath)
    | {key: each for key, each in settings_of(Transport).items() if key != "transport" and not each.only},
    several=True,
    panel=LINK_PANEL,
    shown_defaults=DEFAULT_LINK,
)
def shell(
    grid: Typed,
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
    from lastbyte.experiments.definition.grid import expand
    from lastbyte.netem.attached import run_attached
    from lastbyte.netem.engines import choose, engine_name

    conditions, *others = expand(on_default_link(grid) | {"transfer": "0 B"})
    if conditions.client_slowdown != 1:
        raise InputError(
            "that link slows the client's CPU, which a shell cannot: give its rtt and rates instead"
        )
    if others:
        raise InputError("a shell has one link: give each link flag one value")
    name, why = choose(engine_name(engine, real_time_only=True), real_time_only=True)
    print(f"Engine: {name} ({why})", file=sys.stderr)
    print(f"The client reaches the server at {SERVER_ADDRESS} ($LASTBYTE_SERVER).", file=sys.stderr)

    client_command = (os.environ.get("SHELL") or "/bin/sh",) if client is None else ("/bin/sh", "-c", client)
    session = run_attached(
        conditions.part(NetworkPath),
        conditions.part(Transport),
        name,
        (*_ADDRESSES, "/bin/sh", "-c", server),
        (*_ADDRESSES, *client_command),
    )
    if session.disturbed_connections:
        print(
            f"The link fell behind in {session.disturbed_connections} of {session.connections} connections,"
            " so their times may be too long. Stop other work on this machine, or lower the bandwidth.",
            file=sys.stderr,
        )
    raise typer.Exit(session.exit_status)
