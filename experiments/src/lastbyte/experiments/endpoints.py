"""From a block to the job that runs it, and from the job's outcome to measurements."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lastbyte.experiments.block import Block, PreparedArm, Sample
from lastbyte.experiments.calibration import model_file
from lastbyte.experiments.programs import Invocation, Report, read_reports
from lastbyte.netem.job import Job, Outcome
from lastbyte.netem.link import SERVER_ADDRESS

CONNECTION = {
    "version": "TLS 1.3",
    "cipher_suite": "TLS_AES_128_GCM_SHA256",
    "key_shares": 1,
    "middlebox_compatibility": True,
    "certificate_compression": False,
    "resumption_mode": "psk_dhe_ke",
    "alpn": None,
    "tcp_nodelay": True,
    "writes": "one for each handshake flight, the tickets and the request; the response in batches",
    "http": "HTTP/1.1, with the header in the body's first record",
    "close": "after the clock has stopped",
}

FIRST_SERVER_PORT = 4433  # one for each arm
FIRST_CLIENT_PORT = 10_000  # one for each sample, below the ephemeral ports
KEY_LOG = "keys.log"

_START_UP_S = 600
_STOCK_GROUPS = frozenset({"P-256", "P-384"})  # our provider has no code for them
_TRANSPORT_FAILURES = frozenset({"timeout", "reset", "closed", "network_error", "interrupted"})


@dataclass(frozen=True, slots=True)
class Measurement:
    sample: Sample
    values: dict[str, Any]  # MEASURED_COLUMNS, with None where a failed sample has no value
    disturbed: bool


def _arm_numbers(block: Block) -> dict[str, int]:
    used = {sample.arm for sample in block.samples}
    return {name: number for number, name in enumerate(name for name in block.arms if name in used)}


def _cpu_arguments(invocation: Invocation, arm: PreparedArm, end: str, slowdown: float) -> list[str]:
    if slowdown > 0 and arm.calibration is None:
        return []
    model = model_file(arm.calibration[end]) if arm.calibration else b""
    return ["--cpu-model", invocation.add_file(f"{end}-cpu", model)]


def build_job(block: Block, *, key_log: bool = False) -> Job:
    """The client may end early, when a sample may have left packets on the lane."""
    numbers = _arm_numbers(block)
    ports = dict(enumerate(block.samples, FIRST_CLIENT_PORT))
    server_seed, client_seed = divmod(block.samples[0].seed, 2**32)
    invocation = Invocation()
    invocation.server += [f"--slowdown={block.server_slowdown}", f"--seed={server_seed}"]
    invocation.client += [f"--slowdown={block.client_slowdown}", f"--seed={client_seed}"]
    invocation.client += [f"--timeout={block.timeout_s}", *([f"--key-log={KEY_LOG}"] if key_log else [])]
    for name, number in numbers.items():
        arm = block.arms[name]
        address = f"{SERVER_ADDRESS}:{FIRST_SERVER_PORT + number}"
        invocation.add_arm(arm.settings, arm.credentials, address, warm_up=arm.calibration is None)
        invocation.server += _cpu_arguments(invocation, arm, "server", block.server_slowdown)
        invocation.client += _cpu_arguments(invocation, arm, "client", block.client_slowdown)
    invocation.set_schedule((numbers[each.arm], each.transfer_bytes, port) for port, each in ports.items())
    return Job(
        link=block.link,
        server=tuple(invocation.server),
        client=tuple(invocation.client),
        files=invocation.files,
        deadline_s=_START_UP_S + 2 * block.timeout_s * len(ports),  # the close has a time-out of its own
        seeds={port: sample.seed for port, sample in ports.items()},
        collect=(KEY_LOG,) if key_log else (),
    )


@dataclass(frozen=True)
class _Expectation:
    """What the two ends must report for an arm."""

    client: dict[str, Any]
    server: dict[str, Any]
    early_data: bool
    record_size: int
    sends_client_certificate: bool

    @classmethod
    def of(cls, prepared: PreparedArm) -> "_Expectation":
        arm, credentials = prepared.settings, prepared.credentials
        both = {
            "group": arm.group,
            "provider": "openssl" if arm.group in _STOCK_GROUPS else arm.provider,
            "hello_retry": arm.first_key_share is not None,
            "resumed": arm.resumption,
        }
        client, server = (
            {
                **both,
                "signature": peer.signature if peer else None,
                "chain_bytes": peer.chain_bytes if peer and not arm.resumption else 0,
            }
            for peer in (credentials.server, credentials.client)
        )
        server["tickets"] = arm.tickets
        sends_client_certificate = credentials.client is not None and not arm.resumption
        return cls(client, server, arm.early_data, arm.record_size, sends_client_certificate)

    def mismatch(self, sample: Sample, client: Report, server: Report | None) -> str | None:
        """The first fact that is not as the arm asked."""
        for expected, report in ((self.client, client), (self.server, server)):
            if report and not expected.items() <= report.items():
                return next(name for name, value in expected.items() if report.get(name) != value)
        # A server may reject early data, and the request then follows the handshake. The summary counts it.
        if client["early_data_accepted"] and not (self.early_data and sample.transfer_bytes > 0):
            return "early_data"
        if client["status"] != "ok":
            return None
        if not min(self.record_size, sample.transfer_bytes) <= client["largest_record"] <= self.record_size:
            return "record_size"
        return None


def _status(expectation: _Expectation, sample: Sample, client: Report, server: Report) -> str:
    if client["status"] != "ok":
        # A handshake that finished keeps its time, so it too must be the one asked for.
        mismatch = expectation.mismatch(sample, client, None) if "group" in client else None
        return f"wrong_{mismatch}" if mismatch else str(client["status"])
    finished = server.get("status") == "ok"
    if not finished:
        # The client has all that it asked for, so a close that fails on a lossy link spoils nothing.
        if client["idle"] or server["status"] not in _TRANSPORT_FAILURES:
            return f"server_{server['status']}"
        if expectation.sends_client_certificate and "handshake_end_ns" not in server:
            return "timeout"
    mismatch = expectation.mismatch(sample, client, server if finished else None)
    return f"wrong_{mismatch}" if mismatch else "ok"


def _values(status: str, client: Report, server: Report) -> dict[str, Any]:
    return {
        "status": status,
        "connect_ms": client["connect_ms"],
        "handshake_ms": client["handshake_ms"],
        "ttfb_ms": client["ttfb_ms"],
        "ttlb_ms": client["ttlb_ms"] if status == "ok" else None,
        "group": client.get("group"),
        "hello_retry": client.get("hello_retry"),
        "resumed": client.get("resumed"),
        "early_data_accepted": client.get("early_data_accepted"),
        "handshake_bytes_up": client.get("handshake_bytes_up"),
        "handshake_bytes_down": server.get("handshake_bytes_down") if "group" in client else None,
        "retransmits": client["retransmits"] + server.get("retransmits", 0),
        "client_cpu_ms": client["cpu_ms"],
        "server_cpu_ms": server.get("cpu_ms"),
    }


def _end_handshake_at_server(client: Report, server: Report, sample: Sample, timeout_s: float) -> None:
    """The two ends share the monotonic clock."""
    end_ns = server.get("handshake_end_ns")
    client["handshake_ms"] = None if end_ns is None else (end_ns - client["start_ns"]) / 1e6
    if sample.transfer_bytes == 0:
        client["ttlb_ms"] = client["handshake_ms"]
        if client["status"] == "ok" and (client["ttlb_ms"] or 0) > 1000 * timeout_s:
            client["status"] = "timeout"


def read_samples(block: Block, outcome: Outcome) -> Iterator[Measurement]:
    """The samples that finished, well or not, in the block's order. The rest are still to be run."""
    expectations = {name: _Expectation.of(arm) for name, arm in block.arms.items()}
    servers = {report["port"]: report for report in read_reports(outcome.server_output)}
    for client in read_reports(outcome.client_output):
        port = client["port"]
        sample = block.samples[port - FIRST_CLIENT_PORT]
        server = servers.get(port, {})
        # A server that was never reached has nothing to report. Otherwise its report was lost to a fault,
        # which must not be taken for the sample's failure.
        if not server and (client["status"] == "ok" or outcome.fault):
            return
        expectation = expectations[sample.arm]
        if expectation.sends_client_certificate:
            _end_handshake_at_server(client, server, sample, block.timeout_s)
        values = _values(_status(expectation, sample, client, server), client, server)
        yield Measurement(sample, values, port in outcome.disturbed_ports)
