"""Holds what the two programs report of a connection against what its arm asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from lastbyte.experiments.drivers.own.programs import Line
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.schema import hello
from lastbyte.schema.algorithms import GROUPS
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions


@dataclass(frozen=True)
class _Hello:
    key_shares: int = 1
    size: int | None = None  # None: not padded
    ticket_on_top: bool = False

    @classmethod
    def of(cls, arm: Arm) -> Self:
        if arm.client_hello == hello.BROWSER:
            shares = hello.browser_shares(arm.group, arm.first_key_share)
            return cls(len(shares), hello.browser_bytes(shares), ticket_on_top=True)
        return cls(size=arm.client_hello) if isinstance(arm.client_hello, int) else cls()

    def was_sent(self, client: Line) -> bool:
        if client["key_shares"] != self.key_shares:
            return False
        if self.size is None:
            return not client["hello_padding_bytes"]
        return bool(client["hello_bytes"] == self.size + client["hello_ticket_bytes"] * self.ticket_on_top)


@dataclass(frozen=True)
class Expectation:
    client: dict[str, Any]
    server: dict[str, Any]
    client_hello: _Hello
    early_data: bool
    record_size: int
    sends_client_certificate: bool

    @classmethod
    def of(cls, prepared: PreparedArm, *, resumed: bool) -> Self:
        arm, credentials = prepared.settings, prepared.credentials
        both = {
            "group": arm.group,
            "provider": arm.provider if GROUPS[arm.group].scheme else "openssl",
            "hello_retry": arm.first_key_share is not None,
            "resumed": resumed,
        }
        client, server = (
            {
                **both,
                "signature": peer.signature if peer else None,
                "certificate_form": peer.form if peer and not resumed else None,
                "chain_bytes": peer.chain_bytes if peer and not resumed else 0,
            }
            for peer in (credentials.server, credentials.client)
        )
        server["tickets"] = min(arm.tickets, 1) if resumed else arm.tickets
        sends_client_certificate = credentials.client is not None and not resumed
        return cls(client, server, _Hello.of(arm), arm.early_data, arm.record_size, sends_client_certificate)

    def values(self, client: Line, server: Line, met: Conditions, timeout_s: float) -> dict[str, Any]:
        """A connection's MEASURED_COLUMNS."""
        if self.sends_client_certificate:
            _end_handshake_at_server(client, server, met.transfer_bytes, timeout_s)
        return _values(self._status(client, server, met), client, server, met)

    def _status(self, client: Line, server: Line, met: Conditions) -> str:
        if client["status"] != "ok":
            # A handshake that finished keeps its time, so it too must be the one asked for.
            mismatch = self._mismatch(client, None, met) if "group" in client else None
            return f"wrong_{mismatch}" if mismatch else str(client["status"])
        finished = server.get("status") == "ok"
        if not finished:
            # The client has all that it asked for, so a close that fails on a lossy link spoils nothing.
            if client["idle"] or not server["transport_failed"]:
                return f"server_{server['status']}"
            if self.sends_client_certificate and "handshake_end_ns" not in server:
                return "timeout"
        mismatch = self._mismatch(client, server if finished else None, met)
        return f"wrong_{mismatch}" if mismatch else "ok"

    def _mismatch(self, client: Line, server: Line | None, met: Conditions) -> str | None:
        """The first fact that is not as the arm asked."""
        for expected, line in ((self.client, client), (self.server, server)):
            if line and not expected.items() <= line.items():
                return next(name for name, value in expected.items() if line.get(name) != value)
        if not self.client_hello.was_sent(client):
            return "client_hello"
        # A server may reject early data, and the request then follows the handshake. The summary counts it.
        if client["early_data_accepted"] and not (self.early_data and met.transfer_bytes > 0):
            return "early_data"
        if client.get("transport", "tcp") != met.transport:
            return "transport"
        if met.transport == "quic":
            return _quic_mismatch(client, server, met)
        if client["status"] != "ok":
            return None
        if not min(self.record_size, met.transfer_bytes) <= client["largest_record"] <= self.record_size:
            return "record_size"
        return None


def _quic_mismatch(client: Line, server: Line | None, met: Conditions) -> str | None:
    if server and server["address_validation"] != met.address_validation:
        return "address_validation"
    # A paced first flight may be answered before it is complete, and then needs no more padding.
    if client["first_flight_bytes"] < met.initial_padding and not met.initial_pacing:
        return "initial_padding"
    return "receive_buffer" if client["socket_overflows"] else None


def _values(status: str, client: Line, server: Line, met: Conditions) -> dict[str, Any]:
    # A shorter wait is only for the rest of the client's first flight.
    waited_ms = server.get("amplification_wait_ms")
    return {
        "status": status,
        "connect_ms": client["connect_ms"],
        "handshake_ms": client["handshake_ms"],
        "ttfb_ms": client["ttfb_ms"],
        "ttlb_ms": client["ttlb_ms"] if status == "ok" else None,
        "group": client.get("group"),
        "certificate_form": client.get("certificate_form"),
        "hello_retry": client.get("hello_retry"),
        "resumed": client.get("resumed"),
        "early_data_accepted": client.get("early_data_accepted"),
        "handshake_bytes_up": client.get("handshake_bytes_up"),
        "handshake_bytes_down": server.get("handshake_bytes_down") if "group" in client else None,
        "retransmits": client["retransmits"] + server.get("retransmits", 0),
        "amplification_stalled": None if waited_ms is None else waited_ms > met.rtt_ms / 2,
        "client_cpu_ms": client["cpu_ms"],
        "server_cpu_ms": server.get("cpu_ms"),
    }


_OF_ALL: dict[str, Callable[[list[Any]], Any]] = {
    **dict.fromkeys(["connect_ms", "handshake_ms", "ttfb_ms", "ttlb_ms"], max),
    **dict.fromkeys(["handshake_bytes_up", "handshake_bytes_down", "retransmits"], sum),
    **dict.fromkeys(["client_cpu_ms", "server_cpu_ms"], sum),
    "early_data_accepted": all,
    "amplification_stalled": any,
}


def combined(connections: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The values of connections that started at once, as one sample's. A failure speaks for them all."""
    if len(connections) == 1:
        return connections[0]
    # One that is not as its arm asked is a fault of the testbed, which a time-out must not hide.
    values = dict(
        min(connections, key=lambda each: (each["status"] == "ok", not each["status"].startswith("wrong_")))
    )
    for column, combine in _OF_ALL.items():
        parts = [each[column] for each in connections]
        values[column] = None if None in parts else combine(parts)
    return values


def _end_handshake_at_server(client: Line, server: Line, transfer_bytes: int, timeout_s: float) -> None:
    """The two ends share the monotonic clock."""
    end_ns = server.get("handshake_end_ns")
    client["handshake_ms"] = None if end_ns is None else (end_ns - client["start_ns"]) / 1e6
    if transfer_bytes == 0:
        client["ttlb_ms"] = client["handshake_ms"]
        if client["status"] == "ok" and (client["ttlb_ms"] or 0) > 1000 * timeout_s:
            client["status"] = "timeout"
