"""Build the peers that the benchmark and the tests share, once, under build/peers and without root."""

import shutil
from pathlib import Path

from filelock import FileLock

from tls import installed
from tls.dependencies.fetch import run_tool, toolchain

SOURCES = Path(__file__).parent
BUILD = SOURCES.parents[1] / "build/peers"


def _is_current(program: Path, source: Path) -> bool:
    return program.exists() and all(
        file.stat().st_mtime <= program.stat().st_mtime for file in source.rglob("*.*")
    )


def _cargo_peer(name: str, **variables: str) -> Path:
    source, crate = SOURCES / name, BUILD / name
    program = crate / f"target/release/{name}-peer"
    if not _is_current(program, source):
        # Cargo writes its lock file beside the manifest, so it works on a copy.
        shutil.copytree(source, crate, dirs_exist_ok=True, copy_function=shutil.copy)
        cargo = toolchain("cargo", BUILD)
        run_tool(cargo, "build", "--quiet", "--release", "--target-dir", "target", cwd=crate, **variables)
    return program


@FileLock(BUILD / "rustls.lock")
def rustls_peer() -> Path:
    return _cargo_peer("rustls")


@FileLock(BUILD / "mtc.lock")
def mtc_peer() -> Path:
    """It runs on the bundled OpenSSL, since the system's may lack ML-DSA."""
    (BUILD / "openssl.pc").write_text(
        "Name: OpenSSL\nDescription: bundled\nVersion: 3.5.0\n"
        f'Cflags: -I"{installed.PREFIX}/include"\nLibs: -L"{installed.PREFIX}/lib" -lssl -lcrypto\n'
    )
    return _cargo_peer("mtc", PKG_CONFIG_PATH=str(BUILD))


@FileLock(BUILD / "go.lock")
def go_peer() -> Path:
    source, program = SOURCES / "go", BUILD / "go-peer"
    if not _is_current(program, source):
        BUILD.mkdir(parents=True, exist_ok=True)
        go = toolchain("go", BUILD)
        run_tool(go, "build", "-o", program, source / "main.go", cwd=BUILD, CGO_ENABLED="0")
        program.touch()
    return program


@FileLock(BUILD / "quic-go.lock")
def quic_go_peer() -> Path:
    source, program = SOURCES / "quic-go", BUILD / "quic-go-peer"
    if not _is_current(program, source):
        run_tool(
            toolchain("go", BUILD), "build", "-buildvcs=false", "-o", program, cwd=source, CGO_ENABLED="0"
        )
        program.touch()
    return program
