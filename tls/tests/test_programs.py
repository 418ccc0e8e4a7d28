"""lastbyte-server and lastbyte-client, as people use them."""

import http.client
import json
import os
import shutil
import ssl
import subprocess
import time
from collections import Counter
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives import serialization
from prerequisites import system_program
from programs_kit import (
    PEM,
    Files,
    Server,
    fetch,
    fetch_all,
    make_files,
    mock_server,
    on_both_builds,
    read_to_end,
    run,
)

from tls import installed
from tls.peers.certificates import issue
from tls.peers.nginx import nginx

GROUPS = [
    "X25519",
    "P-256",
    "P-384",
    "X25519MLKEM768",
    "SecP256r1MLKEM768",
    "SecP384r1MLKEM1024",
    "ML-KEM-512",
    "ML-KEM-768",
    "ML-KEM-1024",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("files"))


@pytest.fixture(scope="module")
def server(files):
    with Server(files) as running:
        yield running


@pytest.mark.parametrize("size", [0, 1, 16340, 16341, 16384, 262144, 5_000_001])
def test_a_fetch_is_reported_alike_by_both_ends(server, size):
    client = server.fetch(size=size)
    assert (client["status"], client["body_bytes"], client["http_status"]) == ("ok", size, 200)
    assert (client["group"], client["signature"]) == ("X25519MLKEM768", "ECDSA-P256")
    assert 0 < client["connect_ms"] < client["handshake_ms"] < client["ttfb_ms"] <= client["ttlb_ms"]
    shared = [
        "status",
        "group",
        "provider",
        "hello_retry",
        "body_bytes",
        "handshake_bytes_up",
        "handshake_bytes_down",
    ]
    report = server.report(client["port"])
    assert [report[name] for name in shared] == [client[name] for name in shared]


@pytest.mark.parametrize("group", GROUPS)
def test_a_group_is_named_in_any_case_and_without_hyphens(server, group):
    assert server.fetch("--group", group.lower().replace("-", ""))["group"] == group


@pytest.mark.parametrize("signature", ["Ed25519", "ML-DSA-44"])
@pytest.mark.parametrize("provider", ["lastbyte", "OpenSSL"])
def test_the_provider_asked_for_does_the_work(tmp_path, provider, signature):
    issue(signature, tmp_path)
    files = Files(tmp_path / "root.pem", tmp_path / "chain.pem", tmp_path / "key.pem")
    trace = tmp_path / "trace"
    trace.touch()
    environment = {"LASTBYTE_PROVIDER_TRACE": str(trace)}
    with Server(files, "--provider", provider, env=environment) as server:
        assert server.fetch("--provider", provider, env=environment)["provider"] == provider.lower()
    expected = {
        "X25519MLKEM768 encapsulate": 1,
        "X25519MLKEM768 decapsulate": 1,
        f"{signature} sign": 1,
        f"{signature} verify": 3,  # two certificates and the handshake
    }
    done = Counter(trace.read_text().upper().splitlines())
    assert {name: done[name.upper()] for name in expected} == (
        expected if provider == "lastbyte" else dict.fromkeys(expected, 0)
    )


def test_a_missing_provider_is_an_error_and_no_fallback(server, tmp_path):
    (tmp_path / "bin").mkdir()
    command = [shutil.copy(installed.CLIENT, tmp_path / "bin"), server.url(), "--ca", server.files.root]
    environment = {
        "LD_LIBRARY_PATH": str(installed.PREFIX / "lib"),
        "OPENSSL_MODULES": str(installed.PROVIDER.parent),
    }
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot load" in done.stderr


def test_the_systems_configuration_and_trust_are_not_read(server, tmp_path):
    configuration = tmp_path / "openssl.cnf"
    configuration.write_text(
        "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\nSignatureAlgorithms = ed25519\n"
    )
    environment = {"OPENSSL_CONF": str(configuration), "SSL_CERT_FILE": str(server.files.root)}
    assert server.fetch(env=environment)["status"] == "ok"
    stranger = make_files(tmp_path)
    assert fetch(server.url(), stranger.root, env=environment)["status"] == "untrusted_certificate"


