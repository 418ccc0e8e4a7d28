from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtensionOID
from prerequisites import needs_x86_64
from running import exported, lastbyte, sweep_file

from lastbyte.experiments.certs import openssl, pem
from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.certs.spec import ChainSpec, fingerprint
from lastbyte.experiments.errors import InputError

ROOT_KEY = rsa.generate_private_key(65537, 2048)
ISSUER_KEY = ec.generate_private_key(ec.SECP384R1())
LEAF_KEY = ec.generate_private_key(ec.SECP256R1())
AUTHORITY = x509.BasicConstraints(ca=True, path_length=None)
HOSTS = x509.SubjectAlternativeName([x509.DNSName("*.example.org"), x509.DNSName("example.org")])


def certificate(name, key, issuer, issuer_key, *extensions, days=30):
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string(f"CN={issuer},O=Example Trust Services,C=NL"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name},O=Example Trust Services,C=NL"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime.now(UTC) - timedelta(days=60),
        not_valid_after=datetime.now(UTC) + timedelta(days=days),
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=extension is AUTHORITY)
    return builder.sign(issuer_key, hashes.SHA256())


def scts_of(leaf):
    return leaf.extensions.get_extension_for_oid(ExtensionOID.PRECERT_SIGNED_CERTIFICATE_TIMESTAMPS).value


def key_pem(key, encryption=None):
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, encryption or serialization.NoEncryption())


SCTS = scts_of(
    x509.load_pem_x509_certificate(issue(ChainSpec(signature="P-256", sct_count=2)).server.chain_pem)
)
ROOT = certificate("Root", ROOT_KEY, "Root", ROOT_KEY, AUTHORITY)
ISSUER = certificate("Issuer", ISSUER_KEY, "Root", ROOT_KEY, AUTHORITY)
LEAF = certificate("Web site", LEAF_KEY, "Issuer", ISSUER_KEY, HOSTS, SCTS)
CHAIN = pem.encode([LEAF, ISSUER])
KEY = key_pem(LEAF_KEY)


@pytest.fixture
def spec(tmp_path):
    def with_files(**given):
        for key, value in given.items():
            if isinstance(value, bytes):
                (tmp_path / f"{key}.pem").write_bytes(value)
                given[key] = f"{key}.pem"
        return ChainSpec.model_validate(given, context={"folder": tmp_path})

    return with_files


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
P521_KEY = ec.generate_private_key(ec.SECP521R1())
P521 = pem.encode([certificate("Web site", P521_KEY, "Issuer", ISSUER_KEY, HOSTS)])
LOCKED_KEY = key_pem(LEAF_KEY, serialization.BestAvailableEncryption(b"secret"))
REFUSED = {
    "cannot read .*missing.pem": {"chain_file": "missing.pem"},
    "no PEM certificate": {"like": LEAF.public_bytes(serialization.Encoding.DER)},
    "cut short": {"like": CHAIN[:-100]},
    "damaged": {"like": CHAIN.replace(b"MII", b"MIJ", 1)},
    "over the limit": {"like": CHAIN * 4000},
    "put the leaf first": {"like": pem.encode([ISSUER, LEAF])},
    "is a CA's": {"like": pem.encode([ISSUER, ROOT])},
    "give key_file a": {"chain_file": CHAIN},
    "without a passphrase": {"chain_file": CHAIN, "key_file": LOCKED_KEY},
    "give the leaf's key": {"chain_file": CHAIN, "key_file": key_pem(ISSUER_KEY)},
    "has expired": {"chain_file": EXPIRED + KEY},
    "unable to get local issuer": {"chain_file": CHAIN + KEY, "root_file": P521},
    "secp521r1, which is not supported": {"chain_file": P521 + key_pem(P521_KEY)},
    "secp521r1, which cannot be mirrored": {"like": P521},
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
    assert shape(verified(issue(spec(like=pem.encode(model))).server)) == shape(model)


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


@needs_x86_64
def test_real_handshakes_use_own_and_mirrored_chains(tmp_path):
    by_address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("192.0.2.1"))])
    alone = certificate("Alone", LEAF_KEY, "Alone", LEAF_KEY, by_address, AUTHORITY)
    files = {
        "both.pem": b"\xef\xbb\xbf" + (KEY + CHAIN).replace(b"\n", b"\r\n"),
        "alone.pem": pem.encode([alone]),
        "rooted.pem": pem.encode([LEAF, ISSUER, ROOT]),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    arms = """[arms]
    own = { chain_file = "both.pem" }
    suppressed = { chain_file = "both.pem", suppress_intermediates = true }
    alone = { chain_file = "alone.pem", key_file = "both.pem" }
    mirror = { like = "both.pem" }
    rooted = { like = "rooted.pem" }
    """
    out = tmp_path / "out"
    sweep = sweep_file(tmp_path, arms=arms)
    lastbyte("run", sweep, "--samples", 1, "--engine", "virtual", "--no-report", "--out", out)
    samples = exported(out).set_index("arm")
    assert set(samples["status"]) == {"ok"}
    more = samples["handshake_bytes_down"] - samples["handshake_bytes_down"]["own"]
    # TLS frames a certificate with 5 bytes, and ECDSA's handshake signature varies.
    expected = {"mirror": 0, "suppressed": -pem.der_bytes(ISSUER) - 5, "rooted": pem.der_bytes(ROOT) + 5}
    assert more[list(expected)].to_dict() == pytest.approx(expected, abs=4)
    assert not any(KEY.split(b"\n")[1] in path.read_bytes() for path in out.rglob("*") if path.is_file())
