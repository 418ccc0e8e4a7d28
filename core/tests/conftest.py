"""Builds the core on its own, natively and for Arm64, and gives each back end to the tests as a `Probe`."""

import functools
import os
import platform
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock
from prerequisites import system_program

CORE = Path(__file__).parents[1]
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
SANITIZERS = "-DCMAKE_C_FLAGS=-fsanitize=address,undefined -fno-sanitize-recover=all"
BUILDS = {
    "gcc": ["-DCMAKE_C_COMPILER=gcc"],
    "clang": ["-DCMAKE_C_COMPILER=clang"],
    "sanitized": ["-DCMAKE_C_COMPILER=gcc", "-DCMAKE_BUILD_TYPE=RelWithDebInfo", SANITIZERS],
    "cross": ["--toolchain", CORE / "cmake/arm64.cmake"],
}
PROGRAMS = {
    "gcc": ["gcc"],
    "clang": ["clang"],
    "sanitized": ["gcc"],
    "cross": ["aarch64-linux-gnu-gcc", QEMU[0]],
}
X86_FLAGS = {"x86-64": set(), "adx": {"adx", "bmi2", "avx2"}, "ifma": {"avx512ifma"}}


class Probe:
    """Talks to probe.c."""

    def __init__(self, process, backend):
        self.process, self.backend = process, backend

    def __call__(self, name, *inputs):
        data = b"".join(inputs)
        self.process.stdin.write(struct.pack("<32sQ", name.encode(), len(data)) + data)
        self.process.stdin.flush()
        (length,) = struct.unpack("<Q", self.process.stdout.read(8))
        return self.process.stdout.read(length)

    def numbers(self, name, *inputs):
        """For the operations that take and give 256-bit integers."""
        reply = self(name, *(number.to_bytes(32, "little") for number in inputs))
        return [int.from_bytes(reply[i : i + 32], "little") for i in range(0, len(reply), 32)]


@pytest.fixture(scope="session")
def core_build():
    """The folder of one of BUILDS, up to date."""

    @functools.cache
    def build(name):
        for program in PROGRAMS[name]:
            system_program(program)
        folder = CORE.parent / "build/core-tests" / name
        with FileLock(folder.with_suffix(".lock")):  # parallel workers share the build
            if not (folder / "build.ninja").exists():
                options = ["-DCMAKE_COMPILE_WARNING_AS_ERROR=ON", *BUILDS[name]]
                subprocess.run(["cmake", "-G", "Ninja", "-S", CORE, "-B", folder, *options], check=True)
            subprocess.run(["cmake", "--build", folder, "--target", "all", "lb25519_probe"], check=True)
        return folder

    return build


@pytest.fixture(scope="session")
def start_probe(core_build):
    @contextmanager
    def start(build, backend, emulator=()):
        if emulator:
            system_program(emulator[0])
        command = [*emulator, core_build(build) / "tests/lb25519_probe"]
        environment = os.environ | {"LB25519_BACKEND": backend}
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        ) as process:
            yield Probe(process, backend)
        assert process.returncode == 0

    return start


@pytest.fixture(scope="session")
def arm64_emulator():
    return QEMU


@pytest.fixture(
    scope="module",
    params=[
        *(f"{build}/{backend}" for build in ("gcc", "clang") for backend in ("portable", *X86_FLAGS)),
        "sanitized/portable",
        "cross/arm64",
        "cross/arm64-karatsuba",
    ],
)
def probe(request, start_probe):
    build, backend = request.param.split("/")
    if backend in X86_FLAGS:
        flags = set(Path("/proc/cpuinfo").read_text().split())
        if platform.machine() != "x86_64" or not X86_FLAGS[backend] <= flags:
            pytest.skip(f"unsupported here: this CPU cannot run {backend}")
    with start_probe(build, backend, QEMU if build == "cross" else ()) as started:
        assert started("backend").decode() == backend
        yield started
