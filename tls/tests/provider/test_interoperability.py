"""Our client and server, on our provider, with other TLS stacks."""

import base64
import hashlib
import json
import os

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from prerequisites import system_program

from tls import installed
from tls.peers.build import go_peer, rustls_peer
from tls.tests.provider.support import (
    GROUPS,
    openssl_client,
    openssl_server,
    our_client,
    our_server,
    run,
    started,
)

HYBRIDS = ["X25519MLKEM768", "SecP256r1MLKEM768", "SecP384r1MLKEM1024"]
CLASSICAL_SIGNATURES = ["RSA-2048", "ECDSA-P256"]
ML_DSA = ["ML-DSA-44", "ML-DSA-65", "ML-DSA-87"]


def cases(groups, signatures):
    return [(group, "Ed25519") for group in groups] + [("X25519MLKEM768", each) for each in signatures]


PEER_CASES = [
    *((go_peer, *case) for case in cases(["X25519", *HYBRIDS], CLASSICAL_SIGNATURES)),
    *(
        (rustls_peer, *case)
        for case in cases(["X25519", *HYBRIDS, "MLKEM768", "MLKEM1024"], CLASSICAL_SIGNATURES + ML_DSA)
    ),
]
OPENSSL_CASES = cases(GROUPS, CLASSICAL_SIGNATURES + ML_DSA)


def assert_we_served(server, provider, group, signature):
    report = json.loads(server.stdout.readline())
    assert (report["status"], report["group"]) == ("ok", GROUPS[group])
    done = provider.operations()
    assert done["X25519 derive" if group == "X25519" else f"{GROUPS[group]} encapsulate"] >= 1
    assert done["TLS13-KDF extract"] >= 3
    assert signature in CLASSICAL_SIGNATURES or done[f"{signature.upper()} sign"] >= 1


def assert_we_fetched(report, provider, group, signature):
    assert (report["status"], report["group"]) == ("ok", GROUPS[group])
    done = provider.operations()
    assert done["X25519 derive" if group == "X25519" else f"{GROUPS[group]} decapsulate"] == 1
    # The intermediate, the leaf and the handshake.
    assert signature in CLASSICAL_SIGNATURES or done[f"{signature.upper()} verify"] == 3


@pytest.mark.parametrize(("peer", "group", "signature"), PEER_CASES)
def test_peer_fetches_from_our_server(peer, group, signature, certificates, provider):
    folder = certificates(signature)
    with our_server(folder, env=provider.env) as server:
        response = run(peer(), "client", folder, group, server.port, errors="replace").stdout
        assert response.startswith("HTTP/1.1 200")
        assert_we_served(server, provider, group, signature)


@pytest.mark.parametrize(("peer", "group", "signature"), PEER_CASES)
def test_our_client_fetches_from_peer(peer, group, signature, certificates, provider):
    folder = certificates(signature)
    with started(peer(), "server", folder, group) as server:
        report = our_client(folder, int(server.stdout.readline()), "--group", group, env=provider.env)
    assert_we_fetched(report, provider, group, signature)


@pytest.mark.parametrize(("group", "signature"), OPENSSL_CASES)
def test_stock_openssl_fetches_from_our_server(group, signature, certificates, provider):
    folder = certificates(signature)
    with our_server(folder, env=provider.env) as server:
        assert "HTTP/1.1 200" in openssl_client(installed.OPENSSL, folder, server.port, "-groups", group)
        assert_we_served(server, provider, group, signature)


@pytest.mark.parametrize(("group", "signature"), OPENSSL_CASES)
def test_our_client_fetches_from_stock_openssl(group, signature, certificates, provider, tmp_path):
    folder = certificates(signature)
    (tmp_path / "bytes").mkdir()
    (tmp_path / "bytes/1000").write_bytes(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n" + b"x" * 1000)
    with openssl_server(installed.OPENSSL, folder, "-groups", group, "-HTTP", cwd=tmp_path) as port:
        report = our_client(folder, port, "--group", group, env=provider.env)
    assert_we_fetched(report, provider, group, signature)


@pytest.mark.parametrize("group", GROUPS)
def test_the_provider_changes_no_size_on_the_wire(group, certificates):
    folder = certificates("ML-DSA-44")
    sizes = set()
    for name in ("lastbyte", "openssl"):
        with our_server(folder, "--provider", name) as server:
            report = our_client(folder, server.port, "--provider", name, "--group", group)
        sizes.add((report["handshake_bytes_up"], report["handshake_bytes_down"]))
    assert len(sizes) == 1


def test_chromium_fetches_from_our_server_with_the_hybrid(certificates, provider, tmp_path):
    chromium = system_program("chromium")
    folder = certificates("ECDSA-P256")  # it refuses Ed25519
    leaf = x509.load_pem_x509_certificate((folder / "chain.pem").read_bytes())
    key = leaf.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    with our_server(folder, env=provider.env) as server:
        flags = [
            *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
            *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={tmp_path / 'profile'}",
            f"--ignore-certificate-errors-spki-list={base64.b64encode(hashlib.sha256(key).digest()).decode()}",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
        ]
        page = run(
            chromium,
            *flags,
            "--dump-dom",
            f"https://127.0.0.1:{server.port}/bytes/1000",
            env={"HOME": str(tmp_path)},
            errors="replace",
        )
        server.terminate()
        reports = [json.loads(line) for line in server.stdout]
    assert f">{'x' * 1000}<" in page.stdout
    assert any(report["status"] == "ok" and report["group"] == "X25519MLKEM768" for report in reports)
    assert provider.operations()["X25519MLKEM768 encapsulate"] >= 1
