"""The TLS 1.3 records in one end's stream, decrypted as far as the key log allows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESCCM, AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from lastbyte.schema.conditions import End

HEADER_BYTES = 5
CHANGE_CIPHER_SPEC, ALERT, HANDSHAKE, APPLICATION_DATA = 20, 21, 22, 23
_KEY_UPDATE = 24
_CLIENT_RANDOM = slice(11, 43)
_SECRETS = ("EARLY_TRAFFIC_SECRET", "HANDSHAKE_TRAFFIC_SECRET", "TRAFFIC_SECRET_0")  # in order of use


@dataclass(frozen=True)
class Record:
    start: int
    stop: int
    kind: int | None  # None: no key opens it
    content: bytes
    early: bool = False


@dataclass(frozen=True)
class _Suite:
    cipher: Callable[[bytes], AESGCM | AESCCM | ChaCha20Poly1305]
    key_bytes: int
    hash: hashes.HashAlgorithm


_SUITES = (  # RFC 8446, B.4
    _Suite(AESGCM, 16, hashes.SHA256()),
    _Suite(AESGCM, 32, hashes.SHA384()),
    _Suite(ChaCha20Poly1305, 32, hashes.SHA256()),
    _Suite(AESCCM, 16, hashes.SHA256()),
    _Suite(partial(AESCCM, tag_length=8), 16, hashes.SHA256()),
)


class _Key:
    """RFC 8446, sections 5.3, 7.2 and 7.3."""

    def __init__(self, suite: _Suite, secret: bytes, *, early: bool = False) -> None:
        self._suite, self._secret, self.early = suite, secret, early
        self._cipher = suite.cipher(self._expand(b"key", suite.key_bytes))
        self._iv = int.from_bytes(self._expand(b"iv", 12))
        self._sequence = 0

    def _expand(self, name: bytes, length: int) -> bytes:
        info = length.to_bytes(2) + bytes([6 + len(name)]) + b"tls13 " + name + b"\0"
        return HKDFExpand(self._suite.hash, length, info).derive(self._secret)

    def updated(self) -> "_Key":
        return _Key(self._suite, self._expand(b"traffic upd", len(self._secret)))

    def open(self, header: bytes, content: bytes) -> bytes | None:
        try:
            plain = self._cipher.decrypt((self._iv ^ self._sequence).to_bytes(12), content, header)
        except InvalidTag:
            return None
        self._sequence += 1
        return plain.rstrip(b"\0")


def _keys(key_log: bytes, client_stream: bytes, sender: End) -> list[_Key]:
    """For every suite that a secret could belong to, as early data comes before any is chosen."""
    client_random = client_stream[_CLIENT_RANDOM].hex()
    rows = (line.split() for line in key_log.decode(errors="replace").splitlines())
    secrets = {row[0]: row[2] for row in rows if len(row) == 3 and row[1].lower() == client_random}
    return [
        _Key(suite, bytes.fromhex(secret), early="EARLY" in name)
        for name in _SECRETS
        for suite in _SUITES
        if len(secret := secrets.get(f"{sender.upper()}_{name}", "")) == 2 * suite.hash.digest_size
    ]


def read_records(streams: dict[End, bytes], sender: End, key_log: bytes) -> Iterator[Record]:
    """Up to the first bytes that are no record. The last may be cut short."""
    keys, stream, start = _keys(key_log, streams["client"], sender), streams[sender], 0
    protected = False  # by TLS 1.2, whose records keep their own types
    while len(header := stream[start : start + HEADER_BYTES]) == HEADER_BYTES:
        if not CHANGE_CIPHER_SPEC <= header[0] <= APPLICATION_DATA:
            return
        stop = start + HEADER_BYTES + int.from_bytes(header[3:])
        content = stream[start + HEADER_BYTES : stop]
        protected |= header[0] == CHANGE_CIPHER_SPEC and start > 0
        hello = content[:1] in (b"\1", b"\2") and content[4:6] == b"\3\3"  # after a retry
        sealed = header[0] == APPLICATION_DATA or (header[0] == HANDSHAKE and protected and not hello)
        record = Record(start, stop, None if sealed else header[0], content)
        for key in keys if sealed else ():
            if inner := key.open(header, content):
                record = Record(start, stop, inner[-1], inner[:-1], key.early)
                updates = record.kind == HANDSHAKE and inner[:4] == bytes([_KEY_UPDATE, 0, 0, 1])
                keys = [key.updated() if updates else key, *(each for each in keys if each is not key)]
                break
        yield record
        start = stop
