"""Built guest kernels, kept by the hashes of their configuration, patch and source."""

import fcntl
import hashlib
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lastbyte.netem.virtual.build import CONFIG, PATCH, Build, missing_packages
from lastbyte.netem.virtual.source import Notify, debian_archive, named_archive, sha256, upstream_archive
from lastbyte.netem.virtual.tether import scratch_folder
from lastbyte.schema.errors import EngineError

HOMELESS_CACHE = "/var/tmp/lastbyte-{uid}"


@dataclass(frozen=True)
class Kernel:
    path: Path

    @property
    def source_sha256(self) -> str:
        return self.path.parent.name.partition("-")[2]


def recipe_sha256() -> str:
    return hashlib.sha256(CONFIG.read_bytes() + PATCH.read_bytes()).hexdigest()


def cache_folders() -> list[Path]:
    """The user's cache, then a private one for users such as `nobody`, who have no home to write to."""
    home_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return [home_cache.absolute() / "lastbyte", Path(HOMELESS_CACHE.format(uid=os.geteuid()))]


def is_private(folder: Path) -> bool:
    """In a shared place, anyone could have made the folder first."""
    status = folder.lstat()
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def shelf(cache: Path) -> Path:
    return cache / "kernels" / recipe_sha256()[:16]


def cached_kernel() -> Kernel | None:
    """With no source named, one that we fetched before serves: an update of Debian's changes no result."""
    archive = named_archive()
    pattern = f"*-{sha256(archive)}/linux" if archive else "fetched-*/linux"
    home, homeless = cache_folders()
    for cache in (home, homeless):
        with suppress(OSError):
            if cache == home or is_private(cache):
                for path in sorted(shelf(cache).glob(pattern)):
                    return Kernel(path)
    return None


def writable_shelf() -> Path:
    home, homeless = cache_folders()
    with suppress(OSError):
        shelf(home).mkdir(parents=True, exist_ok=True)
        if os.access(shelf(home), os.W_OK):
            return shelf(home)
    with suppress(OSError):
        homeless.mkdir(mode=0o700, exist_ok=True)
        if is_private(homeless):
            shelf(homeless).mkdir(parents=True, exist_ok=True)
            return shelf(homeless)
    raise EngineError(f"The guest kernel cannot be saved in {home}. Set XDG_CACHE_HOME to a writable folder.")


def check_buildable() -> None:
    if packages := missing_packages():
        raise EngineError(f"building its kernel needs the packages {' '.join(packages)}: install them")


def ensure_kernel(notify: Notify) -> Kernel:
    if kernel := cached_kernel():
        return kernel
    check_buildable()
    folder = writable_shelf()
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            notify("Waiting for another run to build the guest kernel")
            fcntl.flock(lock, fcntl.LOCK_EX)
        return cached_kernel() or build_into(folder, notify)


def prepare_source(build: Build, scratch: Path, notify: Notify) -> Path:
    """Returns the archive that was used. Debian's follows the stable series, so it may outgrow our patch."""
    named = named_archive()
    if not named and (debian := debian_archive(scratch, notify)):
        try:
            build.prepare(debian)
        except EngineError as error:
            notify(str(error))
        else:
            return debian
    archive = named or upstream_archive(scratch, notify)
    build.prepare(archive)
    return archive


def build_into(folder: Path, notify: Notify) -> Kernel:
    # The kernel's makefiles fail in a path with spaces, colons and the like.
    plain = re.fullmatch(r"[\w./+-]+", str(folder.resolve()))
    with scratch_folder(folder if plain else None) as scratch:
        build = Build(scratch, notify)
        archive = prepare_source(build, scratch, notify)
        built = build.compile()
        entry = folder / f"{'named' if named_archive() else 'fetched'}-{sha256(archive)}"
        entry.mkdir(exist_ok=True)
        # Other runs look without the lock, so the kernel appears in one step.
        shutil.copy(built, entry / "partial")
        kernel = Kernel((entry / "partial").rename(entry / "linux"))
    notify(f"Saved the guest kernel as {kernel.path}")
    return kernel
