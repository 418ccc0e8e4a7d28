"""`lastbyte doctor`."""

import json
from typing import Annotated

import typer


def doctor(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show which engines work on this machine, and where the native parts are."""
    from lastbyte.experiments import native
    from lastbyte.experiments.running.machine import describe_installation
    from lastbyte.netem import engines

    machine = describe_installation().model_dump()
    found = {name: kind.probe() for name, kind in engines.ENGINES.items()}
    paths = {
        "core_library": native.CORE_LIBRARY,
        "provider": native.PROVIDER,
        "server": native.SERVER,
        "client": native.CLIENT,
        "openssl_prefix": native.PREFIX,
    }
    if as_json:
        usable = {name: {"usable": each.usable, "reason": each.reason} for name, each in found.items()}
        print(json.dumps({"engines": usable, "paths": paths, **machine}, indent=2, default=str))
        return

    sections = {
        "Engines": {
            name: f"{'usable' if each.usable else 'not usable'}: {each.reason}"
            for name, each in found.items()
        },
        "Machine": machine["machine"] | {"curve back end": machine["curve_backend"]},
        "Versions": {"lastbyte": machine["lastbyte_version"]} | machine["libraries"],
        "Paths": paths,
    }
    for title, rows in sections.items():
        print(title)
        for name, value in rows.items():
            print(f"  {name:<16}{value}")
    if not any(each.usable for each in found.values()):
        raise typer.Exit(1)
