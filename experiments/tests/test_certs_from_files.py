from functools import partial
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding
from prerequisites import needs_x86_64
from running import exported, lastbyte, sweep_file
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
    SCTS,
    certificate,
    key_pem,
    scts_of,
    spec_in,
)

from lastbyte.experiments.certs import openssl, pem
from lastbyte.experiments.certs.fingerprint import fingerprint
from lastbyte.experiments.certs.issue import issue
from lastbyte.schema.arm import Arm
from lastbyte.schema.errors import InputError


@pytest.fixture
def spec(tmp_path):
    return partial(spec_in, tmp_path)


def verified(identity):
    files = {"root": identity.trusted_pem, "chain": identity.chain_pem}
    openssl.run(
        *("verify", "-purpose", "sslserver", "-verify_hostname", "localhost"),
        *("-trusted", "root", "-untrusted", "chain", "chain"),
        files=files,
    )
    return x509.load_pem_x509_certificates(identity.chain_pem)


def shape(chain):
    return [(pem.key_algorithm(each), pem.issuer_algorithm(each), pem.der_bytes(each)) for each in chain]


def test_an_own_chain_is_sent_as_it_is_and_needs_no_root(spec, tmp_path):
    credentials = issue(spec(chain_file=CHAIN, key_file=KEY))
    assert credentials.server_name == "www.example.org"
    assert credentials.server.chain_pem == CHAIN
    assert credentials.server.key == tmp_path / "key_file.pem"
    assert credentials.server.trusted_pem == pem.encode([ISSUER])
    assert credentials.server.signature == "ECDSA-P256"
    assert credentials.server.chain_bytes == pem.der_bytes(LEAF, ISSUER)


def test_own_intermediates_can_be_suppressed(spec):
    server = issue(
        spec(chain_file=CHAIN + KEY, root_file=pem.encode([ROOT]), suppress_intermediates=True)
    ).server
    assert (server.chain_pem, server.trusted_pem) == (pem.encode([LEAF]), pem.encode([ISSUER, ROOT]))


@pytest.mark.parametrize(
    "saved",
    [
        KEY + CHAIN,
        (CHAIN + KEY).replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + KEY + CHAIN,
        b"\xef\xbb\xbf" + CHAIN + KEY,
        (CHAIN + KEY).replace(b"-----BEGIN", b"\nsubject=Caf\xe9\n  Bag Attributes\n-----BEGIN"),
        (KEY + CHAIN).replace(b"\n", b" \n").rstrip(),
    ],
    ids=["key first", "crlf", "mark and key", "mark and chain", "text between", "trailing spaces"],
)
def test_layout_does_not_matter_and_no_key_is_copied(spec, saved):
    clean = spec(chain_file=CHAIN + KEY)
    expected = issue(clean), fingerprint(clean)
    assert (issue(spec(chain_file=saved)), fingerprint(spec(chain_file=saved))) == expected
    assert "PRIVATE" not in repr(expected)
    assert issue(spec(like=saved)).server.chain_bytes == pem.der_bytes(LEAF, ISSUER)


def test_the_fingerprint_notices_a_renewal(spec):
    renewed = certificate("Web site", LEAF_KEY, "Issuer", ISSUER_KEY, HOSTS, SCTS)
    assert fingerprint(spec(like=CHAIN)) != fingerprint(spec(like=pem.encode([renewed, ISSUER])))
    assert fingerprint(spec()) is None


