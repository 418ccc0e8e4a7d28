"""Times the core beside its peers. They take turns on the same inputs, and must give the same outputs."""

import argparse
import ctypes
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from docs.generator.figures import print_table
from lastbyte import core

BACKENDS = ["ifma", "adx", "x86-64", "arm64", "arm64-karatsuba", "portable"]
OPERATIONS = {
    "X25519 public key": ["x25519_public"],
    "X25519 shared secret": ["x25519_shared"],
    "Ed25519 key": ["ed25519_key"],
    "Ed25519 sign": ["ed25519_sign"],
    "Ed25519 verify": ["ed25519_verify"],
}
FROM_SEED = {"Ed25519 key, then sign": ["ed25519_key", "ed25519_sign"]}
SHORT_MESSAGE_BYTES = 32
HANDSHAKE_MESSAGE_BYTES = 130  # what TLS 1.3 signs, with SHA-256
COPIES = 5


class Job(ctypes.Structure):
    """As in contender.h."""

    _fields_ = (
        *((name, ctypes.c_uint8 * 32) for name in ("secret", "peer", "public_key")),
        *((name, ctypes.c_uint8 * 64) for name in ("signature", "output")),
        ("message", ctypes.c_char_p),
        ("length", ctypes.c_size_t),
    )


def new_jobs(seed: int, count: int, message_bytes: int) -> ctypes.Array[Job]:
    """Inputs are never used twice, or the branch predictor would learn the verifications."""
    generator = random.Random(seed)
    jobs = (Job * count)()
    for job in jobs:
        secret, message = generator.randbytes(32), generator.randbytes(message_bytes)
        key = core.Ed25519Key(secret)
        job.secret[:], job.peer[:] = secret, core.x25519_public_key(generator.randbytes(32))
        job.public_key[:], job.signature[:] = key.public_key, key.sign(message)
        job.message, job.length = message, message_bytes
    return jobs


@dataclass(frozen=True)
class Contender:
    name: str
    copies: tuple[ctypes.CDLL, ...]
    prefix: str

    def functions(self, steps: Sequence[str], turn: int) -> ctypes.Array[ctypes.c_void_p]:
        library = self.copies[turn % len(self.copies)]
        pointers = [ctypes.cast(library[f"{self.prefix}_{step}"], ctypes.c_void_p) for step in steps]
        return (ctypes.c_void_p * len(steps))(*pointers)


def load_copies(library: Path) -> tuple[ctypes.CDLL, ...]:
    """Where a file's pages happen to lie in memory can halve its code's speed, so no one copy may decide."""
    copies = []
    for _ in range(COPIES):
        with tempfile.NamedTemporaryFile(dir=library.parent) as copy:
            copies.append(ctypes.CDLL(shutil.copy(library, copy.name)))
    return tuple(copies)


def our_backends(build: Path) -> list[Contender]:
    """A library chooses its back end once, so each back end gets its own copies."""
    contenders = []
    for backend in BACKENDS:
        os.environ["LB25519_BACKEND"] = backend
        copies = load_copies(build / "bench/libbench_ours.so")
        for library in copies:
            library.lb25519_backend.restype = ctypes.c_char_p
        if {library.lb25519_backend().decode() for library in copies} == {backend}:
            contenders.append(Contender(backend, copies, "ours"))
    return contenders


class Bench:
    def __init__(self, build: Path, rounds: int) -> None:
        self.rounds = rounds
        self.tools = ctypes.CDLL(str(build / "gcc/bench/libbench_tools.so"))
        self.tools.time_jobs_us.restype = ctypes.c_double
        crates = load_copies(build / "peers/release/libpeers.so")
        for library in crates:
            library.aws_start()
        self.fastest_peers = [
            Contender("AWS-LC", crates, "aws"),
            Contender("verified-garbage", crates, "garbage"),
        ]
        self.sodium = Contender("libsodium", (self.tools,), "sodium")
        self.openssl = Contender("OpenSSL", (self.tools,), "openssl")
        self.ours = {compiler: our_backends(build / compiler) for compiler in ("gcc", "clang")}

    def time_us(
        self, contender: Contender, steps: Sequence[str], jobs: ctypes.Array[Job], turn: int
    ) -> float:
        counts = ctypes.c_size_t(len(steps)), ctypes.c_size_t(len(jobs))
        time_us: float = self.tools.time_jobs_us(contender.functions(steps, turn), counts[0], jobs, counts[1])
        if time_us < 0:
            raise SystemExit(f"{contender.name} failed at {steps}")
        return time_us

    def medians_us(
        self,
        contenders: Sequence[Contender],
        steps: Sequence[str],
        message_bytes: int = SHORT_MESSAGE_BYTES,
        *,
        cold: bool = False,
    ) -> list[float]:
        times_us: dict[Contender, list[float]] = {contender: [] for contender in contenders}
        warm_up = new_jobs(-1, 2, SHORT_MESSAGE_BYTES)
        count = 1 if cold or message_bytes > 2**16 else 32
        for turn in range(2, self.rounds + 2):
            jobs = new_jobs(turn, count, message_bytes)
            outputs = set()
            for contender in random.Random(turn).sample(contenders, len(contenders)):
                self.time_us(contender, ["ed25519_key", *steps], warm_up, turn)
                own_jobs = type(jobs).from_buffer_copy(jobs)
                if cold:
                    self.tools.evict_caches()
                times_us[contender].append(self.time_us(contender, steps, own_jobs, turn))
                outputs.add(bytes(own_jobs))
            if len(outputs) != 1:
                raise SystemExit(f"The contenders disagree on {steps}")
        return [statistics.median(times) for times in times_us.values()]

    def rows(
        self, contenders: Sequence[Contender], operations: dict[str, list[str]], *, cold: bool = False
    ) -> dict[str, list[float]]:
        """Each operation with a short message, then those that take one with a handshake's."""
        rows = {label: self.medians_us(contenders, steps, cold=cold) for label, steps in operations.items()}
        for label in "Ed25519 sign", "Ed25519 verify":
            times_us = self.medians_us(contenders, OPERATIONS[label], HANDSHAKE_MESSAGE_BYTES, cold=cold)
            rows[f"{label}, {HANDSHAKE_MESSAGE_BYTES} bytes"] = times_us
        return rows


