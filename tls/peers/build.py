"""Build the peers that the benchmark and the tests share, once, under build/peers and without root."""

import shutil
from pathlib import Path

from filelock import FileLock

from tls.dependencies.fetch import run_tool, toolchain

SOURCES = Path(__file__).parent
BUILD = SOURCES.parents[1] / "build/peers"


def _is_current(program: Path, source: Path) -> bool:
    return program.exists() and all(
        file.stat().st_mtime <= program.stat().st_mtime for file in source.rglob("*.*")
    )


@FileLock(BUILD / "rustls.lock")
def rustls_peer() -> Path:
    source, crate = SOURCES / "rustls", BUILD / "rustls"
    program = crate / "target/release/rustls-peer"
    if not _is_current(program, source):
        # Cargo writes its lock file beside the manifest, so it works on a copy.
        shutil.copytree(source, crate, dirs_exist_ok=True, copy_function=shutil.copy)
        cargo = toolchain("cargo", BUILD)
        run_tool(cargo, "build", "--quiet", "--release", "--target-dir", "target", cwd=crate)
    return program


@FileLock(BUILD / "go.lock")
def go_peer() -> Path:
    source, program = SOURCES / "go", BUILD / "go-peer"
    if not _is_current(program, source):
        BUILD.mkdir(parents=True, exist_ok=True)
        go = toolchain("go", BUILD)
        run_tool(go, "build", "-o", program, source / "main.go", cwd=BUILD, CGO_ENABLED="0")
        program.touch()
    return program