def test_a_slow_reader_loses_no_report(server):
    command = [installed.CLIENT, server.url(), "--ca", server.files.root, "--count=20", "--timeout=0.5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=4096) as client:
        time.sleep(1.5)  # the deadline's signal finds it blocked on the pipe
        assert len([json.loads(line) for line in client.stdout]) == 20


def test_versions_are_json():
    versions = json.loads(run("client", "--version", env={"LB25519_BACKEND": "portable"}).stdout)
    assert versions["openssl"].startswith("3.5")
    assert versions["liboqs"].startswith("0.")
    assert versions["curve_backend"] == "portable"


def test_the_key_log_is_private_and_has_the_traffic_secrets(server, tmp_path):
    server.fetch("--key-log", tmp_path / "keys")
    assert (tmp_path / "keys").stat().st_mode & 0o777 == 0o600
    assert "SERVER_TRAFFIC_SECRET_0 " in (tmp_path / "keys").read_text()


@on_both_builds
@pytest.mark.parametrize("options", [["--early-data"], ["--handshake-only"], []], ids=str)
def test_later_connections_resume(files, build, options):
    with Server(files, "--tickets", 2, "--early-data", build=build) as server:
        reports = fetch_all(server.url(500_000), files.root, "--count", 3, "--resume", *options, build=build)
    assert [(each["status"], each["resumed"]) for each in reports] == [
        ("ok", False),
        ("ok", True),
        ("ok", True),
    ]
    assert reports[2]["early_data_accepted"] == ("--early-data" in options)


@on_both_builds
def test_a_last_request_in_early_data_still_gets_a_whole_handshake_and_close(files, tmp_path, build):
    (tmp_path / "request").write_bytes(request := b"GET /bytes/5 HTTP/1.0\r\n\r\n")
    with Server(files, "--tickets", 1, "--early-data", build=build) as server:
        command = [installed.OPENSSL, "s_client", "-quiet", "-connect", server.address, "-CAfile", files.root]
        for options, typed in (("-sess_out ticket", request), ("-sess_in ticket -early_data request", b"")):
            output = subprocess.check_output(
                [*command, *options.split()], input=typed, cwd=tmp_path, env={"OPENSSL_CONF": os.devnull}
            )
            assert output.endswith(b"\r\n\r\nxxxxx")
    assert [(each["status"], each["early_data_accepted"]) for each in server.reports] == [
        ("ok", False),
        ("ok", True),
    ]


@on_both_builds
def test_pem_files_as_people_save_them(files, tmp_path, build):
    def untidy(name, *parts):
        text = b"\xef\xbb\xbf" + b"\nBag Attributes\n  friendlyName: x\n\n".join(
            each.read_bytes() for each in parts
        )
        (tmp_path / name).write_bytes(text.replace(b"\n", b"\r\n").rstrip())
        return tmp_path / name

    key_first, key_last = untidy("a", files.key, files.chain), untidy("b", files.chain, files.root, files.key)
    roots = untidy("c", make_files(tmp_path / "other").root, files.key, files.root)
    for both in (key_first, key_last):
        with Server(replace(files, chain=both, key=both, root=roots), build=build) as server:
            assert server.fetch()["status"] == "ok"


def test_the_server_listens_on_loopback_unless_told_otherwise(files):
    assert "default 127.0.0.1:4433" in run("server", "--help").stdout
    for address in ("0", ":0", "localhost:0"):
        with Server(files, listen=address) as server:
            assert server.address.startswith("127.0.0.1:")


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("client", "", "no URL"),
        ("client", "https://localhost:1", "--ca is missing"),
        ("client", "http://localhost:1/ --ca root.pem", "not an https URL"),
        ("client", "https://localhost:99999 --ca root.pem", "no port from 0 to 65535"),
        ("client", "https://localhost:1 --ca absent.pem", "absent.pem: No such file"),
        ("client", "https://localhost:1 --ca key.pem", "holds no certificate"),
        ("client", "https://localhost:1 --ca .", "Is a directory"),
        ("client", "https://localhost:1 --ca root.pem --group Kyber768", "its successor, ML-KEM-768"),
        ("client", "https://localhost:1 --ca root.pem --group X448", "choose from X25519MLKEM768"),
        ("client", "https://localhost:1 --ca root.pem --timeout 5s", "with no unit"),
        ("client", "https://localhost:1 --ca root.pem --early-data", "add --resume"),
        ("client", "https://localhost:1 --ca root.pem --slowdown 0.5", "give 1 or more"),
        ("client", "https://localhost:1 --ca root.pem --schedule root.pem", "line 1"),
        ("client", "https://localhost:1 --ca root.pem --cpu-model root.pem", "line 1"),
        ("client", "https://localhost:1 --ca key.pem --ca root.pem", "--ca is given twice"),
        ("server", "--seed 1 --next --seed 2", "--seed is given twice"),
        ("server", "", "--cert is missing"),
        ("server", "--cert chain.pem", "name the key's file with --key"),
        ("server", "--cert root.pem --key key.pem", "is not that of the first certificate"),
        ("server", "--cert cut.pem --key key.pem", "damaged after 1 whole"),
        ("server", "--cert chain.pem --key locked.pem", "is encrypted"),
        ("server", "--cert chain.pem --key key.pem --record-size 99999", "from 256 to 16384"),
        ("server", "--cert chain.pem --key key.pem --listen localhost", "no port"),
        ("server", "--certificate x", "--help"),
    ],
)
def test_wrong_input_names_its_cause(files, name, arguments, message):
    folder = files.root.parent
    (folder / "cut.pem").write_bytes(files.chain.read_bytes() + files.root.read_bytes()[:200])
    key = serialization.load_pem_private_key(files.key.read_bytes(), None)
    locked = serialization.BestAvailableEncryption(b"secret")
    (folder / "locked.pem").write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, locked))
    done = run(name, *arguments.split(), cwd=folder)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_curl_fetches_twice_over_one_connection(server):
    command = [
        system_program("curl"),
        "-q",
        "-sS",
        "--noproxy",
        "*",
        "--cacert",
        server.files.root,
        "-w",
        " %{num_connects} ",
    ]
    output = subprocess.check_output([*command, server.url(3), server.url(70_000)], text=True)
    assert output.split() == ["xxx", "1", "x" * 70_000, "0"]


