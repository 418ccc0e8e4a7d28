"""An arm's native CPU times, which the programs charge where the clock is virtual."""

from collections.abc import Sequence
from statistics import median

from lastbyte.analysis.manifest import Calibration, CpuModel
from lastbyte.experiments.certs.credentials import Credentials
from lastbyte.experiments.drivers.own.programs import Line
from lastbyte.experiments.drivers.own.rehearsal import rehearse
from lastbyte.schema.arm import Arm

# Each quantile is the middle of five handshakes, so the two that the host disturbed most leave no trace,
# while a real tail such as that of ML-DSA's signing is kept to its 99th percentile.
QUANTILES = 50
HANDSHAKES = 5 * QUANTILES
TRANSFERS = 15
TRANSFER_BYTES = 2**18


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


def calibrate(arm: Arm, credentials: Credentials, *, resumed: bool, quic: bool = False) -> Calibration:
    ends = rehearse(
        arm, credentials, [1] * HANDSHAKES + [TRANSFER_BYTES] * TRANSFERS, resumed=resumed, quic=quic
    )
    return {end: _model(reports) for end, reports in ends.items()}


def model_file(model: CpuModel) -> bytes:
    """One end of a calibration, for the programs' --cpu-model."""
    lines: dict[str, Sequence[float]] = {**model.steps_ns, "byte": [model.byte_ns]}
    return "".join(f"{name} {' '.join(map(str, times))}\n" for name, times in lines.items()).encode()
