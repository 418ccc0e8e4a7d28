"""One direction of a link, rounded to what `tc` can express, so that every engine has the same numbers."""

from dataclasses import dataclass

from lastbyte.netem.jitter import Jitter, fit_jitter
from lastbyte.schema.conditions import ETHERNET_HEADER_BYTES, MAX_QUEUE_S, NetworkPath
from lastbyte.schema.errors import EngineError

# The kernel and tc keep these in 32 bits: of nanoseconds, of 64 ns ticks, of bytes.
MAX_JITTER_SCALE_US = (2**31 - 1) // 1000
MAX_RTT_MS = 240_000
MAX_QUEUE_BYTES = 2**31 - 1
TOLERATED_ERROR = 0.02  # of the mean round trip, and of a queue
_QUEUE_STEP_S = 1.064e-6  # tc counts a queue in microseconds of sending, and the kernel in ticks


@dataclass(frozen=True, kw_only=True)
class Shape:
    delay_us: int
    jitter_us: int  # what netem scales its table by
    bytes_per_s: int
    queue_bytes: int  # 0: never drops
    loss: float
    # Gilbert's chances, a packet, of entering and leaving the state that loses all. 0: independent losses.
    burst_start: float
    burst_end: float


def shapes(path: NetworkPath) -> dict[str, Shape]:
    """By sender: "client" and "server"."""
    check_path(path)
    return {
        "client": _shape(path, path.uplink_mbps, path.uplink_loss_pct / 100),
        "server": _shape(path, path.bandwidth_mbps, path.loss_pct / 100),
    }


def _shape(path: NetworkPath, mbps: float, loss: float) -> Shape:
    burst_end = 1 / path.loss_burst if path.loss_burst and loss else 0.0
    return Shape(
        delay_us=_delay_us(path),
        jitter_us=_jitter(path).scale_us,
        bytes_per_s=round(mbps * 125_000),
        queue_bytes=path.queue_bytes or 0,
        loss=loss,
        burst_start=min(1.0, burst_end * loss / (1 - loss)) if burst_end else 0.0,
        burst_end=burst_end,
    )


def _delay_us(path: NetworkPath) -> int:
    return round(path.rtt_ms * 500)


def _jitter(path: NetworkPath) -> Jitter:
    return fit_jitter(_delay_us(path), path.jitter_ms, path.jitter_distribution)


def check_path(path: NetworkPath) -> None:
    """Refuse a link that the engines would only approximate."""
    problem = _timing_problem(path) or _loss_problem(path) or _queue_problem(path)
    if problem:
        raise EngineError(problem)


def _timing_problem(path: NetworkPath) -> str | None:
    if not 0 <= path.rtt_ms <= MAX_RTT_MS:
        return f"rtt must be from 0 to {MAX_RTT_MS // 1000} s."
    if not min(path.bandwidth_mbps, path.uplink_mbps) >= 8e-6:
        return "bandwidth and uplink must be at least 8 bit/s."
    return _jitter_problem(path) if path.jitter_ms else None


def _jitter_problem(path: NetworkPath) -> str | None:
    if not path.jitter_ms > 0:
        return "jitter cannot be negative."
    if not _delay_us(path):
        return "jitter needs a delay to vary. Set rtt above 0."
    jitter = _jitter(path)
    if abs(jitter.mean_shift) > TOLERATED_ERROR:
        cause = "no delay can be negative" if jitter.mean_shift > 0 else "netem cuts off its long tail"
        return (
            f"A {path.jitter_distribution} jitter of {path.jitter_ms:g} ms would move the mean of a"
            f" {path.rtt_ms:g} ms round trip by {jitter.mean_shift:+.1%}, as {cause}."
            " Lower jitter or raise rtt: a third of rtt always fits."
        )
    if jitter.scale_us > MAX_JITTER_SCALE_US:
        most_ms = int(path.jitter_ms * MAX_JITTER_SCALE_US / jitter.scale_us)
        return f"netem's {path.jitter_distribution} jitter ends at about {most_ms} ms. Lower jitter."
    return None


def _loss_problem(path: NetworkPath) -> str | None:
    losses_pct = path.loss_pct, path.uplink_loss_pct
    if not all(0 <= each <= 100 for each in losses_pct):
        return "loss must be from 0% to 100%."
    if path.loss_burst is None:
        return None
    if path.loss_burst < 1:
        return "loss_burst is the mean number of losses in a row, so it must be at least 1."
    most_pct = 100 * path.loss_burst / (path.loss_burst + 1)
    if max(losses_pct) > most_pct:
        return f"Bursts of {path.loss_burst:g} lose at most {most_pct:.3g}%. Lower loss or raise loss_burst."
    return None


def _queue_problem(path: NetworkPath) -> str | None:
    if path.queue_bytes is None:
        return None
    if path.loss_unit == "gso":
        return (
            'A finite queue would drop whole send buffers that a real one splits. Set loss_unit to "packet".'
        )
    frame_bytes = path.mtu + ETHERNET_HEADER_BYTES
    if path.queue_bytes < frame_bytes:
        return f"queue must hold one full packet: set it to at least {frame_bytes} bytes, or lower mtu."
    step_bytes = max(path.bandwidth_mbps, path.uplink_mbps) * 125_000 * _QUEUE_STEP_S
    if step_bytes >= frame_bytes and path.queue_bytes < (least_bytes := round(step_bytes / TOLERATED_ERROR)):
        return (
            f"At this rate the kernel sizes a queue in steps of {step_bytes:.0f} bytes."
            f" Set queue to at least {least_bytes} bytes, or lower the rate."
        )
    most_bytes = min(MAX_QUEUE_BYTES, int(min(path.bandwidth_mbps, path.uplink_mbps) * 125_000 * MAX_QUEUE_S))
    if path.queue_bytes > most_bytes:
        return f"queue can be at most {most_bytes} bytes at this rate. Leave it out for one that never drops."
    return None