def test_head_has_a_length_and_no_body(server):
    context = ssl.create_default_context(cafile=server.files.root)
    connection = http.client.HTTPSConnection("localhost", server.port, context=context)
    for method, body in (("HEAD", b""), ("GET", b"xxxxx")):
        connection.request(method, "/bytes/5?ignored")
        response = connection.getresponse()
        assert (response.getheader("Content-Length"), response.read()) == ("5", body)
    connection.close()


def test_requests_may_come_in_pieces_and_together(server):
    with server.connect_tls() as connection:
        for byte in b"GET /bytes/1 HTTP/1.1\r\n\r":
            connection.send(bytes([byte]))
        connection.send(b"\nGET /bytes/2 HTTP/1.1\nconnection: Close\n\n")
        assert read_to_end(connection) == (
            b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nx"
            b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nxx"
        )


def test_the_client_fetches_from_nginx(files, tmp_path):
    system_program("nginx")
    (tmp_path / "file").write_bytes(os.urandom(300_000))
    with nginx(
        tmp_path, files.chain, files.key, "location /chunked { ssi on; ssi_types *; return 200 abc; }"
    ) as port:
        reports = [
            fetch(f"https://localhost:{port}/{path}", files.root) for path in ("file", "chunked", "absent")
        ]
    assert [(each["status"], each["http_status"]) for each in reports] == [
        ("ok", 200),
        ("ok", 200),
        ("http_error", 404),
    ]
    assert [each["body_bytes"] for each in reports[:2]] == [300_000, 3]


@pytest.mark.parametrize(
    "response",
    [
        b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\ncontent-LENGTH:  5 \r\n\r\nhello",
        b"HTTP/1.1 200 OK\r\nSet-Cookie: " + b"c" * 20_000 + b"\r\nContent-Length: 5\r\n\r\nhello",
        b"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nhe\r\n3\r\nllo\r\n0\r\nX: y\r\n\r\n",
        b"HTTP/1.0 200 OK\n\nhello",
    ],
    ids=["interim", "long field", "chunked", "until close"],
)
def test_the_client_reads_every_framing(files, response):
    def answer(connection):
        connection.sendall(response)
        connection.unwrap()

    with mock_server(answer, files) as port:
        report = fetch(f"https://localhost:{port}/bytes/5", files.root)
    assert (report["status"], report["body_bytes"]) == ("ok", 5)


@on_both_builds
@pytest.mark.parametrize("transport", [[], ["--quic"]])
def test_connections_at_once_share_their_start_and_may_all_resume(files, build, transport):
    with Server(files, "--tickets=1", *transport, build=build) as server:
        options = "--connections=5", "--count=2", "--resume", *transport
        reports = fetch_all(server.url(100_000), files.root, *options, build=build)
    assert [(each["status"], each["body_bytes"]) for each in reports] == [("ok", 100_000)] * 10
    assert [each["resumed"] for each in reports] == [False] * 5 + [True] * 5
    assert len({each["start_ns"] for each in reports}) == 2
    assert len({each["port"] for each in reports[:5]}) == 5
    refused = fetch_all(server.url(), files.root, *options, build=build)
    assert [each["status"] for each in refused] == ["refused"] * 10
