"""The kernel's version and the TCP settings that a lane does not pin, for a manifest."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from lastbyte.netem.buffers import UNSCALED_WINDOW_BYTES, is_end_of_scale
from lastbyte.netem.job import Engine, Job, Outcome, Turn, virtual_engine
from lastbyte.schema.conditions import TCP_IP_HEADER_BYTES, Conditions, NetworkPath, Transport
from lastbyte.schema.errors import EngineError

# A new namespace starts from the kernel's defaults, not from the host's values, so they are read in one.
_SETTINGS = (
    "sack dsack timestamps ecn window_scaling recovery early_retrans frto slow_start_after_idle"
    " syn_retries synack_retries retries2 moderate_rcvbuf pacing_ss_ratio pacing_ca_ratio min_tso_segs"
    " available_congestion_control"
)
_PREFIX = "/proc/sys/net/ipv4/tcp_"
_CUBIC_PARAMETERS = Path("/sys/module/tcp_cubic/parameters")  # HyStart's are among them, and are host-wide

SETTINGS_JOB = Job(
    turns=[
        Turn(
            NetworkPath(rtt_ms=1, bandwidth_mbps=1, uplink_mbps=1),
            Transport(client_initcwnd=Transport.initcwnd),
        )
    ],
    server=("/bin/sh", "-c", "echo; exec sleep 60"),
    client=("grep", "", *(_PREFIX + name for name in _SETTINGS.split())),
    deadline_s=30,
)

# Prints how far a new connection may open its receive window: tcpi_rcv_ssthresh.
_SHOW_FIRST_WINDOW = """
import socket, struct
listener = socket.create_server(("127.0.0.1", 0))
peer = socket.create_connection(listener.getsockname())
print(*struct.unpack("64xI", peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 68)))
"""


def caps_first_window(engine: Engine) -> bool:
    """Whether a connection starts with a receive window of 64 KB at most, as on Debian 12's Linux 6.1."""
    outcome = engine.run(replace(SETTINGS_JOB, client=(sys.executable, "-IS", "-c", _SHOW_FIRST_WINDOW)))
    if outcome.fault:
        raise EngineError(f"Cannot read a lane's first receive window: {outcome.fault}.")
    return int(outcome.client_output) <= UNSCALED_WINDOW_BYTES


def check_first_flight(description: dict[str, Any], conditions: Conditions, sent_bytes: int) -> None:
    """`description` is an engine's, and `sent_bytes` is all that the server has to send."""
    _check_receive_window(description, conditions)
    most_segments = UNSCALED_WINDOW_BYTES // (conditions.mtu - TCP_IP_HEADER_BYTES)
    if (
        description.get("caps_first_window")
        and conditions.initcwnd > most_segments
        and sent_bytes > UNSCALED_WINDOW_BYTES
    ):
        raise EngineError(
            f"This kernel's first receive window would cut initcwnd from {conditions.initcwnd} to "
            f"{most_segments}."
            f" Use {virtual_engine()}, or Linux 6.10 or later."
        )


def _check_receive_window(description: dict[str, Any], conditions: Conditions) -> None:
    """It rests on what a buffer is charged for a segment, known only in the guest and for usual frames."""
    wanted_bytes, on_host = conditions.receive_window_bytes, "caps_first_window" in description
    if not (wanted_bytes and on_host) or is_end_of_scale(wanted_bytes):
        return
    if description["caps_first_window"] or conditions.mtu != NetworkPath.mtu:
        raise EngineError(
            "On this kernel and mtu, the client would offer much less than receive_window."
            f" Set it to 64 KiB, 128 KiB, 256 KiB and so on, or use {virtual_engine()}."
        )


def describe_kernel(settings: Outcome) -> dict[str, Any]:
    """`settings` is the outcome of SETTINGS_JOB on this kernel."""
    if settings.fault:
        raise EngineError(f"Cannot read a lane's TCP settings: {settings.fault}.")
    lines = settings.client_output.decode().splitlines()
    return {
        "kernel": os.uname().release,
        "tcp": dict(line.removeprefix(_PREFIX).split(":", 1) for line in lines),
        "cubic": {path.name: path.read_text().strip() for path in sorted(_CUBIC_PARAMETERS.glob("*"))},
    }
