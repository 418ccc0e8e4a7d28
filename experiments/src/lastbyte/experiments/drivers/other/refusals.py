"""What other programs cannot honour. It is refused before anything runs."""

from typing import NamedTuple

from lastbyte.experiments.rounds import PreparedArm
from lastbyte.schema.arm import ARM_SETTINGS
from lastbyte.schema.conditions import Conditions, Processors
from lastbyte.schema.errors import InputError
from lastbyte.schema.programs import COMMAND, Programs

_ONLY_OURS = "works only with our own programs at both ends"


class Need(NamedTuple):
    real_time: bool
    reason: str


def engine_needs(arm: Programs, met: Processors) -> Need | None:
    """Which kind of clock it needs, and why."""
    if arm.client == "chromium":
        return Need(True, "Chromium runs only in real time")
    if arm.runs_other_programs and _is_slowed(met):
        return Need(False, "other programs' CPU time can be scaled only in virtual time")
    return None


def _is_slowed(met: Processors) -> bool:
    return (met.client_slowdown, met.server_slowdown) != (1, 1)


def check_arm(prepared: PreparedArm) -> None:
    arm = prepared.settings

    def is_set(key: str) -> bool:
        return bool(getattr(arm, key) != ARM_SETTINGS[key].default)

    for key in filter(is_set, ("early_data", "client_signature")):
        raise InputError(f"{key} {_ONLY_OURS}: remove it")
    if prepared.credentials.server.form != "x509":
        raise InputError(f"a Merkle Tree Certificate {_ONLY_OURS}: choose another plan")
    for key in filter(is_set, ("tickets", "record_size") if arm.server == COMMAND else ()):
        raise InputError(f"{key} cannot be set for a server_command: remove it, and set it in that server")
    if arm.client == "chromium" and arm.first_key_share:
        raise InputError("first_key_share: Chromium chooses its own key shares: remove it")
    if arm.page and not arm.page.is_file():
        raise InputError(f"page: {arm.page} is not a file: name the page's HTML file")


def check_conditions(prepared: PreparedArm, met: Conditions) -> None:
    arm = prepared.settings
    if met.transport != "tcp":
        raise InputError(f'QUIC {_ONLY_OURS}: set transport = "tcp" on this arm')
    if met.resumption and (
        arm.client in (COMMAND, "chromium") or (arm.client == "curl" and met.connections > 1)
    ):
        who = {COMMAND: "a client_command", "chromium": "Chromium", "curl": "curl with several connections"}
        raise InputError(
            f"{who[arm.client]} starts afresh for each sample, so it has no session to resume: "
            "set resumption = false on this arm"
        )
    if arm.client == "chromium" and met.connections > 1:
        raise InputError("connections: Chromium opens those that its page needs: remove it, and give a page")
    if arm.client == "chromium" and _is_slowed(met):
        raise InputError(
            "Chromium runs in real time, where its ends' CPUs cannot be slowed: remove the slowdown"
        )
    if arm.page and met.transfer_bytes:
        raise InputError("page decides what is fetched: write transfer = 0")
