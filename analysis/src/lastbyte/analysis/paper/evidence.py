"""What a run's own samples say about the figures in which it differs from the paper."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from lastbyte.analysis.intervals import percentile, rank
from lastbyte.analysis.paper import published
from lastbyte.analysis.paper.cells import (
    CHAINS,
    CLASSICAL,
    FAST,
    FAST_LOSSY,
    INITCWND,
    JITTERY,
    KIB,
    LARGE,
    LOSSY,
    SLOW,
    SMALL,
    PaperCells,
    PaperChain,
    PaperLink,
)
from lastbyte.analysis.paper.published import PERCENTS
from lastbyte.analysis.summary import read_estimate
from lastbyte.analysis.wording import (
    added_text,
    increase_text,
    listed,
    milliseconds,
    time_text,
)

_SEGMENT_BYTES = 1448  # of data, at an MTU of 1,500 with TCP timestamps


def evidence(paper: PaperCells, figure: int) -> list[str]:
    """Nothing where a cell has no median, as then the failures are the story."""
    if not paper.has_every_median():
        return []
    return list(_EVIDENCE[figure](paper))


def _extra_bytes(paper: PaperCells, chain: PaperChain) -> float:
    own, classical = (paper.cell(one, SLOW, 0) for one in (chain, CLASSICAL))
    ways = ("handshake_bytes_up", "handshake_bytes_down")
    return float(sum(getattr(own, way) - getattr(classical, way) for way in ways))


def _pooled(paper: PaperCells) -> Iterator[str]:
    small, large = (read_estimate(paper.cell(chain, SLOW, 0), "added") for chain in (SMALL, LARGE))
    yield (
        f"The 16 KB arm's handshake has {_extra_bytes(paper, LARGE):,.0f} more bytes than the classical one "
        f"and the 8 KB arm's {_extra_bytes(paper, SMALL):,.0f}, a ratio of "
        f"{_extra_bytes(paper, LARGE) / _extra_bytes(paper, SMALL):.2f}. Without loss, at 200 ms, they add "
        f"{added_text(large)} and {added_text(small)}. The paper's exact handshake sizes are not published."
    )
    yield (
        "A pooled percentile falls among the samples of one link or another, so it need not follow the "
        "bytes, and it can jump when the share of handshakes that wait for a retransmission changes a "
        "little."
    )


def _body_round_trips(paper: PaperCells, link: PaperLink) -> Iterator[str]:
    """How long the body takes once the handshake is over, which shows the window that the handshake left."""
    samples = paper.study.run.samples
    trips = {}
    for chain in CHAINS:
        own = samples[samples["cell"] == paper.cell(chain, link, 200).Index]
        trips[chain] = (own["ttlb_ms"] - own["handshake_ms"]).median() / link.rtt_ms
    measured = listed([f"{trips[chain]:.2f} ({chain.label})" for chain in CHAINS])
    yield f"After the handshake, the median round trips for 200 KiB are {measured}."
    if trips[LARGE] < trips[CLASSICAL] - 0.1:
        yield _slow_start(paper) if link == FAST else "The 16 KB chain gains from slow start, as in Figure 2."
    increases = (increase_text(read_estimate(paper.cell(SMALL, link, size), "increase")) for size in (0, 200))
    yield "With the 8 KB chain, the median's increase is {} at 0 KiB and {} at 200 KiB.".format(*increases)


def _slow_start(paper: PaperCells) -> str:
    flights = [
        math.ceil(paper.cell(chain, FAST, 0).handshake_bytes_down / _SEGMENT_BYTES) for chain in CHAINS
    ]
    windows = [max(INITCWND, 2 * flight) for flight in flights]
    body = math.ceil(200 * KIB / _SEGMENT_BYTES)
    rounds = [math.ceil(math.log2(body / window + 1)) for window in windows]
    flights_text, windows_text, rounds_text = (
        listed(list(map(str, one))) for one in (flights, windows, rounds)
    )
    return (
        "Slow start explains that. Linux lets the window grow to twice the segments that were in flight, "
        f"so handshake flights of {flights_text} segments leave windows of {windows_text}. A window that "
        f"doubles each round then carries the body's {body} segments in {rounds_text} rounds. The explain "
        "command shows this packet by packet."
    )


def _fast(paper: PaperCells) -> Iterator[str]:
    implied = [
        f"{milliseconds(paper.cell(CLASSICAL, FAST, size).ttlb_p50_ms * (value.low + value.high) / 200)} ms "
        f"at {size} KiB"
        for size, value in published.INCREASES[2].items()
    ]
    large, classical = (paper.cell(chain, FAST, 0) for chain in (LARGE, CLASSICAL))
    cpu_ms = large.client_cpu_ms + large.server_cpu_ms - classical.client_cpu_ms - classical.server_cpu_ms
    yield (
        f"On our classical times, the published increases come to {listed(implied)}: a nearly fixed cost, "
        f"as CPU time would be. Our 16 KB arm adds {added_text(read_estimate(large, 'added'))} to the "
        "handshake. "
        f"Its extra bytes take {milliseconds(_wire_ms(paper, FAST))} ms to send, and its two ends use "
        f"{milliseconds(cpu_ms)} ms more CPU time. The paper ran other code (s2n-tls with Kyber) on another "
        "CPU."
    )
    yield from _body_round_trips(paper, FAST)


def _wire_ms(paper: PaperCells, link: PaperLink) -> float:
    return _extra_bytes(paper, LARGE) * 8e-3 / link.bandwidth_mbps


def _slow(paper: PaperCells) -> Iterator[str]:
    added = [
        f"{added_text(read_estimate(paper.cell(LARGE, SLOW, size), 'added'))} at {size} KiB"
        for size in (0, 200)
    ]
    yield (
        f"The 16 KB arm adds {listed(added)}. Its {_extra_bytes(paper, LARGE):,.0f} extra TLS bytes alone "
        f"take {milliseconds(_wire_ms(paper, SLOW))} ms at 1 Mbit/s, so this figure follows the handshake's "
        "exact size, which the paper does not publish."
    )


def _lossy(paper: PaperCells) -> Iterator[str]:
    cell = paper.cell(LARGE, LOSSY, 200)
    times = [read_estimate(cell, "time", percent=percent) for percent in PERCENTS]
    widths = [
        f"{50 * (time.high - time.low) / time.value:.0f}% at p{percent}"
        for percent, time in zip(PERCENTS, times, strict=True)
        if math.isfinite(time.high)
    ]
    if widths:
        yield (
            f"With {cell.samples:,} samples, our post-quantum times are uncertain by {listed(widths)}, "
            "either way. The published ones come from 1,000 samples with no interval, and the verdict does "
            "not allow for more than its fixed band of that error."
        )
    for chain, name, values in (
        (CLASSICAL, "classical", published.LOSSY_CLASSICAL),
        (LARGE, "post-quantum", published.LOSSY_POST_QUANTUM),
    ):
        own, every = paper.cell(chain, LOSSY, 200), paper.times(chain, LOSSY, 200)
        shares = [f"{100 * np.mean(every <= (value.value or 0)):.0f}%" for value in values.values()]
        text = (
            f"Of our {name} connections, {listed(shares)} finish within the published p50, p75 and p90. They "
            f"retransmit {own.retransmits_mean:.1f} segments on average"
        )
        if own.failures:
            kept = time_text(percentile(rank(every[np.isfinite(every)]), 50, paper.tail))
            text += (
                f", and {own.failures:,} failed; dropping those, as the paper did, gives a median of {kept}"
            )
        yield f"{text}."


def _jittery(paper: PaperCells) -> Iterator[str]:
    yield from _body_round_trips(paper, JITTERY)
    yield (
        "How the paper set its jitter is not known. Ours gives netem half of its 8.75 ms in each direction, "
        "which is a standard deviation of 5.16 ms for the round trip, and keeps packets in order, as netem "
        "does when it also limits the rate."
    )


def _distributions(paper: PaperCells) -> Iterator[str]:
    samples, near_ms = paper.study.run.samples, published.FAST_CURVES_P80.value or 0
    for name, link in (("5% loss", FAST_LOSSY), ("jitter", JITTERY)):
        cell, times = paper.cell(LARGE, link, 200), paper.times(LARGE, link, 200)
        retransmitted = (samples.loc[samples["cell"] == cell.Index, "retransmits"] > 0).mean()
        yield (
            f"With {name} at 1 Gbit/s, {100 * np.mean(times <= near_ms):.1f}% of our connections finish "
            f"within {near_ms:,.0f} ms, the slowest success takes {milliseconds(cell.ttlb_max_ms)} ms, and "
            f"{100 * retransmitted:.1f}% retransmit anything."
        )
    yield (
        f"{near_ms:,.0f} ms is {near_ms / FAST.rtt_ms:.0f} round trips, where the steady link needs "
        f"{paper.cell(LARGE, FAST, 200).ttlb_p50_ms / FAST.rtt_ms:.1f}. That value comes from the figure's "
        "description alone, not from its data."
    )


_EVIDENCE: dict[int, Callable[[PaperCells], Iterator[str]]] = {
    1: _pooled,
    2: _fast,
    3: _slow,
    4: _lossy,
    5: _jittery,
    6: _distributions,
}
