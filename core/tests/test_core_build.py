"""The library as others build, install and run it."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from edwards_model import P
from prerequisites import system_program

CORE = Path(__file__).parents[1]
PROGRAM = """#include <lb25519.h>
int main(void) {
    uint8_t key[32] = {9};
    lb_x25519_public_key(key, key);
    return key[0] != 0x42;
}
"""
PROJECT = """cmake_minimum_required(VERSION 3.21)
project(user C)
find_package(lb25519 0.1 REQUIRED)
foreach(library lb25519 lb25519_static)
  add_executable(with_${library} user.c)
  target_link_libraries(with_${library} lb25519::${library})
endforeach()
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def prefix(core_build, tmp_path):
    run("cmake", "--install", core_build("gcc"), "--prefix", tmp_path / "prefix")
    (tmp_path / "user.c").write_text(PROGRAM)
    return tmp_path / "prefix"


def test_generated_files_agree_with_the_generator(tmp_path):
    run(sys.executable, "-m", "generator", tmp_path, cwd=CORE)
    written, committed = (
        {path.name: path.read_bytes() for path in folder.iterdir()}
        for folder in (tmp_path, CORE / "lib/generated")
    )
    stale = [name for name in written | committed if written.get(name) != committed.get(name)]
    assert not stale, "run `python -m generator` in core/"


def test_a_tuned_order_is_still_right(tmp_path):
    if not {"avx2", "bmi1"} <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip("unsupported here: this CPU cannot run lb_adx_invert")
    for part in "generator", "lib":
        shutil.copytree(CORE / part, tmp_path / part)
    (tmp_path / "generator/orders.txt").write_text("")
    run(sys.executable, "-m", "generator", cwd=tmp_path)
    run(sys.executable, "-m", "generator.tune", "--tries", "2000", "--only", "invert", cwd=tmp_path)
    run(sys.executable, "-m", "generator", cwd=tmp_path)
    source = tmp_path / "lib/generated/invert_x86.S"
    run(
        "cc",
        "-shared",
        "-xassembler-with-cpp",
        "-",
        "-o",
        tmp_path / "invert.so",
        input=source.read_text().replace(".hidden", ".protected"),
    )
    words = ctypes.create_string_buffer(pow(3, 1000, P).to_bytes(32, "little"), 32)
    ctypes.CDLL(tmp_path / "invert.so").lb_adx_invert(words, words)
    assert int.from_bytes(words.raw, "little") % P == pow(3, -1000, P)


def test_pkg_config(prefix, tmp_path):
    folder = next(prefix.rglob("pkgconfig"))
    environment = os.environ | {"PKG_CONFIG_PATH": str(folder), "LD_LIBRARY_PATH": str(folder.parent)}
    flags = run(system_program("pkg-config"), "--cflags", "--libs", "lb25519", env=environment).split()
    run("cc", "user.c", *flags, "-o", "user", cwd=tmp_path)
    run(tmp_path / "user", env=environment)


def test_cmake_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    run("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=tmp_path)
    run("cmake", "--build", tmp_path)
    run(tmp_path / "with_lb25519")
    run(tmp_path / "with_lb25519_static")


def test_package_builds_without_python_headers_and_names_them(tmp_path):
    options = ["-DSKBUILD=2", f"-DPython_INCLUDE_DIR={tmp_path / 'missing'}"]
    assert "python3-dev" in run("cmake", "-G", "Ninja", "-S", CORE, "-B", tmp_path, *options)
    without_extension = [sys.executable, "-S", "-c", "import lastbyte.core"]
    assert (
        b"python3-dev"
        in subprocess.run(without_extension, cwd=CORE / "src", capture_output=True, check=False).stderr
    )


def test_library_exports_its_header_and_never_allocates(core_build):
    library = core_build("gcc") / "liblb25519.so"
    declared = re.findall(r"^LB25519_API .*?(\w+)\(", (CORE / "include/lb25519.h").read_text(), re.MULTILINE)
    assert run("nm", "-Dj", "--defined-only", library).split() == sorted(declared)
    assert not re.search("alloc|mmap|free", run("nm", "-Dju", library))
    assert re.findall(r"NEEDED\s+(\S+)", run("objdump", "-p", library)) == ["libc.so.6"]


@pytest.mark.parametrize("build", ["gcc", "clang", "cross"])
def test_c_tests(core_build, build):
    run("ctest", "--test-dir", core_build(build), "--no-tests=error")


@pytest.mark.parametrize(
    ("cpu", "wanted", "chosen"),
    [
        ("Opteron_G1", "", "x86-64"),
        ("Opteron_G1", "adx", "x86-64"),
        ("Haswell", "ifma", "x86-64"),
        ("Broadwell", "ifma", "adx"),
        ("Broadwell,-xsave", "", "x86-64"),
        ("Broadwell", "no such back end", "adx"),
        ("Broadwell", "portable", "portable"),
        ("neoverse-n1", "", "arm64-karatsuba"),
        ("neoverse-n1", "arm64", "arm64"),
        ("cortex-a72", "ifma", "arm64-karatsuba"),
        ("a64fx", "", "arm64"),
    ],
)
def test_one_binary_runs_on_any_cpu(start_probe, arm64_emulator, cpu, wanted, chosen):
    on_arm = chosen.startswith("arm64")
    if not on_arm and platform.machine() != "x86_64":
        pytest.skip("unsupported here: the native build is not for x86-64")
    build, emulator = ("cross", arm64_emulator) if on_arm else ("gcc", ["qemu-x86_64"])
    with start_probe(build, wanted, [*emulator, "-cpu", cpu]) as probe:
        assert probe("backend").decode() == chosen
        assert probe("verify", probe("sign", bytes(32))) == b"\1"
        assert probe("x25519", bytes(32), b"\x09" + bytes(31))[:32] == probe("x25519_public_key", bytes(32))
