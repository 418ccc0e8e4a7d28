"""Build the peers that the benchmark and the tests share, once, under build/peers and without root."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tls.dependencies.fetch import RUST, ensure, install_conda_package

SOURCES = Path(__file__).parent
BUILD = SOURCES.parents[1] / "build/peers"
GO = "go ==1.26.3"


def _version(text: str) -> tuple[int, ...]:
    match = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, match.groups())) if match else ()


def _toolchain(program: str, spec: str, oldest: str) -> Path:
    """The machine's own program if it is new enough, else conda-forge's."""
    if own := shutil.which(program):
        answer = subprocess.run([own, "version"], capture_output=True, text=True, check=False)
        if _version(answer.stdout) >= _version(oldest):
            return Path(own)
    prefix = BUILD / f"{program}-toolchain"

    def fetch(scratch: Path) -> Path:
        install_conda_package(spec, scratch / program, runs_from=prefix)
        return scratch / program

    ensure(prefix, fetch)
    return prefix / "bin" / program


def _run(program: Path, *arguments: str | Path, cwd: Path, **variables: str) -> None:
    path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run([program, *arguments], cwd=cwd, env=os.environ | variables | {"PATH": path}, check=True)


def _is_current(program: Path, source: Path) -> bool:
    return program.exists() and all(
        file.stat().st_mtime <= program.stat().st_mtime for file in source.rglob("*.*")
    )


def rustls_peer() -> Path:
    source, crate = SOURCES / "rustls", BUILD / "rustls"
    program = crate / "target/release/rustls-peer"
    if not _is_current(program, source):
        # Cargo writes its lock file beside the manifest, so it works on a copy.
        shutil.copytree(source, crate, dirs_exist_ok=True, copy_function=shutil.copy)
        cargo = _toolchain("cargo", RUST, oldest="1.85")
        _run(cargo, "build", "--quiet", "--release", "--target-dir", "target", cwd=crate)
    return program


def go_peer() -> Path:
    source, program = SOURCES / "go", BUILD / "go-peer"
    if not _is_current(program, source):
        BUILD.mkdir(parents=True, exist_ok=True)
        go = _toolchain("go", GO, oldest="1.26")
        _run(go, "build", "-o", program, source / "main.go", cwd=BUILD, CGO_ENABLED="0")
        program.touch()
    return program
