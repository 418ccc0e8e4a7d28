"""The machine and the software that measure."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lastbyte.experiments import native


@cache
def describe_machine() -> dict[str, Any]:
    libraries = json.loads(
        subprocess.run([native.CLIENT, "--version"], capture_output=True, check=True).stdout
    )
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "lastbyte_version": version("lastbyte"),
        "machine": {
            "cpu": model[1] if model else platform.machine(),
            "cores": len(os.sched_getaffinity(0)),
            "kernel": platform.release(),
        },
        "curve_backend": libraries.pop("curve_backend"),
        "libraries": libraries,
    }


def software_difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str | None:
    """Why samples measured under these two descriptions must not be pooled."""

    def software(description: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "lastbyte": description["lastbyte_version"],
            "kernel": description["engine_details"]["kernel"],
            "curve back end": description["curve_backend"],
            **description["libraries"],
        }

    for name, before in software(first).items():
        if (after := software(second).get(name)) != before:
            return f"its {name} is {after}, not {before}"
    return None
