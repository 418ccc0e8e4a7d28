"""Chains as people keep them."""

import base64
import os

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, pkcs12
from hypothesis import given, settings
from hypothesis import strategies as st
from prerequisites import ANY_ENGINE
from running import exported, lastbyte
from site_chain import (
    AUTHORITY,
    CHAIN,
    HOSTS,
    ISSUER,
    ISSUER_KEY,
    KEY,
    LEAF,
    LEAF_KEY,
    ROOT,
    ROOT_KEY,
    certificate,
    key_pem,
    spec_in,
)

from lastbyte.experiments.certs import openssl, pem
from lastbyte.experiments.certs.fingerprint import fingerprint
from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.certs.order import read_chain
from lastbyte.schema.errors import InputError

WHOLE = [LEAF, ISSUER, ROOT]
P256_OID = bytes.fromhex("06082a8648ce3d030107")
SHA256_WITH_RSA_OID = bytes.fromhex("06092a864886f70d01010b")


def der(each):
    return each.public_bytes(Encoding.DER)


def block(label, content):
    return b"-----BEGIN %b-----\n%b-----END %b-----\n" % (label, base64.encodebytes(content), label)


def pkcs7(certificates):
    files = {"chain": pem.encode(certificates)}
    return openssl.run("crl2pkcs7", "-nocrl", "-certfile", "chain", "-outform", "der", files=files)


def altered(each, old, new):
    assert old in der(each)
    return block(b"CERTIFICATE", der(each).replace(old, new))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("chain") / "chain"

    def read_content(content):
        path.write_bytes(content)
        return read_chain("like", path)

    return read_content


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([*WHOLE, KEY, b"subject=Caf\xe9\n", b"\n"]), max_size=4).flatmap(
        lambda extra: st.permutations([*WHOLE, *extra])
    ),
    st.sampled_from([b"\n", b"\r\n", b"\r", b"\n    "]),
)
def test_order_duplicates_and_other_content_make_no_difference(read, parts, line_end):
    content = b"".join(part if isinstance(part, bytes) else pem.encode([part]) for part in parts)
    assert read(content.replace(b"\n", line_end)) == WHOLE


@pytest.mark.parametrize("label", [None, b"PKCS7", b"CMS", b"CERTIFICATE"])
def test_pkcs7_is_the_same_chain(tmp_path, label):
    content = pkcs7([ISSUER, LEAF, ISSUER])
    clean = fingerprint(spec_in(tmp_path, like=CHAIN))
    assert fingerprint(spec_in(tmp_path, like=block(label, content) if label else content)) == clean


def test_der_and_trust_settings_are_read(read):
    assert read(der(LEAF)) == [LEAF]
    trusted = openssl.run("x509", "-addtrust", "serverAuth", stdin=pem.encode([ISSUER]))
    assert read(trusted + pem.encode([LEAF])) == [LEAF, ISSUER]


def test_an_issuer_is_found_whatever_the_case_of_its_name(read):
    shouted = certificate("ISSUER", ISSUER_KEY, "Root", ROOT_KEY, AUTHORITY)
    assert read(pem.encode([shouted, LEAF])) == [LEAF, shouted]


OTHER_LEAF = certificate("Shop", LEAF_KEY, "Issuer", ISSUER_KEY, HOSTS)
CROSS_SIGNED = certificate("Root", ROOT_KEY, "Old root", ROOT_KEY, AUTHORITY)
SIGNS_CERTIFICATES = x509.KeyUsage(*[False] * 5, True, True, False, False)
REKEYED = [
    certificate("Web site", LEAF_KEY, "Issuer", ISSUER_KEY, x509.AuthorityKeyIdentifier(b"new", None, None)),
    certificate("Issuer", ROOT_KEY, "Root", ROOT_KEY, AUTHORITY, x509.SubjectKeyIdentifier(b"old")),
]
REFUSED = {
    "2 leaves .*'Shop'": CHAIN + pem.encode([OTHER_LEAF]),
    "'Root', outside the chain .* add its issuer 'Issuer'": pem.encode([LEAF, ROOT]),
    "'Issuer', outside the chain": pem.encode(REKEYED),
    "signed by 'Root' and by 'Old root'": pem.encode([*WHOLE, CROSS_SIGNED]),
    "only certificates of CAs": pem.encode(
        [certificate("Root", ROOT_KEY, "Root", ROOT_KEY, AUTHORITY, SIGNS_CERTIFICATES)]
    ),
    "damaged": pem.encode([LEAF]) + pem.encode([ISSUER])[10:],
    "one certificate in DER": der(LEAF) + der(ISSUER),
    "UTF-8": CHAIN.decode().encode("utf-16"),
    "PKCS#12": pkcs12.serialize_key_and_certificates(None, LEAF_KEY, LEAF, [ISSUER], NoEncryption()),
    "names or extensions": altered(LEAF, b"Web site", b"Web \xffite") + pem.encode([ISSUER]),
    "an unknown curve": altered(LEAF, P256_OID, P256_OID[:-1] + b"\x7f") + pem.encode([ISSUER]),
    "OID 1.2.840.113548": pem.encode([LEAF])
    + altered(ISSUER, SHA256_WITH_RSA_OID, SHA256_WITH_RSA_OID.replace(b"\x0d", b"\x0c")),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_file_that_is_no_single_chain_is_refused_with_its_cause(tmp_path, message):
    with pytest.raises(InputError, match=message):
        issue(spec_in(tmp_path, like=REFUSED[message]))


def test_a_root_with_serial_0_is_mirrored_from_a_pipe_and_printed_without_a_warning(tmp_path):
    root = openssl.run(
        "x509", "-set_serial", "0", "-key", "key", stdin=pem.encode([ROOT]), files={"key": key_pem(ROOT_KEY)}
    )
    root_bytes = len(openssl.run("x509", "-outform", "der", stdin=root))
    total = root_bytes + pem.der_bytes(LEAF, ISSUER)
    done = lastbyte("certs", "--like", "/dev/stdin", "--out", tmp_path, input=(root + CHAIN).decode())
    assert done.stderr.splitlines()[:-1] == [
        f"Mirroring the chain in /dev/stdin, of {total:,} bytes:",
        f"  leaf 'Web site': {pem.der_bytes(LEAF)} bytes, ECDSA-P256, 2 SCTs, signed by 'Issuer'",
        f"  intermediate 'Issuer': {pem.der_bytes(ISSUER)} bytes, ECDSA-P384, signed by 'Root'",
        f"  root 'Root': {root_bytes} bytes, RSA-2048, counted because it is in the file",
        f"  -> chain.pem: {total:,} bytes sent; keys from the leaf up: ECDSA-P256, ECDSA-P384, RSA-2048",
    ]


@pytest.mark.parametrize("command", [["compare", "--samples", 1], ["explain", "--arm", "classical"]])
def test_a_lone_leaf_needs_its_flag_and_its_path_need_not_be_utf_8(tmp_path, command):
    (path := tmp_path / os.fsdecode(b"caf\xe9.der")).write_bytes(der(LEAF))
    command = [*command, "--like", path, "--rtt", "5ms", "--engine", ANY_ENGINE, "--out", tmp_path / "out"]
    assert "--sent-alone" in lastbyte(*command, status=2).stderr
    printed = lastbyte(*command, "--sent-alone").stderr
    assert f"caf\\xe9.der, of {len(der(LEAF))} bytes" in printed
    if "compare" in command:
        assert set(exported(tmp_path / "out")["status"]) == {"ok"}
