"""Certificates to and from PEM, and the algorithms in them."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding

from lastbyte.experiments.algorithms import SIGNATURES
from lastbyte.experiments.errors import InputError

MAX_FILE_BYTES = 4 * 2**20

# NIST numbers ML-DSA and SLH-DSA in the order of our table. Keys and signatures share these identifiers.
_POST_QUANTUM = [name for name, algorithm in SIGNATURES.items() if algorithm.post_quantum]
_BY_OID = {"1.3.101.112": "Ed25519"} | {
    f"2.16.840.1.101.3.4.3.{number}": name for number, name in enumerate(_POST_QUANTUM, start=17)
}
_RSA_ARC = "1.2.840.113549.1.1."
_ECDSA_ARC = "1.2.840.10045.4."
_BY_CURVE = {"secp256r1": "ECDSA-P256", "secp384r1": "ECDSA-P384"}


def encode(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates)


def der_bytes(*certificates: x509.Certificate) -> int:
    return sum(len(certificate.public_bytes(Encoding.DER)) for certificate in certificates)


def read_certificates(key: str, path: Path) -> list[x509.Certificate]:
    """The certificates in the file that the setting `key` names. All else in it is passed over."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{key}: cannot read {path} ({error.strerror}): give a PEM file") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{key}: {path} is over the limit of 4 MiB: give a PEM file with one chain")
    if not (begun := content.count(b"-----BEGIN CERTIFICATE-----")):
        raise InputError(
            f"{key}: {path} holds no PEM certificate: give a file with BEGIN CERTIFICATE blocks, saved as "
            "ASCII or UTF-8 (`openssl x509 -inform der` converts DER)"
        )
    damaged = InputError(f"{key}: a certificate in {path} is damaged or cut short: export the file again")
    try:
        certificates = x509.load_pem_x509_certificates(content)
    except (ValueError, x509.InvalidVersion) as error:
        raise damaged from error
    if len(certificates) < begun:  # the parser drops a block that has no end
        raise damaged
    return certificates


def read_chain(key: str, path: Path) -> list[x509.Certificate]:
    chain = read_certificates(key, path)
    for position, (certificate, issuer) in enumerate(pairwise(chain), start=1):
        if certificate.issuer != issuer.subject:
            raise InputError(
                f"{key}: certificate {position} in {path} was not issued by the next one "
                f"({issuer.subject.rfc4514_string()!r}): put the leaf first, then each issuer in turn"
            )
    try:
        extensions = [extension.value for extension in chain[0].extensions]
    except (ValueError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType) as error:
        raise InputError(f"{key}: cannot read the leaf in {path} ({error}): give another chain") from error
    # A self-signed server certificate often calls itself a CA.
    if not is_root(chain[0]) and any(isinstance(it, x509.BasicConstraints) and it.ca for it in extensions):
        raise InputError(
            f"{key}: the first certificate in {path} is a CA's: give the file that starts with the "
            "server's own, often named fullchain.pem"
        )
    return chain


def is_root(certificate: x509.Certificate) -> bool:
    return certificate.issuer == certificate.subject


def key_algorithm(certificate: x509.Certificate) -> str:
    """Our name for the certificate's key, or else a description that is not in SIGNATURES."""
    oid = certificate.public_key_algorithm_oid
    if oid in (x509.PublicKeyAlgorithmOID.RSAES_PKCS1_v1_5, x509.PublicKeyAlgorithmOID.EC_PUBLIC_KEY):
        match certificate.public_key():
            case rsa.RSAPublicKey(key_size=bits):
                return f"RSA-{bits}"
            case ec.EllipticCurvePublicKey(curve=curve):
                return _BY_CURVE.get(curve.name, curve.name)
    return _BY_OID.get(oid.dotted_string, f"OID {oid.dotted_string}")


def issuer_algorithm(certificate: x509.Certificate) -> str:
    """The same for the key that signed it, which only the signature's length tells for RSA and ECDSA."""
    oid, length = certificate.signature_algorithm_oid.dotted_string, len(certificate.signature)
    if oid.startswith(_RSA_ARC):
        return f"RSA-{8 * length}"
    if oid.startswith(_ECDSA_ARC):
        fitting = (name for name in _BY_CURVE.values() if abs(SIGNATURES[name].signature_bytes - length) < 5)
        return next(fitting, f"ECDSA with signatures of {length} bytes")
    return _BY_OID.get(oid, f"OID {oid}")
