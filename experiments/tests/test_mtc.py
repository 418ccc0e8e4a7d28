"""Merkle Tree Certificates between the two programs, and against synta-mtc."""

import os
import ssl
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest
from cryptography.hazmat import asn1
from prerequisites import system_program
from served import connect

from lastbyte.experiments import native
from lastbyte.experiments.certs import certificate, files, mtc, mtc_format, mtc_log
from lastbyte.experiments.certs.certificate import Level
from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.certs.mtc_format import Certificate, Proof
from lastbyte.schema.arm import Arm
from lastbyte.schema.errors import InputError
from tls.peers.build import mtc_peer

TLS = Path(__file__).parents[2] / "tls"
FRESH = "--landmarks=landmarks.txt"
BOTH_FORMS = ("--landmark-cert=landmark.pem", FRESH)
SIGNERS = mtc_log.cosigners(mtc.COSIGNERS)
NOT_COVERED, NOT_THE_LANDMARK = "a cosignature does not cover", "do not lead to the landmark's hash"


@pytest.fixture
def site(tmp_path):
    files.write(issue(Arm.parse({"plan": "mtc-landmark", "signature": "Ed25519"})), tmp_path)
    return tmp_path


def der_of(path):
    return ssl.PEM_cert_to_DER_cert(path.read_text())


def serve_changed(site, name, change):
    parsed = asn1.decode_der(Certificate, der_of(site / name))
    proof = Proof.decode(parsed.signature.as_bytes())
    proof = change(parsed.fields, proof) or proof
    (site / "chain.pem").write_bytes(mtc_format.as_pem(mtc_format.assemble(parsed.fields, proof.encode())))


def flipped(content):
    return bytes([content[0] ^ 1]) + content[1:]


def change_hash(_, proof):
    return replace(proof, hashes=(*proof.hashes[:-1], flipped(proof.hashes[-1])))


def change_index(fields, _):
    fields.serial ^= 1


def change_name(fields, _):
    der = asn1.encode_der(fields.extensions).replace(b"localhost", b"otherhost")
    fields.extensions = asn1.decode_der(asn1.TLV, der)


def change_date(fields, _):
    der = asn1.encode_der(fields.validity)
    fields.validity = asn1.decode_der(asn1.TLV, der[:-13] + b"49" + der[-11:])


def change_cosignature(_, proof):
    first, (name, signature) = proof.cosignatures
    return replace(proof, cosignatures=(first, (name, flipped(signature))))


def refusal(site, *options, **more):
    report = connect(site, *options, **more)
    assert report["status"] == "untrusted_certificate"
    return report["error"]


def test_the_client_gets_the_form_that_it_can_verify(site):
    ca, log, number, *subtree = (site / "landmarks.txt").read_text().split()
    (site / "old.txt").write_text(f"{ca} {log} {int(number) - 1} 0 1 {'0' * 64}\n")
    (site / "new.txt").write_text(
        f"{ca} {log} {number} {' '.join(subtree)}\r\n\r\n{ca} {log} {int(number) + 1} 0 1 {'0' * 64}"
    )
    forms = {"--seed=1": "standalone", "--landmarks=old.txt": "standalone", FRESH: "landmark"}
    for option, form in (forms | {"--landmarks=new.txt": "landmark"}).items():
        report = connect(site, option, server_options=BOTH_FORMS)
        assert (report["status"], report["certificate_form"]) == ("ok", f"mtc-{form}")


