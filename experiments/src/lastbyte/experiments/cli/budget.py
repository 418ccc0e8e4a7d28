"""`lastbyte budget`."""

import json
from typing import Annotated

import typer

from lastbyte.experiments.cli.options import LINK_PANEL, EngineOption, Typed, flags_for
from lastbyte.experiments.definition.defaults import DEFAULT_LINK, on_default_link
from lastbyte.experiments.definition.presets import LINK
from lastbyte.schema.arm import ARM_SETTINGS, Arm
from lastbyte.schema.conditions import NetworkPath, Transport
from lastbyte.schema.setting import settings_of

_KEYS = ("signature", "group", "chain_length", "client_hello", "server")
_CHAIN = {"chain_length": "3"}  # as most public sites send


@flags_for(
    "link",
    {"link": LINK} | settings_of(NetworkPath) | settings_of(Transport),
    panel=LINK_PANEL,
    shown_defaults=DEFAULT_LINK,
)
@flags_for("settings", ARM_SETTINGS, *_KEYS, shown_defaults=_CHAIN)
def budget(
    link: Typed,
    settings: Typed,
    engine: EngineOption = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find the largest certificate chain that loses no round trip, by measuring."""
    from lastbyte.experiments.definition.grid import expand
    from lastbyte.experiments.definition.transports import check_transports

    arm = Arm.parse(_CHAIN | settings)
    (conditions,) = expand(on_default_link(link) | {"transfer": 0})
    check_transports({"chain": arm}, {conditions: ("chain",)})
    conditions = conditions.as_honoured()

    from lastbyte.experiments.cliffs.chains import find_budget

    found = find_budget(arm, conditions, engine, lambda line: typer.echo(line, err=True))
    if found.conditions != conditions:
        typer.echo("Measured without the link's loss and jitter, which would hide the cliff.", err=True)
    if as_json:
        chain = {key: getattr(arm, key) for key in _KEYS}
        print(json.dumps(vars(found) | chain | {"conditions": vars(found.conditions)}, indent=2))
        return
    if found.cliff_ms is None:
        print(
            f"No chain up to {found.chain_bytes:,} bytes loses a round trip: its bytes keep this link busy."
        )
    elif found.chain_bytes:
        print(
            f"{found.chain_bytes:,} bytes of certificates fit. One more byte costs {found.cliff_ms:,.1f} ms."
        )
    else:
        print(
            f"Even a chain of {found.smallest_chain_bytes:,} bytes waits {found.cliff_ms:,.1f} ms for an ACK."
        )
    server = f"{arm.server} with " * arm.runs_other_programs
    print(f"That is for {server}{arm.chain_length} certificates, a leaf of {arm.signature} and {arm.group},")
    print(f"at {str(found.conditions).removesuffix(', 0 KiB')}.")
