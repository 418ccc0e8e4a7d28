"""An arm's native CPU times, which the programs charge where the clock is virtual."""

import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from lastbyte.analysis.manifest import Calibration, CpuModel
from lastbyte.experiments.certs.credentials import Credentials
from lastbyte.experiments.drivers.own.programs import Invocation, Line, read_lines
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import End
from lastbyte.schema.errors import RunError

# Each quantile is the middle of five handshakes, so the two that the host disturbed most leave no trace,
# while a real tail such as that of ML-DSA's signing is kept to its 99th percentile.
QUANTILES = 50
HANDSHAKES = 5 * QUANTILES
TRANSFERS = 15
TRANSFER_BYTES = 2**18


def _run_in(folder: Path, invocation: Invocation) -> dict[End, list[Line]]:
    with (
        subprocess.Popen(
            invocation.server, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0
        ) as server,
        ThreadPoolExecutor(1) as reader,
    ):
        assert server.stdout
        try:
            if not (greeting := server.stdout.readline()).startswith(b"{"):
                raise RunError(f"cannot calibrate: {greeting.decode(errors='replace').strip()}")
            server_output = reader.submit(server.stdout.read)  # a full pipe would stop it
            client = subprocess.run(invocation.client, cwd=folder, capture_output=True, check=False)
        finally:
            server.terminate()
    if client.returncode:
        raise RunError(f"cannot calibrate: {client.stderr.decode(errors='replace').strip()}")
    return {"client": read_lines(client.stdout), "server": read_lines(server_output.result())}


def _run(invocation: Invocation) -> dict[End, list[Line]]:
    with tempfile.TemporaryDirectory(prefix="lastbyte-") as name:
        for file_name, content in invocation.files.items():
            Path(name, file_name).touch(0o600)
            Path(name, file_name).write_bytes(content)
        return _run_in(Path(name), invocation)


def _quantiles(times_ns: list[int]) -> list[int]:
    share = len(times_ns) // QUANTILES
    return sorted(times_ns)[share // 2 :: share]


def _model(reports: Sequence[Line]) -> CpuModel:
    steps = [report["steps_ns"] for report in reports]
    handshakes, transfers = steps[:HANDSHAKES], steps[HANDSHAKES:]
    steps_ns = {name: _quantiles([each[name] for each in handshakes]) for name in handshakes[0]}
    extra_ns = median(each["records"] for each in transfers) - median(steps_ns["records"])
    return CpuModel(
        steps_ns={name: times for name, times in steps_ns.items() if any(times)},
        byte_ns=round(max(extra_ns, 0) / TRANSFER_BYTES, 5),
    )


def calibrate(arm: Arm, credentials: Credentials, *, resumed: bool) -> Calibration:
    invocation = Invocation()
    invocation.add_to_both("--steps")
    invocation.add_arm(arm, credentials, "./calibration", resumed=resumed, warm_up=True)
    invocation.set_schedule([(0, 1, 0)] * HANDSHAKES + [(0, TRANSFER_BYTES, 0)] * TRANSFERS)
    ends = _run(invocation)
    for end, reports in ends.items():
        if failed := next((report for report in reports if report["status"] != "ok"), None):
            raise RunError(f"cannot calibrate: the {end} reports {failed['status']} ({failed['error']})")
        if len(reports) != HANDSHAKES + TRANSFERS:
            raise RunError(f"cannot calibrate: the {end} stopped after {len(reports)} connections")
    return {end: _model(reports) for end, reports in ends.items()}


def model_file(model: CpuModel) -> bytes:
    """One end of a calibration, for the programs' --cpu-model."""
    lines: dict[str, Sequence[float]] = {**model.steps_ns, "byte": [model.byte_ns]}
    return "".join(f"{name} {' '.join(map(str, times))}\n" for name, times in lines.items()).encode()
