"""Each bad peer ends in the right alert or status, and the server goes on serving others.

Bad key shares are among the provider's tests.
"""

import resource
import socket
import ssl
import struct
import time
from contextlib import ExitStack, suppress

import pytest
from programs_kit import Server, fetch, make_files, mock_server, on_both_builds, port_of, read_to_end

pytestmark = on_both_builds

PROTOCOL_VERSION_ALERT = b"\x15\3\3\0\2\2\x46"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("files"))


@pytest.fixture
def server(files, build):
    with Server(files, build=build) as running:
        yield running
        assert running.fetch()["status"] == "ok"


def client_hello(version=ssl.TLSVersion.TLSv1_3):
    context, written = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.maximum_version = version
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), written, server_hostname="localhost").do_handshake()
    return written.read()


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def wait_for_the_end(connection):
    with suppress(OSError):
        read_to_end(connection)


def test_older_tls_and_plain_http_are_refused(server):
    with server.connect() as connection:
        connection.sendall(client_hello(ssl.TLSVersion.TLSv1_2))
        assert read_to_end(connection) == PROTOCOL_VERSION_ALERT
    with server.connect() as connection:
        connection.sendall(b"GET /bytes/1 HTTP/1.1\r\n\r\n")
        assert server.report(port_of(connection))["error"] == "http request"


@pytest.mark.parametrize(
    ("leaf", "status", "alert"),
    [
        ({}, "untrusted_certificate", "unknown CA"),
        ({"days": (-2, -1)}, "expired_certificate", "certificate expired"),
        ({"days": (1, 2)}, "expired_certificate", "bad certificate"),
        ({"name": "elsewhere.test"}, "wrong_name", "bad certificate"),
    ],
)
def test_a_bad_certificate_is_refused(files, tmp_path, build, leaf, status, alert):
    bad = make_files(tmp_path, **leaf)
    with Server(bad, build=build) as server:
        client = fetch(server.url(), bad.root if leaf else files.root, build=build)
        report = server.report(client["port"])
    assert (client["status"], client["ttlb_ms"]) == (status, None)
    assert (report["status"], report["alert_received"]) == ("alert", alert)


def test_an_address_is_checked_as_a_name_is(server):
    report = fetch(f"https://127.0.0.1:{server.port}/bytes/1", server.files.root, build=server.build)
    assert report["status"] == "wrong_name"


@pytest.mark.parametrize("request_options", [[], ["--handshake-only"]], ids=str)
def test_a_client_certificate_is_verified(files, tmp_path, build, request_options):
    stranger = make_files(tmp_path)
    with Server(files, "--client-ca", files.root, build=build) as server:
        good, bad = (
            server.fetch("--cert", each.chain, "--key", each.key, *request_options)
            for each in (files, stranger)
        )
        assert (good["status"], bad["status"], bad["alert_received"]) == ("ok", "alert", "unknown CA")
        assert server.report(bad["port"])["status"] == "untrusted_certificate"
        assert server.report(server.fetch(*request_options)["port"])["status"] == "tls_error"


HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n"


