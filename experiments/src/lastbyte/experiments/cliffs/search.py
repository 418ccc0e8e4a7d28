"""The search for a cliff: a size at which the time that a connection spends waiting for an ACK jumps."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from lastbyte.analysis.manifest import Calibration, CpuModel
from lastbyte.experiments.rounds import Block, PreparedArm, Round, Sample, Trial, handshake_kind
from lastbyte.experiments.running.testbed import Testbed
from lastbyte.schema.conditions import Conditions, packet_sizes

# A shorter wait is no lost round trip: the link was nearly busy until the ACK came.
_LEAST_RTTS = 0.1
_LEAST_MS = {True: 3.0, False: 0.1}  # by `real_time`
_TIMEOUT_S = 3600.0
_RECORD_OVERHEAD_BYTES = 22
_NO_CPU: Calibration = {end: CpuModel(steps_ns={}, byte_ns=0) for end in ("client", "server")}

Probe = tuple[PreparedArm, Conditions]


@dataclass(frozen=True)
class Cliff:
    fits_bytes: int  # the largest size found to be before it
    cost_ms: float


@dataclass(frozen=True, kw_only=True)
class Search:
    probe: Callable[[int], Probe]  # the connection with a given size
    start: int
    stop: int  # above or below `start`
    resolution: int
    probes_a_step: int


def steady(conditions: Conditions) -> Conditions:
    """Without the chance that would hide a cliff, and timed as a whole."""
    calm = replace(conditions, loss_pct=0.0, uplink_loss_pct=0.0, loss_burst=None, jitter_ms=0.0)
    return replace(calm, metrics_cache=False, clock_start="tcp")


def waiting_ms(sample: Sample, record_size: int) -> float:
    """Its time less that of its bytes on the link and of its CPU work. Infinite for a failure."""
    if math.isinf(sample.ttlb_ms):
        return math.inf
    met, values = sample.trial.conditions, sample.values

    data_bytes, header_bytes = packet_sizes(met.mtu, met.datagram_size)

    def sending_ms(byte_count: int, mbps: float) -> float:
        packets = met.connections * math.ceil(byte_count / met.connections / data_bytes)
        return (byte_count + packets * header_bytes) * 8e-3 / mbps

    records = math.ceil(met.transfer_bytes / record_size) if met.transport == "tcp" else 0
    body_bytes = met.connections * (met.transfer_bytes + records * _RECORD_OVERHEAD_BYTES)
    return float(
        sample.ttlb_ms
        - sending_ms(values["handshake_bytes_up"], met.uplink_mbps)
        - sending_ms(values["handshake_bytes_down"], met.bandwidth_mbps)
        - sending_ms(body_bytes, met.bandwidth_mbps)
        - (values["client_cpu_ms"] or 0)  # unknown of other programs in real time
        - (values["server_cpu_ms"] or 0)
    )


def least_cliff_ms(testbed: Testbed, conditions: Conditions) -> float:
    return max(_LEAST_RTTS * conditions.rtt_ms, _LEAST_MS[testbed.platform.real_time])


def measure_waits(testbed: Testbed, batches: Sequence[Sequence[Probe]]) -> list[list[float]]:
    """The `waiting_ms` of each probe. Batches run side by side."""
    real_time = testbed.platform.real_time
    arms: dict[int, PreparedArm] = {}  # probes of one arm share its listener
    trials: list[list[Trial]] = []
    for batch in batches:
        trials.append([])
        for arm, met in batch:
            arms[id(arm)] = arm if real_time else replace(arm, calibrations={handshake_kind(met): _NO_CPU})
            trials[-1].append(Trial(Round(0, 0, 0, met), str(id(arm)), met))
    # In real time each probe gets a lane; on a virtual clock, setting one up costs more than many probes.
    every = [trial for batch in trials for trial in batch]
    size = 1 if real_time else math.ceil(len(every) / testbed.platform.machine.cores)
    groups = [every[start : start + size] for start in range(0, len(every), size)]
    blocks = (
        Block(
            arms={each.arm: arms[int(each.arm)] for each in group}, trials=tuple(group), timeout_s=_TIMEOUT_S
        )
        for group in groups
    )
    samples: list[Sample] = []
    testbed.run(lambda _: next(blocks, None), lambda result: samples.extend(result.samples))
    waits = {each.trial: waiting_ms(each, arms[int(each.trial.arm)].settings.record_size) for each in samples}
    return [[waits[trial] for trial in batch] for batch in trials]


def find_cliffs(testbed: Testbed, searches: Sequence[Search], least_ms: float) -> list[Cliff | None]:
    """For each search, the first cliff on the way from its start to its stop."""
    walks = [_narrow(search, least_ms) for search in searches]
    asked = {number: next(walk) for number, walk in enumerate(walks)}
    found: list[Cliff | None] = [None] * len(searches)
    while asked:
        batches = [list(map(searches[number].probe, sizes)) for number, sizes in asked.items()]
        for number, waits in zip(list(asked), measure_waits(testbed, batches), strict=True):
            try:
                asked[number] = walks[number].send(waits)
            except StopIteration as end:
                found[number] = end.value
                del asked[number]
    return found


def _narrow(search: Search, least_ms: float) -> Generator[list[int], list[float], Cliff | None]:
    """Yields the sizes to try next, and is sent their waits."""
    near, far = search.start, search.stop
    waits: dict[int, float] = {}
    while not waits or abs(far - near) > search.resolution:
        steps = search.probes_a_step + 1
        sizes = list(dict.fromkeys(near + (far - near) * step // steps for step in range(steps + 1)))
        new = [size for size in sizes if size not in waits]
        waits |= zip(new, (yield new), strict=True)
        jumps = (
            (one, other)
            for one, other in pairwise(sizes)
            if waits[max(one, other)] - waits[min(one, other)] > least_ms
        )
        # A wait that grows gradually, as under pacing, ends here too.
        if not (jump := next(jumps, None)):
            return None
        near, far = jump
    smaller, larger = sorted((near, far))
    return Cliff(smaller, waits[larger] - waits[smaller]) if math.isfinite(waits[larger]) else None
