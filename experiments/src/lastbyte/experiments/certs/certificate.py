"""One certificate, padded to an exact size if asked."""

import hashlib
import os
import secrets
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Literal

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.x509.oid import ExtendedKeyUsageOID, ExtensionOID

from lastbyte.experiments.certs import keys, pem
from lastbyte.netem.addresses import SERVER_ADDRESS

SERVER_NAME = "localhost"
SCT_FRAME_BYTES = 49  # an entry of the list without its signature
MAX_SCT_LIST_BYTES = 2**16 - 1

_ADDRESSES = ("127.0.0.1", "::1", SERVER_ADDRESS)
_PADDING_OID = x509.ObjectIdentifier("2.999.1")  # the arc for examples
_EMPTY_PADDING_BYTES = 11
_SERIAL_BYTES = 9  # RFC 5280 allows 20, which leaves room for any gap too small for padding


@dataclass(frozen=True)
class Level:
    role: Literal["server", "client", "authority"]
    name: str
    algorithm: str
    sct_signature_bytes: tuple[int, ...] = ()
    signs_with_pss: bool = False  # a plain RSA key may; the parameters add about 100 bytes to a certificate
    bare: bool = False  # only the extensions that verification needs, so as to fit into any real size

    @property
    def key(self) -> keys.Key:
        return keys.key_for(self.algorithm, self.name)


def _name(level: Level) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, level.name)])


def _key_identifier(level: Level) -> bytes:
    return hashlib.sha256(level.key.public_pem).digest()[:20]


def _sct_list(signature_bytes: tuple[int, ...]) -> bytes:
    """RFC 6962, section 3.3, with random logs and signatures.

    All are labelled ECDSA with SHA-256, as parsers refuse a whole certificate over a label they don't know.
    """
    now_ms = int(datetime.now(UTC).timestamp() * 1000)
    entries = b"".join(
        struct.pack("!HB32sQHBBH", SCT_FRAME_BYTES - 2 + size, 0, os.urandom(32), now_ms, 0, 4, 3, size)
        + os.urandom(size)
        for size in signature_bytes
    )
    return struct.pack("!H", len(entries)) + entries


def _opaque(oid: x509.ObjectIdentifier, content: bytes) -> x509.ExtensionType:
    return x509.UnrecognizedExtension(oid, asn1.encode_der(content))


def _extensions(level: Level, issuer: Level) -> Iterator[x509.ExtensionType]:
    authority = level.role == "authority"
    if level.role == "server":
        addresses = [
            x509.IPAddress(ip_address(each)) for each in ((SERVER_ADDRESS,) if level.bare else _ADDRESSES)
        ]
        yield x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME), *addresses])
    if level.sct_signature_bytes:
        oid = ExtensionOID.PRECERT_SIGNED_CERTIFICATE_TIMESTAMPS
        yield _opaque(oid, _sct_list(level.sct_signature_bytes))
    if authority:
        yield x509.BasicConstraints(ca=True, path_length=None)
    if level.bare:
        return
    yield x509.SubjectKeyIdentifier(_key_identifier(level))
    yield x509.AuthorityKeyIdentifier(_key_identifier(issuer), None, None)
    yield x509.KeyUsage(
        digital_signature=not authority,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    if not authority:
        purposes = ExtendedKeyUsageOID
        yield x509.ExtendedKeyUsage(
            [purposes.SERVER_AUTH if level.role == "server" else purposes.CLIENT_AUTH]
        )


def draft(
    level: Level, issuer: Level, padding: int | None = None, longer_serial: int = 0
) -> x509.CertificateBuilder:
    """All but its key and its signature."""
    now = datetime.now(UTC)
    serial_bits = 8 * (_SERIAL_BYTES + longer_serial) - 2  # under a clear sign bit and a set one
    builder = x509.CertificateBuilder(
        issuer_name=_name(issuer),
        subject_name=_name(level),
        serial_number=1 << serial_bits | secrets.randbits(serial_bits),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=365),
    )
    for extension in _extensions(level, issuer):
        builder = builder.add_extension(
            extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
        )
    if padding is not None:
        builder = builder.add_extension(_opaque(_PADDING_OID, os.urandom(padding)), critical=False)
    return builder


def make(level: Level, issuer: Level, padding: int | None = None, longer_serial: int = 0) -> x509.Certificate:
    return keys.certify(
        draft(level, issuer, padding, longer_serial), level.key, issuer.key, pss=issuer.signs_with_pss
    )


def pad(certificate: x509.Certificate, level: Level, issuer: Level, extra_bytes: int) -> x509.Certificate:
    """The unpadded `certificate` again, larger by `extra_bytes` of random content."""
    size = pem.der_bytes(certificate) + extra_bytes
    padding = None
    if extra_bytes > _EMPTY_PADDING_BYTES:
        padding = extra_bytes - _EMPTY_PADDING_BYTES
        certificate = make(level, issuer, padding)
        # DER's length fields grow with what they hold.
        if (excess := pem.der_bytes(certificate) - size) > 0:
            padding = max(0, padding - excess)
            certificate = make(level, issuer, padding)
    if (gap := size - pem.der_bytes(certificate)) > 0:
        certificate = make(level, issuer, padding, longer_serial=gap)
    return certificate
