"""The key exchange groups and signature algorithms that an arm can name, with their sizes."""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from lastbyte.experiments.errors import InputError

Family = Literal["RSA", "RSA-PSS", "ECDSA", "Ed25519", "ML-DSA", "SLH-DSA"]


@dataclass(frozen=True)
class Group:
    name: str
    openssl_name: str
    code_point: int
    client_share_bytes: int
    server_share_bytes: int
    kind: Literal["classical", "hybrid", "post-quantum"]


@dataclass(frozen=True)
class Signature:
    name: str
    openssl_name: str  # of the key type
    family: Family
    public_key_bytes: int  # RSA's modulus; an uncompressed point
    signature_bytes: int  # ECDSA's is the commonest length of its DER
    tls_scheme: str | None  # as OpenSSL spells it; None: signs certificates only

    @property
    def post_quantum(self) -> bool:
        return self.family in ("ML-DSA", "SLH-DSA")


GROUPS = {
    group.name: group
    for group in (
        Group("X25519", "x25519", 0x001D, 32, 32, "classical"),
        Group("P-256", "secp256r1", 0x0017, 65, 65, "classical"),
        Group("P-384", "secp384r1", 0x0018, 97, 97, "classical"),
        Group("X25519MLKEM768", "X25519MLKEM768", 0x11EC, 1216, 1120, "hybrid"),
        Group("SecP256r1MLKEM768", "SecP256r1MLKEM768", 0x11EB, 1249, 1153, "hybrid"),
        Group("SecP384r1MLKEM1024", "SecP384r1MLKEM1024", 0x11ED, 1665, 1665, "hybrid"),
        Group("ML-KEM-512", "MLKEM512", 0x0200, 800, 768, "post-quantum"),
        Group("ML-KEM-768", "MLKEM768", 0x0201, 1184, 1088, "post-quantum"),
        Group("ML-KEM-1024", "MLKEM1024", 0x0202, 1568, 1568, "post-quantum"),
    )
}

# FIPS 205, table 2: public key and signature bytes.
_SLH_DSA_SIZES = {
    "128s": (32, 7856),
    "128f": (32, 17088),
    "192s": (48, 16224),
    "192f": (48, 35664),
    "256s": (64, 29792),
    "256f": (64, 49856),
}

SIGNATURES = {
    signature.name: signature
    for signature in (
        Signature("RSA-2048", "RSA", "RSA", 256, 256, "rsa_pss_rsae_sha256"),
        Signature("RSA-3072", "RSA", "RSA", 384, 384, "rsa_pss_rsae_sha256"),
        Signature("RSA-4096", "RSA", "RSA", 512, 512, "rsa_pss_rsae_sha256"),
        Signature("RSA-PSS-2048", "RSA-PSS", "RSA-PSS", 256, 256, "rsa_pss_pss_sha256"),
        Signature("RSA-PSS-3072", "RSA-PSS", "RSA-PSS", 384, 384, "rsa_pss_pss_sha256"),
        Signature("RSA-PSS-4096", "RSA-PSS", "RSA-PSS", 512, 512, "rsa_pss_pss_sha256"),
        Signature("ECDSA-P256", "EC", "ECDSA", 65, 71, "ecdsa_secp256r1_sha256"),
        Signature("ECDSA-P384", "EC", "ECDSA", 97, 103, "ecdsa_secp384r1_sha384"),
        Signature("ECDSA-P521", "EC", "ECDSA", 133, 139, "ecdsa_secp521r1_sha512"),
        Signature("Ed25519", "ED25519", "Ed25519", 32, 64, "ed25519"),
        Signature("ML-DSA-44", "ML-DSA-44", "ML-DSA", 1312, 2420, "mldsa44"),
        Signature("ML-DSA-65", "ML-DSA-65", "ML-DSA", 1952, 3309, "mldsa65"),
        Signature("ML-DSA-87", "ML-DSA-87", "ML-DSA", 2592, 4627, "mldsa87"),
        *(
            Signature(f"SLH-DSA-{digest}-{level}", f"SLH-DSA-{digest}-{level}", "SLH-DSA", *sizes, None)
            for digest in ("SHA2", "SHAKE")
            for level, sizes in _SLH_DSA_SIZES.items()
        ),
    )
}


