"""Handshake times as whole round trips, where the initial window decides them."""

import pandas as pd

from lastbyte.analysis.axes import INITCWND, split_by
from lastbyte.analysis.study import Study
from lastbyte.schema.conditions import TCP_IP_HEADER_BYTES

FEWEST_ROUND_TRIPS = 2  # one for TCP and one for TLS
_OTHER_TIME_SHARE = 0.3  # of a round trip; with more, rounding could count it as one


def round_trip_links(study: Study) -> list[pd.DataFrame]:
    """Each link's cells of chain size against initcwnd, with `round_trips` and `chain_bytes`.

    Only where both vary on a steady link, and sending and computing take little of a round trip.
    """
    cells = study.cells[study.cells["arm"].isin(study.plain_arms)].dropna(subset="handshake_p50_ms")
    # QUIC has other limits, and a map of its own.
    cells = cells[(cells["transport"] == "tcp") & (cells["clock_start"] == "tcp")]
    if INITCWND not in study.axes:
        cells = cells.iloc[:0]
    other_ms = (
        cells["handshake_bytes_down"] * 8e-3 / cells["bandwidth_mbps"]
        + cells["handshake_bytes_up"] * 8e-3 / cells["uplink_mbps"]
        + cells[["client_cpu_ms", "server_cpu_ms"]].sum(axis="columns")
    )
    steady = (cells[["loss_pct", "uplink_loss_pct", "jitter_ms", "handshake_failures"]] == 0).all(
        axis="columns"
    )
    # A round trip could also go to a queue that overflows, to pacing, or to the client's own window.
    round_trips = cells["handshake_p50_ms"] / cells["rtt_ms"]
    steady &= cells["queue_bytes"].isna() | (cells["retransmits_mean"] == 0)
    steady &= ~(cells["receive_window_bytes"] < cells["handshake_bytes_down"]).fillna(False)
    steady &= (round_trips - round_trips.round()).abs() < _OTHER_TIME_SHARE
    hello_fits = cells["handshake_bytes_up"] <= cells["client_initcwnd"] * (
        cells["mtu"] - TCP_IP_HEADER_BYTES
    )
    cells = cells.assign(
        round_trips=round_trips.round(),
        chain_bytes=study.arms["chain_bytes"].reindex(cells["arm"]).to_numpy("float64", na_value=0),
        countable=steady & (other_ms < _OTHER_TIME_SHARE * cells["rtt_ms"]),
    )[hello_fits]
    others = [axis for axis in study.axes if axis is not INITCWND]
    return [
        link.sort_values(["initcwnd", "chain_bytes"])
        for link in split_by(cells, others)
        if link["countable"].all() and link["chain_bytes"].nunique() > 1 and link["initcwnd"].nunique() > 1
    ]
