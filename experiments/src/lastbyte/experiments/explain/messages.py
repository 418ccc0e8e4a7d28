"""Which TLS message lies where in one end's stream, found by decrypting it with the key log."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import dpkt
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from lastbyte.schema.conditions import End

_HEADER_BYTES = 5
_MAX_RECORD_BYTES = _HEADER_BYTES + 2**14 + 256
_CHANGE_CIPHER_SPEC, _ALERT, _HANDSHAKE, _APPLICATION_DATA = 20, 21, 22, 23
HANDSHAKE_NAMES = {
    1: "ClientHello",
    2: "ServerHello",
    4: "NewSessionTicket",
    5: "EndOfEarlyData",
    8: "EncryptedExtensions",
    11: "Certificate",
    13: "CertificateRequest",
    15: "CertificateVerify",
    20: "Finished",
}
_RETRY_RANDOM = hashlib.sha256(b"HelloRetryRequest").digest()  # RFC 8446, section 4.1.3
_SECRETS = ("EARLY_TRAFFIC_SECRET", "HANDSHAKE_TRAFFIC_SECRET", "TRAFFIC_SECRET_0")  # in order of use

ALERT = "alert"
COMPATIBILITY = "ChangeCipherSpec"
APPLICATION_DATA = ("early data", "request", "response")


@dataclass(frozen=True)
class Message:
    """With the framing of its records."""

    name: str
    start: int
    stop: int


class _RecordKey:
    """RFC 8446, sections 5.3 and 7.3, for the one cipher suite that the endpoints use."""

    def __init__(self, label: str, secret: bytes) -> None:
        def expand(name: bytes, length: int) -> bytes:
            info = length.to_bytes(2) + bytes([6 + len(name)]) + b"tls13 " + name + b"\0"
            return HKDFExpand(hashes.SHA256(), length, info).derive(secret)

        self.early = "EARLY" in label
        self._cipher = AESGCM(expand(b"key", 16))
        self._iv = int.from_bytes(expand(b"iv", 12))
        self._sequence = 0

    def open(self, record: dpkt.ssl.TLSRecord) -> bytes | None:
        try:
            plain = self._cipher.decrypt(
                (self._iv ^ self._sequence).to_bytes(12), record.data, record.pack_hdr()
            )
        except InvalidTag:
            return None
        self._sequence += 1
        return plain.rstrip(b"\0")


def _keys(key_log: bytes, client_stream: bytes, sender: End) -> list[_RecordKey]:
    client_random = client_stream[11:43].hex()
    rows = (line.split() for line in key_log.decode().splitlines())
    secrets = {row[0]: bytes.fromhex(row[2]) for row in rows if len(row) == 3 and row[1] == client_random}
    labels = (f"{sender.upper()}_{name}" for name in _SECRETS)
    return [_RecordKey(label, secrets[label]) for label in labels if label in secrets]


def _records(content: bytes) -> Iterator[tuple[int, dpkt.ssl.TLSRecord]]:
    start = 0
    while True:
        try:
            record = dpkt.ssl.TLSRecord(content[start : start + _MAX_RECORD_BYTES])
        except dpkt.NeedData:
            return
        yield start, record
        start += len(record)


def read_messages(streams: dict[End, bytes], sender: End, key_log: bytes) -> list[Message]:
    """OpenSSL starts a record for each handshake message, so no record holds two."""
    keys = _keys(key_log, streams["client"], sender)
    messages: list[Message] = []
    unfinished_bytes = 0
    for start, record in _records(streams[sender]):
        kind, plain, early = record.type, record.data, False
        for key in keys if kind == _APPLICATION_DATA else ():
            if inner := key.open(record):
                kind, plain, early = inner[-1], inner[:-1], key.early
                break
        if kind == _HANDSHAKE:
            continues = unfinished_bytes > 0
            if not continues:
                unfinished_bytes = 4 + int.from_bytes(plain[1:4])
            unfinished_bytes -= len(plain)
            retry = plain[6:38] == _RETRY_RANDOM
            name = "HelloRetryRequest" if retry else HANDSHAKE_NAMES.get(plain[0], "handshake")
        elif kind == _APPLICATION_DATA:
            name = "response" if sender == "server" else "early data" if early else "request"
            name = "encrypted" if plain is record.data else name  # a failed handshake logs too few keys
            continues = bool(messages) and messages[-1].name == name
        else:
            name, continues = {_CHANGE_CIPHER_SPEC: COMPATIBILITY, _ALERT: ALERT}[kind], False
        if continues:
            messages[-1] = replace(messages[-1], stop=start + len(record))
        else:
            messages.append(Message(name, start, start + len(record)))
    return messages
