"""The files and variables that every program of an arm finds in its lane."""

import os
from pathlib import Path

from lastbyte.experiments import native
from lastbyte.experiments.certs import openssl
from lastbyte.experiments.provider_environment import escaped
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.netem.addresses import SERVER_ADDRESS
from lastbyte.netem.job import SCRATCH
from lastbyte.schema.algorithms import GROUPS
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.programs import FOLDER_VARIABLE

PORT = 443
KEY_LOG = "keys.log"
WARM_UP_BYTES = 300_000  # what lastbyte-client asks for


def _openssl_configuration(prepared: PreparedArm, groups: list[str]) -> bytes:
    """It leaves out the machine's own, so that an arm means the same everywhere."""
    text = (
        "openssl_conf = start\nconfig_diagnostics = 1\n"
        "[tls]\nsystem_default = defaults\n"
        f"[defaults]\nGroups = {':'.join(GROUPS[name].openssl_name for name in groups)}\n"
        "[providers]\ndefault = stock\nlastbyte = ours\n"
        "[stock]\nactivate = 1\n"
        f"[ours]\nmodule = {escaped(native.PROVIDER)}\nactivate = 1\n"
        + "falcon = 1\n"
        * prepared.credentials.uses_falcon
        + "[algorithms]\ndefault_properties = ?provider=lastbyte\n"
        "[start]\n"
        + "providers = providers\nalg_section = algorithms\n" * (prepared.settings.provider == "lastbyte")
        + "ssl_conf = tls\n"
    )
    return os.fsencode(text)


def files(prepared: PreparedArm) -> dict[str, bytes]:
    arm, identity = prepared.settings, prepared.credentials.server
    offered = [arm.first_key_share, arm.group] if arm.first_key_share else [arm.group]
    key = identity.key
    if isinstance(key, Path):  # it may be DER. The copy is in the lane's own memory, and ends with it.
        key = openssl.run("pkey", "-in", key, falcon=prepared.credentials.uses_falcon)
    return {
        "chain.pem": identity.chain_pem,
        "root.pem": identity.trusted_pem,
        "key.pem": key,
        "server.cnf": _openssl_configuration(prepared, [arm.group]),
        "client.cnf": _openssl_configuration(prepared, offered),
    }


def variables(prepared: PreparedArm, met: Conditions, *, recorded: bool) -> dict[str, str]:
    arm = prepared.settings
    return {
        "LASTBYTE_SERVER": SERVER_ADDRESS,
        "LASTBYTE_NAME": prepared.credentials.server_name,
        "LASTBYTE_CHAIN": f"{SCRATCH}/chain.pem",
        "LASTBYTE_KEY": f"{SCRATCH}/key.pem",
        "LASTBYTE_ROOT": f"{SCRATCH}/root.pem",
        "LASTBYTE_GROUP": GROUPS[arm.group].openssl_name,
        "LASTBYTE_TRANSFER": str(met.transfer_bytes),
        "LASTBYTE_CONNECTIONS": str(met.connections),
        "LASTBYTE_OPENSSL_CONF": f"{SCRATCH}/server.cnf",
        "LASTBYTE_LIBRARIES": str(native.PREFIX / "lib"),
        **({FOLDER_VARIABLE: str(arm.command_folder)} if arm.command_folder else {}),
        "PATH": os.pathsep.join([*os.get_exec_path(), "/usr/sbin", str(native.CLIENT.parent)]),
        "TMPDIR": SCRATCH,
        "no_proxy": "*",  # a lane reaches none
        "NO_PROXY": "*",
        # Never the user's own file: writing it takes time, and would leave the keys behind.
        "SSLKEYLOGFILE": f"{SCRATCH}/{KEY_LOG}" if recorded else "",
    }


def client_variables(met: Conditions) -> dict[str, str]:
    return {"LASTBYTE_TRANSFER": str(met.transfer_bytes), "LASTBYTE_OPENSSL_CONF": f"{SCRATCH}/client.cnf"}
