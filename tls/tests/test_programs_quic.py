"""The two programs over QUIC on loopback: with each other, other stacks, and peers that misbehave."""

import asyncio
import base64
import hashlib
import os
import random
import re
import socket
import ssl
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from aioquic.asyncio import QuicConnectionProtocol, connect, serve
from aioquic.h3.connection import H3Connection
from aioquic.h3.events import DataReceived, HeadersReceived
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from prerequisites import system_program
from programs_kit import PATIENCE_S, Server, fetch, fetch_all, make_files, on_both_builds, run

from tls.peers.build import quic_go_peer

HYBRID = "X25519MLKEM768"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("root"))


def last_report(server, count=1):
    deadline = time.monotonic() + PATIENCE_S
    while len(server.reports) < count:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return server.reports[-1]


@on_both_builds
def test_a_returning_client_brings_its_ticket_and_token(files, build):
    options = ["--quic", "--early-data", "--address-validation", "token"]
    with Server(files, *options, "--tickets", 1, build=build) as server:
        first, second = fetch_all(
            server.url(300_000), files.root, *options, "--resume", "--count", 2, build=build
        )
        assert [server.report(each["port"])["address_validation"] for each in (first, second)] == [
            "handshake",
            "token",
        ]
    assert (first["status"], first["resumed"], first["group"]) == ("ok", False, HYBRID)
    assert (second["status"], second["early_data_accepted"], second["body_bytes"]) == ("ok", True, 300_000)


@on_both_builds
def test_failures_are_named(files, build, tmp_path):
    with Server(files, "--quic", "--max-bytes", 10, build=build) as server:
        assert server.fetch("--quic", size=11)["http_status"] == 413
        stranger = fetch(server.url(), make_files(tmp_path / "other").root, "--quic", build=build)
        assert stranger["status"] == "untrusted_certificate"
        assert server.report(stranger["port"])["status"] == "alert"
    assert server.fetch("--quic")["status"] == "refused"
    with Server(files, "--quic", "--client-ca", files.root, build=build) as server:
        assert server.fetch("--quic", "--handshake-only")["status"] == "alert"


def test_an_option_of_the_other_transport_is_refused(files):
    for options, message in [
        (["--initcwnd", 4], "add --quic"),
        (["--quic", "--record-size", 999], "no records"),
    ]:
        done = run("server", "--cert", files.chain, "--key", files.key, *options)
        assert done.returncode == 2
        assert message in done.stderr


class Http3(QuicConnectionProtocol):
    """Answers any request with 5,000 bytes, and collects the body of any response."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.http, self.body, self.done = None, b"", asyncio.Event()

    def quic_event_received(self, event):
        self.http = self.http or H3Connection(self._quic)
        for each in self.http.handle_event(event):
            if isinstance(each, HeadersReceived) and not self._quic.configuration.is_client:
                self.http.send_headers(each.stream_id, [(b":status", b"200")])
                self.http.send_data(each.stream_id, b"y" * 5000, end_stream=True)
            elif isinstance(each, DataReceived):
                self.body += each.data
                if each.stream_ended:
                    self.done.set()


def aioquic_client():
    """It would refuse the tests' leaf, whose name is marked critical."""
    return QuicConfiguration(alpn_protocols=["h3"], verify_mode=ssl.CERT_NONE)


@pytest.mark.parametrize("validation", ["handshake", "retry"])
def test_aioquic_fetches_from_our_server(files, validation):
    async def visit(port):
        async with connect(
            "127.0.0.1", port, configuration=aioquic_client(), create_protocol=Http3
        ) as client:
            fields = {
                b":method": b"GET",
                b":scheme": b"https",
                b":authority": b"localhost",
                b":path": b"/bytes/70000",
            }
            client.http.send_headers(0, list(fields.items()), end_stream=True)
            client.transmit()
            await asyncio.wait_for(client.done.wait(), PATIENCE_S)
            return client.body

    with Server(files, "--quic", "--group", HYBRID, "--address-validation", validation) as server:
        assert asyncio.run(visit(server.port)) == b"x" * 70_000
        report = last_report(server)
    assert (report["status"], report["group"], report["address_validation"]) == ("ok", HYBRID, validation)


