"""The user's own chain and key, checked so that a fault shows before a run and not in every sample."""

import re
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509

from lastbyte.experiments.algorithms import SIGNATURES
from lastbyte.experiments.certs import openssl, pem
from lastbyte.experiments.certs.credentials import Credentials, Identity
from lastbyte.experiments.certs.spec import MAX_CHAIN_BYTES, ChainSpec
from lastbyte.experiments.errors import InputError


def _server_name(leaf: x509.Certificate, path: Path) -> str:
    names: list[object] = []
    for extension in leaf.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            names += extension.value.get_values_for_type(x509.DNSName)
            names += extension.value.get_values_for_type(x509.IPAddress)
    names += [part.value for part in leaf.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
    for name in map(str, names):
        if re.fullmatch(r"(\*\.)?[\w:][\w.:-]*", name, re.ASCII):
            return name.replace("*", "www")
    raise InputError(
        f"chain_file: the first certificate in {path} names no host: put the server's certificate first"
    )


def _check_key(leaf: x509.Certificate, path: Path, key: str) -> None:
    try:
        public_pem = openssl.run("pkey", "-in", path, "-passin", "pass:", "-pubout")
    except openssl.OpenSSLError as error:
        raise InputError(
            f"{key}: cannot read a private key from {path}: give key_file a readable PEM key without a "
            "passphrase (`openssl pkey` removes one), or use `like`, which needs no key"
        ) from error
    if public_pem != openssl.run(
        "x509", "-in", "leaf", "-pubkey", "-noout", files={"leaf": pem.encode([leaf])}
    ):
        raise InputError(f"{key}: the key in {path} is not the first certificate's: give the leaf's key")


def _check_trust(sent: Sequence[x509.Certificate], trusted: Sequence[x509.Certificate], path: Path) -> None:
    try:
        openssl.run(
            *("verify", "-purpose", "sslserver", "-auth_level", "2", "-partial_chain"),
            *("-trusted", "trusted", "-untrusted", "sent", "sent"),
            files={"sent": pem.encode(sent), "trusted": pem.encode(trusted)},
        )
    except openssl.OpenSSLError as error:
        reason = re.search(r"lookup: (.*)", str(error))
        raise InputError(
            f"chain_file: a client would refuse the chain in {path} ({reason[1] if reason else error}): "
            "give a valid chain, with its own root if you set root_file; or mirror this one with `like`"
        ) from error


def own_chain(spec: ChainSpec, path: Path) -> Credentials:
    chain = pem.read_chain("chain_file", path)
    leaf = chain[0]
    if pem.der_bytes(*chain) > MAX_CHAIN_BYTES:
        raise InputError(f"chain_file: {path} is over the limit: give at most 1 MiB of DER")
    spec.check_intermediates(sum(not pem.is_root(issuer) for issuer in chain[1:]), "chain_file")
    algorithm = pem.key_algorithm(leaf)
    if algorithm not in SIGNATURES or not SIGNATURES[algorithm].tls_scheme:
        raise InputError(
            f"chain_file: the leaf's key in {path} is {algorithm}, which is not supported: "
            "use a certificate with a leaf key that `lastbyte algorithms` lists"
        )
    server_name = _server_name(leaf, path)
    _check_key(leaf, spec.key_file or path, "key_file" if spec.key_file else "chain_file")

    roots = pem.read_certificates("root_file", spec.root_file) if spec.root_file else chain[-1:]
    _check_trust(chain, roots, path)
    sent, held = (chain[:1], chain[1:]) if spec.suppress_intermediates else (chain, [])
    identity = Identity(
        chain_pem=pem.encode(sent),
        key=spec.key_file or path,
        trusted_pem=pem.encode(dict.fromkeys([*held, *roots])),
        signature=algorithm,
        chain_bytes=pem.der_bytes(*sent),
    )
    return Credentials(server=identity, server_name=server_name)