@pytest.mark.parametrize("change", [change_hash, change_index, change_name, change_date])
@pytest.mark.parametrize(("name", "reason"), [("chain.pem", NOT_COVERED), ("landmark.pem", NOT_THE_LANDMARK)])
def test_a_changed_certificate_is_refused(change, name, reason, site):
    serve_changed(site, name, change)
    assert reason in refusal(site, FRESH)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (change_cosignature, NOT_COVERED),
        (lambda _, proof: replace(proof, cosignatures=proof.cosignatures[:1]), "too few cosignatures"),
        (lambda _, proof: replace(proof, cosignatures=proof.cosignatures[1:]), "too few cosignatures"),
        (lambda _, proof: replace(proof, cosignatures=()), "the landmark is unknown"),
        (lambda _, proof: replace(proof, hashes=proof.hashes[1:]), "wrong number of hashes"),
        (lambda _, proof: replace(proof, hashes=proof.hashes * 2), "wrong number of hashes"),
        (lambda _, proof: replace(proof, start=proof.end, end=proof.end + 1), "index is outside"),
        (lambda _, proof: replace(proof, start=proof.start - 1), "not a subtree"),
        (lambda fields, _: setattr(fields, "issuer", mtc_format.name_of("32473.2")), "CA is unknown"),
    ],
)
def test_a_faulty_proof_is_refused_with_the_reason(change, reason, site):
    serve_changed(site, "chain.pem", change)
    assert reason in refusal(site)


def test_an_unknown_cosigner_is_passed_over(site):
    stranger = (mtc_format.binary_id("32473.99"), b"anything")
    serve_changed(
        site, "chain.pem", lambda _, proof: replace(proof, cosignatures=(*proof.cosignatures, stranger))
    )
    assert connect(site)["status"] == "ok"


def test_names_dates_and_purposes_are_checked_as_ever(site):
    assert connect(site, host="elsewhere")["status"] == "wrong_name"
    assert "not valid at this time" in refusal(site, f"--verify-time={int(time.time()) + 400 * 86400}")

    def serve_logged(role, change):
        leaf = Level(role, "localhost", "Ed25519")
        entry = mtc_log.Entry.of(certificate.make(leaf, leaf))
        change(entry.fields)
        (site / "chain.pem").write_bytes(mtc_format.as_pem(entry.certificate(3, SIGNERS)))
        return connect(site)

    long_ago = asn1.decode_der(asn1.TLV, b"\x30\x1e" + b"\x17\x0d200101000000Z" * 2)
    expired = serve_logged("server", lambda fields: setattr(fields, "validity", long_ago))
    assert expired["status"] == "expired_certificate"
    assert "purpose" in serve_logged("client", id)["error"]


def peer(folder, *arguments):
    environment = {"OPENSSL_CONF": os.devnull, "LD_LIBRARY_PATH": native.PREFIX / "lib"}
    for signer in SIGNERS:
        (folder / f"{signer.name}.key").write_bytes(signer.key.private_pem)
        as_certificate = signer.key.public_pem.decode().replace("PUBLIC KEY", "CERTIFICATE")
        (folder / f"{signer.name}.spki").write_bytes(ssl.PEM_cert_to_DER_cert(as_certificate))
    command = [mtc_peer(), *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    ).stderr


@pytest.mark.parametrize("name", ["chain.pem", "landmark.pem"])
def test_an_independent_verifier_accepts_ours(name, tmp_path):
    files.write(issue(Arm.parse({"plan": "mtc-landmark"})), tmp_path)
    trusted = (tmp_path / "landmarks.txt").read_text().split()[-1:] * (name == "landmark.pem")
    (tmp_path / "ours.der").write_bytes(der_of(tmp_path / name))
    assert peer(tmp_path, "verify", "ours.der", *trusted) == ""
    serve_changed(tmp_path, name, change_hash)
    (tmp_path / "ours.der").write_bytes(der_of(tmp_path / "chain.pem"))
    assert "Error" in peer(tmp_path, "verify", "ours.der", *trusted)


@pytest.mark.parametrize("index", [16, 21, 25, 26])
def test_our_client_accepts_an_independent_issuers(index, site):
    (site / "model.der").write_bytes(der_of(site / "chain.pem"))
    assert peer(site, "issue", "model.der", index, native.OPENSSL) == ""
    (site / "chain.pem").write_bytes(mtc_format.as_pem((site / "standalone.der").read_bytes()))
    (site / "landmark.pem").write_bytes(mtc_format.as_pem((site / "landmark.der").read_bytes()))
    for options, form in (((), "mtc-standalone"), ((FRESH,), "mtc-landmark")):
        report = connect(site, *options, server_options=BOTH_FORMS)
        assert (report["status"], report["certificate_form"]) == ("ok", form)


