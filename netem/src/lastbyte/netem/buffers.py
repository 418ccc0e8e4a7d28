"""TCP's buffers, sized so that the link and the congestion control bound a transfer, and no buffer does."""

import os
from functools import cache
from pathlib import Path

from lastbyte.netem.job import Turn
from lastbyte.schema.conditions import TCP_IP_HEADER_BYTES, NetworkPath, Transport
from lastbyte.schema.errors import EngineError

UNSCALED_WINDOW_BYTES = 65535
MOST_WINDOW_BYTES = 256 << 20
# The kernel charges a buffer for each packet's bookkeeping too, and wakes a writer once a third is free.
_BUFFER_BYTES_A_BYTE = 4
MOST_BUFFER_BYTES = _BUFFER_BYTES_A_BYTE * MOST_WINDOW_BYTES
# Written but not yet sent. Without a bound, a server would fill its whole buffer before it looked up.
UNSENT_BYTES = 4 << 20

_BOOKKEEPING_BYTES = 832  # what a received segment is charged beside its data
_LEAST_WINDOW_BYTES = 2 << 20
_MOST_HANDSHAKE_BYTES = 1 << 20
_BUFFER_STEP = 4
_LONGEST_JITTER_DEVIATIONS = 7  # both directions at the end of the longest table
_LOSSLESS_ROUND_TRIPS = 2
_LOSSY_ROUND_TRIPS = 8  # a hole holds the window's edge for a round trip each time that its repair is lost
_TCP_MEMORY = Path("/proc/sys/net/ipv4/tcp_mem")


def longest_rtt_ms(path: NetworkPath) -> float:
    return path.rtt_ms + _LONGEST_JITTER_DEVIATIONS * path.jitter_ms


def window_bytes(path: NetworkPath, transport: Transport) -> int:
    """The data that both ends must hold for the sender never to leave the link idle for want of room."""
    path_bytes = max(path.bandwidth_mbps, path.uplink_mbps) * 125 * longest_rtt_ms(path) + (
        path.queue_bytes or 0
    )
    round_trips = _LOSSY_ROUND_TRIPS if path.loses or path.queue_bytes else _LOSSLESS_ROUND_TRIPS
    return max(round(round_trips * path_bytes), first_window_bytes(path, transport), _LEAST_WINDOW_BYTES)


def first_window_bytes(path: NetworkPath, transport: Transport) -> int:
    return 2 * max(transport.initcwnd, transport.client_initcwnd) * path.mtu


def buffer_bytes(turn: Turn) -> int:
    """One of a few sizes: it sets TCP's window scale, so only turns that agree on it can share a lane."""
    needed_bytes = MOST_WINDOW_BYTES
    if turn.transfer_bytes is not None:
        needed_bytes = turn.transfer_bytes + _MOST_HANDSHAKE_BYTES
    held_bytes = _LEAST_WINDOW_BYTES
    if needed_bytes > held_bytes:
        needed_bytes = min(needed_bytes, window_bytes(turn.path, turn.transport))
    while held_bytes < needed_bytes:
        held_bytes *= _BUFFER_STEP
    return min(_BUFFER_BYTES_A_BYTE * held_bytes, MOST_BUFFER_BYTES)


def receive_buffer_bytes(turn: Turn) -> int:
    """The client's. From Linux 6.10, a route's `window` holds only until the first full segment arrives.

    The limit is then the share of this buffer that data takes, or else what the window's scale can express.
    """
    wanted_bytes = turn.transport.receive_window_bytes
    if not wanted_bytes or is_end_of_scale(wanted_bytes):
        return buffer_bytes(turn)
    segment_bytes = turn.path.mtu - TCP_IP_HEADER_BYTES
    return min(wanted_bytes * (segment_bytes + _BOOKKEEPING_BYTES) // segment_bytes, buffer_bytes(turn))


def route_window_bytes(transport: Transport) -> int:
    """0: none. A whole power of two would take the next scale."""
    wanted_bytes = transport.receive_window_bytes or 0
    return wanted_bytes - (wanted_bytes.bit_count() == 1)


def is_end_of_scale(window_bytes: int) -> bool:
    """Such as 64 KiB or 128 KiB."""
    scale = max((window_bytes - 1).bit_length() - 16, 0)
    return window_bytes >= UNSCALED_WINDOW_BYTES << scale


def check_transfer(path: NetworkPath, transport: Transport, transfer_bytes: int) -> None:
    if transport.receive_window_bytes and transport.receive_window_bytes < (least_bytes := 2 * path.mtu):
        raise EngineError(f"receive_window must hold two full packets: set it to at least {least_bytes} B.")
    if min(transfer_bytes, window_bytes(path, transport)) > MOST_WINDOW_BYTES:
        raise EngineError(
            f"This link needs a window of {window_bytes(path, transport) >> 20:,} MiB, and a lane holds"
            f" {MOST_WINDOW_BYTES >> 20} MiB. Lower transfer to that, or lower bandwidth, rtt or queue."
        )


def lanes_that_fit_host(path: NetworkPath, transport: Transport, transfer_bytes: int) -> int:
    """How many can carry this transfer at once before the host's TCP, short of memory, shrinks windows."""
    held_bytes = min(max(transfer_bytes, path.mtu), window_bytes(path, transport), MOST_WINDOW_BYTES)
    lane_bytes = _BUFFER_BYTES_A_BYTE * held_bytes
    return _host_tcp_pages() * os.sysconf("SC_PAGE_SIZE") // lane_bytes


@cache
def _host_tcp_pages() -> int:
    if _TCP_MEMORY.exists():
        return int(_TCP_MEMORY.read_text().split()[1])
    return os.sysconf("SC_PHYS_PAGES") // 16  # the default, as a container does not see the setting
