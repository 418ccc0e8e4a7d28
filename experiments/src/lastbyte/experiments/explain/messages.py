"""Which message of TLS or HTTP lies where in one end's stream."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from lastbyte.experiments.explain import records
from lastbyte.experiments.explain.records import Record
from lastbyte.schema.conditions import End

HANDSHAKE_NAMES = {
    1: "ClientHello",
    2: "ServerHello",
    4: "NewSessionTicket",
    5: "EndOfEarlyData",
    8: "EncryptedExtensions",
    11: "Certificate",
    12: "ServerKeyExchange",
    13: "CertificateRequest",
    14: "ServerHelloDone",
    15: "CertificateVerify",
    16: "ClientKeyExchange",
    20: "Finished",
    24: "KeyUpdate",
    25: "CompressedCertificate",
}
_RETRY_RANDOM = hashlib.sha256(b"HelloRetryRequest").digest()  # RFC 8446, section 4.1.3
_MESSAGE_HEADER_BYTES = 4

# RFC 9113, sections 3.4, 4.1 and 6.
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_FRAME_HEADER_BYTES = 9
_FIRST_SETTINGS = bytes([4, 0, 0, 0, 0, 0])  # its type, no flags, and stream 0
_DATA, _HEADERS, _CONTINUATION = 0, 1, 9

ALERT = "alert"
COMPATIBILITY = "ChangeCipherSpec"
ENCRYPTED = "encrypted"
NOT_TLS = "not TLS"
HTTP2_CONTROL = "HTTP/2 control"
APPLICATION_DATA = ("early data", "request", "response", HTTP2_CONTROL, NOT_TLS)
_RUNS = (*APPLICATION_DATA, ENCRYPTED)  # of records


@dataclass(frozen=True)
class Message:
    """With the framing of its records."""

    name: str
    start: int
    stop: int


def _handshake_messages(parts: list[Record]) -> Iterator[Message]:
    """A message may fill several records, and a record may hold several messages."""
    content = b"".join(record.content for record in parts)
    places = {}  # in the stream, of each record's first byte of content
    size = 0
    for record in parts:
        places[size] = record
        size += len(record.content)

    def place(offset: int, *, stop: bool) -> int:
        first, record = [each for each in places.items() if each[0] <= offset - stop][-1]
        if offset - first >= len(record.content):
            return record.stop
        return record.start + (records.HEADER_BYTES + offset - first if offset > first else 0)

    start = 0
    while start < size:
        stop = start + _MESSAGE_HEADER_BYTES + int.from_bytes(content[start + 1 : start + 4])
        retry = content[start + 6 : start + 38] == _RETRY_RANDOM
        name = "HelloRetryRequest" if retry else HANDSHAKE_NAMES.get(content[start], "handshake")
        yield Message(name, place(start, stop=False), place(stop, stop=True))
        start = stop


def _http2_control(parts: list[Record]) -> set[Record]:
    """Those that hold nothing of a request or a response."""
    content = b"".join(record.content for record in parts)
    if not (content.startswith(_HTTP2_PREFACE) or content[3:9] == _FIRST_SETTINGS):
        return set()
    control = set()
    frame = len(_HTTP2_PREFACE) if content.startswith(_HTTP2_PREFACE) else 0
    start = exchange_stop = 0
    for record in parts:
        stop = start + len(record.content)
        while frame < stop and len(header := content[frame : frame + 4]) == 4:
            frame += _FRAME_HEADER_BYTES + int.from_bytes(header[:3])
            if header[3] in (_DATA, _HEADERS, _CONTINUATION):
                exchange_stop = frame
        if exchange_stop <= start:
            control.add(record)
        start = stop
    return control


def _name(record: Record, sender: End) -> str:
    if record.kind == records.APPLICATION_DATA:
        return "response" if sender == "server" else "early data" if record.early else "request"
    return {records.CHANGE_CIPHER_SPEC: COMPATIBILITY, records.ALERT: ALERT}.get(record.kind or 0, ENCRYPTED)


def read_messages(
    streams: dict[End, bytes], sender: End, key_log: bytes, turns: Collection[int]
) -> list[Message]:
    """Records of one name make one message, unless a new turn starts between them."""
    found = list(records.read_records(streams, sender, key_log))
    control = _http2_control([each for each in found if each.kind == records.APPLICATION_DATA])
    pieces = [
        *_handshake_messages([each for each in found if each.kind == records.HANDSHAKE]),
        *(
            Message(HTTP2_CONTROL if each in control else _name(each, sender), each.start, each.stop)
            for each in found
            if each.kind != records.HANDSHAKE
        ),
    ]
    if len(streams[sender]) - (stop := found[-1].stop if found else 0) >= records.HEADER_BYTES:
        pieces.append(Message(NOT_TLS, stop, len(streams[sender])))
    messages: list[Message] = []
    for piece in sorted(pieces, key=lambda each: each.start):
        if messages and messages[-1].name == piece.name in _RUNS and piece.start not in turns:
            messages[-1] = replace(messages[-1], stop=piece.stop)
        else:
            messages.append(piece)
    return messages
