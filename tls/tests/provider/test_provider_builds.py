"""Checks on how the provider was built, and C checks that need a build of their own."""

import re
import sys
from pathlib import Path

import pytest
from prerequisites import needs_x86_64, system_program

from tls import installed
from tls.tests.provider.support import ROOT, run

CMAKE = Path(sys.executable).with_name("cmake")
BUILD_TIMEOUT_S = 900


def build(folder, target):
    run(CMAKE, "--build", folder, "--target", target, timeout=BUILD_TIMEOUT_S)
    return folder / "tls/provider/tests" / target


@needs_x86_64
@pytest.mark.parametrize("build_name", ["native", "sanitized"])
def test_liboqs_has_its_vector_code(build_name):
    symbols = run(system_program("nm"), ROOT / "build" / build_name / "tls/provider/lastbyte.so").stdout
    for name in ("MLKEM512_X86_64", "MLKEM768_X86_64", "MLKEM1024_X86_64", "44_avx2", "65_avx2", "87_avx2"):
        assert name in symbols


def test_private_keys_are_wiped():
    run(build(ROOT / "build/native", "check_wiping"), installed.PROVIDER)


def test_fuzzed_key_shares_get_stock_openssls_verdict(tmp_path):
    folder = ROOT / "build/fuzz-provider"
    settings = {
        "CMAKE_C_COMPILER": system_program("clang"),
        "CMAKE_C_FLAGS": "-O1 -fsanitize=fuzzer-no-link",
        "CMAKE_MAKE_PROGRAM": CMAKE.with_name("ninja"),
        "LASTBYTE_SANITIZE": "ON",
        "Python_EXECUTABLE": sys.executable,
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    run(CMAKE, "-G", "Ninja", "-S", ROOT, "-B", folder, *definitions, timeout=BUILD_TIMEOUT_S)
    result = run(
        build(folder, "fuzz_key_shares"),
        "-seed=1",
        "-runs=10000",
        "-max_len=200",
        cwd=tmp_path,
        timeout=BUILD_TIMEOUT_S,
    )
    assert re.search(r"^Done 10000 runs", result.stderr, re.MULTILINE)
