"""What the two ends of an arm need in order to prove and check who they are."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Identity:
    chain_pem: bytes  # what is sent, leaf first
    key: bytes | Path  # PEM; the user's own key stays in its file, so that it is never copied
    trusted_pem: bytes  # the peer's trust anchor, with any suppressed intermediates
    signature: str  # the leaf key's algorithm
    issuer_signatures: tuple[str, ...]  # the same for each issuer in turn, whether it is sent or not
    chain_bytes: int  # DER sent


@dataclass(frozen=True, kw_only=True)
class Credentials:
    server: Identity
    server_name: str
    client: Identity | None = None
    source: str | None = None  # the user's chain that the server's comes from, described for the user
