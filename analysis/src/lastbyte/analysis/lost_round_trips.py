"""The share of rounds in which an arm loses a round trip against the baseline, or gains one."""

import numpy as np

from lastbyte.analysis.intervals import Ranks, Times, share_bounds
from lastbyte.analysis.run import Run
from lastbyte.schema.conditions import packet_sizes

# They draw loss and jitter anew for each connection, so a round shows only which arm was luckier.
OWN_LUCK_ENGINES = ("netem",)
_SHORTEST_RTT_MS = 1  # half of a shorter one is lost in a machine's noise


def round_trip_shares(run: Run, times: Times) -> Times:
    """For each cell, the percentage that lost one and the percentage that gained one, with their bounds.

    Of a round's two connections, one loses a round trip if it ends at least half of one later than its
    further bytes and CPU time can explain, or if it alone fails.
    """
    shares = np.full((len(run.cells), 2, 3), np.nan)
    if not run.shared_rounds:
        return shares
    work, rtt_ms = _Work(run), run.link("rtt_ms")
    by_chance = run.link("loss_pct") + run.link("uplink_loss_pct") + run.link("jitter_ms") > 0
    for cell, rounds in run.shared_rounds.items():
        own, base = (rows[rtt_ms[rows] >= _SHORTEST_RTT_MS] for rows in rounds)
        if not len(own) or (run.manifest.engine in OWN_LUCK_ENGINES and by_chance[own].any()):
            continue
        for entry, (later, sooner) in zip(shares[cell], ((own, base), (base, own)), strict=True):
            with np.errstate(invalid="ignore"):  # where both failed, neither lost
                waited_ms = times[later] - times[sooner] - work.further_ms(later, sooner)
            count = np.count_nonzero(waited_ms >= rtt_ms[own] / 2)
            bounds = share_bounds(count, len(own), run.comparison_tail(cell))
            entry[:] = 100 * np.array([count / len(own), *bounds])
    return shares


class _Work:
    """What each sample had to send and to compute."""

    def __init__(self, run: Run) -> None:
        def measured(column: str) -> Times:
            return run.samples[column].to_numpy("float64", na_value=np.nan)

        self._cpu_ms = measured("client_cpu_ms"), measured("server_cpu_ms")
        self._bytes = measured("handshake_bytes_down"), measured("handshake_bytes_up")
        self._ms_a_byte = 8e-3 / run.link("bandwidth_mbps"), 8e-3 / run.link("uplink_mbps")
        sizes = np.column_stack([run.link("mtu"), np.nan_to_num(run.met("datagram_size"))]).astype(int)
        distinct, places = np.unique(sizes, axis=0, return_inverse=True)
        packets = np.array([packet_sizes(*each) for each in distinct]).reshape(-1, 2)[places]
        self._segment_bytes, self._header_bytes = packets.T

    def further_ms(self, rows: Ranks, other_rows: Ranks) -> Times:
        """The most time that the rows' work takes beyond that of the other rows."""

        def beyond(values: Times) -> Times:
            return np.fmax(values[rows] - values[other_rows], 0)

        total_ms = beyond(self._cpu_ms[0]) + beyond(self._cpu_ms[1])
        for sent, forth, back in zip(self._bytes, self._ms_a_byte, self._ms_a_byte[::-1], strict=True):
            headers = np.ceil(beyond(sent) / self._segment_bytes[rows]) * self._header_bytes[rows]
            # On a lopsided link, the acknowledgements can take longer than the data.
            total_ms += np.maximum((beyond(sent) + headers) * forth[rows], headers * back[rows])
        return total_ms
