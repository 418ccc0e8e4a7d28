"""Merkle Tree Certificates as draft-ietf-plants-merkle-tree-certs-07 encodes them.

`cryptography` cannot read their names, so they are handled as DER here.
"""

import base64
import hashlib
import io
import struct
from dataclasses import dataclass
from typing import Self

from cryptography import x509
from cryptography.hazmat import asn1

HASH_BYTES = 32
INDEX_BITS = 48
CA_EXTENSION = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.38")

_ID_ATTRIBUTE = x509.ObjectIdentifier("1.3.6.1.5.5.7.25.3")
_RELATIVE_OID = b"\x0d"


@asn1.sequence
class Algorithm:
    oid: x509.ObjectIdentifier


@asn1.sequence
class Fields:
    """A TBSCertificate of version 3, with extensions."""

    version: asn1.TLV
    serial: int
    algorithm: asn1.TLV
    issuer: asn1.TLV
    validity: asn1.TLV
    subject: asn1.TLV
    key: asn1.TLV
    extensions: asn1.TLV


@asn1.sequence
class Certificate:
    fields: Fields
    algorithm: asn1.TLV
    signature: asn1.BitString


@asn1.sequence
class _PublicKeyInfo:
    algorithm: asn1.TLV
    key: asn1.BitString


@asn1.sequence
class _Attribute:
    type: x509.ObjectIdentifier
    value: asn1.TLV


@asn1.sequence
class _Name:
    attributes: asn1.SetOf[_Attribute]


def element(value: object) -> asn1.TLV:
    return asn1.decode_der(asn1.TLV, asn1.encode_der(value))


PROOF_ALGORITHM = element(Algorithm(oid=x509.ObjectIdentifier("1.3.6.1.5.5.7.6.67")))


def has_proof(der: bytes) -> bool:
    try:
        _, algorithm, _ = asn1.decode_der(list[asn1.TLV], der)
    except ValueError:
        return False
    return asn1.encode_der(algorithm) == asn1.encode_der(PROOF_ALGORITHM)


def as_pem(der: bytes) -> bytes:
    text = base64.b64encode(der)
    lines = b"\n".join(text[at : at + 64] for at in range(0, len(text), 64))
    return b"-----BEGIN CERTIFICATE-----\n%b\n-----END CERTIFICATE-----\n" % lines


def _vector(width: int, content: bytes) -> bytes:
    return len(content).to_bytes(width) + content


def binary_id(dotted: str) -> bytes:
    """An OID's first two numbers share one byte, and the rest are written as in a relative one."""
    return bytes(element(x509.ObjectIdentifier(f"1.3.{dotted}")).data)[1:]


def name_of(dotted_id: str) -> asn1.TLV:
    value = asn1.decode_der(asn1.TLV, _RELATIVE_OID + _vector(1, binary_id(dotted_id)))
    return element(_Name(attributes=asn1.SetOf([_Attribute(type=_ID_ATTRIBUTE, value=value)])))


@dataclass(frozen=True)
class Proof:
    start: int
    end: int
    hashes: tuple[bytes, ...]
    cosignatures: tuple[tuple[bytes, bytes], ...] = ()  # each cosigner's binary ID and its signature

    def encode(self) -> bytes:
        signed = b"".join(_vector(1, name) + _vector(2, signature) for name, signature in self.cosignatures)
        subtree = self.start.to_bytes(6) + self.end.to_bytes(6)
        return _vector(2, b"") + subtree + _vector(2, b"".join(self.hashes)) + _vector(3, signed)

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        """Raises ValueError. The entry's extensions are passed over."""
        source = io.BytesIO(encoded)

        def take(size: int) -> bytes:
            if len(content := source.read(size)) < size:
                raise ValueError("the proof is cut short")
            return content

        def number(width: int) -> int:
            return int.from_bytes(take(width))

        take(number(2))
        start, end, path = number(6), number(6), take(number(2))
        if len(path) % HASH_BYTES or number(3) != len(encoded) - source.tell():
            raise ValueError("the proof's lengths do not add up")
        cosignatures = []
        while source.tell() < len(encoded):
            cosignatures.append((take(number(1)), take(number(2))))
        hashes = tuple(path[at : at + HASH_BYTES] for at in range(0, len(path), HASH_BYTES))
        return cls(start, end, hashes, tuple(cosignatures))


def assemble(fields: Fields, signature: bytes) -> bytes:
    bits = asn1.BitString(signature, 0)
    return asn1.encode_der(Certificate(fields=fields, algorithm=fields.algorithm, signature=bits))


def entry_hash(fields: Fields) -> bytes:
    """The log's entry has the key's hash in place of the key, and neither serial number nor signature."""
    key = asn1.encode_der(fields.key)
    parts = (
        *(fields.version, fields.issuer, fields.validity, fields.subject),
        *(asn1.decode_der(_PublicKeyInfo, key).algorithm, hashlib.sha256(key).digest(), fields.extensions),
    )
    leaf, no_extensions, certificate_entry = b"\0", b"\0\0", b"\0\1"
    entry = no_extensions + certificate_entry + b"".join(map(asn1.encode_der, parts))
    return hashlib.sha256(leaf + entry).digest()


def cosigned_message(cosigner_id: str, log_id: str, proof: Proof, subtree_hash: bytes) -> bytes:
    cosigner, log = (_vector(1, f"oid/1.3.6.1.4.1.{each}".encode()) for each in (cosigner_id, log_id))
    no_time = bytes(8)
    return (
        b"subtree/v1\n\0"
        + cosigner
        + no_time
        + log
        + struct.pack("!QQ", proof.start, proof.end)
        + subtree_hash
    )
