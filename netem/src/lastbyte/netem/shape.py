"""One direction of a link, rounded to what `tc` can express, so that every engine has the same numbers."""

from dataclasses import dataclass

from lastbyte.netem.jitter import Jitter, fit_jitter
from lastbyte.netem.job import EngineError
from lastbyte.netem.link import ETHERNET_HEADER_BYTES, Link

# The kernel and tc keep these in 32 bits: of nanoseconds, of 64 ns ticks, of bytes.
MAX_JITTER_SCALE_US = (2**31 - 1) // 1000
MAX_RTT_MS = 240_000
MAX_QUEUE_S = 240
MAX_QUEUE_BYTES = 2**31 - 1
MTU_RANGE = range(68, 65536)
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


def shapes(link: Link) -> dict[str, Shape]:
    """By sender: "client" and "server"."""
    check_link(link)
    loss = link.loss_pct / 100
    burst_end = 1 / link.loss_burst if link.loss_burst and loss else 0.0
    return {
        sender: Shape(
            delay_us=_delay_us(link),
            jitter_us=_jitter(link).scale_us,
            bytes_per_s=round(mbps * 125_000),
            queue_bytes=link.queue_bytes or 0,
            loss=loss,
            burst_start=min(1.0, burst_end * loss / (1 - loss)) if burst_end else 0.0,
            burst_end=burst_end,
        )
        for sender, mbps in (("client", link.uplink_mbps), ("server", link.bandwidth_mbps))
    }


def _delay_us(link: Link) -> int:
    return round(link.rtt_ms * 500)


def _jitter(link: Link) -> Jitter:
    return fit_jitter(_delay_us(link), link.jitter_ms, link.jitter_distribution)


def check_link(link: Link) -> None:
    """Refuse a link that the engines would only approximate."""
    problem = _timing_problem(link) or _loss_problem(link) or _queue_problem(link) or _tcp_problem(link)
    if problem:
        raise EngineError(problem)


def _timing_problem(link: Link) -> str | None:
    if not 0 <= link.rtt_ms <= MAX_RTT_MS:
        return f"rtt must be from 0 to {MAX_RTT_MS // 1000} s."
    if not min(link.bandwidth_mbps, link.uplink_mbps) >= 8e-6:
        return "bandwidth and uplink must be at least 8 bit/s."
    return _jitter_problem(link) if link.jitter_ms else None


def _jitter_problem(link: Link) -> str | None:
    if not link.jitter_ms > 0:
        return "jitter cannot be negative."
    if not _delay_us(link):
        return "jitter needs a delay to vary. Set rtt above 0."
    jitter = _jitter(link)
    if abs(jitter.mean_shift) > TOLERATED_ERROR:
        cause = "no delay can be negative" if jitter.mean_shift > 0 else "netem cuts off its long tail"
        return (
            f"A {link.jitter_distribution} jitter of {link.jitter_ms:g} ms would move the mean of a"
            f" {link.rtt_ms:g} ms round trip by {jitter.mean_shift:+.1%}, as {cause}."
            " Lower jitter or raise rtt: a third of rtt always fits."
        )
    if jitter.scale_us > MAX_JITTER_SCALE_US:
        most_ms = int(link.jitter_ms * MAX_JITTER_SCALE_US / jitter.scale_us)
        return f"netem's {link.jitter_distribution} jitter ends at about {most_ms} ms. Lower jitter."
    return None


def _loss_problem(link: Link) -> str | None:
    if not 0 <= link.loss_pct <= 100:
        return "loss must be from 0% to 100%."
    if link.loss_burst is None:
        return None
    if link.loss_burst < 1:
        return "loss_burst is the mean number of losses in a row, so it must be at least 1."
    most_pct = 100 * link.loss_burst / (link.loss_burst + 1)
    if link.loss_pct > most_pct:
        return f"Bursts of {link.loss_burst:g} lose at most {most_pct:.3g}%. Lower loss or raise loss_burst."
    return None


def _queue_problem(link: Link) -> str | None:
    if link.queue_bytes is None:
        return None
    if link.loss_unit == "gso":
        return (
            'A finite queue would drop whole send buffers that a real one splits. Set loss_unit to "packet".'
        )
    frame_bytes = link.mtu + ETHERNET_HEADER_BYTES
    if link.queue_bytes < frame_bytes:
        return f"queue must hold one full packet: set it to at least {frame_bytes} bytes, or lower mtu."
    step_bytes = max(link.bandwidth_mbps, link.uplink_mbps) * 125_000 * _QUEUE_STEP_S
    if step_bytes >= frame_bytes and link.queue_bytes < (least_bytes := round(step_bytes / TOLERATED_ERROR)):
        return (
            f"At this rate the kernel sizes a queue in steps of {step_bytes:.0f} bytes."
            f" Set queue to at least {least_bytes} bytes, or lower the rate."
        )
    most_bytes = min(MAX_QUEUE_BYTES, int(min(link.bandwidth_mbps, link.uplink_mbps) * 125_000 * MAX_QUEUE_S))
    if link.queue_bytes > most_bytes:
        return f"queue can be at most {most_bytes} bytes at this rate. Leave it out for one that never drops."
    return None


def _tcp_problem(link: Link) -> str | None:
    if link.mtu not in MTU_RANGE:
        return f"mtu must be from {MTU_RANGE[0]} to {MTU_RANGE[-1]}."
    if min(link.initcwnd, link.client_initcwnd) < 1:
        return "initcwnd and client_initcwnd must be at least 1."
    if not (link.congestion.isascii() and link.congestion.replace("_", "").isalnum()):
        return f"{link.congestion!r} is not the name of a congestion control. Try cubic, bbr or reno."
    return None
