"""Key pairs that sign certificates: by `cryptography`, or by OpenSSL for Falcon, SLH-DSA and RSA-PSS keys."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any, cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificateIssuerPrivateKeyTypes

from lastbyte.experiments.certs import openssl, pem
from lastbyte.schema.algorithms import SIGNATURES, Signature

# By family. OpenSSL makes the others' keys.
_GENERATORS: dict[str, Callable[[Signature], CertificateIssuerPrivateKeyTypes]] = {
    "RSA": lambda algorithm: rsa.generate_private_key(65537, 8 * algorithm.public_key_bytes),
    "ECDSA": lambda algorithm: ec.generate_private_key(getattr(ec, str(algorithm.curve).upper())()),
    "Ed25519": lambda _: ed25519.Ed25519PrivateKey.generate(),
    "ML-DSA": lambda algorithm: getattr(mldsa, f"{algorithm.name.replace('-', '')}PrivateKey").generate(),
}
_PSS_OPTIONS = ("-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:digest")
_STAND_IN = ed25519.Ed25519PrivateKey.generate().public_key()  # in a draft, until OpenSSL replaces it
_locks: dict[tuple[str, str], Lock] = {}


@dataclass(frozen=True)
class Key:
    algorithm: str
    private_pem: bytes
    public_pem: bytes
    loaded: CertificateIssuerPrivateKeyTypes | None  # None: only OpenSSL can use it


def key_for(algorithm: str, owner: str) -> Key:
    """RSA keys are slow to make, so arms share them; `owner` keeps those of one chain apart."""
    with _locks.setdefault((algorithm, owner), Lock()):  # `cache` alone can give two threads two keys
        return _generate(algorithm, owner)


@cache
def _generate(algorithm: str, _owner: str) -> Key:
    kind = SIGNATURES[algorithm]
    if kind.family not in _GENERATORS:
        size = (
            ["-pkeyopt", f"rsa_keygen_bits:{8 * kind.public_key_bytes}"] if kind.family == "RSA-PSS" else []
        )
        falcon = kind.family == "Falcon"
        private_pem = openssl.run("genpkey", "-algorithm", kind.openssl_name, *size, falcon=falcon)
        public_pem = openssl.run("pkey", "-in", "key", "-pubout", files={"key": private_pem}, falcon=falcon)
        return Key(algorithm, private_pem, public_pem, None)
    key = _GENERATORS[kind.family](kind)
    as_pem = serialization.Encoding.PEM
    return Key(
        algorithm,
        key.private_bytes(as_pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        key.public_key().public_bytes(as_pem, serialization.PublicFormat.SubjectPublicKeyInfo),
        key,
    )


def sign(key: Key, message: bytes) -> bytes:
    """By ECDSA, Ed25519 or ML-DSA. The signature's size is the same every time."""
    algorithm, signer = SIGNATURES[key.algorithm], cast(Any, key.loaded)
    options = [ec.ECDSA(getattr(hashes, algorithm.digest.upper())())] if algorithm.digest else []
    while True:
        signature: bytes = signer.sign(message, *options)
        if len(signature) == algorithm.signature_bytes:
            return signature


def certify(
    draft: x509.CertificateBuilder, subject: Key, issuer: Key, *, pss: bool = False
) -> x509.Certificate:
    """Put the subject's public key into `draft` and sign it. The result's size is the same every time."""
    algorithm = SIGNATURES[issuer.algorithm]
    digest = getattr(hashes, algorithm.digest.upper())() if algorithm.digest else None
    pss = pss or algorithm.family == "RSA-PSS"
    options = [*([f"-{digest.name}"] if digest else []), *(_PSS_OPTIONS if pss else ())]
    while True:  # half of all ECDSA signatures have the usual length, and all others do
        if subject.loaded and issuer.loaded and not pss:
            certificate = draft.public_key(subject.loaded.public_key()).sign(issuer.loaded, digest)
        else:
            certificate = _certify_by_openssl(draft, subject, issuer, options)
        if len(certificate.signature) == algorithm.signature_bytes:
            return certificate


def _certify_by_openssl(
    draft: x509.CertificateBuilder, subject: Key, issuer: Key, options: list[str]
) -> x509.Certificate:
    unsigned = draft.public_key(_STAND_IN).create_unsigned()
    files = {"draft": pem.encode([unsigned]), "subject": subject.public_pem, "issuer": issuer.private_pem}
    if not pem.extension(unsigned, x509.SubjectKeyIdentifier):  # OpenSSL would add both identifiers unasked
        files["extensions"] = b"subjectKeyIdentifier = none\nauthorityKeyIdentifier = none\n"
        options = [*options, "-extfile", "extensions"]
    signed = openssl.run(
        *("x509", "-in", "draft", "-force_pubkey", "subject", "-key", "issuer", "-preserve_dates"),
        *("-set_issuer", f"/{unsigned.issuer.rfc4514_string()}"),
        *options,
        files=files,
        falcon="Falcon-512" in (subject.algorithm, issuer.algorithm),
    )
    return x509.load_pem_x509_certificate(signed)
