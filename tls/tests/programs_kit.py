"""Running lastbyte-server and lastbyte-client on loopback, and peers for them."""

import json
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tls import installed

SANITIZED = Path(__file__).parents[2] / "build/sanitized/lastbyte/native"
PATIENCE_S = 60
PEM = serialization.Encoding.PEM

on_both_builds = pytest.mark.parametrize("build", ["release", "sanitized"])


def program(name, build="release"):
    if build == "sanitized" and not SANITIZED.exists():
        pytest.skip("`make test` builds the sanitized programs")
    return (SANITIZED if build == "sanitized" else installed.PREFIX) / f"bin/lastbyte-{name}"


@dataclass(frozen=True)
class Files:
    root: Path
    chain: Path
    key: Path


def make_files(folder, *, name="localhost", days=(-1, 1), leaf_key=None):
    """A leaf, by default P-256, under a root of its own, which every peer here understands."""

    def certificate(subject, key, extension):
        start, end = (
            datetime.now(UTC) + timedelta(days=each) for each in (days if key is leaf_key else (-9, 9))
        )
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (subject, folder.name))
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), start, end
        )
        return (
            builder.add_extension(extension, critical=True).sign(root_key, hashes.SHA256()).public_bytes(PEM)
        )

    folder.mkdir(exist_ok=True)
    root_key = ec.generate_private_key(ec.SECP256R1())
    leaf_key = leaf_key or ec.generate_private_key(ec.SECP256R1())
    files = Files(folder / "root.pem", folder / "chain.pem", folder / "key.pem")
    files.root.write_bytes(
        certificate(folder.name, root_key, x509.BasicConstraints(ca=True, path_length=None))
    )
    files.chain.write_bytes(certificate("leaf", leaf_key, x509.SubjectAlternativeName([x509.DNSName(name)])))
    files.key.write_bytes(
        leaf_key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return files


class Server:
    """A running lastbyte-server. It must stop cleanly, which under ASan also means with no leak."""

    def __init__(self, files, *options, listen="127.0.0.1:0", build="release", launcher=(), **popen):
        self.files, self.build, self.reports = files, build, []
        command = [
            program("server", build),
            "--listen",
            listen,
            "--cert",
            files.chain,
            "--key",
            files.key,
        ]
        self.process = subprocess.Popen(
            [*launcher, *command, *map(str, options)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, **popen
        )
        greeting = self.process.stdout.readline()
        assert greeting, self.process.stderr.read()
        (self.address,) = json.loads(greeting)["listening"]
        self.port = int(self.address.rpartition(":")[2])
        self._reported = threading.Condition()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            with self._reported:
                self.reports.append(json.loads(line))
                self._reported.notify_all()

    def report(self, port):
        """The report of the connection from a port."""

        def find():
            return next((each for each in self.reports if each["port"] == port), None)

        with self._reported:
            return self._reported.wait_for(find, PATIENCE_S)

    def url(self, size=1000):
        return f"https://localhost:{self.port}/bytes/{size}"

    def fetch(self, *options, size=1000, **run):
        return fetch(self.url(size), self.files.root, *options, build=self.build, **run)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)

    def connect_tls(self):
        context = ssl.create_default_context(cafile=self.files.root)
        return context.wrap_socket(self.connect(), server_hostname="localhost")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.terminate()
            self._reader.join(PATIENCE_S)
            if self._reader.is_alive():
                self.process.kill()
            assert (self.process.wait(), self.process.stderr.read().decode()) == (0, "")


def run(name, *arguments, build="release", **options):
    command = [program(name, build), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False, **options)
    assert "Sanitizer" not in done.stderr
    assert "runtime error" not in done.stderr
    return done


def fetch_all(url, root, *options, **run_options):
    done = run("client", url, "--ca", root, *options, **run_options)
    reports = [json.loads(line) for line in done.stdout.splitlines()]
    assert reports, done.stderr
    assert done.returncode == any(report["status"] != "ok" for report in reports), done.stderr
    return reports


def fetch(url, root, *options, **run_options):
    (report,) = fetch_all(url, root, *options, **run_options)
    return report


@contextmanager
def mock_server(behave, files=None):
    """Gives the port of a server that hands one connection to `behave`; with files, after a TLS request."""

    def serve():
        connection, _ = listener.accept()
        connection.settimeout(PATIENCE_S)
        if files:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(files.chain, files.key)
            connection = context.wrap_socket(connection, server_side=True)
            connection.recv(9999)
        with connection:
            behave(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_S)
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            thread.join()


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def port_of(connection):
    return connection.getsockname()[1]