def test_the_bytes_are_the_drafts(tmp_path):
    files.write(issue(Arm.parse({"plan": "mtc-landmark"})), tmp_path)
    beside = []
    for options, name, proof_bytes in (((), "chain.pem", 5257), ((FRESH,), "landmark.pem", 755)):
        der = der_of(tmp_path / name)
        assert len(asn1.decode_der(Certificate, der).signature.as_bytes()) == proof_bytes
        report = connect(tmp_path, "--group=X25519", *options, server_options=BOTH_FORMS)
        assert report["chain_bytes"] == len(der)
        other_fields = len(der) - proof_bytes - 1312
        beside.append(report["handshake_bytes_down"] - (proof_bytes + 1312 + 2420) - other_fields)
    # ServerHello, ChangeCipherSpec, Finished, the headers of messages and records, and trust_anchors.
    assert beside[0] == beside[1] in range(300, 340)


@pytest.mark.parametrize("name", ["chain.pem", "landmark.pem"])
def test_like_mirrors_either_form(name, tmp_path):
    depths = {"standalone_depth": 9, "landmark_depth": 30}
    files.write(issue(Arm.parse({"plan": "mtc-landmark", **depths})), tmp_path)
    (model := tmp_path / "model.der").write_bytes(der := der_of(tmp_path / name))
    for path in (model, tmp_path / name):
        mirror = issue(Arm.parse({"like": path})).server
        assert (mirror.chain_bytes, mirror.signature) == (len(der), "ML-DSA-44")
        assert bool(mirror.landmarks) == (name == "landmark.pem")
    with_chain, typical = (issue(Arm.parse({"plan": "drop-in", **like})) for like in ({"like": model}, {}))
    assert with_chain.server.chain_bytes == pytest.approx(typical.server.chain_bytes, abs=4)
    with pytest.raises(InputError, match="only `like` reads"):
        issue(Arm.parse({"chain_file": model}))


def test_cosigners_of_other_algorithms_are_mirrored(site):
    leaf = Level("server", "localhost", "Ed25519")
    algorithms = ("ECDSA-P256", "Ed25519", "ECDSA-P384")
    der = mtc_log.Entry.of(certificate.make(leaf, leaf)).certificate(5, mtc_log.cosigners(algorithms))
    (site / "model.der").write_bytes(der)
    files.write(mirror := issue(Arm.parse({"like": site / "model.der"})), site / "mirror")
    assert mirror.server.issuer_signatures == algorithms
    report = connect(site / "mirror")
    assert (report["status"], report["chain_bytes"]) == ("ok", len(der))


def test_no_input_breaks_the_parser(site):
    sanitizers = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", "-D_GNU_SOURCE"]
    sources = [TLS / "tests/fuzz_mtc.c", TLS / "programs/mtc_format.c"]
    subprocess.run(
        [system_program("clang"), "-g", *sanitizers, *sources, "-lcrypto", "-o", site / "fuzz"], check=True
    )
    (site / "corpus").mkdir()
    leaf = Level("server", "localhost", "Ed25519", bare=True)
    entry = mtc_log.Entry.of(certificate.make(leaf, leaf))
    for depth in (0, 2):
        (site / f"corpus/{depth}").write_bytes(
            entry.certificate(depth, mtc_log.cosigners(["Ed25519"] * depth))
        )
    command = ["./fuzz", "-seed=1", "-runs=50000", "-timeout=20", "corpus"]
    done = subprocess.run(command, cwd=site, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stderr[-5000:]
    assert "Done 50000 runs" in done.stderr
