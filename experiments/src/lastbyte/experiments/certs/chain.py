"""Chains that we issue: to a specification, or as a mirror of the user's own."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from cryptography import x509

from lastbyte.experiments.certs import certificate, describe, mtc, order, pem
from lastbyte.experiments.certs.certificate import MAX_SCT_LIST_BYTES, SCT_FRAME_BYTES, SERVER_NAME, Level
from lastbyte.experiments.certs.credentials import Credentials, Identity
from lastbyte.schema.algorithms import SIGNATURES
from lastbyte.schema.certificates import MAX_CHAIN_BYTES, MTC_FORMS, Certificates
from lastbyte.schema.errors import InputError

_FRAME_BYTES = 500  # more than a certificate of ours holds besides its key and signatures


def _levels(leaf: Level, issuers: Sequence[str], bare: bool = False) -> list[Level]:
    """From the leaf up to the root."""
    prefix = "" if bare else "lastbyte " if leaf.role == "server" else "lastbyte client "
    names = [*(f"CA {number}" for number in range(1, len(issuers))), "root"]
    return [
        replace(leaf, bare=bare),
        *(Level("authority", prefix + names[at], name, bare=bare) for at, name in enumerate(issuers)),
    ]


def _with_issuers(levels: Sequence[Level]) -> list[tuple[Level, Level]]:
    return list(zip(levels, [*levels[1:], levels[-1]], strict=True))


def _unpadded(levels: Sequence[Level], length_key: str) -> list[x509.Certificate]:
    algorithms = [SIGNATURES[level.algorithm] for level in levels]
    size = sum(below.public_key_bytes + _FRAME_BYTES for below in algorithms[:-1])
    size += sum(above.signature_bytes for above in algorithms[1:]) + sum(levels[0].sct_signature_bytes)
    if size > MAX_CHAIN_BYTES:
        raise InputError(
            f"{length_key}: this chain would take about {size:,} bytes, over the limit of 1 MiB: "
            "use fewer certificates or smaller signatures"
        )
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda level: level.key, levels))
        return list(pool.map(lambda pair: certificate.make(*pair), _with_issuers(levels)))


def _padded(
    chain: Sequence[x509.Certificate], levels: Sequence[Level], extra_bytes: Sequence[int]
) -> list[x509.Certificate]:
    """The chain with its first certificates made larger by `extra_bytes` each."""
    padded = list(chain)
    for at, ((level, issuer), extra) in enumerate(zip(_with_issuers(levels), extra_bytes, strict=False)):
        padded[at] = certificate.pad(chain[at], level, issuer, extra)
    return padded


def _shared_evenly(byte_count: int, length: int) -> list[int]:
    share, rest = divmod(byte_count, length)
    return [share + (at < rest) for at in range(length)]


def _identity(
    chain: Sequence[x509.Certificate], levels: Sequence[Level], length: int, suppress: bool
) -> Identity:
    leaf, *issuers = levels
    sent = chain[: 1 if suppress else length]
    return Identity(
        chain_pem=pem.encode(sent),
        key=leaf.key.private_pem,
        trusted_pem=pem.encode(chain[1:] if suppress else chain[-1:]),
        signature=leaf.algorithm,
        issuer_signatures=tuple(issuer.algorithm for issuer in issuers),
        chain_bytes=pem.der_bytes(*sent),
    )


def _intermediate_algorithms(spec: Certificates, given: Sequence[str]) -> list[str]:
    """Those that `spec` sets, in place of the given ones."""
    chosen = spec.intermediate_signature or spec.signature_above_leaf or given
    return [chosen] * len(given) if isinstance(chosen, str) else list(chosen)


def _sct_signature_bytes(algorithm: str, count: int) -> tuple[int, ...]:
    size = SIGNATURES[algorithm].signature_bytes
    if count > (most := MAX_SCT_LIST_BYTES // (SCT_FRAME_BYTES + size)):
        raise InputError(
            f"sct_signature: a certificate has room for {most} SCT(s) of {algorithm}, not {count}: "
            "choose a smaller algorithm, or lower sct_count"
        )
    return (size,) * count


def server_chain(spec: Certificates, signature: str, length: int) -> Identity:
    scts = _sct_signature_bytes(spec.sct_signature or signature, spec.sct_count)
    leaf = Level("server", SERVER_NAME, signature, scts)
    intermediates = _intermediate_algorithms(spec, [signature] * (length - 1))
    levels = _levels(leaf, [*intermediates, spec.root_signature or [signature, *intermediates][-1]])
    chain = _unpadded(levels, "chain_length")
    if spec.chain_size is not None:
        least = pem.der_bytes(*chain[:length])
        if spec.chain_size < least:
            raise InputError(
                f"chain_size: {spec.chain_size} B is below this chain's own size: write at least "
                f'"{least} B", or use fewer certificates or smaller algorithms'
            )
        chain = _padded(chain, levels, _shared_evenly(spec.chain_size - least, length))
    return _identity(chain, levels, length, spec.suppress_intermediates)


def client_chain(signature: str, length: int) -> Identity:
    leaf = Level("client", "lastbyte client", signature)
    levels = _levels(leaf, [signature] * length)
    return _identity(_unpadded(levels, "client_chain_length"), levels, length, suppress=False)


def _levels_of(model: Sequence[x509.Certificate], path: Path) -> list[Level]:
    algorithms = [pem.key_algorithm(each) for each in model]
    if not order.is_root(model[-1]):
        algorithms.append(pem.issuer_algorithm(model[-1]))
    for position, name in enumerate(algorithms):
        if name not in SIGNATURES or (position == 0 and not SIGNATURES[name].tls_scheme):
            raise InputError(
                f"like: the chain in {path} uses {name}, which cannot be mirrored: describe a similar one "
                "with signature, chain_length and chain_size"
            )
    leaf = Level("server", SERVER_NAME, algorithms[0], pem.sct_signature_bytes(model[0]))
    levels = _levels(leaf, algorithms[1:], bare=True)
    for position, each in enumerate(model):
        signer = min(position + 1, len(levels) - 1)
        if pem.signed_with_pss(each) and SIGNATURES[levels[signer].algorithm].family == "RSA":
            levels[signer] = replace(levels[signer], signs_with_pss=True)
    return levels


def _changed(spec: Certificates, today: Sequence[Level], path: Path | str) -> list[Level]:
    """`signature` replaces every level's key, and each other setting only the part that it names."""
    leaf, *issuers = today
    spec.check_intermediates(len(issuers[:-1]), "like" if spec.like else "plan")
    if spec.root_signature and not issuers:
        raise InputError(f"root_signature is set, but {path} is self-signed: remove root_signature")
    if spec.sct_signature and not leaf.sct_signature_bytes:
        raise InputError(f"sct_signature is set, but the leaf in {path} has no SCTs: remove sct_signature")
    if log := spec.sct_signature or spec.signature_above_leaf:
        leaf = replace(leaf, sct_signature_bytes=_sct_signature_bytes(log, len(leaf.sct_signature_bytes)))
    algorithms = [
        spec.signature or leaf.algorithm,
        *_intermediate_algorithms(spec, [level.algorithm for level in issuers[:-1]]),
        *(spec.root_signature or spec.signature_above_leaf or root.algorithm for root in issuers[-1:]),
    ]
    return [
        level if name == level.algorithm else replace(level, algorithm=name, signs_with_pss=False)
        for level, name in zip([leaf, *issuers], algorithms, strict=True)
    ]


