"""The package as pip users get it: no checkout, no build folder, no root, an empty home."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from prerequisites import ANY_ENGINE, system_program
from running import sweep_file

from lastbyte.netem.virtual.kernel import ensure_kernel, shelf

CHECKOUT = Path(__file__).parents[2]
NOBODY = 65534


@pytest.fixture(scope="module")
def stranger():
    """Runs a command as a new user, in their home."""
    as_root = os.geteuid() == 0
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        if as_root:
            os.chown(home, NOBODY, NOBODY)
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("XDG_", "CARGO_", "RUSTUP_"))
        }
        identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if as_root else {}

        def run(*command):
            environment = kept | {"HOME": folder, "PATH": "/usr/bin:/bin"}
            done = subprocess.run(
                command, cwd=home, env=environment, capture_output=True, text=True, **identity
            )
            assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
            return done.stdout

        run.home = home
        yield run


def copy_the_kernel(stranger):
    built = ensure_kernel(print).path.parent
    own = shelf(stranger.home / ".cache/lastbyte") / f"fetched-{built.name.partition('-')[2]}"
    stranger("mkdir", "-p", own)
    shutil.copy(built / "linux", own)


@pytest.mark.long
def test_it_installs_from_git_and_runs_without_the_checkout(stranger):
    # This interpreter may live in a home that the new user cannot enter.
    python = shutil.which("python3", path="/usr/bin") if os.geteuid() == 0 else sys.executable
    bundle = stranger.home / "source.bundle"
    subprocess.run(
        [system_program("git"), "-C", CHECKOUT, "bundle", "create", "--quiet", bundle, "HEAD"], check=True
    )
    bundle.chmod(0o644)
    stranger("git", "clone", "--quiet", bundle, "checkout")
    stranger(python, "-m", "venv", "venv")

    # pip installs a git URL by building this very wheel.
    stranger("venv/bin/pip", "wheel", "--no-deps", f"git+file://{stranger.home}/checkout")
    (wheel,) = stranger.home.glob("lastbyte-*.whl")
    stranger("venv/bin/pip", "install", "--no-compile", wheel)
    stranger("rm", "-rf", "checkout", ".cache", ".cargo")

    # With an empty home this runs in real time. Connections this long bear the other tests' load.
    sweep = sweep_file(stranger.home, rtt="1 s", transfer=0)
    stranger("venv/bin/lastbyte", "run", sweep, "--samples", "1", "--no-report", "--out", "first")
    assert stranger("venv/bin/lastbyte", "export", "first").count(",ok,") == 2
    if ANY_ENGINE == "virtual":
        copy_the_kernel(stranger)
    system_program("nginx"), system_program("curl")
    sweep = sweep_file(
        stranger.home, arms="arms.a = { server = 'nginx', client = 'curl' }", rtt="1 s", transfer=0
    )
    for engine in {ANY_ENGINE, "relay"}:
        stranger(
            "venv/bin/lastbyte",
            "run",
            sweep,
            "--samples=1",
            "--no-report",
            "--engine",
            engine,
            "--out",
            engine,
        )
        assert ",ok," in stranger("venv/bin/lastbyte", "export", engine)
    assert "hybrid-mldsa" in stranger("venv/bin/lastbyte", "compare", "--samples", "10")
    stranger("venv/bin/lastbyte", "run", "paper", "--samples", "2", "--out", "paper")
    assert stranger("venv/bin/lastbyte", "export", "paper").count(",ok,") >= 135
    assert (stranger.home / "paper/report.html").exists()
    assert "3.5." in stranger("venv/bin/lastbyte-client", "--version")
    stranger("venv/bin/python", "-c", "import lastbyte.core")
