import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from hypothesis import example, given, settings
from hypothesis import strategies as st
from running import lastbyte

from lastbyte.experiments.certs import keys, openssl, pem
from lastbyte.experiments.certs.issue import issue
from lastbyte.schema.algorithms import SIGNATURES
from lastbyte.schema.arm import Arm
from lastbyte.schema.errors import InputError

LEAF_ALGORITHMS = [name for name, algorithm in SIGNATURES.items() if algorithm.tls_scheme]


def server(**given):
    return issue(Arm.parse(given)).server


def der(identity):
    chain = x509.load_pem_x509_certificates(identity.chain_pem)
    return b"".join(certificate.public_bytes(Encoding.DER) for certificate in chain)


def algorithms(certificates):
    return [pem.key_algorithm(each) for each in x509.load_pem_x509_certificates(certificates)]


def verify(identity, purpose="sslserver"):
    files = {"root": identity.trusted_pem, "chain": identity.chain_pem, "key": identity.key}
    run = partial(openssl.run, files=files, falcon=identity.signature == "Falcon-512")
    run(
        *("verify", "-x509_strict", "-check_ss_sig", "-auth_level", "2", "-purpose", purpose),
        *(("-verify_hostname", "localhost", "-verify_ip", "127.0.0.1") if purpose == "sslserver" else ()),
        *("-trusted", "root", "-untrusted", "chain", "chain"),
    )
    certified = run("x509", "-in", "chain", "-pubkey", "-noout")
    assert certified == run("pkey", "-in", "key", "-pubout")


@pytest.mark.parametrize("signature", LEAF_ALGORITHMS)
def test_each_algorithm_gives_a_valid_chain_of_a_steady_size(signature):
    identity = server(signature=signature)
    verify(identity)
    assert algorithms(identity.chain_pem + identity.trusted_pem) == [signature] * 3
    assert {len(der(server(signature=signature))) for _ in range(8)} == {identity.chain_bytes}


@pytest.mark.parametrize(
    ("given", "levels"),
    [
        ({"root_signature": "RSA-2048"}, ["Ed25519", "Ed25519", "RSA-2048"]),
        ({"intermediate_signature": "P-384"}, ["Ed25519", "ECDSA-P384", "ECDSA-P384"]),
        (
            {"intermediate_signature": ["SLH-DSA-SHAKE-128f", "ML-DSA-65"], "root_signature": "slhdsa128f"},
            ["Ed25519", "SLH-DSA-SHAKE-128f", "ML-DSA-65", "SLH-DSA-SHA2-128f"],
        ),
        (
            {"intermediate_signature": "SLH-DSA-128f", "root_signature": "P-256"},
            ["Ed25519", "SLH-DSA-SHA2-128f", "ECDSA-P256"],
        ),
        ({"chain_length": 100}, ["Ed25519"] * 101),
    ],
)
def test_levels_mix_algorithms(given, levels):
    identity = server(signature="Ed25519", **given)
    verify(identity)
    assert algorithms(identity.chain_pem + identity.trusted_pem) == levels


def test_no_two_levels_share_a_key():
    identity = server(chain_length=3)
    chain = x509.load_pem_x509_certificates(identity.chain_pem + identity.trusted_pem)
    assert len({certificate.public_key().public_numbers().n for certificate in chain}) == 4


def test_threads_agree_on_a_key():
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda _: keys.key_for("RSA-2048", "wanted at once").private_pem, range(4))
    assert len(set(found)) == 1


@settings(max_examples=60)
@example("Ed25519", 1, 2**19)
@given(st.sampled_from(["Ed25519", "P-256", "ML-DSA-44"]), st.integers(1, 6), st.integers(0, 40_000))
def test_padding_is_exact(signature, length, extra):
    size = server(signature=signature, chain_length=length).chain_bytes + extra
    identity = server(signature=signature, chain_length=length, chain_size=f"{size} B")
    assert len(der(identity)) == identity.chain_bytes == size


def test_padding_is_exact_across_the_steps_of_der_lengths():
    least = server(signature="Ed25519", chain_length=1).chain_bytes
    for size in range(least, least + 320):
        assert len(der(server(signature="Ed25519", chain_length=1, chain_size=f"{size} B"))) == size
    # DER has no sequence of 65,540 bytes, and the certificate holds two nested ones.
    sizes = range(65_500, 66_000)
    misses = [server(signature="Ed25519", chain_length=1, chain_size=f"{n} B").chain_bytes - n for n in sizes]
    assert [miss for miss in misses if miss] == [1, 1]


def test_padding_does_not_compress():
    identity = server(chain_length=6, chain_size="16 KB")
    verify(identity)
    padded, plain = der(identity), der(server(chain_length=6))
    assert len(zlib.compress(padded, 9)) - len(zlib.compress(plain, 9)) > 0.99 * (len(padded) - len(plain))


