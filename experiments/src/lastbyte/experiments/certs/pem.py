"""Certificates as PEM, and the names and algorithms in them."""

from collections.abc import Iterable
from typing import TypeVar

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding

from lastbyte.schema.algorithms import SIGNATURES

Kind = TypeVar("Kind", bound=x509.ExtensionType)

_BY_OID = {"1.3.101.113": "Ed448"} | {each.oid: name for name, each in SIGNATURES.items() if each.oid}
_RSA_ARC = "1.2.840.113549.1.1."
_ECDSA_ARC = "1.2.840.10045.4."
_BY_CURVE = {each.curve: name for name, each in SIGNATURES.items() if each.curve}


def encode(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates)


def der_bytes(*certificates: x509.Certificate) -> int:
    return sum(len(certificate.public_bytes(Encoding.DER)) for certificate in certificates)


def extension(certificate: x509.Certificate, kind: type[Kind]) -> Kind | None:
    return next((each.value for each in certificate.extensions if isinstance(each.value, kind)), None)


def alternative_names(certificate: x509.Certificate) -> list[str]:
    """Its host names, then its addresses."""
    if not (names := extension(certificate, x509.SubjectAlternativeName)):
        return []
    return [*names.get_values_for_type(x509.DNSName), *map(str, names.get_values_for_type(x509.IPAddress))]


def common_names(name: x509.Name) -> list[str]:
    return [str(part.value) for part in name.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]


def short_name(name: x509.Name) -> str:
    """In quotes, and safe to print."""
    return repr(next(iter(common_names(name)), name.rfc4514_string())[:100])


def sct_signature_bytes(certificate: x509.Certificate) -> tuple[int, ...]:
    timestamps = extension(certificate, x509.PrecertificateSignedCertificateTimestamps)
    return tuple(len(timestamp.signature) for timestamp in timestamps or ())


def key_algorithm(certificate: x509.Certificate) -> str:
    """Our name for the certificate's key, or else a description that is not in SIGNATURES."""
    oid, oids = certificate.public_key_algorithm_oid, x509.PublicKeyAlgorithmOID
    if oid in (oids.RSAES_PKCS1_v1_5, oids.RSASSA_PSS, oids.EC_PUBLIC_KEY):
        try:
            key = certificate.public_key()
        except (UnsupportedAlgorithm, ValueError):
            return "an unknown curve" if oid == oids.EC_PUBLIC_KEY else "a malformed RSA key"
        match key:
            case rsa.RSAPublicKey(key_size=bits):
                return f"RSA-PSS-{bits}" if oid == oids.RSASSA_PSS else f"RSA-{bits}"
            case ec.EllipticCurvePublicKey(curve=curve):
                return _BY_CURVE.get(curve.name, curve.name)
    return _BY_OID.get(oid.dotted_string, f"OID {oid.dotted_string}")


def signed_with_pss(certificate: x509.Certificate) -> bool:
    return certificate.signature_algorithm_oid == x509.SignatureAlgorithmOID.RSASSA_PSS


def issuer_algorithm(certificate: x509.Certificate) -> str:
    """The same for the key that signed it, which only the signature's length tells for RSA and ECDSA."""
    oid, length = certificate.signature_algorithm_oid.dotted_string, len(certificate.signature)
    if oid.startswith(_RSA_ARC):
        return f"RSA-{8 * length}"
    if oid.startswith(_ECDSA_ARC):
        fitting = (name for name in _BY_CURVE.values() if abs(SIGNATURES[name].signature_bytes - length) < 5)
        return next(fitting, f"ECDSA with signatures of {length} bytes")
    return _BY_OID.get(oid, f"OID {oid}")
