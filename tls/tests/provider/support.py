"""Running programs with and without the provider, on loopback."""

import json
import os
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from prerequisites import system_program

from tls import installed
from tls.installed import STOCK, WITH_PROVIDER
from tls.peers.nginx import nginx as start_nginx

ROOT = Path(__file__).parents[3]
TIMEOUT_S = 30
# A group's name in TLS, and in the provider's trace.
GROUPS = {
    "X25519": "X25519",
    "X25519MLKEM768": "X25519MLKEM768",
    "SecP256r1MLKEM768": "SecP256r1MLKEM768",
    "SecP384r1MLKEM1024": "SecP384r1MLKEM1024",
    "MLKEM512": "ML-KEM-512",
    "MLKEM768": "ML-KEM-768",
    "MLKEM1024": "ML-KEM-1024",
}


@dataclass
class Provider:
    """The environment that loads the provider, and what it has done in processes that had it."""

    trace: Path

    @property
    def env(self):
        return WITH_PROVIDER | {"LASTBYTE_PROVIDER_TRACE": str(self.trace)}

    def operations(self):
        return Counter(self.trace.read_text().splitlines())


def run(*command, env=STOCK, check=True, **options):
    options.setdefault("input", "")
    options.setdefault("timeout", TIMEOUT_S)
    result = subprocess.run(
        [str(word) for word in command],
        env=os.environ | env,
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


@contextmanager
def started(*command, env=STOCK, **options):
    with subprocess.Popen(
        [str(word) for word in command], env=os.environ | env, stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def key_flags(folder, dashes="--"):
    return [f"{dashes}cert", folder / "chain.pem", f"{dashes}key", folder / "key.pem"]


@contextmanager
def our_server(folder, *flags, env=STOCK, program=installed.SERVER):
    with started(program, "--listen", "127.0.0.1:0", *key_flags(folder), *flags, env=env) as server:
        (address,) = json.loads(server.stdout.readline())["listening"]
        server.port = int(address.rpartition(":")[2])
        yield server


def our_client(folder, port, *flags, env=STOCK, program=installed.CLIENT):
    url = f"https://localhost:{port}/bytes/1000"
    result = run(
        program,
        url,
        "--ca",
        folder / "root.pem",
        "--connect",
        f"127.0.0.1:{port}",
        *flags,
        env=env,
        check=False,
    )
    assert result.returncode in (0, 1), result.stderr
    assert "Sanitizer" not in result.stderr
    return json.loads(result.stdout)


@contextmanager
def openssl_server(openssl, folder, *flags, env=STOCK, cwd=None):
    chain = ["-cert_chain", folder / "chain.pem"]
    command = [openssl, "s_server", "-accept", "127.0.0.1:0", *key_flags(folder, "-"), *chain, *flags]
    with started(*command, env=env, cwd=cwd, stdin=subprocess.PIPE) as server:
        yield int(next(line for line in server.stdout if line.startswith("ACCEPT")).rpartition(":")[2])


def openssl_client(openssl, folder, port, *flags, env=STOCK, path="/bytes/1000"):
    verify = ["-CAfile", folder / "root.pem", "-verify_hostname", "localhost", "-verify_return_error"]
    request = f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n"
    command = [openssl, "s_client", "-connect", f"127.0.0.1:{port}", "-ign_eof", *verify, *flags]
    return run(*command, env=env, input=request, errors="replace").stdout


def nginx(folder, home, env):
    """The system's nginx, with a forked worker. It answers with the protocol and the group."""
    system_program("nginx")
    answer = 'return 200 "$ssl_protocol $ssl_curve";'
    return start_nginx(home, folder / "chain.pem", folder / "key.pem", answer, env)
