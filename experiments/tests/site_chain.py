"""A web site's chain, as a public CA would issue it."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtensionOID

from lastbyte.experiments.certs import pem
from lastbyte.experiments.certs.issue import issue
from lastbyte.schema.arm import Arm

ROOT_KEY = rsa.generate_private_key(65537, 2048)
ISSUER_KEY = ec.generate_private_key(ec.SECP384R1())
LEAF_KEY = ec.generate_private_key(ec.SECP256R1())
AUTHORITY = x509.BasicConstraints(ca=True, path_length=None)
HOSTS = x509.SubjectAlternativeName([x509.DNSName("*.example.org"), x509.DNSName("example.org")])


def certificate(name, key, issuer, issuer_key, *extensions, days=30, **signing):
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
    return builder.sign(issuer_key, hashes.SHA256(), **signing)


def scts_of(leaf):
    return leaf.extensions.get_extension_for_oid(ExtensionOID.PRECERT_SIGNED_CERTIFICATE_TIMESTAMPS).value


def key_pem(key, encryption=None):
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, encryption or serialization.NoEncryption())


SCTS = scts_of(
    x509.load_pem_x509_certificate(issue(Arm.parse({"signature": "P-256", "sct_count": 2})).server.chain_pem)
)
ROOT = certificate("Root", ROOT_KEY, "Root", ROOT_KEY, AUTHORITY)
ISSUER = certificate("Issuer", ISSUER_KEY, "Root", ROOT_KEY, AUTHORITY)
LEAF = certificate("Web site", LEAF_KEY, "Issuer", ISSUER_KEY, HOSTS, SCTS)
CHAIN = pem.encode([LEAF, ISSUER])
KEY = key_pem(LEAF_KEY)


def spec_in(folder, **given):
    """Settings given as bytes are saved as files."""
    for key, value in given.items():
        if isinstance(value, bytes):
            (folder / f"{key}.pem").write_bytes(value)
            given[key] = f"{key}.pem"
    return Arm.parse(given, folder)