EXPIRED = pem.encode([certificate("Web site", LEAF_KEY, "Issuer", ISSUER_KEY, HOSTS, days=-1), ISSUER])
ALONE = pem.encode([LEAF])
KOBLITZ_KEY = ec.generate_private_key(ec.SECP256K1())
KOBLITZ = pem.encode([certificate("Web site", KOBLITZ_KEY, "Issuer", ISSUER_KEY, HOSTS), ISSUER])
LOCKED_KEY = key_pem(LEAF_KEY, serialization.BestAvailableEncryption(b"secret"))
REFUSED = {
    "cannot read .*missing.pem": {"chain_file": "missing.pem"},
    "no certificate": {"like": KEY},
    "cut short": {"like": CHAIN[:-100]},
    "damaged": {"like": CHAIN.replace(b"MII", b"MIJ", 1)},
    "over the limit": {"like": CHAIN * 4000},
    "only certificates of CAs": {"like": pem.encode([ISSUER, ROOT])},
    "like: .* without its issuer 'Issuer'": {"like": ALONE},
    "chain_file: .* without its issuer": {"chain_file": ALONE + KEY},
    "a leaf without its issuer": {"chain_file": ALONE + KEY, "root_file": pem.encode([ISSUER, ROOT])},
    "remove sent_alone": {"like": CHAIN, "sent_alone": True},
    "give key_file a": {"chain_file": CHAIN},
    "without a passphrase": {"chain_file": CHAIN, "key_file": LOCKED_KEY},
    "give the leaf's key": {"chain_file": CHAIN, "key_file": key_pem(ISSUER_KEY)},
    "has expired": {"chain_file": EXPIRED + KEY},
    "unable to get local issuer": {
        "chain_file": CHAIN + KEY,
        "root_file": EXPIRED[: -len(pem.encode([ISSUER]))],
    },
    "secp256k1, which is not supported": {"chain_file": KOBLITZ + key_pem(KOBLITZ_KEY)},
    "secp256k1, which cannot be mirrored": {"like": KOBLITZ},
    "has no SCTs": {"like": EXPIRED, "sct_signature": "ML-DSA-44"},
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(spec, message):
    with pytest.raises(InputError, match=message):
        issue(spec(**REFUSED[message]))


@pytest.mark.parametrize(
    "model",
    [
        [LEAF, ISSUER],
        [LEAF],
        [LEAF, ISSUER, ROOT],
        [certificate("Alone", LEAF_KEY, "Alone", LEAF_KEY, HOSTS, AUTHORITY)],
        x509.load_pem_x509_certificates(EXPIRED),
    ],
    ids=["full chain", "leaf", "with its root", "self-signed", "expired"],
)
def test_a_mirror_has_the_same_algorithms_and_sizes(spec, model):
    mirror = issue(spec(like=pem.encode(model), sent_alone=model == [LEAF]))
    assert shape(verified(mirror.server)) == shape(model)


@pytest.mark.parametrize("name", ["ECDSA-P521", "RSA-PSS-2048"])
def test_p521_and_pss_keys_are_mirrored_at_every_level(spec, name):
    model = issue(Arm.parse({"signature": name})).server
    mirror = issue(spec(like=model.chain_pem + model.trusted_pem)).server
    assert shape(verified(mirror)) == shape(
        x509.load_pem_x509_certificates(model.chain_pem + model.trusted_pem)
    )
    assert [mirror.signature, *mirror.issuer_signatures] == [name] * 3


def test_pss_parameters_go_with_the_signature_that_they_describe(spec):
    pss = padding.PSS(padding.MGF1(hashes.SHA256()), 32)
    issuer = certificate("Issuer", ISSUER_KEY, "Root", ROOT_KEY, AUTHORITY, rsa_padding=pss)
    model = pem.encode([LEAF, issuer])
    mirrored = verified(issue(spec(like=model)).server)[1]
    assert pem.signed_with_pss(mirrored)
    assert pem.der_bytes(mirrored) == pem.der_bytes(issuer)
    with_pss, without = (issue(spec(like=each, signature="Ed25519")).server for each in (model, CHAIN))
    assert with_pss.chain_bytes == pytest.approx(without.chain_bytes, abs=2)  # serial numbers vary


@pytest.mark.parametrize("model", [CHAIN, CHAIN + pem.encode([ROOT])], ids=["no root", "root"])
@pytest.mark.parametrize(
    ("given", "keys"),
    [
        ({"intermediate_signature": "ML-DSA-65"}, ["ECDSA-P256", "ML-DSA-65", "RSA-2048"]),
        ({"intermediate_signature": ["ML-DSA-65"]}, ["ECDSA-P256", "ML-DSA-65", "RSA-2048"]),
        (
            {"intermediate_signature": "ML-DSA-65", "signature": "Ed25519"},
            ["Ed25519", "ML-DSA-65", "Ed25519"],
        ),
        ({"root_signature": "ML-DSA-65", "signature": "Ed25519"}, ["Ed25519", "Ed25519", "ML-DSA-65"]),
        ({"sct_signature": "ML-DSA-65"}, ["ECDSA-P256", "ECDSA-P384", "RSA-2048"]),
    ],
)
def test_a_setting_replaces_only_its_own_part_of_a_mirror(spec, model, given, keys):
    mirror = issue(spec(like=model, **given)).server
    made = [*verified(mirror)[:2], x509.load_pem_x509_certificate(mirror.trusted_pem)]
    assert list(map(pem.key_algorithm, made)) == keys


def test_an_own_leaf_goes_alone_if_the_user_says_so_or_its_root_signed_it(spec):
    assert issue(spec(chain_file=ALONE + KEY, sent_alone=True)).server.chain_pem == ALONE
    direct = pem.encode([certificate("Web site", LEAF_KEY, "Root", ROOT_KEY, HOSTS)])
    assert issue(spec(chain_file=direct + KEY, root_file=pem.encode([ROOT]))).server.chain_pem == direct


def test_a_post_quantum_mirror_grows_by_its_keys_and_signatures(spec):
    leaf, issuer = verified(issue(spec(like=CHAIN, signature="ML-DSA-44")).server)
    assert [level[:2] for level in shape([leaf, issuer])] == [("ML-DSA-44", "ML-DSA-44")] * 2
    assert [len(sct.signature) for sct in scts_of(leaf)] == [2420, 2420]
    # The rest is algorithm identifiers and DER's lengths.
    leaf_growth = (1312 - 65) + (2420 - 103) + 2 * (2420 - 71)
    assert pem.der_bytes(leaf) - pem.der_bytes(LEAF) == pytest.approx(leaf_growth, abs=12)
    assert pem.der_bytes(issuer) - pem.der_bytes(ISSUER) == pytest.approx((1312 - 97) + (2420 - 256), abs=12)


def test_a_mirror_can_change_its_root_alone(spec):
    chain = verified(issue(spec(like=CHAIN, root_signature="SLH-DSA-128f")).server)
    assert shape(chain)[0] == shape([LEAF])[0]
    assert shape(chain)[1][:2] == ("ECDSA-P384", "SLH-DSA-SHA2-128f")
    assert pem.der_bytes(chain[1]) - pem.der_bytes(ISSUER) == pytest.approx(17088 - 256, abs=12)


@needs_x86_64
def test_real_handshakes_use_own_and_mirrored_chains(tmp_path):
    by_address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("192.0.2.1"))])
    alone = certificate("Alone", LEAF_KEY, "Alone", LEAF_KEY, by_address, AUTHORITY)
    files = {
        "both.pem": b"\xef\xbb\xbf" + (KEY + CHAIN).replace(b"\n", b"\r\n"),
        "alone.pem": pem.encode([alone]),
        "rooted.pem": pem.encode([LEAF, ISSUER, ROOT]),
    }
    for name in ("P-521", "RSA-PSS-2048", "ML-DSA-44"):
        made = issue(Arm.parse({"signature": name})).server
        files[f"{name}.p7b"] = openssl.run(
            "crl2pkcs7", "-nocrl", "-certfile", "chain", "-outform", "der", files={"chain": made.chain_pem}
        )
        files[f"{name}.key"] = openssl.run("pkey", "-outform", "der", stdin=made.key)
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    arms = """[arms]
    own = { chain_file = "both.pem" }
    suppressed = { chain_file = "both.pem", suppress_intermediates = true }
    alone = { chain_file = "alone.pem", key_file = "both.pem" }
    p521 = { chain_file = "P-521.p7b", key_file = "P-521.key" }
    pss = { chain_file = "RSA-PSS-2048.p7b", key_file = "RSA-PSS-2048.key" }
    mldsa = { chain_file = "ML-DSA-44.p7b", key_file = "ML-DSA-44.key" }
    mirror = { like = "both.pem" }
    rooted = { like = "rooted.pem" }
    """
    out = tmp_path / "out"
    sweep = sweep_file(tmp_path, arms=arms)
    done = lastbyte("run", sweep, "--samples", 1, "--engine", "virtual", "--no-report", "--out", out)
    assert f"Using the chain in {tmp_path}/both.pem" in done.stderr
    assert f"Mirroring the chain in {tmp_path}/rooted.pem" in done.stderr
    samples = exported(out).set_index("arm")
    assert set(samples["status"]) == {"ok"}
    more = samples["handshake_bytes_down"] - samples["handshake_bytes_down"]["own"]
    # TLS frames a certificate with 5 bytes, and ECDSA's handshake signature varies.
    expected = {"mirror": 0, "suppressed": -pem.der_bytes(ISSUER) - 5, "rooted": pem.der_bytes(ROOT) + 5}
    assert more[list(expected)].to_dict() == pytest.approx(expected, abs=4)
    assert not any(KEY.split(b"\n")[1] in path.read_bytes() for path in out.rglob("*") if path.is_file())
