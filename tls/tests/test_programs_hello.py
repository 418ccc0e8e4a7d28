"""The ClientHello as it crosses the wire, beside Chromium's."""

import os
import signal
import socket
import subprocess

import pytest
from prerequisites import system_program
from programs_kit import Server, fetch, fetch_all, make_files, mock_server, on_both_builds, run

KEY_SHARE, ENCRYPTED_CLIENT_HELLO = 0x33, 0xFE0D
HYBRID_SHARES = [(0x11EC, 1216), (0x001D, 32)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("files"))


def entries(data):
    """Of a list whose entries have a type and a length of two bytes each, without the list's length."""
    while data:
        end = 4 + int.from_bytes(data[2:4])
        yield int.from_bytes(data[:2]), data[4:end]
        data = data[end:]


class Hello:
    def __init__(self, connection):
        header = connection.recv(5, socket.MSG_WAITALL)
        record = header + connection.recv(int.from_bytes(header[3:]), socket.MSG_WAITALL)
        at = 5 + 4 + 2 + 32
        for length_bytes in (1, 2, 1):  # the session's id, cipher suites, compression methods
            at += length_bytes + int.from_bytes(record[at : at + length_bytes])
        self.size, self.extensions = len(record), dict(entries(record[at + 2 :]))
        shares = entries(self.extensions[KEY_SHARE][2:])
        self.shares = [(group, len(share)) for group, share in shares if group & 0x0F0F != 0x0A0A]  # GREASE


def our_hello(files, *options, host="localhost"):
    hellos = []
    with mock_server(lambda connection: hellos.append(Hello(connection))) as port:
        fetch(f"https://{host}/", files.root, "--connect", f"127.0.0.1:{port}", *options)
    return hellos[0]


def chromiums_hello(folder):
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        url = f"https://localhost:{listener.getsockname()[1]}/"
        with subprocess.Popen(
            [system_program("chromium"), *flags, f"--user-data-dir={folder}", "--dump-dom", url],
            env={"HOME": str(folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as chromium:
            try:
                with listener.accept()[0] as connection:
                    return Hello(connection)
            finally:
                os.killpg(chromium.pid, signal.SIGKILL)


def test_the_browsers_hello_has_the_size_and_shares_of_chromiums(files, tmp_path):
    theirs, ours = chromiums_hello(tmp_path), our_hello(files, "--client-hello", "browser")
    assert ours.shares == theirs.shares == HYBRID_SHARES
    # Chromium draws the length of this extension for each connection.
    rest = theirs.size - len(theirs.extensions[ENCRYPTED_CLIENT_HELLO])
    assert rest + 186 <= ours.size <= rest + 282


@pytest.mark.parametrize(
    ("options", "size", "shares"),
    [
        ("--group X25519MLKEM768", 1949, HYBRID_SHARES),
        ("--group X25519", 729, HYBRID_SHARES[1:]),
        ("--group P-256", 762, [(0x0017, 65)]),
        ("--group ML-KEM-768", 1917, [(0x0201, 1184), (0x001D, 32)]),
        ("--group P-256 --first-key-share X25519MLKEM768", 1949, HYBRID_SHARES),
        ("--group X25519 --first-key-share X25519MLKEM768", 1913, HYBRID_SHARES[:1]),
    ],
)
def test_a_browsers_hello_differs_by_its_shares_alone(files, options, size, shares):
    for host in ("127.0.0.1", ".".join(["a" * 60] * 4)):
        hello = our_hello(files, "--client-hello", "browser", *options.split(), host=host)
        assert (hello.size, hello.shares) == (size, shares)


def test_the_default_is_lean_and_a_size_only_pads_it(files):
    default, lean, padded = (
        our_hello(files, *each) for each in ([], ["--client-hello=lean"], ["--client-hello=16384"])
    )
    assert default.size == lean.size < 1500
    assert lean.shares == padded.shares == HYBRID_SHARES[:1]
    assert (padded.size, len(padded.extensions)) == (16384, len(lean.extensions) + 1)


@on_both_builds
def test_a_ticket_adds_to_a_browsers_hello_and_not_to_a_size(files, build):
    with Server(files, "--tickets", 1, "--early-data", build=build) as server:
        browser, padded = (
            fetch_all(server.url(), files.root, "--count=2", "--resume", "--early-data", option, build=build)
            for option in ("--client-hello=browser", "--client-hello=2500")
        )
    assert browser[1]["early_data_accepted"] == padded[1]["early_data_accepted"] is True
    assert browser[1]["hello_bytes"] - 1949 == browser[1]["hello_ticket_bytes"] > 100
    assert [each["hello_bytes"] for each in (browser[0], *padded)] == [1949, 2500, 2500]


def test_a_wrong_value_is_refused(files):
    least = our_hello(files).size + 4
    assert our_hello(files, f"--client-hello={least}").size == least
    with Server(files) as server:
        for value, advice in [
            (least - 1, f"at least {least}"),
            *((each, "write lean") for each in ("2KB", "", 16385)),
        ]:
            done = run("client", server.url(), "--ca", files.root, f"--client-hello={value}")
            assert (done.returncode, done.stdout) == (2, "")
            assert advice in done.stderr
