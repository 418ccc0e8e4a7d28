"""What the two ends of an arm need in order to prove and check who they are."""

import ipaddress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self


@dataclass(frozen=True, kw_only=True)
class Identity:
    chain_pem: bytes  # what is sent, leaf first
    key: bytes | Path  # PEM; the user's own key stays in its file, so that it is never copied
    trusted_pem: bytes  # the peer's trust anchor, with any suppressed intermediates
    signature: str  # the leaf key's algorithm
    issuer_signatures: tuple[str, ...]  # the same for each issuer in turn, whether it is sent or not
    chain_bytes: int  # DER sent
    form: str = "x509"  # or one of MTC_FORMS
    landmarks: bytes | None = None  # what a client must hold to accept this form


@dataclass(frozen=True, kw_only=True)
class Credentials:
    server: Identity
    server_name: str
    other_form: Identity | None = None  # of a Merkle Tree Certificate, which fewer clients get
    client: Identity | None = None
    source: str | None = None  # the user's chain that the server's comes from, described for the user

    def swapped(self) -> Self:
        """As the clients meet it that get the other form."""
        assert self.other_form
        return replace(self, server=self.other_form, other_form=self.server)

    @property
    def first_and_landmark_forms(self) -> tuple[Identity, Identity | None]:
        """What the server sends by default, and what to a client that has the landmark."""
        if self.other_form and self.server.landmarks:
            return self.other_form, self.server
        return self.server, self.other_form

    @property
    def url(self) -> str:
        try:
            bracketed = ipaddress.ip_address(self.server_name).version == 6
        except ValueError:
            bracketed = False
        return f"https://[{self.server_name}]" if bracketed else f"https://{self.server_name}"

    @property
    def uses_falcon(self) -> bool:
        ends = filter(None, [self.server, self.client])
        return any("Falcon-512" in (each.signature, *each.issuer_signatures) for each in ends)
