"""Tells whether the user's certificate files have changed."""

import hashlib

from lastbyte.experiments.certs import formats, order, pem
from lastbyte.schema.certificates import Certificates


def fingerprint(spec: Certificates) -> str | None:
    """A digest of the user's certificates, however their files are laid out. Keys take no part."""
    if not (path := spec.like or spec.chain_file):
        return None
    if spec.like and (found := formats.read_merkle_tree_certificates("like", path)):
        return hashlib.sha256(b"".join(found)).hexdigest()
    files = [order.read_chain("like" if spec.like else "chain_file", path)]
    if spec.root_file:
        files.append(formats.read_certificates("root_file", spec.root_file))
    return hashlib.sha256(b"\n".join(map(pem.encode, files))).hexdigest()
