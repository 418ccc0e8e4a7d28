"""Time the CPU of a full TLS 1.3 handshake with our provider, with stock OpenSSL and with rustls."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from docs.generator.figures import print_table
from tls import installed
from tls.installed import STOCK, WITH_PROVIDER
from tls.peers.build import rustls_peer

ROOT = Path(__file__).parents[2]
BATCH = 40
SIDES = ("server", "client")

Batches = list[dict[str, float]]


def openssl_timer() -> Path:
    build = ROOT / "build/native"
    cmake = Path(sys.executable).with_name("cmake")
    subprocess.run(
        [cmake, "--build", build, "--target", "time_handshakes"], stdout=subprocess.PIPE, check=True
    )
    return build / "tls/provider/time_handshakes"


@contextmanager
def certificates(signature: str) -> Iterator[Path]:
    """A leaf under a trusted root, so that a client verifies two signatures."""
    lastbyte = Path(sys.executable).with_name("lastbyte")
    with tempfile.TemporaryDirectory() as folder:
        command = ["certs", "--signature", signature, "--chain-length", "1", "--out", folder]
        subprocess.run([lastbyte, *command], capture_output=True, check=True)
        yield Path(folder)


def time_batch(timer: subprocess.Popen[str]) -> dict[str, float]:
    """Mean microseconds a handshake: the median would hide the long tail of ML-DSA signing."""
    assert timer.stdin is not None
    assert timer.stdout is not None
    print(BATCH, file=timer.stdin, flush=True)
    totals_ns = timer.stdout.readline().split()
    if not totals_ns:
        sys.exit("A timing program failed; its message is above.")
    return {side: int(total) / BATCH / 1000 for side, total in zip(SIDES, totals_ns, strict=True)}


def measure(signature: str, group: str, rounds: int) -> dict[str, Batches]:
    """Each round times one batch of every contender, in a new order."""
    openssl = [str(openssl_timer())]
    contenders = {
        "lastbyte": (openssl, WITH_PROVIDER),
        "OpenSSL": (openssl, STOCK),
        "rustls": ([str(rustls_peer()), "time"], {}),
    }
    with certificates(signature) as folder, ExitStack() as stack:
        timers = {
            name: stack.enter_context(
                subprocess.Popen(
                    [*command, folder, group],
                    env=os.environ | variables,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for name, (command, variables) in contenders.items()
        }
        for timer in timers.values():
            os.sched_setaffinity(timer.pid, {max(os.sched_getaffinity(0))})
            time_batch(timer)
        batches: dict[str, Batches] = {name: [] for name in timers}
        for _ in range(rounds):
            for name in random.sample(list(timers), len(timers)):
                batches[name].append(time_batch(timers[name]))
    return batches


def row(batches: dict[str, Batches], side: str) -> list[str]:
    times = {name: [batch[side] for batch in runs] for name, runs in batches.items()}
    ratios = [
        statistics.median(theirs / ours for theirs, ours in zip(times[peer], times["lastbyte"], strict=True))
        for peer in ("OpenSSL", "rustls")
    ]
    return [*(f"{statistics.median(each):.1f}" for each in times.values()), *(f"{r:.2f}x" for r in ratios)]


def describe_libraries() -> str:
    listing = subprocess.check_output(
        [installed.OPENSSL, "list", "-providers", "-verbose"], env=os.environ | WITH_PROVIDER, text=True
    )
    # OpenSSL goes on without a provider that fails to load, and we would time the stock code twice.
    if "curve back end" not in listing:
        sys.exit(f"OpenSSL cannot load {installed.PROVIDER}. Run `make build`.")
    return "OpenSSL " + "; ".join(
        line.split(": ")[1] for line in listing.splitlines() if "build info" in line
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="tls/bench/handshakes", description=__doc__)
    parser.add_argument("--group", default="X25519MLKEM768")
    parser.add_argument("--signature", nargs="+", default=["Ed25519", "ML-DSA-44"])
    parser.add_argument("--rounds", type=int, default=150, help=f"of {BATCH} handshakes each")
    options = parser.parse_args()

    versions = describe_libraries()
    rows = []
    for signature in options.signature:
        batches = measure(signature, options.group, options.rounds)
        rows += [[signature, side, *row(batches, side)] for side in SIDES]
    rustls = tomllib.loads((ROOT / "tls/peers/rustls/Cargo.toml").read_text())["dependencies"]["rustls"]
    print(f"CPU time in µs, with {options.group}.")
    print(f"Versions: {versions}; rustls {rustls['version'].lstrip('=')} on AWS-LC.\n")
    print_table(["Certificate", "Side", "lastbyte", "OpenSSL", "rustls", "vs OpenSSL", "vs rustls"], rows, 2)


if __name__ == "__main__":
    main()
