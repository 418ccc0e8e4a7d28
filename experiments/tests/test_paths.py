"""Paths that are not UTF-8, and disks that are full."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from prerequisites import ANY_ENGINE, needs_x86_64
from running import LASTBYTE, exported, lastbyte, sweep_file

LATIN_1 = os.fsdecode(b"caf\xe9")
RESULT = Path(__file__).parents[2] / "analysis/tests/format-1"


def test_every_path_may_be_latin_1(tmp_path):
    home = tmp_path / LATIN_1
    lastbyte("certs", "--signature", "Ed25519", "--out", home)
    arms = """
        arms.mirror.like = "chain.pem"
        arms.own = { chain_file = "chain.pem", key_file = "key.pem", root_file = "root.pem" }
    """
    sweep = sweep_file(home, arms=arms).rename(home / f"{LATIN_1}.toml")
    command = "run", sweep, "--engine", ANY_ENGINE, "--out", home / LATIN_1
    strict = {"env": os.environ | {"PYTHONIOENCODING": "utf-8:strict"}, "errors": "surrogateescape"}
    lastbyte(*command, "--samples", 1, "--no-report", **strict)
    assert f"{home / LATIN_1}/report.html" in lastbyte(*command, "--samples", 2, **strict).stdout
    samples = exported(home / LATIN_1)
    assert samples["status"].tolist() == ["ok"] * 4
    assert samples["like"][0].endswith("caf\\xe9/chain.pem")


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("report disk/result", "disk/result/figures/"),
        ("export disk/result > disk/samples.csv", "disk/samples.csv"),
        ("algorithms > disk/list.txt", "disk/list.txt"),
        ("certs --signature Ed25519 --out disk/site", "disk/site/root.pem"),
        ("compare --samples 1 --engine relay --out disk/out", "disk/out/manifest.json"),
        pytest.param("explain --engine virtual --out disk/shown", "disk/shown", marks=needs_x86_64),
    ],
)
def test_a_full_disk_is_named(tmp_path, command, path):
    (tmp_path / "disk").mkdir()
    shutil.copytree(RESULT, tmp_path / "result")
    script = f"""
        mount -t tmpfs -o size=1m tmpfs disk && cp -r result disk
        cat /dev/zero > disk/filler 2> /dev/null
        "$0" {command}
    """
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, LASTBYTE],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    message = done.stderr.splitlines()[-1]
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert path in message
    assert "No space left" in message
