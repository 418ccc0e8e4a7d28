"""The machine and the software that measure."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lastbyte.analysis.manifest import Installation, Machine, Platform
from lastbyte.experiments import native


@cache
def describe_installation() -> Installation:
    libraries = json.loads(
        subprocess.run([native.CLIENT, "--version"], capture_output=True, check=True).stdout
    )
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    # Arm CPUs have no name there, and a hypervisor may give several generations the same one.
    numbers = re.findall(r"^(cpu family|model|CPU implementer|CPU part)\s*: (.*)", cpuinfo, re.MULTILINE)
    return Installation(
        lastbyte_version=version("lastbyte"),
        machine=Machine(
            cpu=model[1] if model else platform.machine(),
            cpu_id=", ".join(sorted({" ".join(pair) for pair in numbers})),
            cores=len(os.sched_getaffinity(0)),
            kernel=platform.release(),
            kernel_build=platform.version(),
        ),
        curve_backend=libraries.pop("curve_backend"),
        libraries=libraries,
    )


def code_difference(expected: Installation, found: Installation) -> str | None:
    return _difference(*({"lastbyte": one.lastbyte_version, **one.libraries} for one in (expected, found)))


def cpu_difference(expected: Installation, found: Installation) -> str | None:
    return _difference(
        *({"CPU": one.machine.cpu, "CPU model": one.machine.cpu_id} for one in (expected, found))
    )


def difference(expected: Platform, found: Platform) -> str | None:
    """Why samples measured on these two must not be pooled."""
    both = (expected, found)
    engines = ({"curve back end": one.curve_backend, **dict(_flattened(one.engine_details))} for one in both)
    reason = code_difference(*both) or _difference(*engines)
    if reason or not expected.real_time:  # a virtual clock shows nothing of its host
        return reason
    return cpu_difference(*both) or _difference(*({"kernel": one.machine.kernel_build} for one in both))


def _flattened(details: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in details.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif name != "available_congestion_control":  # grows as modules load, and changes no connection
            yield prefix + name, value


def _difference(expected: Mapping[str, Any], found: Mapping[str, Any]) -> str | None:
    for name in {**expected, **found}:
        if found.get(name) != expected.get(name):
            return f"its {name} is {found.get(name, 'unknown')}, not {expected.get(name, 'unknown')}"
    return None