@pytest.mark.parametrize(
    ("response", "ending", "status"),
    [
        (HEAD + bytes(99_999), "close_notify", "short_body"),
        (HEAD + bytes(99_999), "close", "short_body"),
        (b"HTTP/1.1 200 OK\r\n\r\n" + bytes(100_000), "close", "short_body"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nxx", "wait", "wrong_length"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nxxx", "wait", "bad_http"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n", "wait", "bad_http"),
        (b"HTTP/1.1 200 OK\r\n" + b"A: b\r\n" * 11_000, "wait", "bad_http"),
        (b"", "close", "closed"),
        (HEAD + bytes(20_000), "reset", "reset"),
        (HEAD + bytes(20_000), "wait", "timeout"),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else value,
)
def test_a_bad_response_has_its_status(files, build, response, ending, status):
    def answer(connection):
        endings = {
            "close_notify": type(connection).unwrap,
            "close": id,
            "reset": reset,
            "wait": wait_for_the_end,
        }
        with suppress(OSError):
            connection.sendall(response)
            endings[ending](connection)

    with mock_server(answer, files) as port:
        timeout_s = 0.5 if status == "timeout" else 50
        report = fetch(
            f"https://localhost:{port}/bytes/100000", files.root, "--timeout", timeout_s, build=build
        )
    assert (report["status"], report["ttlb_ms"]) == (status, None)


def test_a_server_that_stalls_resets_or_is_absent(files, build):
    def status_of(port, timeout_s=50):
        return fetch(f"https://127.0.0.1:{port}", files.root, "--timeout", timeout_s, build=build)["status"]

    with mock_server(wait_for_the_end) as port:
        assert status_of(port, 0.3) == "timeout"
    with mock_server(lambda connection: (connection.recv(1), reset(connection))) as port:
        assert status_of(port) == "reset"
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        assert status_of(port_of(unlistening)) == "refused"


def test_a_bad_request_gets_its_status(server):
    def answer_to(request):
        with server.connect_tls() as connection:
            connection.sendall(request)
            return int(read_to_end(connection).split()[1])

    requests = {
        b"GET /bytes/1073741825 HTTP/1.1\r\n\r\n": 413,
        b"GET /bytes/" + b"9" * 99 + b" HTTP/1.1\r\n\r\n": 413,
        b"GET /bytes/-1 HTTP/1.1\r\n\r\n": 404,
        b"GET /key.pem HTTP/1.1\r\n\r\n": 404,
        b"POST /bytes/1 HTTP/1.1\r\nContent-Length: 99999\r\n\r\n" + bytes(99_999): 405,
        b"GET /bytes/1 HTTP/1.1\r\nContent-Length: 1\r\n\r\nx": 400,
        b"GET /bytes/1\r\n": 400,
        b"GET /bytes/1 HTTP/1.1\r\nCookie: " + b"c" * 8192: 431,
    }
    assert [answer_to(request) for request in requests] == list(requests.values())


def test_a_client_that_resets_or_leaves(server):
    def status_after(connection, data, ending):
        port = port_of(connection)
        connection.sendall(data)
        ending(connection)
        return server.report(port)["status"]

    whole = client_hello()
    assert status_after(server.connect(), whole[:20], socket.socket.close) == "closed"
    assert status_after(server.connect(), whole, lambda each: (each.recv(1), reset(each))) == "reset"
    assert status_after(server.connect_tls(), b"GET /by", lambda each: each.close()) == "closed"
    download = b"GET /bytes/1000000000 HTTP/1.1\r\n\r\n"
    assert status_after(server.connect_tls(), download, lambda each: (each.recv(1), reset(each))) == "reset"


def test_stalled_clients_are_dropped(files, build):
    with Server(files, "--timeout", 2, build=build) as server, ExitStack() as stack:
        silent, trickling = (stack.enter_context(server.connect()) for _ in range(2))
        not_reading = stack.enter_context(server.connect_tls())
        not_reading.sendall(b"GET /bytes/1000000000 HTTP/1.1\r\n\r\n")
        ports = [port_of(each) for each in (silent, trickling, not_reading)]
        with pytest.raises(ConnectionError):  # noqa: PT012
            for byte in client_hello()[:-1]:
                trickling.send(bytes([byte]))
                time.sleep(0.1)
        assert [server.report(port)["status"] for port in ports] == ["timeout"] * 3


def test_a_thousand_idle_connections_are_held_while_serving(files, build):
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    usual_limit = ["prlimit", "--nofile=1024:"]
    with Server(files, "--timeout", 600, build=build, launcher=usual_limit) as server, ExitStack() as stack:
        idle = [stack.enter_context(server.connect_tls()) for _ in range(100)]
        for _ in range(1000):
            stack.enter_context(server.connect())
        client = server.fetch(size=1_000_000)
        assert client["status"] == "ok"
        assert server.reports == [server.report(client["port"])]
        idle[0].sendall(b"GET /bytes/1 HTTP/1.0\r\n\r\n")
        assert read_to_end(idle[0]).endswith(b"\r\n\r\nx")


@pytest.mark.parametrize(
    ("options", "launcher"),
    [(["--max-connections", 10], []), ([], ["prlimit", "--nofile=20"])],
    ids=["cap", "files"],
)
def test_a_full_server_drops_its_stalest_connection(files, build, options, launcher):
    with Server(files, *options, build=build, launcher=launcher) as server, ExitStack() as stack:
        ports = [port_of(stack.enter_context(server.connect())) for _ in range(30)]
        assert server.fetch()["status"] == "ok"
        assert server.report(ports[0])["status"] == "interrupted"
        assert ports[-1] not in [report["port"] for report in server.reports]
