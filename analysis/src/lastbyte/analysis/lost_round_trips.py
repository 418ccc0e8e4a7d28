"""The share of rounds in which an arm loses a round trip against the baseline, or gains one."""

import numpy as np
import pandas as pd

from lastbyte.analysis.intervals import Ranks, Times, share_bounds
from lastbyte.analysis.run import Run
from lastbyte.schema.conditions import packet_sizes

# They draw loss and jitter anew for each connection, so a round shows only which arm was luckier.
OWN_LUCK_ENGINES = ("netem",)
_SHORTEST_RTT_MS = 1  # half of a shorter one is lost in a machine's noise
_ROUNDS_AT_ONCE = 20_000  # bounds the memory that this takes


def round_trip_shares(run: Run, times: Times) -> Times:
    """For each cell, the percentage that lost one and the percentage that gained one, with their bounds.

    Of a round's two connections, one loses a round trip if it ends at least half of one later than its
    further bytes and CPU time can explain, or if it alone fails.
    """
    shares = np.full((len(run.cells), 2, 3), np.nan)
    if not run.shared_rounds:
        return shares
    rtt_ms, cell_of = run.link("rtt_ms"), run.samples["cell"].to_numpy()
    own, base = map(np.concatenate, zip(*run.shared_rounds.values(), strict=True))
    counted = rtt_ms[own] >= _SHORTEST_RTT_MS
    if run.manifest.real_time:  # where nothing tells other programs' CPU time
        others = [name for name, arm in run.sweep.arms.items() if arm.runs_other_programs]
        unknown = run.cells["arm"].isin(others).to_numpy()
        counted &= ~(unknown[cell_of[own]] | unknown[cell_of[base]])
    if run.manifest.engine in OWN_LUCK_ENGINES:
        by_chance = run.link("loss_pct") + run.link("uplink_loss_pct") + run.link("jitter_ms") > 0
        counted &= ~np.isin(cell_of[own], cell_of[own[counted & by_chance[own]]])
    own, base, work = own[counted], base[counted], _Work(run)
    cells, places, sizes = np.unique(cell_of[own], return_inverse=True, return_counts=True)
    tails = np.array([run.comparison_tail(cell) for cell in cells])
    for way, (later, sooner) in enumerate(((own, base), (base, own))):
        lost = np.empty(len(own), bool)
        for part in (slice(start, start + _ROUNDS_AT_ONCE) for start in range(0, len(own), _ROUNDS_AT_ONCE)):
            with np.errstate(invalid="ignore"):  # where both failed, neither lost
                waited_ms = (
                    times[later[part]] - times[sooner[part]] - work.further_ms(later[part], sooner[part])
                )
            lost[part] = waited_ms >= rtt_ms[own[part]] / 2
        counts = np.bincount(places[lost], minlength=len(cells))
        shares[cells, way] = 100 * np.column_stack((counts / sizes, *share_bounds(counts, sizes, tails)))
    return shares


class _Work:
    """What each sample had to send and to compute."""

    def __init__(self, run: Run) -> None:
        def measured(column: str) -> Times:
            return run.samples[column].to_numpy("float64", na_value=np.nan)

        self._cpu_ms = measured("client_cpu_ms"), measured("server_cpu_ms")
        self._bytes = measured("handshake_bytes_down"), measured("handshake_bytes_up")
        self._ms_a_byte = 8e-3 / run.link("bandwidth_mbps"), 8e-3 / run.link("uplink_mbps")
        # A complex number is a pair that hashes fast.
        self._size_places, distinct = pd.factorize(
            run.link("mtu") + 1j * np.nan_to_num(run.met("datagram_size"))
        )
        self._packets = np.array([packet_sizes(int(each.real), int(each.imag)) for each in distinct])

    def further_ms(self, rows: Ranks, other_rows: Ranks) -> Times:
        """The most time that the rows' work takes beyond that of the other rows."""

        def beyond(values: Times) -> Times:
            return np.fmax(values[rows] - values[other_rows], 0)

        segment_bytes, header_bytes = self._packets[self._size_places[rows]].T
        total_ms = beyond(self._cpu_ms[0]) + beyond(self._cpu_ms[1])
        for sent, forth, back in zip(self._bytes, self._ms_a_byte, self._ms_a_byte[::-1], strict=True):
            headers = np.ceil(beyond(sent) / segment_bytes) * header_bytes
            # On a lopsided link, the acknowledgements can take longer than the data.
            total_ms += np.maximum((beyond(sent) + headers) * forth[rows], headers * back[rows])
        return total_ms
