"""Fetch the pinned OpenSSL build and liboqs source into a folder, once and without root."""

import asyncio
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import rattler

OPENSSL = "openssl ==3.5.9"
RUST = "rust ==1.96.0"
# liboqs is in neither Debian nor conda-forge; its makers ship the source in this crate.
LIBOQS_CRATE = "oqs-sys@0.11.0"
LIBOQS_CRATE_SHA256 = "ac6d66ee528a895ce5cc08851698d109c5d7ee5d7a0b3b40d61550eda91e414f"
# libcrypto looks for configuration under the prefix that it was installed for. A build folder
# could be recreated later by anyone, so name one that only root can write.
TRUSTED_PREFIX = "/usr/lib"


def install_conda_package(spec: str, prefix: Path, runs_from: str | Path | None = None) -> None:
    """Install a package and its namesakes (rust-std) alone: a host has all else that they need."""

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
        )
        wanted = [record for record in records if record.name.normalized.startswith(spec.split()[0])]
        await rattler.install(wanted, prefix, show_progress=False, alternative_target_prefix=runs_from)

    asyncio.run(install())


def fetch_openssl(scratch: Path) -> Path:
    install_conda_package(OPENSSL, scratch / "openssl", runs_from=TRUSTED_PREFIX)
    return scratch / "openssl"


def working_cargo(scratch: Path) -> str:
    cargo = shutil.which("cargo")
    # `cargo info` is recent, and rustup's shim exists even where no toolchain does.
    if cargo and subprocess.run([cargo, "info", "--help"], capture_output=True, check=False).returncode == 0:
        return cargo
    install_conda_package(RUST, scratch / "rust")
    return str(scratch / "rust/bin/cargo")


def fetch_liboqs(scratch: Path) -> Path:
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    subprocess.run(
        [working_cargo(scratch), "info", "--quiet", LIBOQS_CRATE],
        stdout=subprocess.DEVNULL,
        cwd="/",
        check=True,
    )
    for crate in home.glob("registry/cache/*/oqs-sys-*.crate"):
        if hashlib.sha256(crate.read_bytes()).hexdigest() == LIBOQS_CRATE_SHA256:
            subprocess.run(["tar", "--no-same-owner", "-xf", crate, "-C", scratch], check=True)
            return scratch / crate.stem / "liboqs"
    sys.exit(f"{LIBOQS_CRATE} in {home} does not have the pinned SHA-256. Delete it there and try again.")


def ensure(target: Path, fetch: Callable[[Path], Path]) -> None:
    """An interrupted fetch leaves nothing at `target`."""
    if not target.exists():
        print(f"Fetching {target.name}", flush=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            fetch(Path(scratch)).rename(target)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    ensure(folder / "openssl", fetch_openssl)
    ensure(folder / "liboqs", fetch_liboqs)