def test_too_small_a_size_names_the_least_that_works():
    with pytest.raises(InputError, match="chain_size") as refusal:
        server(signature="ML-DSA-44", chain_size="2 KB")
    least = int(re.search(r'at least "(\d+) B"', str(refusal.value))[1])
    assert server(signature="ML-DSA-44", chain_size=f"{least} B").chain_bytes == least
    with pytest.raises(InputError):
        server(signature="ML-DSA-44", chain_size=f"{least - 1} B")


@pytest.mark.parametrize(("log", "size"), [(None, 64), ("P-256", 71), ("ML-DSA-44", 2420)])
def test_scts_are_sized_for_their_algorithm(log, size):
    identity = server(signature="Ed25519", sct_count=3, sct_signature=log)
    verify(identity)
    extensions = x509.load_pem_x509_certificate(identity.chain_pem).extensions
    scts = extensions.get_extension_for_class(x509.PrecertificateSignedCertificateTimestamps).value
    assert [len(sct.signature) for sct in scts] == [size] * 3


def test_suppression_sends_the_same_leaf_alone():
    chain = {"signature": "ML-DSA-44", "chain_length": 3, "chain_size": "16 KB"}
    leaf = x509.load_pem_x509_certificate(server(**chain).chain_pem)
    identity = server(**chain, suppress_intermediates=True)
    verify(identity)
    assert len(der(identity)) == identity.chain_bytes == pem.der_bytes(leaf)


def test_a_client_has_a_chain_and_a_root_of_its_own():
    credentials = issue(
        Arm.parse({"signature": "Ed25519", "client_signature": "Ed25519", "client_chain_length": 2})
    )
    verify(credentials.client, "sslclient")
    assert algorithms(credentials.client.chain_pem) == ["Ed25519"] * 2
    roots = (
        x509.load_pem_x509_certificate(end.trusted_pem) for end in (credentials.client, credentials.server)
    )
    assert len({root.subject for root in roots}) == 2


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"intermediate_signature": ["p256", "p384"], "chain_size": "2.5 KB", "sct_count": 2},
        {"like": "fullchain.pem", "signature": "mldsa44"},
        {"like": "fullchain.pem"},
        {"chain_file": "a.pem", "key_file": "b.pem", "client_signature": "ed25519"},
    ],
)
def test_settings_survive_json(given):
    spec = Arm.parse(given, Path("/sweeps"))
    assert spec.like in (None, Path("/sweeps/fullchain.pem"))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"signature": "SLH-DSA-128s"}, "give it as root_signature"),
        ({"chain_length": 0}, "chain_length"),
        ({"chain_length": 101}, "chain_length"),
        ({"chain_length": True}, "chain_length"),
        ({"chain_size": "2 MiB"}, "use 0 B to 1 MiB"),
        ({"chain_length": 1, "suppress_intermediates": True}, "remove suppress_intermediates"),
        ({"chain_length": 1, "intermediate_signature": "P-256"}, "remove intermediate_signature"),
        (
            {"chain_length": 2, "intermediate_signature": ["P-256", "P-384"]},
            "lists 2, but chain_length gives 1",
        ),
        ({"sct_signature": "P-256"}, "add sct_count"),
        ({"key_file": "key.pem"}, "add chain_file"),
        ({"client_chain_length": 2}, "add client_signature"),
        ({"chain_file": "a.pem", "signature": "RSA-2048"}, "signature cannot be set beside chain_file"),
        ({"like": "a.pem", "chain_size": "4 KB"}, "chain_size cannot be set beside like"),
        ({"like": ""}, "like"),
        ({"sct_count": 2, "sct_signature": "SLH-DSA-256f"}, "room for 1 SCT"),
        ({"chain_length": 50, "intermediate_signature": "SLH-DSA-256s"}, "chain_length: .* over the limit"),
    ],
)
def test_contradictions_and_excess_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        server(**given)


def test_the_command_writes_private_keys_privately_and_overwrites_nothing(tmp_path):
    out = tmp_path / "new/certs"
    lastbyte("certs", "--signature", "mldsa44", "--client-signature", "p256", "--out", out)
    openssl.run("verify", "-trusted", out / "root.pem", "-untrusted", out / "chain.pem", out / "chain.pem")
    assert {(out / name).stat().st_mode & 0o777 for name in ("key.pem", "client-key.pem")} == {0o600}

    (out / "root.pem").unlink()
    before = {path: path.read_bytes() for path in out.iterdir()}
    again = lastbyte("certs", "--signature", "ed25519", "--out", out, status=2)
    assert "nothing is overwritten" in again.stderr
    assert {path: path.read_bytes() for path in out.iterdir()} == before
