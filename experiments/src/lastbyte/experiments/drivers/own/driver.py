"""From a block to the job that runs it, and from the job's outcome to samples."""

from collections.abc import Hashable, Iterator

from pydantic import JsonValue

from lastbyte.analysis.manifest import Calibration
from lastbyte.experiments.drivers.own.calibration import calibrate, model_file
from lastbyte.experiments.drivers.own.checks import Expectation, combined
from lastbyte.experiments.drivers.own.programs import Invocation, QuicFlags, read_lines
from lastbyte.experiments.rounds import Block, PreparedArm, Recording, Sample, Trial
from lastbyte.netem.addresses import SERVER_ADDRESS
from lastbyte.netem.commands import lane_key
from lastbyte.netem.job import TURN_FD, Job, Outcome, Turn
from lastbyte.schema.conditions import Conditions, End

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
_FIRST_CLIENT_PORT = 10_000  # one for each connection, by which the server knows it
_FIRST_EPHEMERAL_PORT = 32_768
_KEY_LOG = "keys.log"
_QLOGS = {"client": "client.sqlog", "server": "server.sqlog"}
_START_UP_S = 600


def _variant(block: Block, trial: Trial) -> tuple[str, str, QuicFlags | None]:
    """The programs take each as an arm of its own."""
    return trial.arm, block.arms[trial.arm].kind_in(trial), QuicFlags.of(trial.conditions)


def _model_arguments(invocation: Invocation, calibration: Calibration, end: End) -> list[str]:
    return ["--cpu-model", invocation.add_file(f"{end}-cpu", model_file(calibration[end]))]


def _schedule_line(trial: Trial, variant: int, port: int) -> str:
    met = trial.conditions
    slowdowns = f"{met.client_slowdown} {met.server_slowdown}"
    return f"{variant} {met.transfer_bytes} {port} {trial.round.seed} {slowdowns} {met.connections}\n"


def _with_ports(block: Block) -> Iterator[tuple[Trial, range]]:
    """As many trials as there are ports for. The rest wait for another job."""
    ports = range(_FIRST_CLIENT_PORT)
    for trial in block.trials:
        ports = range(ports.stop, ports.stop + trial.conditions.connections)
        if ports.stop > _FIRST_EPHEMERAL_PORT:
            return
        yield trial, ports


class OwnPrograms:
    def calibrate(self, arm: PreparedArm, conditions: Conditions) -> Calibration:
        return calibrate(
            arm.settings, arm.credentials, resumed=conditions.resumption, quic=conditions.transport == "quic"
        )

    def job_key(self, trial: Trial) -> Hashable:
        return lane_key(Turn.of(trial.conditions))

    def job(self, block: Block) -> Job:
        """The client may end early, when a trial may have left packets on the lane."""
        invocation = Invocation()
        invocation.add_to_both("--schedule=schedule")
        invocation.client += [f"--turn-fd={TURN_FD}"]
        invocation.client += [f"--timeout={block.timeout_s}"] + [f"--key-log={_KEY_LOG}"] * block.recorded
        qlogs = block.recorded and any(trial.conditions.transport == "quic" for trial in block.trials)
        if qlogs:
            invocation.client += [f"--qlog={_QLOGS['client']}"]
            invocation.server += [f"--qlog={_QLOGS['server']}"]
            invocation.files |= dict.fromkeys(_QLOGS.values(), b"")
        numbers = {}
        for number, (variant, trial) in enumerate(
            {_variant(block, each): each for each in block.trials}.items()
        ):
            numbers[variant], arm = number, block.arms[trial.arm].met_in(trial)
            calibration = arm.calibrations.get(variant[1])
            invocation.add_arm(
                arm.settings,
                arm.credentials,
                f"{SERVER_ADDRESS}:{_FIRST_SERVER_PORT + number}",
                resumed=trial.conditions.resumption,
                modelled=calibration is not None,
                quic=QuicFlags.of(trial.conditions),
            )
            if calibration:
                invocation.server += _model_arguments(invocation, calibration, "server")
                invocation.client += _model_arguments(invocation, calibration, "client")
        invocation.files["schedule"] = "".join(
            _schedule_line(trial, numbers[_variant(block, trial)], ports.start)
            for trial, ports in _with_ports(block)
        ).encode()
        return Job(
            turns=[Turn.of(trial.conditions, trial.round.seed) for trial in block.trials],
            server=tuple(invocation.server),
            client=tuple(invocation.client),
            files=invocation.files,
            deadline_s=_START_UP_S
            + 2 * block.timeout_s * len(block.trials),  # the close has a time-out of its own
            capture=block.recorded,
            collect=(_KEY_LOG,) * block.recorded + tuple(_QLOGS.values()) * qlogs,
        )

    def samples(self, block: Block, outcome: Outcome) -> Iterator[Sample]:
        expectations = {
            variant: Expectation.of(block.arms[trial.arm].met_in(trial), resumed=trial.conditions.resumption)
            for variant, trial in {_variant(block, each): each for each in block.trials}.items()
        }
        qlogs = {end: outcome.files[name] for end, name in _QLOGS.items() if name in outcome.files}
        recording = (
            Recording(outcome.captures, outcome.files.get(_KEY_LOG, b""), qlogs) if block.recorded else None
        )
        clients, servers = (
            {line["port"]: line for line in read_lines(output)}
            for output in (outcome.client_output, outcome.server_output)
        )
        for turn, (trial, ports) in enumerate(_with_ports(block)):
            expectation, measured = expectations[_variant(block, trial)], []
            for port in ports:
                client, server = clients.get(port), servers.get(port, {})
                # A server that was never reached has nothing to report. Otherwise its line was lost to a
                # fault, which must not be taken for the sample's failure.
                if not client or (not server and (client["status"] == "ok" or outcome.fault)):
                    return
                measured.append(expectation.values(client, server, trial.conditions, block.timeout_s))
            yield Sample(trial, combined(measured), turn in outcome.disturbed_turns, recording)