def show(
    title: str, names: Sequence[str], rows: dict[str, list[float]], pairs: Sequence[tuple[int, int]]
) -> None:
    """Times, then for each pair of columns how many times faster the first is."""
    ratios = [f"{names[ours]} vs {names[peer]}" for ours, peer in pairs]
    if set(OPERATIONS) <= set(rows):
        columns = zip(*(rows[operation] for operation in OPERATIONS), strict=True)
        rows = rows | {"Geometric mean of five": [statistics.geometric_mean(column) for column in columns]}
    lines = []
    for label, times in rows.items():
        speedups = [f"{times[peer] / times[ours]:.2f}x" for ours, peer in pairs]
        lines.append([label, *(f"{time_us:.2f}" for time_us in times), *speedups])
    print_table([title, *names, *ratios], lines)


def show_versions(bench: Bench) -> None:
    crates = tomllib.loads((Path(__file__).parent / "peers/Cargo.toml").read_text())["dependencies"]
    versions = {name: pin.lstrip("=") for name, pin in crates.items()}
    for compiler in bench.ours:
        versions[compiler] = subprocess.check_output([compiler, "-dumpversion"], text=True).strip()
    bench.tools.sodium_version_string.restype = bench.tools.OpenSSL_version.restype = ctypes.c_char_p
    versions["libsodium"] = bench.tools.sodium_version_string().decode()
    versions["OpenSSL"] = bench.tools.OpenSSL_version(0).decode().split()[1]
    print(f"Medians in µs. Messages have {SHORT_MESSAGE_BYTES} bytes unless a row says otherwise.")
    print(f"Versions: {', '.join(map(' '.join, versions.items()))}.\n")


def headline(bench: Bench, *, cold: bool = False) -> None:
    best, with_clang = bench.ours["gcc"][0], bench.ours["clang"][0]
    contenders = [best, with_clang, *bench.fastest_peers]
    rows = bench.rows(contenders, OPERATIONS | FROM_SEED, cold=cold)
    names = [best.name, "with clang", *(peer.name for peer in bench.fastest_peers)]
    show("Cold caches" if cold else "Warm caches", names, rows, [(0, 2), (0, 3)])


def backends(bench: Bench) -> None:
    for compiler, ours in bench.ours.items():
        contenders = [*(own for own in ours if own.name != "ifma"), bench.fastest_peers[0], bench.sodium]
        rows = bench.rows(contenders, OPERATIONS)
        show(f"Scalar back ends, {compiler}", [each.name for each in contenders], rows, [(0, -2), (-3, -1)])


def messages(bench: Bench) -> None:
    contenders = [*bench.ours["gcc"], bench.openssl]
    rows = {
        f"{label}, {size} bytes": bench.medians_us(contenders, OPERATIONS[label], size)
        for label in ("Ed25519 sign", "Ed25519 verify")
        for size in (0, 2**10, 2**20)
    }
    show("Message sizes", [each.name for each in contenders], rows, [(0, -1), (1, -1)])


def python(bench: Bench) -> None:
    native = next(own for own in bench.ours["gcc"] if own.name == core.backend())
    key = core.Ed25519Key(bytes(32))
    calls: dict[str, Callable[[bytes, bytes, bytes, bytes, bytes], object]] = {
        "X25519 public key": lambda secret, peer, public, signature, text: core.x25519_public_key(secret),
        "X25519 shared secret": lambda secret, peer, public, signature, text: core.x25519(secret, peer),
        "Ed25519 key": lambda secret, peer, public, signature, text: core.Ed25519Key(secret),
        "Ed25519 sign": lambda secret, peer, public, signature, text: key.sign(text),
        "Ed25519 verify": lambda secret, peer, public, signature, text: core.ed25519_verify(
            signature, text, public
        ),
    }
    rows = {}
    for label, call in calls.items():
        turns = []
        for turn in range(bench.rounds):
            jobs = new_jobs(turn, 32, SHORT_MESSAGE_BYTES)
            arguments = [
                (bytes(job.secret), bytes(job.peer), bytes(job.public_key), bytes(job.signature), bytes(32))
                for job in jobs
            ]
            start = time.perf_counter()
            for each in arguments:
                call(*each)
            python_us = (time.perf_counter() - start) * 1e6 / len(jobs)
            turns.append((python_us, bench.time_us(native, OPERATIONS[label], jobs, turn)))
        rows[label] = [statistics.median(column) for column in zip(*turns, strict=True)]
    show("Python binding", ["Python", "C"], rows, [])


SECTIONS: dict[str, Callable[[Bench], None]] = {
    "warm": headline,
    "cold": lambda bench: headline(bench, cold=True),
    "backends": backends,
    "messages": messages,
    "python": python,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--only", choices=SECTIONS, action="append")
    parser.add_argument("--rounds", type=int, default=101)
    options = parser.parse_args()
    core.backend()  # chosen now, before the environment changes
    loaded = Bench(options.build, options.rounds)
    show_versions(loaded)
    for section in options.only or SECTIONS:
        SECTIONS[section](loaded)
