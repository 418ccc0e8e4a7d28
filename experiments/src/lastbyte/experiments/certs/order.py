"""From the certificates in a user's file to a chain: the leaf, then each issuer in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography import x509

from lastbyte.experiments.certs import formats, pem
from lastbyte.schema.certificates import MAX_CHAIN_BYTES, MAX_CHAIN_LENGTH
from lastbyte.schema.errors import InputError, argument


def _folded(name: x509.Name) -> str:
    """Names match whatever their letter case and spacing (RFC 5280, section 7.1)."""
    return " ".join(name.rfc4514_string().casefold().split())


@dataclass(frozen=True)
class _Member:
    """What places a certificate in a chain."""

    certificate: x509.Certificate
    subject: str
    issuer: str
    key_id: bytes | None
    issuer_key_id: bytes | None
    authority: bool

    @classmethod
    def of(cls, certificate: x509.Certificate) -> Self:
        subject, issuer = _folded(certificate.subject), _folded(certificate.issuer)
        key_id = pem.extension(certificate, x509.SubjectKeyIdentifier)
        issuer_key_id = pem.extension(certificate, x509.AuthorityKeyIdentifier)
        constraints = pem.extension(certificate, x509.BasicConstraints)
        authority = bool(constraints and constraints.ca)
        if authority and subject == issuer:  # a self-signed server certificate often calls itself a CA
            usage = pem.extension(certificate, x509.KeyUsage)
            authority = bool(usage and usage.key_cert_sign) and not pem.alternative_names(certificate)
        return cls(
            certificate,
            subject,
            issuer,
            key_id.key_identifier if key_id else None,
            issuer_key_id.key_identifier if issuer_key_id else None,
            authority,
        )

    def issued(self, other: "_Member") -> bool:
        key_ids = {self.key_id, other.issuer_key_id} - {None}
        return self.subject == other.issuer and len(key_ids) < 2


def is_root(certificate: x509.Certificate) -> bool:
    member = _Member.of(certificate)
    return member.issued(member)


def _names(members: Sequence[_Member]) -> str:
    listed = ", ".join(pem.short_name(member.certificate.subject) for member in members[:3])
    return listed + (f" and {len(members) - 3} more" if len(members) > 3 else "")


def _leaf(members: Sequence[_Member], place: str) -> _Member:
    ends = [
        member
        for member in members
        if not member.authority and not any(member.issued(other) for other in members if other is not member)
    ]
    leaves = [member for member in ends if not member.issued(member)] or ends
    if not leaves:
        raise InputError(
            f"{place} holds only certificates of CAs ({_names(members)}): give the file with the "
            "server's own, often named fullchain.pem"
        )
    if len(leaves) > 1:
        raise InputError(f"{place} holds {len(leaves)} leaves ({_names(leaves)}): keep one, with its issuers")
    return leaves[0]


def _ordered(members: Sequence[_Member], place: str) -> list[x509.Certificate]:
    chain = [_leaf(members, place)]
    rest = [member for member in members if member is not chain[0]]
    while issuers := [member for member in rest if member.issued(chain[-1])]:
        if len(issuers) > 1:
            signers = " and by ".join(pem.short_name(each.certificate.issuer) for each in issuers[:3])
            raise InputError(
                f"{place} holds {len(issuers)} certificates for the issuer {_names(issuers[:1])}, "
                f"signed by {signers}: keep the one that your server sends"
            )
        chain += issuers
        rest.remove(chain[-1])
    if rest:
        last = chain[-1].certificate
        missing = "" if is_root(last) else f"add its issuer {pem.short_name(last.issuer)}, or "
        raise InputError(
            f"{place} holds {_names(rest)}, outside the chain that ends at {_names(chain[-1:])}: "
            f"{missing}remove what your server does not send"
        )
    return [member.certificate for member in chain]


def read_chain(key: str, path: Path) -> list[x509.Certificate]:
    """Every certificate of the file has its place in the result, so that none is dropped unseen."""
    certificates, place = formats.read_certificates(key, path), f"{key}: {path}"
    if len(certificates) > MAX_CHAIN_LENGTH or pem.der_bytes(*certificates) > MAX_CHAIN_BYTES:
        raise InputError(
            f"{place} is over the limit: give one chain, of at most 100 certificates and 1 MiB of DER"
        )
    try:
        members = [_Member.of(certificate) for certificate in certificates]
    except (
        ValueError,
        TypeError,
        KeyError,
        x509.DuplicateExtension,
        x509.UnsupportedGeneralNameType,
    ) as error:
        raise InputError(
            f"{place} holds a certificate whose names or extensions cannot be read ({error}): "
            "give another chain"
        ) from error
    return _ordered(members, place)


def check_issuer_is_there(key: str, path: Path, chain: Sequence[x509.Certificate], sent_alone: bool) -> None:
    """A lone leaf is most often the wrong file, and a chain that is too short changes which arm wins."""
    if sent_alone and len(chain) > 1:
        raise InputError(
            f"sent_alone is set, but {path} holds the leaf's issuer too: remove sent_alone; "
            "suppress_intermediates keeps issuers off the link"
        )
    if not sent_alone and len(chain) == 1 and not is_root(chain[0]):
        raise InputError(
            f"{key}: {path} holds a leaf without its issuer {pem.short_name(chain[0].issuer)}, which servers "
            "send too: give the whole chain, often named fullchain.pem. If your server does send the leaf "
            f"alone, say so with {argument('sent_alone')}, which in an arm is sent_alone = true"
        )
