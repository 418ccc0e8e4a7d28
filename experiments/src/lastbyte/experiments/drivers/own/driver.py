"""From a block to the job that runs it, and from the job's outcome to samples."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from pydantic import JsonValue

from lastbyte.analysis.manifest import Calibration
from lastbyte.experiments.drivers.own.calibration import calibrate, model_file
from lastbyte.experiments.drivers.own.checks import Expectation
from lastbyte.experiments.drivers.own.programs import Invocation, read_lines
from lastbyte.experiments.rounds import Block, PreparedArm, Recording, Sample, Trial, handshake_kind
from lastbyte.netem.addresses import SERVER_ADDRESS
from lastbyte.netem.job import Job, Outcome
from lastbyte.schema.conditions import Conditions, End, NetworkPath, Transport

FIXED_CHOICES: dict[str, JsonValue] = {
    "version": "TLS 1.3",
    "cipher_suite": "TLS_AES_128_GCM_SHA256",
    "middlebox_compatibility": True,
    "certificate_compression": False,
    "resumption_mode": "psk_dhe_ke",
    "alpn": None,
    "tcp_nodelay": True,
    "writes": "one for each handshake flight, the tickets and the request; the response in batches",
    "http": "HTTP/1.1, with the header in the body's first record",
    "close": "after the clock has stopped",
}

_FIRST_SERVER_PORT = 4433  # one for each arm and kind of handshake
_FIRST_CLIENT_PORT = 10_000  # one for each trial, below the ephemeral ports
_KEY_LOG = "keys.log"
_START_UP_S = 600


def _variant(trial: Trial) -> tuple[str, str]:
    """The programs take each as an arm of its own."""
    return trial.arm, handshake_kind(trial.conditions)


def _cpu_arguments(
    invocation: Invocation, calibration: Calibration | None, end: End, slowdown: float
) -> list[str]:
    if slowdown > 0 and calibration is None:
        return []
    model = model_file(calibration[end]) if calibration else b""
    return ["--cpu-model", invocation.add_file(f"{end}-cpu", model)]


class OwnPrograms:
    def calibrate(self, arm: PreparedArm, conditions: Conditions) -> Calibration:
        return calibrate(arm.settings, arm.credentials, resumed=conditions.resumption)

    def job_key(self, trial: Trial) -> Hashable:
        return replace(trial.conditions, transfer_bytes=0, resumption=False)

    def job(self, block: Block) -> Job:
        """The client may end early, when a trial may have left packets on the lane."""
        shared = block.trials[0].conditions
        ports = dict(enumerate(block.trials, _FIRST_CLIENT_PORT))
        server_seed, client_seed = divmod(block.trials[0].round.seed, 2**24)
        invocation = Invocation()
        invocation.server += [f"--slowdown={shared.server_slowdown}", f"--seed={server_seed}"]
        invocation.client += [f"--slowdown={shared.client_slowdown}", f"--seed={client_seed}"]
        invocation.client += [f"--timeout={block.timeout_s}"] + [f"--key-log={_KEY_LOG}"] * block.recorded
        numbers = {}
        for number, (variant, trial) in enumerate({_variant(each): each for each in block.trials}.items()):
            numbers[variant], arm = number, block.arms[trial.arm]
            calibration = arm.calibrations.get(handshake_kind(trial.conditions))
            invocation.add_arm(
                arm.settings,
                arm.credentials,
                f"{SERVER_ADDRESS}:{_FIRST_SERVER_PORT + number}",
                resumed=trial.conditions.resumption,
                warm_up=calibration is None,
            )
            invocation.server += _cpu_arguments(invocation, calibration, "server", shared.server_slowdown)
            invocation.client += _cpu_arguments(invocation, calibration, "client", shared.client_slowdown)
        invocation.set_schedule(
            (numbers[_variant(each)], each.conditions.transfer_bytes, port) for port, each in ports.items()
        )
        return Job(
            path=shared.part(NetworkPath),
            transport=shared.part(Transport),
            server=tuple(invocation.server),
            client=tuple(invocation.client),
            files=invocation.files,
            deadline_s=_START_UP_S + 2 * block.timeout_s * len(ports),  # the close has a time-out of its own
            seeds={port: trial.round.seed for port, trial in ports.items()},
            capture=block.recorded,
            collect=(_KEY_LOG,) * block.recorded,
        )

    def samples(self, block: Block, outcome: Outcome) -> Iterator[Sample]:
        expectations = {
            variant: Expectation.of(block.arms[trial.arm], resumed=trial.conditions.resumption)
            for variant, trial in {_variant(each): each for each in block.trials}.items()
        }
        recording = Recording(outcome.captures, outcome.files.get(_KEY_LOG, b"")) if block.recorded else None
        servers = {line["port"]: line for line in read_lines(outcome.server_output)}
        for client in read_lines(outcome.client_output):
            port = client["port"]
            trial, server = block.trials[port - _FIRST_CLIENT_PORT], servers.get(port, {})
            # A server that was never reached has nothing to report. Otherwise its line was lost to a fault,
            # which must not be taken for the sample's failure.
            if not server and (client["status"] == "ok" or outcome.fault):
                return
            values = expectations[_variant(trial)].values(
                client, server, trial.conditions.transfer_bytes, block.timeout_s
            )
            yield Sample(trial, values, port in outcome.disturbed_ports, recording)
