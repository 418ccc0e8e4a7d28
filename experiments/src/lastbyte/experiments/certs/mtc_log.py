"""A Merkle Tree CA with one log, of which only one entry and the hashes beside its path exist."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives.serialization import Encoding

from lastbyte.experiments.certs import certificate, keys, mtc_format
from lastbyte.experiments.certs.certificate import Level
from lastbyte.experiments.certs.mtc_format import HASH_BYTES, INDEX_BITS, Certificate, Fields, Proof
from lastbyte.schema.algorithms import SIGNATURES
from lastbyte.schema.certificates import CERTIFICATES

CA_ID = "32473.1"  # the enterprise number is the one for examples

_LOG_NUMBER = 1
_LANDMARK_NUMBER = 1000
_MAX_DEPTH = CERTIFICATES["landmark_depth"].kind.most


@asn1.sequence
class _Authority:
    algorithm: mtc_format.Algorithm
    least_serial: int
    most_serial: int


def cosigners(algorithms: Sequence[str]) -> list[Level]:
    """The CA is the first. Their names are their IDs."""
    return [
        Level("authority", f"32473.{number}", each, bare=True) for number, each in enumerate(algorithms, 1)
    ]


def _fields(made: x509.Certificate) -> Fields:
    return asn1.decode_der(Certificate, made.public_bytes(Encoding.DER)).fields


def trust_anchor(cosigner: Level) -> bytes:
    """An unsigned certificate (RFC 9925) in PEM. Only the CA's has the extension that lets it issue."""
    assert cosigner.key.loaded
    draft = certificate.draft(replace(cosigner, bare=False), cosigner).public_key(
        cosigner.key.loaded.public_key()
    )
    if cosigner.name == CA_ID:
        algorithm = mtc_format.Algorithm(
            oid=x509.ObjectIdentifier(SIGNATURES[cosigner.algorithm].signature_oid)
        )
        serials = _Authority(algorithm=algorithm, least_serial=1 << INDEX_BITS, most_serial=2**64 - 1)
        extension = x509.UnrecognizedExtension(mtc_format.CA_EXTENSION, asn1.encode_der(serials))
        draft = draft.add_extension(extension, critical=True)
    fields = _fields(draft.create_unsigned())
    fields.issuer = fields.subject = mtc_format.name_of(cosigner.name)
    return mtc_format.as_pem(mtc_format.assemble(fields, b""))


@dataclass(frozen=True)
class Entry:
    fields: Fields
    index: int
    siblings: tuple[bytes, ...]  # random, in place of the other entries' subtrees, from the bottom up

    @classmethod
    def of(cls, leaf: x509.Certificate) -> Self:
        """Logs what `leaf` certifies."""
        fields, index = _fields(leaf), secrets.randbits(_MAX_DEPTH + 1)
        fields.serial = _LOG_NUMBER << INDEX_BITS | index
        fields.algorithm, fields.issuer = mtc_format.PROOF_ALGORITHM, mtc_format.name_of(CA_ID)
        return cls(fields, index, tuple(secrets.token_bytes(HASH_BYTES) for _ in range(_MAX_DEPTH)))

    def _proof(self, depth: int) -> Proof:
        start = self.index >> depth << depth
        return Proof(start, start + 2**depth, self.siblings[:depth])

    def _subtree_hash(self, depth: int) -> bytes:
        node = mtc_format.entry_hash(self.fields)
        for level, sibling in enumerate(self.siblings[:depth]):
            node = hashlib.sha256(
                b"\1" + (sibling + node if self.index >> level & 1 else node + sibling)
            ).digest()
        return node

    def certificate(self, depth: int, signers: Sequence[Level] = ()) -> bytes:
        """In DER. It is standalone with cosigners, and relative to `landmark(depth)` without."""
        proof, subtree_hash = self._proof(depth), self._subtree_hash(depth)

        def cosign(signer: Level) -> tuple[bytes, bytes]:
            message = mtc_format.cosigned_message(
                signer.name, f"{CA_ID}.0.{_LOG_NUMBER}", proof, subtree_hash
            )
            return mtc_format.binary_id(signer.name), keys.sign(signer.key, message)

        return mtc_format.assemble(
            self.fields, replace(proof, cosignatures=tuple(map(cosign, signers))).encode()
        )

    def landmark(self, depth: int) -> bytes:
        """A line for the programs' --landmarks."""
        proof = self._proof(depth)
        words = (
            CA_ID,
            _LOG_NUMBER,
            _LANDMARK_NUMBER,
            proof.start,
            proof.end,
            self._subtree_hash(depth).hex(),
        )
        return " ".join(map(str, words)).encode() + b"\n"
