"""--shortcuts saves work, and must let nothing through that would be refused without it."""

import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding
from programs_kit import PATIENCE_S, PEM, Server, fetch_all, make_files, on_both_builds, run

from tls.peers.certificates import issue


@pytest.fixture
def shortcuts(tmp_path):
    (model := tmp_path / "model").touch()
    return "--shortcuts", "--cpu-model", model, "--verify-time", int(time.time()) + 60


def serve_in_turn(listener, identities):
    for files in identities:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(files.chain, files.key)
        try:
            with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                connection.recv(1)
        except OSError:
            continue


def statuses(identities, root, *options, build):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        listener.settimeout(PATIENCE_S)
        threads.submit(serve_in_turn, listener, identities)
        url, count = f"https://localhost:{listener.getsockname()[1]}", f"--count={len(identities)}"
        reports = fetch_all(url, root, count, "--handshake-only", *options, build=build)
    return [report["status"] for report in reports]


def with_chain(files, path, certificates):
    path.write_bytes(b"".join(each.public_bytes(PEM) for each in certificates))
    return replace(files, chain=path)


def forged(certificate):
    der = certificate.public_bytes(Encoding.DER)
    return x509.load_der_x509_certificate(der[:-1] + bytes([der[-1] ^ 1]))


@on_both_builds
def test_a_changed_chain_is_checked_afresh(tmp_path, shortcuts, build):
    other, misnamed, expired = (
        make_files(tmp_path / name, **options)
        for name, options in {"other": {}, "misnamed": {"name": "a.test"}, "old": {"days": (-2, -1)}}.items()
    )
    folder = issue("ECDSA-P256", tmp_path)
    good = replace(other, root=folder / "root.pem", chain=folder / "chain.pem", key=folder / "key.pem")
    leaf, intermediate = x509.load_pem_x509_certificates(good.chain.read_bytes())
    (roots := tmp_path / "roots").write_bytes(
        b"".join(each.root.read_bytes() for each in (good, other, misnamed, expired))
    )
    changes = [
        (with_chain(good, tmp_path / "1", [forged(leaf), intermediate]), "untrusted_certificate"),
        (with_chain(good, tmp_path / "2", [leaf, forged(intermediate)]), "untrusted_certificate"),
        (with_chain(good, tmp_path / "3", [leaf]), "untrusted_certificate"),
        (make_files(tmp_path / "stranger"), "untrusted_certificate"),
        (misnamed, "wrong_name"),
        (expired, "expired_certificate"),
        (other, "ok"),
    ]
    # Twice each, as a refused chain must not be remembered either.
    turns = [turn for change in changes for turn in [(good, "ok")] * 2 + [change] * 2]
    identities, expected = zip(*turns, strict=True)
    assert statuses(identities, roots, *shortcuts, build=build) == list(expected)


def test_a_chain_that_one_arm_accepts_is_no_better_for_the_next(tmp_path, shortcuts):
    files, stranger = make_files(tmp_path / "files"), make_files(tmp_path / "stranger")
    with Server(files) as server:
        second_arm = "--next", server.url(), "--ca", stranger.root, *shortcuts[:3]
        reports = fetch_all(server.url(), files.root, "--count=2", *shortcuts, *second_arm)
    assert [report["status"] for report in reports] == ["ok", "untrusted_certificate"] * 2


def with_primes_swapped(key):
    old = key.private_numbers()
    iqmp = rsa.rsa_crt_iqmp(old.q, old.p)
    return rsa.RSAPrivateNumbers(
        old.q, old.p, old.d, old.dmq1, old.dmp1, iqmp, old.public_numbers
    ).private_key()


@on_both_builds
def test_another_library_accepts_the_quicker_rsa_signatures(tmp_path, shortcuts, build):
    usual, larger = (rsa.generate_private_key(65537, bits) for bits in (2048, 2056))
    for number, key in enumerate([usual, with_primes_swapped(usual), larger]):
        files = make_files(tmp_path / str(number), leaf_key=key)
        context = ssl.create_default_context(cafile=files.root)
        with Server(files, *shortcuts, build=build) as server:
            for _ in range(30):
                with context.wrap_socket(server.connect(), server_hostname="localhost") as connection:
                    assert connection.version() == "TLSv1.3"


@pytest.mark.parametrize("kept", ["--cpu-model={model}", "--verify-time=1"])
def test_work_that_is_timed_is_never_skipped(tmp_path, kept):
    (model := tmp_path / "model").touch()
    done = run("client", "https://localhost", "--ca", model, "--shortcuts", kept.format(model=model))
    assert (done.returncode, done.stdout) == (2, "")
    assert "add --cpu-model and --verify-time" in done.stderr
