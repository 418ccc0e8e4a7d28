"""The kernel's version and the TCP settings that a lane does not pin, for a manifest."""

import os
from pathlib import Path
from typing import Any

from lastbyte.netem.job import EngineError, Job, Outcome
from lastbyte.netem.link import Link

# A new namespace starts from the kernel's defaults, not from the host's values, so they are read in one.
_SETTINGS = (
    "sack dsack timestamps ecn window_scaling recovery early_retrans frto slow_start_after_idle"
    " syn_retries synack_retries retries2 moderate_rcvbuf pacing_ss_ratio pacing_ca_ratio min_tso_segs"
    " available_congestion_control"
)
_PREFIX = "/proc/sys/net/ipv4/tcp_"
_CUBIC_PARAMETERS = Path("/sys/module/tcp_cubic/parameters")  # HyStart's are among them, and are host-wide

SETTINGS_JOB = Job(
    link=Link(rtt_ms=1, bandwidth_mbps=1, uplink_mbps=1),
    server=("/bin/sh", "-c", "echo; exec sleep 60"),
    client=("grep", "", *(_PREFIX + name for name in _SETTINGS.split())),
    deadline_s=30,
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
