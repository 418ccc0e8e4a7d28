"""What an arm needs before it can run: certificates, and CPU times where the clock is virtual."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from lastbyte.analysis.manifest import Calibration
from lastbyte.experiments.certs.describe import chains_from_files
from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.drivers import driver_for
from lastbyte.experiments.drivers.other import refusals
from lastbyte.experiments.drivers.other.installed import named_in, version_of
from lastbyte.experiments.drivers.own.rehearsal import check_hello_size
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.schema.arm import Arm
from lastbyte.schema.errors import InputError, located


def prepare_arms(arms: Mapping[str, Arm], notify: Callable[[str], None]) -> dict[str, PreparedArm]:
    """`notify` is told of each chain that was read from a file."""

    def prepare(name: str) -> PreparedArm:
        with located(f"arms.{name}"):
            credentials = issue(arms[name])
            if credentials.uses_falcon and arms[name].provider == "openssl":
                raise InputError(
                    "provider: stock OpenSSL has no Falcon: remove provider, or choose another algorithm"
                )
            return PreparedArm(arms[name], credentials)

    with ThreadPoolExecutor() as threads:
        prepared = dict(zip(arms, threads.map(prepare, arms), strict=True))
    for paragraph in chains_from_files({name: arm.credentials for name, arm in prepared.items()}):
        notify(paragraph)
    return prepared


def check_programs(sweep: Sweep, arms: Mapping[str, PreparedArm]) -> None:
    """Refuses what an arm's programs cannot honour."""
    for name, met in sweep.met_by_other_programs():
        with located(f"arms.{name}"):
            refusals.check_arm(arms[name])
            refusals.check_conditions(arms[name], met)
    _check_hellos(sweep, arms)


def _check_hellos(sweep: Sweep, arms: Mapping[str, PreparedArm]) -> None:
    kinds = {(name, each.resumption, each.transport == "quic") for name, each in sweep.conditions_met()}
    for name, resumed, quic in sorted(kinds, reverse=True):
        with located(f"arms.{name}"):  # a resumed hello is the larger, so it comes first
            given = arms[name].credentials
            if given.other_form and given.other_form.landmarks:  # whose ID is longer than its CA's
                given = given.swapped()
            check_hello_size(arms[name].settings, given, resumed=resumed, quic=quic)


def with_versions(arms: Mapping[str, PreparedArm]) -> dict[str, PreparedArm]:
    """It runs the programs that they name."""
    return {
        name: replace(arm, versions={program: version_of(program) for program in named_in(arm.settings)})
        for name, arm in arms.items()
    }


def calibrated(
    sweep: Sweep, arms: Mapping[str, PreparedArm], earlier: Mapping[str, Mapping[str, Calibration]]
) -> dict[str, PreparedArm]:
    """`earlier` calibrations are kept, so that all samples of an arm are charged alike."""
    found = {name: dict(earlier.get(name, {})) for name in arms}
    work = {
        name: (replace(arm.settings, overrides={}, fresh_landmarks=0), arm.credentials.server.form)
        for name, arm in arms.items()
    }
    for name, conditions in sweep.conditions_met():
        for kind, arm in arms[name].kinds(conditions).items():
            if kind in found[name]:
                continue
            # Two calibrations differ by a few percent, which must not set apart arms that do the same work.
            alike = (found[other].get(kind) for other in arms if work[other] == work[name])
            shared = next(filter(None, alike), None)
            if calibration := shared or driver_for(arm.settings).calibrate(arm, conditions):
                found[name][kind] = calibration
    return {name: replace(arm, calibrations=found[name]) for name, arm in arms.items()}
