"""Brings the manifest of an older result up to date. Its files are never rewritten."""

from collections.abc import Iterable
from typing import Any

from lastbyte.analysis.manifest import KNOWN_COLUMNS
from lastbyte.schema import units
from lastbyte.schema.arm import ARM_SETTINGS
from lastbyte.schema.conditions import CONDITIONS
from lastbyte.schema.setting import Setting

Json = dict[str, Any]

_FORMAT_1_COLUMNS = """
    arm rtt_ms bandwidth_mbps uplink_mbps loss_pct loss_burst loss_unit jitter_ms jitter_distribution
    queue_bytes mtu congestion initcwnd client_initcwnd client_slowdown server_slowdown transfer_bytes
    sample status connect_ms handshake_ms ttfb_ms ttlb_ms group hello_retry resumed early_data_accepted
    handshake_bytes_up handshake_bytes_down retransmits client_cpu_ms server_cpu_ms disturbed worker
    signature intermediate_signature root_signature chain_length chain_size sct_count sct_signature
    suppress_intermediates like chain_file key_file root_file client_signature client_chain_length
    first_key_share early_data tickets record_size provider
"""


def newer_columns(manifest: Json) -> list[str]:
    return [name for name in manifest["columns"] if name not in KNOWN_COLUMNS]


def upgrade(manifest: Json) -> None:
    """Raises KeyError, TypeError, AttributeError or ValueError if it is damaged."""
    if manifest["format_version"] == 1:
        _from_format_1(manifest)
    for arm in manifest["sweep"]["arms"].values():
        _fill(arm, ARM_SETTINGS.values(), manifest["columns"])
    for point in manifest["sweep"]["points"]:
        if point["conditions"] is not None:
            _fill(point["conditions"], CONDITIONS.values(), manifest["columns"])


def _fill(record: Json, settings: Iterable[Setting], known: list[str]) -> None:
    for setting in settings:
        if setting.column in record:
            continue
        if setting.column in known:  # its default could be quietly wrong
            raise KeyError(setting.column)
        record[setting.column] = record[setting.follows] if setting.follows else setting.value_in_old_results


def _from_format_1(manifest: Json) -> None:
    sweep = manifest["sweep"]
    manifest |= {"columns": _FORMAT_1_COLUMNS.split(), "jitter_is_rtt_deviation": False}
    manifest["machine"] |= {"cpu_id": None, "kernel_build": None}
    for name, arm in sweep["arms"].items():
        resumed = units.switch(arm.pop("resumption"))
        arm["overrides"] = {"resumption": True} if resumed else {}
        for size in ("chain_size", "record_size"):
            arm[size] = arm[size] and units.byte_count(arm[size])
        if calibration := manifest["calibration"].get(name):
            manifest["calibration"][name] = {"resumed" if resumed else "full": calibration}
    rule = {"samples": sweep["samples"], "precision_pct": sweep["precision_pct"]}
    sweep["combined"] = False
    sweep["points"] = [
        {"rules": {arm: [rule] for arm in point.pop("arms")}, "conditions": point}
        for point in sweep["points"]
    ]
