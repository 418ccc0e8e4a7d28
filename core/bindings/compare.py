"""Time the Rust crate and the Java provider beside the bare C calls, aws-lc-rs and the JDK's own code.

Each contender is a process, and they take turns on one core. A request is a line with an operation and its
jobs. A job is a secret, a peer, a public key, a signature and a message, as one hexadecimal word. The answer
is the nanoseconds that the batch took, and its outputs, on which all must agree.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from core.bindings.tools import JAVA_BUILD, RUST_BUILD, cargo, maven
from docs.generator.figures import print_table
from lastbyte import core

OPERATIONS = {
    "X25519 public key": "public",
    "X25519 shared secret": "shared",
    "Ed25519 key": "key",
    "Ed25519 sign": "sign",
    "Ed25519 verify": "verify",
}
PEERS = {"Rust": "aws-lc-rs", "Java": "JDK"}
BATCH = 128
MESSAGE_BYTES = 32
# Batches until the JVM has compiled the calls. The JDK's own take a hundred times as long, in loops.
WARM_UP = {"Java": 1000, "JDK": 20}

Timer = subprocess.Popen[str]


def build_contenders() -> dict[str, list[str | Path]]:
    cargo("build", "--release", "--example", "timer")
    maven("test-compile")
    rust = RUST_BUILD / "release/examples/timer"
    classes = os.pathsep.join(str(JAVA_BUILD / folder) for folder in ("classes", "test-classes"))
    # A small young generation is reused within the warm-up. The calls would pay for fresh pages.
    java = ["java", "-Xmn8m", "--enable-native-access=ALL-UNNAMED", "-cp", classes, "lastbyte.lb25519.Timer"]
    return {
        "C": [rust, "C"],
        "Rust": [rust, "lb25519"],
        "aws-lc-rs": [rust, "aws-lc-rs"],
        "Java": [*java, "lb25519"],
        "JDK": [*java, "SunEC"],
    }


def new_request(operation: str, seed: int) -> str:
    """Timed inputs are never used twice, or the branch predictor would learn the verifications."""
    generator = random.Random(seed)
    words = [operation]
    for _ in range(BATCH):
        secret, message = generator.randbytes(32), generator.randbytes(MESSAGE_BYTES)
        key, peer = core.Ed25519Key(secret), core.x25519_public_key(generator.randbytes(32))
        words.append((secret + peer + key.public_key + key.sign(message) + message).hex())
    return " ".join(words)


def ask(timer: Timer, request: str) -> tuple[float, str]:
    """Microseconds a job, and the outputs."""
    assert timer.stdin is not None
    assert timer.stdout is not None
    print(request, file=timer.stdin, flush=True)
    answer = timer.stdout.readline().split()
    if not answer:
        sys.exit("A timing program failed; its message is above.")
    return int(answer[0]) / BATCH / 1000, answer[1]


def measure(timers: dict[str, Timer], operation: str, rounds: int) -> dict[str, list[float]]:
    warm_up = new_request(operation, -1)
    for name, batches in WARM_UP.items():
        for _ in range(batches):
            ask(timers[name], warm_up)
    times_us: dict[str, list[float]] = {name: [] for name in timers}
    for turn in range(2, rounds + 2):
        request, outputs = new_request(operation, turn), set()
        for name in random.Random(turn).sample(list(timers), len(timers)):
            time_us, output = ask(timers[name], request)
            times_us[name].append(time_us)
            outputs.add(output)
        if len(outputs) != 1:
            sys.exit(f"The contenders disagree on {operation}")
    return times_us


def row(times_us: dict[str, list[float]]) -> list[str]:
    medians = {name: statistics.median(times) for name, times in times_us.items()}
    return [
        *(f"{median:.2f}" for median in medians.values()),
        *(f"{medians[binding] - medians['C']:.2f}" for binding in PEERS),
        *(f"{medians[peer] / medians[binding]:.2f}x" for binding, peer in PEERS.items()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m core.bindings.compare", description=__doc__)
    parser.add_argument("--rounds", type=int, default=51, help=f"of {BATCH} calls each")
    rounds = parser.parse_args().rounds

    contenders = build_contenders()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    headings = [
        "Median µs",
        *contenders,
        *(f"{binding} adds" for binding in PEERS),
        *(f"{binding} vs {peer}" for binding, peer in PEERS.items()),
    ]
    with ExitStack() as stack:
        timers = {
            name: stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )
            for name, command in contenders.items()
        }
        rows = [[label, *row(measure(timers, operation, rounds))] for label, operation in OPERATIONS.items()]
    java = subprocess.check_output(["java", "--version"], text=True).splitlines()[0]
    print(f"With {MESSAGE_BYTES}-byte messages, the `{core.backend()}` back end and {java}.\n")
    print_table(headings, rows)


if __name__ == "__main__":
    main()