def _fold(name: str) -> str:
    return re.sub(r"[\s_\-\u2010-\u2015]", "", name).casefold()


def _spellings(names: Collection[str], others: Mapping[str, str]) -> dict[str, str]:
    return {_fold(spelling): name for name in names for spelling in (name, *others.get(name, "").split())}


_GROUP_SPELLINGS = _spellings(
    GROUPS, {"X25519": "curve25519", "P-256": "secp256r1 prime256v1", "P-384": "secp384r1"}
)
_SIGNATURE_SPELLINGS = _spellings(
    SIGNATURES,
    {
        "ECDSA-P256": "P-256 secp256r1 prime256v1 ecdsa_secp256r1_sha256",
        "ECDSA-P384": "P-384 secp384r1 ecdsa_secp384r1_sha384",
        "ECDSA-P521": "P-521 secp521r1 ecdsa_secp521r1_sha512",
    }
    | {f"SLH-DSA-SHA2-{level}": f"SLH-DSA-{level}" for level in _SLH_DSA_SIZES},
)

# Patterns of folded draft names, most specific first. The standards do not interoperate with the drafts.
_GROUP_DRAFTS = {
    r"x25519kyber.*": "X25519MLKEM768",
    r"(sec)?p256(r1)?kyber.*": "SecP256r1MLKEM768",
    r"(sec)?p384(r1)?kyber.*": "SecP384r1MLKEM1024",
    r"(crystals)?kyber(512|768|1024).*": r"ML-KEM-\2",
    r".*kyber.*": "ML-KEM-768",
}
_SIGNATURE_DRAFTS = {
    r".*dilithium3.*": "ML-DSA-65",
    r".*dilithium5.*": "ML-DSA-87",
    r".*dilithium.*": "ML-DSA-44",
    r"sphincs.*shake.*(128|192|256)([sf]).*": r"SLH-DSA-SHAKE-\1\2",
    r"sphincs.*(128|192|256)([sf]).*": r"SLH-DSA-SHA2-\1\2",
    r"sphincs.*": "SLH-DSA-SHA2-128s",
}


def _canonical(name: object, what: str, spellings: Mapping[str, str], drafts: Mapping[str, str]) -> str:
    choices = list(dict.fromkeys(spellings.values()))
    if not isinstance(name, str):
        raise InputError(f'{name!r} is not the name of a {what}: write one such as "{choices[0]}"')
    folded = _fold(name)
    if folded in spellings:
        return spellings[folded]
    for pattern, successor in drafts.items():
        if match := re.fullmatch(pattern, folded[:100]):
            raise InputError(f'{name!r} is a draft\'s name: write its successor, "{match.expand(successor)}"')
    if re.search("falcon|fndsa", folded):
        raise InputError(
            f'{name!r} is not supported yet: use "ML-DSA-44", or pad a chain to its size with chain_size'
        )
    if folded in _GROUP_SPELLINGS or folded in _SIGNATURE_SPELLINGS:
        other = "key exchange group" if folded in _GROUP_SPELLINGS else "signature algorithm"
        raise InputError(f"{name!r} is a {other}, not a {what}: choose from {', '.join(choices)}")
    near = [spelling for spelling in spellings if len(folded) > 2 and spelling.startswith(folded)]
    if near := near or difflib.get_close_matches(folded, spellings, n=1, cutoff=0.7):
        guesses = " or ".join(dict.fromkeys(f'"{spellings[spelling]}"' for spelling in near))
        raise InputError(f"unknown {what} {name!r}: did you mean {guesses}? `lastbyte algorithms` lists them")
    raise InputError(f"unknown {what} {name!r}: choose from {', '.join(choices)}")


def canonical_group(name: object) -> str:
    """The key in GROUPS for a name in any letter case, with or without hyphens."""
    return _canonical(name, "key exchange group", _GROUP_SPELLINGS, _GROUP_DRAFTS)


def canonical_signature(name: object) -> str:
    """The key in SIGNATURES for a name in any letter case, with or without hyphens."""
    return _canonical(name, "signature algorithm", _SIGNATURE_SPELLINGS, _SIGNATURE_DRAFTS)
