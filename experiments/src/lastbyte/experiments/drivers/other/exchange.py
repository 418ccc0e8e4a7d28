"""What one TLS 1.3 connection shows without its keys: the hellos, and the sizes and times of the rest."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lastbyte.experiments.drivers.other.streams import Connection, Stream

_HEADER_BYTES = 5
_CHANGE_CIPHER_SPEC, _HANDSHAKE, _ENCRYPTED = 20, 22, 23
# An alert is the one record so short: 2 bytes, their type and a tag. HTTP has no message of 2 bytes.
_ALERT_BYTES = 24
# HTTP/2's PING and GOAWAY; its WINDOW_UPDATE and RST_STREAM. A server may send them long after its response.
_CONTROL_RECORD_BYTES = (39, 35)
_LEAST_REQUEST_BYTES = 100  # HTTP/2's acknowledgements and window updates are smaller
_RETRY_RANDOM = hashlib.sha256(b"HelloRetryRequest").digest()  # RFC 8446, 4.1.3
_CLIENT_HELLO, _SERVER_HELLO = 1, 2
_ALPN, _COMPRESS_CERTIFICATE, _PRE_SHARED_KEY, _SUPPORTED_VERSIONS, _KEY_SHARE = 16, 27, 41, 43, 51


class _Record(NamedTuple):
    kind: int
    start: int
    stop: int
    content: bytes

    @property
    def is_alert(self) -> bool:
        return self.kind == _ENCRYPTED and self.stop - self.start == _ALERT_BYTES


@dataclass(frozen=True, kw_only=True)
class Hellos:
    is_tls_1_3: bool
    group: int | None  # its code point
    retried: bool
    resumed: bool
    offers_compression: bool


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """A connection whose client got as far as its Finished."""

    handshake_ns: int
    bytes_up: int
    bytes_down: int
    encrypted_bytes_down: int  # of the handshake: all that follows the ServerHello
    response_bytes: int  # all that follows the handshake, tickets and headers included; 0: no request
    last_byte_ns: int


def _records(stream: Stream) -> Iterator[_Record]:
    head, start = stream.read(0), 0
    while len(header := head[start : start + _HEADER_BYTES]) == _HEADER_BYTES:
        if not _CHANGE_CIPHER_SPEC <= header[0] <= _ENCRYPTED:
            return
        stop = start + _HEADER_BYTES + int.from_bytes(header[3:])
        yield _Record(header[0], start, stop, head[start + _HEADER_BYTES : stop])
        start = stop


def _messages(records: list[_Record], kind: int) -> Iterator[bytes]:
    plain = b"".join(record.content for record in records if record.kind == _HANDSHAKE)
    while plain[:1] == bytes([kind]) and len(plain) >= (stop := 4 + int.from_bytes(plain[1:4])):
        yield plain[4:stop]
        plain = plain[stop:]


def _after_vector(message: bytes, at: int, length_bytes: int) -> int:
    return at + length_bytes + int.from_bytes(message[at : at + length_bytes])


def _extensions(message: bytes, at: int) -> dict[int, bytes]:
    found, at = {}, at + 2
    while at < len(message):
        stop = _after_vector(message, at + 2, 2)
        found[int.from_bytes(message[at : at + 2])] = message[at + 4 : stop]
        at = stop
    return found


class TlsConnection:
    def __init__(self, tcp: Connection, server: Stream) -> None:
        self._tcp, self._server = tcp, server
        self._sent, self._received = list(_records(tcp.client)), list(_records(server))

    @property
    def is_tls(self) -> bool:
        """True too of one that has sent nothing."""
        return not self._tcp.client.segments or bool(self._sent and self._sent[0].kind == _HANDSHAKE)

    def hellos(self) -> Hellos | None:
        """None until the server has chosen (RFC 8446, 4.1.2 and 4.1.3)."""
        answers = list(_messages(self._received, _SERVER_HELLO))
        if not any(_messages(self._sent, _CLIENT_HELLO)) or not answers or answers[-1][2:34] == _RETRY_RANDOM:
            return None
        chosen = _extensions(answers[-1], _after_vector(answers[-1], 34, 1) + 3)
        return Hellos(
            is_tls_1_3=chosen.get(_SUPPORTED_VERSIONS) == b"\3\4",
            group=int.from_bytes(chosen[_KEY_SHARE][:2]) if _KEY_SHARE in chosen else None,
            retried=len(answers) > 1,
            resumed=_PRE_SHARED_KEY in chosen,
            offers_compression=_COMPRESS_CERTIFICATE in self._offered(),
        )

    def exchange(self, transfer_bytes: int, *, first_response_only: bool) -> Exchange | None:
        """None if the client gave up on the handshake, or has yet to finish it."""
        hello_stop = max(record.stop for record in self._sent if record.kind == _HANDSHAKE)
        encrypted = [each for each in self._sent if each.kind == _ENCRYPTED and each.start >= hello_stop]
        if not encrypted or encrypted[0].is_alert:
            return None
        finished, *later = encrypted
        carrier = self._tcp.client.completing(finished.start + 1)
        flight = self._server.offset(carrier.acknowledged)
        asked = any(not record.is_alert for record in later)
        # These show that the client has all that it wanted.
        signs = [
            each
            for each in later
            if each.is_alert or (first_response_only and each.stop - each.start >= _LEAST_REQUEST_BYTES)
        ]
        end = self._end_of_response(flight + transfer_bytes, signs) if asked else flight
        return Exchange(
            handshake_ns=carrier.time_ns,
            bytes_up=finished.stop,
            bytes_down=flight,
            encrypted_bytes_down=flight
            - max(each.stop for each in self._received if each.kind != _ENCRYPTED),
            response_bytes=max(end - flight, 0),
            last_byte_ns=self._server.completing(end).time_ns if end > flight else carrier.time_ns,
        )

    def _end_of_response(self, least: int, signs: list[_Record]) -> int:
        """What follows a sign or the client's FIN is no part of it, unless the client was still waiting."""
        end = min(self._tcp.acknowledged, max(whole for whole, _ in self._server.growth()))
        for packet in filter(
            None, [self._tcp.fin, *(self._tcp.client.completing(each.start + 1) for each in signs)]
        ):
            if least < (by_then := self._server.offset(packet.acknowledged)) < end:
                end = by_then
        end -= _ALERT_BYTES * self._ends_in_record(end, _ALERT_BYTES)
        sizes = _CONTROL_RECORD_BYTES if b"\2h2" in self._offered().get(_ALPN, b"") else ()
        while size := next(
            (each for each in sizes if end - each > least and self._ends_in_record(end, each)), 0
        ):
            end -= size
        return end

    def _ends_in_record(self, end: int, size: int) -> bool:
        header = bytes([_ENCRYPTED, 3, 3, 0, size - _HEADER_BYTES])
        return self._server.read(end - size, end).startswith(header)

    def _offered(self) -> dict[int, bytes]:
        """The first ClientHello's extensions."""
        hello = next(_messages(self._sent, _CLIENT_HELLO), b"")
        suites_at = _after_vector(hello, 34, 1)
        return _extensions(hello, _after_vector(hello, _after_vector(hello, suites_at, 2), 1))
