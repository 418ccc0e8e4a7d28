"""Every key exchange group and signature algorithm. The C code's tables are made from these."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

Family = Literal["RSA", "RSA-PSS", "ECDSA", "Ed25519", "ML-DSA", "Falcon", "SLH-DSA"]

_NIST_SIGNATURES = "2.16.840.1.101.3.4.3"


@dataclass(frozen=True)
class Group:
    name: str
    openssl_name: str
    code_point: int
    client_share_bytes: int
    server_share_bytes: int
    kind: Literal["classical", "hybrid", "post-quantum"]
    scheme: str | None = None  # the `Scheme` in tls/provider that runs it; None: stock OpenSSL does
    _: KW_ONLY
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Signature:
    name: str
    family: Family
    public_key_bytes: int  # RSA's modulus; an uncompressed point
    signature_bytes: int  # ECDSA's is the commonest length of its DER
    tls_scheme: str | None  # as OpenSSL spells it; None: signs certificates only
    _: KW_ONLY
    oid: str | None = None  # where keys and signatures share one
    curve: str | None = None
    digest: str | None = None  # what a certificate is hashed with before it is signed
    # Where our provider must announce it to libssl: the `Scheme` that runs it, and its TLS code point.
    scheme: str | None = None
    code_point: int | None = None
    aliases: tuple[str, ...] = ()

    @property
    def openssl_name(self) -> str:
        """Of the key type."""
        return self.name if self.post_quantum else {"ECDSA": "EC"}.get(self.family, self.family.upper())

    @property
    def signature_oid(self) -> str:
        """Not for RSA, whose padding decides it."""
        return self.oid or f"1.2.840.10045.4.3.{('sha256', 'sha384', 'sha512').index(str(self.digest)) + 2}"

    @property
    def post_quantum(self) -> bool:
        return self.family in ("ML-DSA", "Falcon", "SLH-DSA")


# Within a kind, the most preferred comes first.
_GROUPS = (
    Group("X25519", "x25519", 0x001D, 32, 32, "classical", "x25519", aliases=("curve25519",)),
    Group("P-256", "secp256r1", 0x0017, 65, 65, "classical", aliases=("secp256r1", "prime256v1")),
    Group("P-384", "secp384r1", 0x0018, 97, 97, "classical", aliases=("secp384r1",)),
    Group("X25519MLKEM768", "X25519MLKEM768", 0x11EC, 1216, 1120, "hybrid", "x25519_ml_kem_768"),
    Group("SecP256r1MLKEM768", "SecP256r1MLKEM768", 0x11EB, 1249, 1153, "hybrid", "p256_ml_kem_768"),
    Group("SecP384r1MLKEM1024", "SecP384r1MLKEM1024", 0x11ED, 1665, 1665, "hybrid", "p384_ml_kem_1024"),
    Group("ML-KEM-768", "MLKEM768", 0x0201, 1184, 1088, "post-quantum", "ml_kem_768"),
    Group("ML-KEM-1024", "MLKEM1024", 0x0202, 1568, 1568, "post-quantum", "ml_kem_1024"),
    Group("ML-KEM-512", "MLKEM512", 0x0200, 800, 768, "post-quantum", "ml_kem_512"),
)


def _rsa(family: Family, bits: int, tls_scheme: str) -> Signature:
    return Signature(f"{family}-{bits}", family, bits // 8, bits // 8, tls_scheme, digest="sha256")


def _ecdsa(bits: int, key_bytes: int, signature_bytes: int, digest: str, *aliases: str) -> Signature:
    curve = f"secp{bits}r1"
    tls_scheme = f"ecdsa_{curve}_{digest}"
    return Signature(
        f"ECDSA-P{bits}",
        "ECDSA",
        key_bytes,
        signature_bytes,
        tls_scheme,
        curve=curve,
        digest=digest,
        aliases=(f"P-{bits}", curve, tls_scheme, *aliases),
    )


def _ml_dsa(level: int, key_bytes: int, signature_bytes: int, nist_number: int, code_point: int) -> Signature:
    return Signature(
        f"ML-DSA-{level}",
        "ML-DSA",
        key_bytes,
        signature_bytes,
        f"mldsa{level}",
        oid=f"{_NIST_SIGNATURES}.{nist_number}",
        scheme=f"ml_dsa_{level}",
        code_point=code_point,
    )


def _slh_dsa(variant: str, key_bytes: int, signature_bytes: int, nist_number: int) -> Signature:
    name, oid = f"SLH-DSA-{variant}", f"{_NIST_SIGNATURES}.{nist_number}"
    return Signature(
        name, "SLH-DSA", key_bytes, signature_bytes, None, oid=oid, aliases=(name.replace("SHA2-", ""),)
    )


_SIGNATURES = (
    *(_rsa("RSA", bits, "rsa_pss_rsae_sha256") for bits in (2048, 3072, 4096)),
    *(_rsa("RSA-PSS", bits, "rsa_pss_pss_sha256") for bits in (2048, 3072, 4096)),
    _ecdsa(256, 65, 71, "sha256", "prime256v1"),
    _ecdsa(384, 97, 103, "sha384"),
    _ecdsa(521, 133, 139, "sha512"),
    Signature("Ed25519", "Ed25519", 32, 64, "ed25519", oid="1.3.101.112"),
    _ml_dsa(44, 1312, 2420, 17, 0x0904),
    _ml_dsa(65, 1952, 3309, 18, 0x0905),
    _ml_dsa(87, 2592, 4627, 19, 0x0906),
    # The padded form, under oqs-provider's private OID and code point.
    Signature(
        "Falcon-512",
        "Falcon",
        897,
        666,
        "falconpadded512",
        oid="1.3.9999.3.16",
        scheme="falcon_512",
        code_point=0xFEDC,
        aliases=("Falcon", "Falcon-padded-512"),
    ),
    # FIPS 205, table 2.
    _slh_dsa("SHA2-128s", 32, 7856, 20),
    _slh_dsa("SHA2-128f", 32, 17088, 21),
    _slh_dsa("SHA2-192s", 48, 16224, 22),
    _slh_dsa("SHA2-192f", 48, 35664, 23),
    _slh_dsa("SHA2-256s", 64, 29792, 24),
    _slh_dsa("SHA2-256f", 64, 49856, 25),
    _slh_dsa("SHAKE-128s", 32, 7856, 26),
    _slh_dsa("SHAKE-128f", 32, 17088, 27),
    _slh_dsa("SHAKE-192s", 48, 16224, 28),
    _slh_dsa("SHAKE-192f", 48, 35664, 29),
    _slh_dsa("SHAKE-256s", 64, 29792, 30),
    _slh_dsa("SHAKE-256f", 64, 49856, 31),
)

GROUPS = {group.name: group for group in _GROUPS}
SIGNATURES = {signature.name: signature for signature in _SIGNATURES}
