"""Holds what the wire shows of a visit against what its arm asked for."""

import re
from collections.abc import Iterator
from typing import Any

from lastbyte.analysis.columns import MEASURED_COLUMNS
from lastbyte.experiments.drivers.other import nginx
from lastbyte.experiments.drivers.other.exchange import Exchange, Hellos, TlsConnection
from lastbyte.experiments.drivers.other.streams import connections
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.netem.visits import Visit
from lastbyte.schema.algorithms import GROUPS, SIGNATURES
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.programs import COMMAND

Failure = tuple[str, str]  # its status, and its cause in words

_GROUP_NAMES = {group.code_point: name for name, group in GROUPS.items()}
# What may come with the bytes asked for: headers, framing and tickets; a stapled OCSP response and tickets.
_MOST_BESIDE_BODY_BYTES, _MOST_FRAMING = 16_384, 0.1
_MOST_BESIDE_CHAIN_BYTES, _BYTES_A_CERTIFICATE = 3072, 5


class Seen:
    """One visit."""

    def __init__(self, visit: Visit, prepared: PreparedArm, met: Conditions) -> None:
        self._visit, self._prepared, self._arm, self._met = visit, prepared, prepared.settings, met
        packets = list(visit.packets())
        self._has_udp = any(not packet.is_tcp for packet in packets)
        self._tcp = connections(packet for packet in packets if packet.is_tcp)
        self._tls = [TlsConnection(each, each.server) for each in self._tcp if each.server]
        # A browser opens connections ahead of need, and may drop them at any stage.
        answered = [(each, hellos) for each in self._tls if (hellos := each.hellos())]
        self._hellos = [hellos for _, hellos in answered]
        # It also asks for an icon, once it has what it came for.
        self._asks_on = self._arm.client == "chromium" and not self._arm.page
        self._finished = [
            (hellos, exchange)
            for each, hellos in answered
            if hellos.is_tls_1_3
            and (exchange := each.exchange(met.transfer_bytes, first_response_only=self._asks_on))
        ]

    def values(self, timeout_s: float) -> dict[str, Any]:
        """Its MEASURED_COLUMNS."""
        values: dict[str, Any] = dict.fromkeys(MEASURED_COLUMNS) | self._measured()
        failure = next(self._wrong_hellos(), None) or self._bad_ending(timeout_s)
        failure = failure or next(self._wrong_traffic(), None)
        if not failure:
            return values | {"status": "ok"}
        words = {"client": self._visit.client_words, "server": self._visit.server_words}
        said = [f"The {end} wrote:\n{_text(text)}" for end, text in words.items() if text.strip()]
        return values | {"status": failure[0], "ttlb_ms": None, "output": "\n".join([failure[1], *said])}

    def _since_syn_ms(self, time_ns: int) -> float:
        return (time_ns - self._tcp[0].syn_ns) / 1e6

    def _measured(self) -> dict[str, Any]:
        values: dict[str, Any] = {"retransmits": self._visit.retransmits, "handshakes": len(self._finished)}
        if connected := [each.connected_ns for each in self._tcp if each.connected_ns]:
            values["connect_ms"] = self._since_syn_ms(max(connected[: self._met.connections]))
        if self._hellos:
            first = self._hellos[0]
            values |= {"group": _name(first.group), "hello_retry": first.retried, "resumed": first.resumed}
            values |= {"certificate_form": None if first.resumed else "x509", "early_data_accepted": False}
        if not (exchanges := [exchange for _, exchange in self._finished]):
            return values
        # A page's further connections open later, as it needs them.
        handshake_ns = max(each.handshake_ns for each in exchanges[: self._met.connections])
        answered = [each for each in exchanges if each.response_bytes] or exchanges
        if self._asks_on:
            answered = [max(answered, key=lambda each: each.response_bytes)]
        counts_response = self._met.transfer_bytes or self._arm.page or self._arm.client == COMMAND
        last_ns = max(each.last_byte_ns for each in answered) if counts_response else handshake_ns
        return values | {
            "handshake_ms": self._since_syn_ms(handshake_ns),
            "ttlb_ms": self._since_syn_ms(last_ns),
            "handshake_bytes_up": sum(each.bytes_up for each in exchanges),
            "handshake_bytes_down": sum(each.bytes_down for each in exchanges),
            "response_bytes": sum(each.response_bytes for each in exchanges),
            **{
                f"{end}_cpu_ms": ns / 1e6
                for end, ns in zip(("client", "server"), self._visit.cpu_ns or (), strict=False)
            },
        }

    def _wrong_hellos(self) -> Iterator[Failure]:
        for hellos in self._hellos:
            if not hellos.is_tls_1_3:
                yield "wrong_version", "The two ends agreed on a version before TLS 1.3."
            if _name(hellos.group) != self._arm.group:
                yield "wrong_group", f"The two ends agreed on {_name(hellos.group)}, not {self._arm.group}."
        # Later connections may use what the first has learnt.
        for hellos in self._hellos[: self._met.connections]:
            if hellos.retried and not self._arm.first_key_share:
                yield (
                    "wrong_hello_retry",
                    f"The client sent no share for {self._arm.group}, so the server asked it to retry. "
                    "If that is what you mean to measure, give the arm a first_key_share.",
                )
            if self._arm.first_key_share and not hellos.retried:
                yield "wrong_hello_retry", "The arm has a first_key_share, but there was no retry."
        for hellos in self._hellos[:1]:
            if hellos.resumed != self._met.resumption:
                yield "wrong_resumed", f"The session was {'' if hellos.resumed else 'not '}resumed."

    def _bad_ending(self, timeout_s: float) -> Failure | None:
        code = self._visit.exit_code
        exited = f"exited with status {code}" if code >= 0 else f"was killed by signal {-code}"
        match self._visit.ending:
            case "spun":
                return "spun", (
                    "A program spun, and was stopped: it went on computing, or reading the clock, and never "
                    "waited. That cannot run in virtual time: use the relay engine."
                )
            case "server exited":
                return "server_failed", f"The server {exited} before it listened on port 443."
            case "server not ready":
                return "server_failed", "The server did not listen on TCP port 443 of LASTBYTE_SERVER."
            case "timed out":
                icon = " If the page also shows its icon, give the icon a file of its own." * bool(
                    self._arm.page
                )
                return "timeout", f"The client had not exited after {timeout_s:g} s.{icon}"
        return ("client_failed", f"The client {exited}.") if code else None

    def _wrong_traffic(self) -> Iterator[Failure]:
        if self._has_udp:
            yield "wrong_transport", "UDP crossed the link, and only TLS over TCP can be timed."
        if not self._tls:
            yield "no_connection", "The client exited without a connection to LASTBYTE_SERVER."
        if self._tcp[0].refused:
            yield "refused", "The client's first connection, which starts the clock, was refused."
        if not all(each.is_tls for each in self._tls):
            yield "wrong_protocol", "A connection did not start with TLS."
        if not self._finished:
            yield "no_handshake", "The client exited without finishing a handshake."
        if self._arm.server == "nginx" and nginx.ERROR_MARK in self._visit.server_words:
            yield "server_failed", "nginx logged an error."
        count, asked = len(self._finished), self._met.connections
        if count != asked and (asked > 1 or self._arm.client not in (COMMAND, "chromium")):
            yield "wrong_connections", f"The client made {count} connections, not {asked}."
        for hellos, exchange in self._finished:
            yield from self._wrong_chain(hellos, exchange)
        got, body = sum(each.response_bytes for _, each in self._finished), self._met.transfer_bytes * asked
        if body and not body <= got <= body * (1 + _MOST_FRAMING) + count * _MOST_BESIDE_BODY_BYTES:
            yield (
                "wrong_bytes",
                f"The server sent {got:,} bytes after its handshake, for a transfer of {body:,}.",
            )
        if self._arm.page and not got:
            yield "wrong_bytes", "Chromium loaded nothing."

    def _wrong_chain(self, hellos: Hellos, exchange: Exchange) -> Iterator[Failure]:
        identity = self._prepared.credentials.server
        proof = identity.chain_bytes + SIGNATURES[identity.signature].signature_bytes
        least = 0 if hellos.offers_compression and self._arm.server == COMMAND else proof
        most = proof + _MOST_BESIDE_CHAIN_BYTES + _BYTES_A_CERTIFICATE * len(identity.issuer_signatures)
        if not hellos.resumed and not least <= exchange.encrypted_bytes_down <= most:
            yield (
                "wrong_chain_bytes",
                f"The server's handshake had {exchange.encrypted_bytes_down:,} encrypted bytes, but the "
                f"arm's chain and signature have {proof:,}. It must send all of LASTBYTE_CHAIN, no more.",
            )


def _name(group: int | None) -> str:
    return "no group" if group is None else _GROUP_NAMES.get(group, f"group 0x{group:04x}")


def _text(words: bytes) -> str:
    """Without the codes that colour a terminal."""
    return re.sub(r"\x1b\[[\d;]*m", "", words.decode(errors="replace")).strip()
