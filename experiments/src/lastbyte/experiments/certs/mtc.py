"""An arm's Merkle Tree Certificates: for a plan, or as a mirror of the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography import x509
from cryptography.hazmat import asn1

from lastbyte.experiments.certs import certificate, formats, mtc_format, mtc_log, pem
from lastbyte.experiments.certs.certificate import SERVER_NAME, Level
from lastbyte.experiments.certs.credentials import Credentials, Identity
from lastbyte.experiments.certs.mtc_format import Certificate, Proof
from lastbyte.schema.algorithms import SIGNATURES
from lastbyte.schema.certificates import CERTIFICATES, LANDMARK, STANDALONE, Certificates
from lastbyte.schema.errors import InputError
from lastbyte.schema.spelling import path_text

COSIGNERS = ("ML-DSA-44", "ML-DSA-44")  # the CA and one other

_COSIGNING = ("ML-DSA-44", "ML-DSA-65", "ML-DSA-87", "Ed25519", "ECDSA-P256", "ECDSA-P384")
_MAX_COSIGNERS = 16
_DRAFTER = Level("authority", "draft", "Ed25519", bare=True)  # signs a leaf that the log then takes apart


@dataclass(frozen=True)
class Model:
    """What a mirror keeps of the user's certificate."""

    der: bytes
    algorithm: str
    depth: int
    cosigners: tuple[str, ...]

    @property
    def rest_bytes(self) -> int:
        """What it spends on names, policies and the like, beyond the least."""
        ours = _entry(self.algorithm, 0).certificate(self.depth, mtc_log.cosigners(self.cosigners))
        return len(self.der) - len(ours)

    def describe(self, path: Path) -> str:
        cosigned = (
            f"cosigned with {', '.join(self.cosigners)}" if self.cosigners else "relative to a landmark"
        )
        return (
            f"Mirroring the Merkle Tree Certificate in {path_text(path)}, of {len(self.der):,} bytes: "
            f"{self.algorithm}, {self.depth} hashes, {cosigned}."
        )


def _key_algorithm(fields: mtc_format.Fields) -> str:
    fields.issuer = fields.subject
    return pem.key_algorithm(x509.load_der_x509_certificate(mtc_format.assemble(fields, b"")))


def _cosigning_algorithm(signature: bytes) -> str:
    for name in _COSIGNING:
        if abs(SIGNATURES[name].signature_bytes - len(signature)) <= 3 * (SIGNATURES[name].family == "ECDSA"):
            return name
    raise ValueError(f"no algorithm that cosigns has signatures of {len(signature)} bytes")


def read_model(path: Path) -> Model | None:
    """None if the file holds no Merkle Tree Certificate."""
    found = formats.read_merkle_tree_certificates("like", path)
    if len(found) > 1:
        raise InputError(f"like: {path} holds {len(found)} Merkle Tree Certificates: keep the one to mirror")
    if not found:
        return None
    try:
        parsed = asn1.decode_der(Certificate, found[0])
        proof = Proof.decode(parsed.signature.as_bytes())
        cosigners = tuple(_cosigning_algorithm(signature) for _, signature in proof.cosignatures)
        model = Model(found[0], _key_algorithm(parsed.fields), len(proof.hashes), cosigners)
        if model.algorithm not in SIGNATURES or not SIGNATURES[model.algorithm].tls_scheme:
            raise ValueError(f"its key is {model.algorithm}")
        if model.depth > CERTIFICATES["landmark_depth"].kind.most or len(cosigners) > _MAX_COSIGNERS:
            raise ValueError(f"it has {model.depth} hashes and {len(cosigners)} cosignatures")
    except (ValueError, x509.InvalidVersion) as error:
        raise InputError(
            f"like: the Merkle Tree Certificate in {path} cannot be mirrored ({error}): give one of "
            'draft -07, or describe it with plan = "mtc-standalone" or "mtc-landmark"'
        ) from error
    return model


def _entry(algorithm: str, rest_bytes: int) -> mtc_log.Entry:
    """Larger than the least by `rest_bytes`, or by as many of them as padding can fill."""
    leaf = Level("server", SERVER_NAME, algorithm, bare=True)
    bare = mtc_log.Entry.of(certificate.make(leaf, _DRAFTER))
    size, padding = len(asn1.encode_der(bare.fields)) + rest_bytes, rest_bytes
    while padding >= 0:
        entry = mtc_log.Entry.of(certificate.make(leaf, _DRAFTER, padding))
        if len(asn1.encode_der(entry.fields)) <= size:
            return entry
        padding -= 1  # its extension and DER's length fields take some
    return bare


def issued(
    spec: Certificates, rest_bytes: int, source: str, cosigning: Sequence[str] = COSIGNERS
) -> Credentials:
    """The forms that the plan of `spec` calls for, of one entry."""
    assert spec.signature
    entry, signers = _entry(spec.signature, rest_bytes), mtc_log.cosigners(cosigning)
    der = entry.certificate(spec.standalone_depth, signers)
    standalone = Identity(
        chain_pem=mtc_format.as_pem(der),
        key=Level("server", SERVER_NAME, spec.signature).key.private_pem,
        trusted_pem=b"".join(map(mtc_log.trust_anchor, signers)),
        signature=spec.signature,
        issuer_signatures=tuple(cosigning),
        chain_bytes=len(der),
        form=STANDALONE,
    )
    if spec.plan == STANDALONE:
        return Credentials(server=standalone, server_name=SERVER_NAME, source=source)
    der = entry.certificate(spec.landmark_depth)
    relative = replace(
        standalone,
        chain_pem=mtc_format.as_pem(der),
        issuer_signatures=(),
        chain_bytes=len(der),
        form=LANDMARK,
        landmarks=entry.landmark(spec.landmark_depth),
    )
    usual, other = (relative, standalone) if spec.fresh_landmarks >= 50 else (standalone, relative)
    return Credentials(server=usual, other_form=other, server_name=SERVER_NAME, source=source)


def mirrored(spec: Certificates, model: Model, path: Path) -> Credentials:
    spec.check_fits_mtc()
    signature = spec.signature or model.algorithm
    if model.cosigners:
        same = replace(spec, plan=STANDALONE, signature=signature, standalone_depth=model.depth)
    else:
        same = replace(spec, plan=LANDMARK, signature=signature, landmark_depth=model.depth)
    return issued(same, model.rest_bytes, model.describe(path), model.cosigners or COSIGNERS)
