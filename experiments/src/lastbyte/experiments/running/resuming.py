"""The rules for adding to an earlier run without mixing unlike samples."""

from contextlib import suppress

from lastbyte.analysis.manifest import KNOWN_COLUMNS, Manifest
from lastbyte.experiments.certs.fingerprint import fingerprint
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.drivers.own.driver import FIXED_CHOICES
from lastbyte.experiments.running.machine import cpu_difference, difference
from lastbyte.experiments.running.manifest import lanes_of, population_records
from lastbyte.experiments.running.testbed import Testbed
from lastbyte.schema import kinds
from lastbyte.schema.arm import ARM_SETTINGS, OVERRIDABLE, Arm
from lastbyte.schema.errors import EngineError, InputError, argument


def _refuse(reason: str) -> InputError:
    return InputError(
        f"this folder holds a different run: {reason}. Undo the change, or use another {argument('out')}"
    )


def _refuse_version(reason: str) -> InputError:
    return InputError(f"{reason}: use another {argument('out')}, or go on with the version that began it")


def check_same_experiment(earlier: Manifest, sweep: Sweep, requested_engine: str) -> None:
    if earlier.columns != KNOWN_COLUMNS:
        raise _refuse_version("an earlier version of lastbyte wrote this folder, so it can only be read")
    if requested_engine not in ("auto", earlier.engine):
        raise _refuse(f"its engine is {earlier.engine}, not {requested_engine}")
    if (timeout_s := earlier.sweep.timeout_s) != sweep.timeout_s:
        raise _refuse(f"its timeout is {timeout_s:g} s, not {sweep.timeout_s:g} s")
    if sweep.seed not in (None, earlier.seed):
        raise _refuse(f"its seed is {earlier.seed}, not {sweep.seed}")
    drawn = [
        [each.fingerprint for each in one] for one in (earlier.sweep.populations, population_records(sweep))
    ]
    if drawn[0] != drawn[1]:
        raise _refuse("its populations are not these" if drawn[0] else "it has grids, not populations")
    if earlier.connection != FIXED_CHOICES:
        raise _refuse("its fixed TLS choices, under `connection` in its manifest, are not today's")
    _check_same_lanes(earlier)
    if not (shared := earlier.sweep.arms.keys() & sweep.arms.keys()):
        raise _refuse(f"its arms are {', '.join(earlier.sweep.arms)}")
    for name in shared:
        before, now = _settings(earlier.sweep.arms[name]), _settings(sweep.arms[name])
        if key := next((key for key in now if before[key] != now[key]), None):
            raise _refuse(f"its arms.{name}.{key} is {before[key]}, not {now[key]}")
        if earlier.chains[name].fingerprint != fingerprint(sweep.arms[name]):
            raise _refuse(f"the certificate files of arms.{name} have changed")


def _settings(arm: Arm) -> dict[str, object]:
    # A file may be reached by another path: the fingerprint vouches for what it holds.
    own = {
        key: getattr(arm, key) and "a file" if each.kind is kinds.FILE else each.to_column(getattr(arm, key))
        for key, each in ARM_SETTINGS.items()
    }
    return own | {key: arm.overrides.get(each.column) for key, each in OVERRIDABLE.items()}


def _check_same_lanes(earlier: Manifest) -> None:
    with suppress(EngineError):  # a link that is refused today
        if lanes_of(earlier.sweep) == earlier.lanes:
            return
    raise _refuse_version(
        "this folder's links were built with other commands than this version of lastbyte gives them"
        " (see `lanes` in its manifest)"
    )


def check_same_testbed(earlier: Manifest, testbed: Testbed) -> None:
    # The CPU matters on a virtual clock too, where a new arm is calibrated on it.
    if reason := difference(testbed.platform, earlier) or cpu_difference(testbed.platform, earlier):
        raise _refuse(reason)
    for name, version in testbed.programs.items():
        if earlier.programs.get(name, version) != version:
            raise _refuse(f"its {name} is {earlier.programs[name]}, not {version}")
    # The same settings may have come to mean another chain.
    for name in earlier.chains.keys() & testbed.arms.keys():
        for key in ("signature", "chain_bytes"):
            before, now = (
                getattr(earlier.chains[name], key),
                getattr(testbed.arms[name].credentials.server, key),
            )
            if before != now:
                raise _refuse(f"the {key} of arms.{name} is {before}, not {now}")
