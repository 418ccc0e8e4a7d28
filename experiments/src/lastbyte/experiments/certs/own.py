"""The user's own chain and key, checked so that a fault shows before a run and not in every sample."""

import re
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509

from lastbyte.experiments.certs import describe, formats, openssl, order, pem
from lastbyte.experiments.certs.credentials import Credentials, Identity
from lastbyte.schema.algorithms import SIGNATURES
from lastbyte.schema.certificates import Certificates
from lastbyte.schema.errors import InputError


def _server_name(leaf: x509.Certificate, path: Path) -> str:
    for name in [*pem.alternative_names(leaf), *pem.common_names(leaf.subject)]:
        if re.fullmatch(r"(\*\.)?[\w:][\w.:-]*", name, re.ASCII):
            return name.replace("*", "www")
    raise InputError(f"chain_file: the leaf in {path} names no host: give a server's certificate")


def _has_falcon(*certificates: x509.Certificate) -> bool:
    return any("Falcon-512" in (pem.key_algorithm(each), pem.issuer_algorithm(each)) for each in certificates)


def _check_key(leaf: x509.Certificate, path: Path, key: str) -> None:
    formats.read_file(key, path)  # refuses what OpenSSL would open here, but the server would not
    try:
        public_pem = openssl.run("pkey", "-in", path, "-passin", "pass:", "-pubout", falcon=_has_falcon(leaf))
    except openssl.OpenSSLError as error:
        raise InputError(
            f"{key}: cannot read a private key from {path}: give key_file a PEM or DER key without a "
            "passphrase (`openssl pkey` removes one), or use `like`, which needs no key"
        ) from error
    if public_pem != openssl.run(
        "x509",
        "-in",
        "leaf",
        "-pubkey",
        "-noout",
        files={"leaf": pem.encode([leaf])},
        falcon=_has_falcon(leaf),
    ):
        raise InputError(f"{key}: the key in {path} belongs to another certificate: give the leaf's key")


def _verify(sent: Sequence[x509.Certificate], trusted: Sequence[x509.Certificate], *options: str) -> None:
    openssl.run(
        *("verify", *options, "-trusted", "trusted", "-untrusted", "sent", "sent"),
        files={"sent": pem.encode(sent), "trusted": pem.encode(trusted)},
        falcon=_has_falcon(*sent, *trusted),
    )


def _is_signed_by_a_root(leaf: x509.Certificate, trusted: Sequence[x509.Certificate]) -> bool:
    try:
        _verify([leaf], trusted, "-verify_depth", "0", "-no_check_time")
    except openssl.OpenSSLError:
        return False
    return True


def _check_trust(sent: Sequence[x509.Certificate], trusted: Sequence[x509.Certificate], path: Path) -> None:
    try:
        _verify(sent, trusted, "-purpose", "sslserver", "-auth_level", "2", "-partial_chain")
    except openssl.OpenSSLError as error:
        reason = re.search(r"lookup: (.*)", str(error))
        raise InputError(
            f"chain_file: a client would refuse the chain in {path} ({reason[1] if reason else error}): "
            "give a valid chain, with its own root if you set root_file; or mirror this one with `like`"
        ) from error


def own_chain(spec: Certificates, path: Path) -> Credentials:
    chain = order.read_chain("chain_file", path)
    leaf = chain[0]
    roots = formats.read_certificates("root_file", spec.root_file) if spec.root_file else chain[-1:]
    # A leaf that a root in root_file signed itself has no issuer to send.
    if spec.sent_alone or not (spec.root_file and _is_signed_by_a_root(leaf, roots)):
        order.check_issuer_is_there("chain_file", path, chain, spec.sent_alone)
    spec.check_intermediates(sum(not order.is_root(issuer) for issuer in chain[1:]), "chain_file")
    algorithm = pem.key_algorithm(leaf)
    if algorithm not in SIGNATURES or not SIGNATURES[algorithm].tls_scheme:
        raise InputError(
            f"chain_file: the leaf's key in {path} is {algorithm}, which is not supported: "
            "use a certificate with a leaf key that `lastbyte algorithms` lists"
        )
    server_name = _server_name(leaf, path)
    _check_key(leaf, spec.key_file or path, "key_file" if spec.key_file else "chain_file")

    _check_trust(chain, roots, path)
    sent, held = (chain[:1], chain[1:]) if spec.suppress_intermediates else (chain, [])
    identity = Identity(
        chain_pem=pem.encode(sent),
        key=spec.key_file or path,
        trusted_pem=pem.encode(dict.fromkeys([*held, *roots])),
        signature=algorithm,
        issuer_signatures=tuple(map(pem.key_algorithm, chain[1:])),
        chain_bytes=pem.der_bytes(*sent),
    )
    return Credentials(server=identity, server_name=server_name, source=describe.source("Using", path, chain))
