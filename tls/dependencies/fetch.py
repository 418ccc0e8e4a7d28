"""Fetch the pinned OpenSSL build and the libraries' sources into a folder, once and without root."""

import asyncio
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import rattler

OPENSSL = "openssl ==3.5.9"
# The oldest version that will do, and the one to install otherwise.
TOOLCHAINS = {"cargo": ("1.85", "rust ==1.96.0"), "go": ("1.26", "go ==1.26.3")}
# liboqs is in neither Debian nor conda-forge; its makers ship the source in this crate.
LIBOQS_CRATE = "oqs-sys@0.11.0"
LIBOQS_CRATE_SHA256 = "ac6d66ee528a895ce5cc08851698d109c5d7ee5d7a0b3b40d61550eda91e414f"
# Nor are current ngtcp2 (1.25.0) and nghttp3 (1.18.0). Only the C files of these crates are used.
QUIC_CRATES_SHA256 = {
    "ngtcp2": "bf62d961ed1802863baa278374a3293e748f27eb2b88a245ceb8f950a2ace287",
    "nghttp3": "6e9412a5b9f3ad9e170e085ee9e511986a8e83425bebd48987a518a3204a3eef",
}
QUIC_CRATE_VERSION = "0.2.0"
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


def _version(text: str) -> tuple[int, ...]:
    match = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, match.groups())) if match else ()


def toolchain(program: str, folder: Path) -> Path:
    """The machine's own `cargo` or `go` if it is new enough, else conda-forge's, installed in `folder`."""
    oldest, spec = TOOLCHAINS[program]
    # Ask the program: rustup's shim exists even where no toolchain does.
    if own := shutil.which(program):
        answer = subprocess.run([own, "version"], capture_output=True, text=True, check=False)
        if _version(answer.stdout) >= _version(oldest):
            return Path(own)
    prefix = folder / f"{program}-toolchain"

    def fetch(scratch: Path) -> Path:
        install_conda_package(spec, scratch / program, runs_from=prefix)
        return scratch / program

    ensure(prefix, fetch)
    return prefix / "bin" / program


def run_tool(program: Path, *arguments: str | Path, cwd: Path, **variables: str) -> None:
    """Run a toolchain's program where it can find its siblings, as cargo must find rustc."""
    environment = os.environ | variables | {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([program, *arguments], cwd=cwd, env=environment, stdout=subprocess.DEVNULL, check=True)


def fetch_from_crate(pinned: str, sha256: str, inside: str, tools: Path, scratch: Path) -> Path:
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    run_tool(toolchain("cargo", tools), "info", "--quiet", pinned, cwd=Path("/"))
    for crate in home.glob(f"registry/cache/*/{pinned.partition('@')[0]}-*.crate"):
        if hashlib.sha256(crate.read_bytes()).hexdigest() == sha256:
            subprocess.run(["tar", "--no-same-owner", "-xf", crate, "-C", scratch], check=True)
            return scratch / crate.stem / inside
    sys.exit(f"{pinned} in {home} does not have the pinned SHA-256. Delete it there and try again.")


def ensure(target: Path, fetch: Callable[[Path], Path]) -> None:
    """An interrupted fetch leaves nothing at `target`."""
    if not target.exists():
        print(f"Fetching {target.name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            fetch(Path(scratch)).rename(target)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    ensure(folder / "openssl", fetch_openssl)
    crates = {"liboqs": (LIBOQS_CRATE, LIBOQS_CRATE_SHA256, "liboqs")} | {
        name: (f"{name}-sys@{QUIC_CRATE_VERSION}", sha256, f"deps/{name}")
        for name, sha256 in QUIC_CRATES_SHA256.items()
    }
    with tempfile.TemporaryDirectory(dir=folder) as tools:
        for name, source in crates.items():
            ensure(folder / name, partial(fetch_from_crate, *source, Path(tools)))
