"""From an arm's settings to its credentials."""

from dataclasses import replace

from lastbyte.experiments.certs import chain
from lastbyte.experiments.certs.certificate import SERVER_NAME
from lastbyte.experiments.certs.credentials import Credentials
from lastbyte.experiments.certs.own import own_chain
from lastbyte.schema.certificates import Certificates


def _for_server(spec: Certificates) -> Credentials:
    if spec.chain_file:
        return own_chain(spec, spec.chain_file)
    if spec.like:
        return chain.mirrored_chain(spec, spec.like)
    if spec.plan:
        return chain.typical_chain(spec)
    assert spec.signature is not None
    assert spec.chain_length is not None
    identity = chain.server_chain(spec, spec.signature, spec.chain_length)
    return Credentials(server=identity, server_name=SERVER_NAME)


def issue(spec: Certificates) -> Credentials:
    """Sizes are the same on every call, though keys are not. Raises InputError, naming the setting."""
    credentials = _for_server(spec)
    if not spec.client_signature:
        return credentials
    return replace(
        credentials, client=chain.client_chain(spec.client_signature, spec.client_chain_length or 1)
    )
