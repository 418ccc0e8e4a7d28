"""Where the guest kernel's source comes from."""

import hashlib
import os
import shutil
import subprocess
import urllib.request
from collections.abc import Callable
from pathlib import Path

from lastbyte.netem.virtual.tether import tethered
from lastbyte.schema.errors import EngineError

SERIES = "6.12"
SOURCE_VARIABLE = "LASTBYTE_KERNEL_SOURCE"
DEBIAN_PACKAGE = f"linux-source-{SERIES}"
DEBIAN_ARCHIVE = f"usr/src/{DEBIAN_PACKAGE}.tar.xz"
UPSTREAM_URL = "https://cdn.kernel.org/pub/linux/kernel/v6.x/linux-6.12.100.tar.xz"
UPSTREAM_SHA256 = "67f973533406492e86774bacbcefae50d50d5c34cbf703c47ec526a5efdcee90"
NAME_A_SOURCE = f"Set {SOURCE_VARIABLE} to a source archive of Linux {SERIES}, such as {UPSTREAM_URL}."

Notify = Callable[[str], None]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def named_archive() -> Path | None:
    if not (name := os.environ.get(SOURCE_VARIABLE)):
        return None
    archive = Path(name).expanduser().absolute()
    if not (archive.is_file() and os.access(archive, os.R_OK)):
        raise EngineError(f"{SOURCE_VARIABLE} names {name}, which is not a readable file. {NAME_A_SOURCE}")
    return archive


def debian_archive(scratch: Path, notify: Notify) -> Path | None:
    """apt checks the package against the signed index, and needs no root to download it."""
    if (installed := Path("/", DEBIAN_ARCHIVE)).exists():
        return installed
    if not shutil.which("apt-get"):
        return None
    notify(f"Downloading Debian's {DEBIAN_PACKAGE} (150 MB)")
    script = 'apt-get -qq download "$0" && dpkg-deb --extract "$0"_*.deb .'
    command = ["sh", "-c", script, DEBIAN_PACKAGE]
    with tethered(command, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as download:
        output = download.communicate()[0].decode(errors="replace")
    if download.returncode != 0:
        notify(f"apt could not supply it: {output.strip().rpartition(chr(10))[2]}")
        return None
    return scratch / DEBIAN_ARCHIVE


def upstream_archive(scratch: Path, notify: Notify) -> Path:
    notify(f"Downloading {UPSTREAM_URL} (150 MB)")
    archive = scratch / "upstream.tar.xz"
    try:
        with urllib.request.urlopen(UPSTREAM_URL, timeout=30) as response, archive.open("wb") as file:
            shutil.copyfileobj(response, file)
    except OSError as error:
        raise EngineError(f"The kernel's source could not be downloaded ({error}). {NAME_A_SOURCE}") from None
    if sha256(archive) != UPSTREAM_SHA256:
        raise EngineError(f"The downloaded kernel source does not have the pinned SHA-256. {NAME_A_SOURCE}")
    return archive
