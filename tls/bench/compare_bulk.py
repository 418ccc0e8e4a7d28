"""Time downloads on loopback from lastbyte-server and from nginx, both on our OpenSSL."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from docs.generator.figures import print_table
from tls import installed
from tls.bench.compare_handshakes import certificates
from tls.peers.nginx import NGINX, nginx

SIZES = {"1 MiB": 2**20, "64 MiB": 2**26}
ROUNDS = 41
OUR_OPENSSL = {"LD_LIBRARY_PATH": str(installed.PREFIX / "lib"), "OPENSSL_CONF": os.devnull}
# The second has larger buffers.
NGINX_SETTINGS = {"nginx": "", "nginx, tuned": "ssl_buffer_size 256k; output_buffers 1 256k;"}


def check_same_openssl() -> str:
    ours: str = json.loads(subprocess.check_output([installed.CLIENT, "--version"]))["openssl"]
    theirs = subprocess.check_output([NGINX, "-V"], env=OUR_OPENSSL, stderr=subprocess.STDOUT, text=True)
    if f"OpenSSL {ours} " not in theirs:
        sys.exit(f"This nginx does not load OpenSSL {ours}. Install one that links to libssl.so.3.")
    return ours


@contextmanager
def our_server(keys: Path) -> Iterator[int]:
    command = [str(installed.SERVER), "--listen=127.0.0.1:0", "--cert=chain.pem", "--key=key.pem"]
    with (
        subprocess.Popen(command, cwd=keys, stdout=subprocess.PIPE) as server,
        ThreadPoolExecutor() as reader,
    ):
        assert server.stdout is not None
        try:
            (address,) = json.loads(server.stdout.readline())["listening"]
            reader.submit(server.stdout.read)  # a full pipe would stop it
            yield int(address.rpartition(":")[2])
        finally:
            server.terminate()


@contextmanager
def nginx_server(keys: Path, directives: str) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bytes").mkdir()
        for size in SIZES.values():
            Path(folder, f"bytes/{size}").write_bytes(b"x" * size)
        with nginx(Path(folder), keys / "chain.pem", keys / "key.pem", directives, OUR_OPENSSL) as port:
            yield port


def client_time_s(url: str, root: Path) -> float:
    """Of a second download, from the request on."""
    output = subprocess.check_output([installed.CLIENT, url, "--ca", root, "--count=2"])
    report = json.loads(output.splitlines()[-1])
    return float(report["ttlb_ms"] - report["handshake_ms"]) / 1000


def curl_time_s(url: str, root: Path) -> float:
    command = ["curl", "-q", "-sSf", "--noproxy", "*", "--tls13-ciphers", "TLS_AES_128_GCM_SHA256"]
    command += ["--cacert", str(root), "-o", os.devnull, "-w", "%{time_appconnect} %{time_total}", url]
    handshake_s, total_s = map(float, subprocess.check_output(command).split())
    return total_s - handshake_s


def rows(ports: Mapping[str, int], root: Path) -> Iterator[list[str]]:
    for client, time_s in (("lastbyte-client", client_time_s), ("curl", curl_time_s)):
        for label, size in SIZES.items():
            times_s: dict[int, list[float]] = {port: [] for port in ports.values()}
            for _ in range(ROUNDS):
                for port in random.sample(list(times_s), len(times_s)):
                    times_s[port].append(time_s(f"https://localhost:{port}/bytes/{size}", root))
            speeds = [size / 1e9 / statistics.median(times) for times in times_s.values()]
            ratio = speeds[0] / max(speeds[1:])
            yield [client, label, *(f"{speed:.2f}" for speed in speeds), f"{ratio:.2f}x"]


def main() -> None:
    version = subprocess.check_output([NGINX, "-v"], stderr=subprocess.STDOUT, text=True).split()[2]
    print(f"GB/s, as medians of {ROUNDS}, with OpenSSL {check_same_openssl()} and {version}.\n")
    with certificates("ECDSA-P256") as keys, ExitStack() as servers:
        ports = {"Ours": servers.enter_context(our_server(keys))}
        for name, directives in NGINX_SETTINGS.items():
            ports[name] = servers.enter_context(nginx_server(keys, directives))
        print_table(["Client", "Size", *ports, "Ours / best"], rows(ports, keys / "root.pem"), 2)


if __name__ == "__main__":
    main()
