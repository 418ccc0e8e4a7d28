"""A user's chain as it was read, and what each arm makes of it, in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from cryptography import x509

from lastbyte.experiments.certs import order, pem
from lastbyte.experiments.certs.credentials import Credentials
from lastbyte.schema.certificates import MTC_FORMS
from lastbyte.schema.spelling import path_text


def _certificate(certificate: x509.Certificate, position: int) -> str:
    role = "leaf" if position == 0 else "root" if order.is_root(certificate) else "intermediate"
    facts = [f"{pem.der_bytes(certificate):,} bytes", pem.key_algorithm(certificate)]
    if scts := len(pem.sct_signature_bytes(certificate)):
        facts.append(f"{scts} SCT{'s' * (scts > 1)}")
    if order.is_root(certificate):
        facts.append("self-signed" if position == 0 else "counted because it is in the file")
    else:
        facts.append(f"signed by {pem.short_name(certificate.issuer)}")
    return f"  {role} {pem.short_name(certificate.subject)}: {', '.join(facts)}"


def source(verb: str, path: Path, chain: Sequence[x509.Certificate]) -> str:
    heading = f"{verb} the chain in {path_text(path)}, of {pem.der_bytes(*chain):,} bytes:"
    return "\n".join([heading, *(_certificate(each, position) for position, each in enumerate(chain))])


def chains_from_files(arms: Mapping[str, Credentials]) -> list[str]:
    """A paragraph for each file, in which arms that send the same share a line."""
    files: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, credentials in arms.items():
        if credentials.source:
            server = credentials.server
            keys = ", ".join([server.signature, *server.issuer_signatures])
            sent = f"{server.chain_bytes:,} bytes sent; keys from the leaf up: {keys}"
            if server.form in MTC_FORMS:
                forms = filter(None, [server, credentials.other_form])
                sizes = ", or ".join(f"{each.chain_bytes:,} bytes sent as {each.form}" for each in forms)
                sent = f"{sizes}; the leaf's key: {server.signature}"
            files[credentials.source][sent].append(name)
    return [
        "\n".join([read, *(f"  -> {', '.join(names)}: {sent}" for sent, names in uses.items())])
        for read, uses in files.items()
    ]
