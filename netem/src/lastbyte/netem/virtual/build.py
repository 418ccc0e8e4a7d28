"""Compiles the guest kernel from a source archive."""

import asyncio
import os
import re
import shutil
import subprocess
from collections import deque
from pathlib import Path

from lastbyte.netem.virtual.source import NAME_A_SOURCE, SERIES, Notify
from lastbyte.netem.virtual.tether import tethered
from lastbyte.schema.errors import EngineError

CONFIG = Path(__file__).with_name("kernel.config")
PATCH = Path(__file__).with_name("kernel.patch")
SYSTEM_TOOLS = {"gcc": "gcc", "make": "make", "tar": "tar", "xz": "xz-utils"}  # and their Debian packages
FETCHED_TOOLS = ("bc", "bison", "flex", "m4", "patch")  # named alike in Debian and conda-forge
# Two thirds of the archive, which this configuration never reads.
UNUSED = ("*/drivers/gpu/*.[ch]", "*/drivers/net/*/*.[ch]", "*/arch/*/boot/dts", "*/tools/testing", "*.rst")
OBJECTS = 600
_FETCH_AND_UNPACK_S = 40
_COMPILE_CPU_S = 190


def build_s() -> float:
    return _FETCH_AND_UNPACK_S + _COMPILE_CPU_S / len(os.sched_getaffinity(0))


def missing_packages() -> list[str]:
    return [package for tool, package in SYSTEM_TOOLS.items() if not shutil.which(tool)]


def search_path(scratch: Path, notify: Notify) -> str:
    """A PATH with every build tool. The small ones that this machine lacks come from conda-forge."""
    path = os.environ.get("PATH", os.defpath)
    missing = [tool for tool in FETCHED_TOOLS if not shutil.which(tool)]
    if not missing:
        return path
    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            missing,
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, scratch / "tools", cache_dir=scratch / "packages", show_progress=False)

    notify(f"Fetching {', '.join(missing)} from conda-forge")
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no narrower base
        raise EngineError(
            f"The guest kernel's build tools could not be fetched ({error}). "
            f"Install the packages {' '.join(missing)}."
        ) from None
    return f"{path}:{scratch}/tools/bin"


class Build:
    def __init__(self, scratch: Path, notify: Notify) -> None:
        self.tree = scratch / "linux"
        self.notify = notify
        # Nothing else is passed on: a caller's MAKEFLAGS or CFLAGS would change the kernel.
        self.environment = {
            "PATH": search_path(scratch, notify),
            "TMPDIR": str(scratch),
            "ARCH": "um",
            "KBUILD_BUILD_USER": "lastbyte",
            "KBUILD_BUILD_HOST": "lastbyte",
        }

    def prepare(self, archive: Path) -> None:
        shutil.rmtree(self.tree, ignore_errors=True)
        self.tree.mkdir()
        self.unpack(archive)
        self.run(
            ["patch", "--strip=1", "--batch", "--fuzz=1", "--forward", f"--input={PATCH}"],
            f"The guest kernel's patch does not fit {archive}. {NAME_A_SOURCE}",
        )

    def compile(self) -> Path:
        self.configure()
        self.notify("Compiling the guest kernel, once: about three CPU-minutes")
        self.run(
            ["make", f"--jobs={len(os.sched_getaffinity(0))}", "linux"],
            "The guest kernel did not compile. It needs gcc, a static C library (libc6-dev or glibc-static) "
            "and 1.5 GB of disk.",
        )
        return self.tree / "linux"

    def unpack(self, archive: Path) -> None:
        self.notify(f"Unpacking {archive.name}")
        excludes = [f"--exclude={pattern}" for pattern in UNUSED]
        self.run(
            ["tar", "--extract", "--no-same-owner", "--strip-components=1", f"--file={archive}", *excludes],
            f"{archive} could not be unpacked. {NAME_A_SOURCE}",
        )
        makefile = self.tree / "Makefile"
        text = makefile.read_text(errors="replace") if makefile.is_file() else ""
        series = ".".join(re.findall(r"^(?:VERSION|PATCHLEVEL) = (\d+)$", text, re.MULTILINE))
        if series != SERIES:
            content = f"Linux {series}" if series else "no Linux source"
            raise EngineError(f"{archive} holds {content}. {NAME_A_SOURCE}")

    def configure(self) -> None:
        shutil.copyfile(CONFIG, self.tree / "all.config")
        self.run(["make", "allnoconfig", "KCONFIG_ALLCONFIG=1"], "The guest kernel could not be configured.")
        wanted = {line for line in CONFIG.read_text().splitlines() if line.startswith("CONFIG_")}
        if ignored := wanted - set((self.tree / ".config").read_text().splitlines()):
            raise EngineError(f"This kernel source ignores {', '.join(sorted(ignored))}. {NAME_A_SOURCE}")

    def run(self, command: list[str], failure: str) -> None:
        last_lines: deque[bytes] = deque(maxlen=12)
        compiled = 0
        with tethered(
            command, cwd=self.tree, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            assert process.stdout
            for line in process.stdout:
                if line.startswith(b"  CC "):
                    compiled += 1
                    if compiled % 50 == 0:
                        self.notify(f"Compiled {compiled} of about {OBJECTS} files")
                elif not line.startswith(b"  AR "):
                    last_lines.append(line)
            if process.wait() != 0:
                raise EngineError(f"{failure}\n{b''.join(last_lines).decode(errors='replace').rstrip()}")