def test_our_client_fetches_from_aioquic(files):
    async def host():
        settings = QuicConfiguration(alpn_protocols=["h3"], is_client=False)
        settings.load_cert_chain(files.chain, files.key)
        server = await serve("127.0.0.1", 0, configuration=settings, create_protocol=Http3, retry=True)
        url = f"https://localhost:{server._transport.get_extra_info('sockname')[1]}/bytes/5000"
        try:
            return await asyncio.to_thread(fetch, url, files.root, "--quic", "--group", HYBRID)
        finally:
            server.close()

    report = asyncio.run(host())
    assert (report["status"], report["group"], report["body_bytes"]) == ("ok", HYBRID, 5000)


def test_quic_go_fetches_from_our_server(files):
    with Server(files, "--quic", "--group", HYBRID) as server:
        command = [quic_go_peer(), "fetch", server.url(70_000).replace("localhost", "127.0.0.1"), files.root]
        assert (
            subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE_S).stdout
            == b"x" * 70_000
        )
        assert last_report(server)["group"] == HYBRID


def test_our_client_fetches_from_quic_go(files):
    with subprocess.Popen(
        [quic_go_peer(), "serve", files.chain, files.key], stdout=subprocess.PIPE
    ) as server:
        try:
            url = f"https://localhost:{int(server.stdout.readline())}/bytes/5000"
            report = fetch(url, files.root, "--quic", "--group", HYBRID)
        finally:
            server.terminate()
    assert (report["status"], report["group"], report["body_bytes"]) == ("ok", HYBRID, 5000)


def test_chromium_fetches_from_our_server(files, tmp_path):
    key = x509.load_pem_x509_certificate(files.chain.read_bytes()).public_key()
    digest = hashlib.sha256(
        key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    )
    with Server(files, "--quic") as server:
        command = [
            system_program("chromium"),
            *("--headless", "--disable-gpu", "--no-first-run", "--no-proxy-server", "--disable-sync"),
            *("--disable-background-networking", "--disable-component-update", f"--user-data-dir={tmp_path}"),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--origin-to-force-quic-on=127.0.0.1:{server.port}",
            f"--ignore-certificate-errors-spki-list={base64.b64encode(digest.digest()).decode()}",
            *["--no-sandbox"] * (os.geteuid() == 0),
            *("--dump-dom", f"https://127.0.0.1:{server.port}/bytes/1000"),
        ]
        page = subprocess.run(
            command, capture_output=True, env={"HOME": tmp_path}, timeout=PATIENCE_S, check=True
        )
    assert b">" + b"x" * 1000 + b"<" in page.stdout
    assert HYBRID in [report.get("group") for report in server.reports]


@contextmanager
def sender_to(server):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.connect(("127.0.0.1", server.port))
        sender.settimeout(PATIENCE_S)
        yield sender


def first_flight():
    client = QuicConnection(configuration=aioquic_client())
    client.connect(("127.0.0.1", 1), now=0)
    return [datagram for datagram, _ in client.datagrams_to_send(now=0)]


@on_both_builds
def test_garbage_leaves_the_server_up(files, build):
    chance, initial = random.Random(1), first_flight()[0]
    with Server(files, "--quic", build=build) as server, sender_to(server) as sender:
        for _ in range(1000):
            kept = chance.choice([0, 1, 5, 6, 15, 30, 600])
            sender.send(initial[:kept] + chance.randbytes(chance.choice([0, 1, 20, 1200, 9500])))
        assert server.fetch("--quic")["status"] == "ok"


def test_a_flood_of_initials_is_met_with_retries_in_bounded_memory(files):
    def resident_kib():
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])

    def flood():
        for _ in range(200):
            for datagram in first_flight():
                sender.send(datagram)
        return server.report(server.fetch("--quic")["port"])

    with Server(files, "--quic") as server, sender_to(server) as sender:
        flood()
        before_kib = resident_kib()
        report = flood()
        assert resident_kib() - before_kib < 1000
    assert (report["status"], report["address_validation"]) == ("ok", "retry")


@on_both_builds
def test_a_client_that_vanishes_is_timed_out(files, build):
    with Server(files, "--quic", "--timeout", 1, build=build) as server:
        with sender_to(server) as sender:
            for datagram in first_flight():
                sender.send(datagram)
        assert last_report(server)["status"] == "timeout"