def mirrored_chain(spec: Certificates, path: Path) -> Credentials:
    if logged := mtc.read_model(path):
        if spec.plan in (None, "today"):
            return mtc.mirrored(spec, logged, path)
        return typical_chain(spec, logged.rest_bytes, f"{logged.describe(path)}\n")
    model = order.read_chain("like", path)
    order.check_issuer_is_there("like", path, model, spec.sent_alone)
    today = _levels_of(model, path)
    skeleton = _unpadded(today, "like")
    rest = [pem.der_bytes(real) - pem.der_bytes(ours) for real, ours in zip(model, skeleton, strict=False)]
    return _mirror(spec, today, skeleton, rest, path, describe.source("Mirroring", path, model))


def typical_chain(spec: Certificates, leaf_rest: int | None = None, preface: str = "") -> Credentials:
    """The median of 8,152 public sites in August 2026 (DannyBCarrJr/pqc-chain-budget, MIT licence).

    `leaf_rest` comes from a certificate of the user's that has no chain.
    """
    key, length, size = "RSA-2048", 3, 3750
    today = _levels(
        Level("server", SERVER_NAME, key, _sct_signature_bytes("ECDSA-P256", 2)), [key] * length, bare=True
    )
    skeleton = _unpadded(today, "plan")
    rest = _shared_evenly(size - pem.der_bytes(*skeleton[:length]), length)
    if leaf_rest is not None:
        rest[0] = leaf_rest
    source = (
        f"Starting from the typical public chain: {length} certificates of {key}, 2 SCTs, {size:,} bytes."
    )
    return _mirror(spec, today, skeleton, rest, "the typical chain", preface + source)


def _mirror(
    spec: Certificates,
    today: Sequence[Level],
    skeleton: Sequence[x509.Certificate],
    rest: Sequence[int],
    name: Path | str,
    source: str,
) -> Credentials:
    """Each certificate keeps the `rest` that its model spends on all but keys and signatures."""
    if spec.plan in MTC_FORMS:
        return mtc.issued(spec, rest[0], source)
    levels = _changed(spec, today, name)
    chain = _padded(
        skeleton if levels == today else _unpadded(levels, "like" if spec.like else "plan"), levels, rest
    )
    suppress = spec.suppress_intermediates or (spec.plan == "suppressed" and len(rest) > 1)
    identity = _identity(chain, levels, len(rest), suppress)
    return Credentials(server=identity, server_name=SERVER_NAME, source=source)
