import os
import subprocess
import sys
from pathlib import Path

import pytest

from core.proofs.machine.library import BASE


def run(module, *arguments, ci=""):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    root = Path(__file__).parents[3]
    return subprocess.run(
        command, cwd=root, env=os.environ | {"CI": ci}, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(("ci", "status"), [("", 0), ("true", 1)])
def test_a_missing_architecture_is_named_and_fails_in_ci(library_path, ci, status):
    result = run("core.proofs", library_path("x64"), "--only", "lb_fe_sub", ci=ci)
    assert "ok     x86-64 library, lb_fe_sub" in result.stdout
    assert "not checked the Arm64 back ends" in result.stdout
    assert result.returncode == status


def test_a_faulty_file_fails(library_path, x64, tmp_path):
    file = bytearray(library_path("x64").read_bytes())
    file[x64.symbol("lb_fe_sub").start - BASE] = 0xC3
    (tmp_path / "faulty.so").write_bytes(file)
    result = run("core.proofs", tmp_path / "faulty.so", "--only", "lb_fe_sub")
    assert "FAILED x86-64 library, lb_fe_sub" in result.stdout
    assert result.returncode == 1


def test_unusable_input_is_explained(library_path, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "stripped.so", library_path("x64")], check=True)
    for arguments, message in [
        ([tmp_path / "stripped.so"], "stripped of its symbols"),
        ([__file__], "not a shared library"),
        (["/bin/sh"], "is not liblb25519"),
        ([tmp_path / "absent.so"], "No such file"),
        ([library_path("x64"), "--only", "nothing at all"], "no check's name contains"),
    ]:
        result = run("core.proofs", *arguments)
        assert (result.returncode, message in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_no_wrong_mutant_of_a_small_kernel_gets_through(library_path):
    result = run("core.proofs.mutation", library_path("x64"), "--share", 1, "--only", "lb_fe_sub")
    tried, rejected, wrong, through = map(int, result.stdout.splitlines()[-1].split()[1:])
    assert tried >= rejected >= wrong > 40
    assert (through, result.returncode) == (0, 0)
