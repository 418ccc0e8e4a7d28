"""Bad key shares, sent as raw hellos to our programs under ASan and to nginx with the provider."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tls import installed
from tls.tests.provider.support import ROOT, TIMEOUT_S, nginx, openssl_client, our_client, our_server

SANITIZED = ROOT / "build/sanitized/lastbyte/native/bin"
ALERT, HANDSHAKE = 21, 22
ILLEGAL_PARAMETER = 47
P = 2**255 - 19
SMALL_ORDER = [
    0,
    1,
    P - 1,
    P,
    P + 1,
    2**255 + 1,
    325606250916557431795983626356110631294008115727848805560023387167927233504,
    39382357235489614581723060781553021112529911719440698176882885853963445705823,
]


def u(number):
    return number.to_bytes(32, "little")


def point(curve):
    key = ec.derive_private_key(7, curve).public_key()
    return key.public_bytes(serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)


# Name: code point, the share's layout, and the sizes of the ML-KEM key and ciphertext.
GROUPS = {
    "X25519": (0x001D, ["x25519"], (0, 0)),
    "X25519MLKEM768": (0x11EC, ["ml_kem", "x25519"], (1184, 1088)),
    "SecP256r1MLKEM768": (0x11EB, ["p256", "ml_kem"], (1184, 1088)),
    "SecP384r1MLKEM1024": (0x11ED, ["p384", "ml_kem"], (1568, 1568)),
    "MLKEM512": (0x0200, ["ml_kem"], (800, 768)),
    "MLKEM768": (0x0201, ["ml_kem"], (1184, 1088)),
    "MLKEM1024": (0x0202, ["ml_kem"], (1568, 1568)),
}


def shares(group, sender):
    """A well-formed share, and a table of bad ones."""
    _, layout, sizes = GROUPS[group]
    size = sizes[sender == "server"]
    good = {
        "x25519": u(9),
        "p256": point(ec.SECP256R1()),
        "p384": point(ec.SECP384R1()),
        "ml_kem": bytes(size),
    }

    def share(**changed):
        return b"".join((good | changed)[part] for part in layout)

    bad = {"truncated": share()[:-1], "over-long": share() + b"\0", "one byte": b"\4"}
    if "x25519" in layout:
        bad |= {f"small order {number:x}": share(x25519=u(number)) for number in SMALL_ORDER}
    if "ml_kem" in layout and sender == "client":
        bad["coefficient not reduced"] = share(ml_kem=b"\x01\x0d" + bytes(size - 2))
    for curve in {"p256", "p384"} & set(layout):
        bad["off the curve"] = share(**{curve: good[curve][:-1] + bytes([good[curve][-1] ^ 1])})
        bad["hybrid point form"] = share(**{curve: bytes([6 + good[curve][-1] % 2]) + good[curve][1:]})
    return share(), bad


def vector(size, content):
    return len(content).to_bytes(size) + content


def hello(kind, middle, extensions):
    encoded = b"".join(number.to_bytes(2) + vector(2, content) for number, content in extensions.items())
    body = b"\3\3" + bytes(32) + middle + vector(2, encoded)
    return bytes([HANDSHAKE, 3, 3]) + vector(2, bytes([kind]) + vector(3, body))


def client_hello(group, share):
    code = GROUPS[group][0].to_bytes(2)
    versions, ed25519, aes_128_gcm = vector(1, b"\3\4"), vector(2, b"\x08\x07"), vector(2, b"\x13\x01")
    extensions = {43: versions, 10: vector(2, code), 13: ed25519, 51: vector(2, code + vector(2, share))}
    return hello(1, vector(1, b"") + aes_128_gcm + vector(1, b"\0"), extensions)


def server_hello(group, share, session_id):
    extensions = {43: b"\3\4", 51: GROUPS[group][0].to_bytes(2) + vector(2, share)}
    return hello(2, vector(1, session_id) + b"\x13\x01\0", extensions)


def read_record(connection):
    with connection.makefile("rb") as stream, suppress(ConnectionResetError):
        if header := stream.read(5):
            return header[0], stream.read(int.from_bytes(header[3:]))
    return None, b""


def server_verdict(port, group, share):
    with socket.create_connection(("127.0.0.1", port), TIMEOUT_S) as connection:
        connection.sendall(client_hello(group, share))
        kind, content = read_record(connection)
    return content[1] if kind == ALERT else {HANDSHAKE: "accepted"}[kind]


def check_server(port, group):
    good, bad = shares(group, "client")
    assert {name: server_verdict(port, group, share) for name, share in bad.items()} == dict.fromkeys(
        bad, ILLEGAL_PARAMETER
    )
    assert server_verdict(port, group, good) == "accepted"


def sanitized(program):
    return SANITIZED / program.name if SANITIZED.exists() else pytest.skip("needs `make test` to build it")


@pytest.mark.parametrize("group", GROUPS)
def test_our_server_refuses_them_and_goes_on(group, certificates):
    folder = certificates("Ed25519")
    with our_server(folder, program=sanitized(installed.SERVER)) as server:
        check_server(server.port, group)
        assert our_client(folder, server.port, "--group", group)["status"] == "ok"
        server.terminate()
        assert server.wait(TIMEOUT_S) == 0  # LeakSanitizer would change this


def test_nginx_refuses_them_and_goes_on(certificates, provider, tmp_path):
    folder = certificates("Ed25519")
    with nginx(folder, tmp_path, provider.env) as port:
        check_server(port, "X25519MLKEM768")
        assert "200 OK" in openssl_client(installed.OPENSSL, folder, port)


def client_verdict(folder, group, share):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(TIMEOUT_S)
        port = listener.getsockname()[1]
        client = pool.submit(our_client, folder, port, "--group", group, program=sanitized(installed.CLIENT))
        with listener.accept()[0] as connection:
            _, greeting = read_record(connection)
            connection.sendall(server_hello(group, share, session_id=greeting[39 : 39 + greeting[38]]))
            connection.shutdown(socket.SHUT_WR)
            kind, content = read_record(connection)
    assert client.result()["status"] != "ok"
    return content[1] if kind == ALERT else "accepted"


@pytest.mark.parametrize("group", GROUPS)
def test_our_client_refuses_them(group, certificates):
    folder = certificates("Ed25519")
    good, bad = shares(group, "server")
    assert {name: client_verdict(folder, group, share) for name, share in bad.items()} == dict.fromkeys(
        bad, ILLEGAL_PARAMETER
    )
    assert client_verdict(folder, group, good) == "accepted"
