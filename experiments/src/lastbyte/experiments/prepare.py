"""What an arm needs before it can run: certificates, and CPU times where the clock is virtual."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from lastbyte.experiments.arm import Arm
from lastbyte.experiments.block import PreparedArm
from lastbyte.experiments.calibration import calibrate
from lastbyte.experiments.certs.describe import chains_from_files
from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.sweep.names import located


def prepare_arms(arms: Mapping[str, Arm], notify: Callable[[str], None]) -> dict[str, PreparedArm]:
    """`notify` is told of each chain that was read from a file."""

    def prepare(name: str) -> PreparedArm:
        with located(f"arms.{name}"):
            return PreparedArm(arms[name], issue(arms[name]))

    with ThreadPoolExecutor() as threads:
        prepared = dict(zip(arms, threads.map(prepare, arms), strict=True))
    for paragraph in chains_from_files({name: arm.credentials for name, arm in prepared.items()}):
        notify(paragraph)
    return prepared


def calibrated(
    arms: Mapping[str, PreparedArm], earlier: Mapping[str, Mapping[str, Any]] | None = None
) -> dict[str, PreparedArm]:
    """A resumed run passes its `earlier` calibrations, so that all samples of an arm are charged alike."""
    earlier = earlier or {}
    return {
        name: replace(arm, calibration=earlier.get(name) or calibrate(arm.settings, arm.credentials))
        for name, arm in arms.items()
    }
