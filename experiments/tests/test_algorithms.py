import os
import re
import subprocess

import pytest
from cryptography.hazmat import asn1
from hypothesis import given
from hypothesis import strategies as st
from running import lastbyte

from lastbyte.experiments import native
from lastbyte.experiments.certs import files, openssl
from lastbyte.experiments.certs.issue import issue
from lastbyte.schema.algorithm_names import canonical_group, canonical_signature
from lastbyte.schema.algorithms import GROUPS, SIGNATURES
from lastbyte.schema.arm import Arm
from lastbyte.schema.errors import InputError


@asn1.sequence
class PublicKeyInfo:
    algorithm: asn1.TLV
    key: asn1.BitString


@given(st.sampled_from([*GROUPS, *SIGNATURES]), st.randoms(), st.sampled_from(["", "-", "_", " ", "\u2011"]))
def test_case_and_hyphens_do_not_matter(name, random, hyphen):
    typed = "".join(random.choice([letter.lower(), letter.upper()]) for letter in name).replace("-", hyphen)
    assert (canonical_group if name in GROUPS else canonical_signature)(typed) == name


@pytest.mark.parametrize(
    ("canonical", "typed", "advice"),
    [
        (canonical_group, "Kyber768", 'successor, "ML-KEM-768"'),
        (canonical_group, "CRYSTALS-Kyber-1024", 'successor, "ML-KEM-1024"'),
        (canonical_group, "X25519Kyber768Draft00", 'successor, "X25519MLKEM768"'),
        (canonical_group, "p256_kyber768", 'successor, "SecP256r1MLKEM768"'),
        (canonical_group, "X25519MLKEM786", 'did you mean "X25519MLKEM768"'),
        (canonical_group, "ML-DSA-44", "is a signature algorithm"),
        (canonical_group, "frodo", "choose from X25519, P-256"),
        (canonical_group, 25519, "not the name"),
        (canonical_signature, "Dilithium2", 'successor, "ML-DSA-44"'),
        (canonical_signature, "dilithium5", 'successor, "ML-DSA-87"'),
        (canonical_signature, "SPHINCS+", 'successor, "SLH-DSA-SHA2-128s"'),
        (canonical_signature, "SPHINCS+-SHAKE256-192f-simple", 'successor, "SLH-DSA-SHAKE-192f"'),
        (canonical_signature, "Falcon-1024", 'only the signature "Falcon-512"'),
        (canonical_signature, "rsa", '"RSA-2048" or "RSA-3072" or "RSA-4096"'),
        (canonical_signature, "X25519", "is a key exchange group"),
    ],
)
def test_a_wrong_name_gets_its_fix(canonical, typed, advice):
    with pytest.raises(InputError, match=advice):
        canonical(typed)


def generate(key_type, option=None):
    falcon = key_type == "Falcon-512"
    private = openssl.run(
        "genpkey", "-algorithm", key_type, *(["-pkeyopt", option] if option else []), falcon=falcon
    )
    public = openssl.run(
        "pkey", "-in", "key", "-pubout", "-outform", "der", files={"key": private}, falcon=falcon
    )
    return private, asn1.decode_der(PublicKeyInfo, public).key.as_bytes()


@pytest.mark.parametrize("algorithm", SIGNATURES.values(), ids=SIGNATURES)
def test_signature_sizes_are_those_of_real_keys(algorithm):
    bits = f"rsa_keygen_bits:{algorithm.name[-4:]}"
    options = {"RSA": bits, "RSA-PSS": bits, "ECDSA": f"group:P-{algorithm.name[-3:]}"}
    private, public = generate(algorithm.openssl_name, options.get(algorithm.family))
    signature = openssl.run(
        "pkeyutl",
        "-sign",
        "-rawin",
        "-inkey",
        "key",
        "-in",
        "key",
        files={"key": private},
        falcon=algorithm.family == "Falcon",
    )
    around_modulus = 14 if algorithm.family.startswith("RSA") else 0
    assert len(public) - around_modulus == algorithm.public_key_bytes
    assert len(signature) == pytest.approx(algorithm.signature_bytes, abs=3 * (algorithm.family == "ECDSA"))


def test_the_command_lists_everything_with_sizes():
    lines = lastbyte("algorithms").stdout.splitlines()
    rows = {line.split()[0]: line.split()[1:3] for line in lines if line.strip()}
    assert rows.keys() >= {*GROUPS, *SIGNATURES}
    assert rows["X25519MLKEM768"] == ["1,216", "1,120"]
    assert rows["ML-DSA-44"] == ["1,312", "2,420"]


@pytest.fixture(scope="module")
def stock_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    files.write(issue(Arm.parse({"signature": "Ed25519"})), folder)
    groups = ":".join(group.openssl_name for group in GROUPS.values())
    command = [native.OPENSSL, "s_server", "-accept", "127.0.0.1:0", "-www", "-no_dhe", "-groups", groups]
    command += ["-cert", "chain.pem", "-key", "key.pem"]
    environment = {"OPENSSL_CONF": os.devnull, "LD_LIBRARY_PATH": native.PREFIX / "lib"}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().removeprefix("ACCEPT").strip()
        server.kill()


@pytest.mark.parametrize("group", GROUPS.values(), ids=GROUPS)
def test_group_sizes_are_those_of_real_key_shares(group, stock_server):
    trace = openssl.run(
        "s_client", "-connect", stock_server, "-groups", group.openssl_name, "-trace"
    ).decode()
    shares = re.findall(r"NamedGroup: .*\((\d+)\)\s+key_exchange: +\(len=(\d+)\)", trace)
    sizes = (group.client_share_bytes, group.server_share_bytes)
    assert shares == [(str(group.code_point), str(size)) for size in sizes]
