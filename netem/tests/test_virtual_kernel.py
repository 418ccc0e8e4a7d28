"""Finding, building and caching the guest kernel. A stand-in source tree makes each build take a moment."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from prerequisites import needs_x86_64

from lastbyte.netem.virtual import build, kernel, source
from lastbyte.netem.virtual.engine import is_built, probe
from lastbyte.netem.virtual.kernel import ensure_kernel
from lastbyte.schema.errors import EngineError

pytestmark = needs_x86_64

MAKEFILE = """\
VERSION = 6
PATCHLEVEL = {patchlevel}
allnoconfig:
\tgrep -v {ignored} all.config > .config
linux:
\t{recipe}
"""
PATCH = "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-plain\n+patched\n"


def archive(folder, *, patchlevel=12, ignored="NOTHING", recipe="cp file linux", file="plain\n"):
    tree = folder / "linux-6.12"
    tree.mkdir(exist_ok=True)
    (tree / "Makefile").write_text(MAKEFILE.format(patchlevel=patchlevel, ignored=ignored, recipe=recipe))
    (tree / "file").write_text(file)
    with tarfile.open(folder / "source.tar.xz", "w:xz") as packed:
        packed.add(tree, tree.name)
    return folder / "source.tar.xz"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    (tmp_path / "kernel.patch").write_text(PATCH)
    shutil.copy(build.CONFIG, tmp_path)
    for module in (build, kernel):
        monkeypatch.setattr(module, "PATCH", tmp_path / "kernel.patch")
        monkeypatch.setattr(module, "CONFIG", tmp_path / "kernel.config")
    monkeypatch.setattr(kernel, "HOMELESS_CACHE", str(tmp_path / "homeless"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv(source.SOURCE_VARIABLE, str(archive(tmp_path)))
    return tmp_path / "cache"


def file_names(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_it_is_built_once_and_again_when_source_patch_or_configuration_change(tmp_path, cache):
    assert probe().usable
    assert not cache.exists()
    for change in (
        lambda: None,
        lambda: archive(tmp_path, recipe="cat file > linux"),
        lambda: (tmp_path / "kernel.patch").write_text(f"A comment\n{PATCH}"),
        lambda: (tmp_path / "kernel.config").write_text("CONFIG_NET=y\n"),
    ):
        change()
        assert not is_built()
        built = ensure_kernel(print)
        assert built.path.read_text() == "patched\n"
        assert built.source_sha256 == hashlib.sha256((tmp_path / "source.tar.xz").read_bytes()).hexdigest()
        assert ensure_kernel(pytest.fail) == built
    assert set(file_names(cache)) == {"linux", "lock"}


def test_two_runs_share_one_build(tmp_path):
    archive(tmp_path, recipe="sleep 1; cp file linux")
    said = []
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(ensure_kernel, [said.append] * 2)
    assert first == second
    assert sum(line.startswith("Compiling") for line in said) == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"patchlevel": 1}, "holds Linux 6.1. Set LASTBYTE_KERNEL_SOURCE"),
        ({"file": "other\n"}, "patch does not fit"),
        ({"ignored": "NETEM"}, "ignores CONFIG_NET_SCH_NETEM=y"),
        ({"recipe": "echo cannot find -lc; false"}, r"(?s)libc6-dev.*cannot find -lc"),
    ],
)
def test_a_wrong_source_is_named_and_leaves_nothing(tmp_path, cache, fault, message):
    archive(tmp_path, **fault)
    with pytest.raises(EngineError, match=message):
        ensure_kernel(print)
    assert file_names(cache) == ["lock"]


def test_a_missing_or_damaged_archive_is_named(tmp_path):
    (tmp_path / "source.tar.xz").write_text("<html>")
    with pytest.raises(EngineError, match="could not be unpacked"):
        ensure_kernel(print)
    (tmp_path / "source.tar.xz").unlink()
    assert not probe().usable
    assert "not a readable file" in probe().reason


def test_a_killed_build_leaves_no_process_and_no_file(tmp_path, cache):
    archive(tmp_path, recipe="sleep 100")
    script = (
        "from pathlib import Path; from lastbyte.netem.virtual import build, kernel;"
        "build.PATCH = Path('kernel.patch').absolute(); kernel.ensure_kernel(print)"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as run:
        # find fails if a file goes while it looks.
        while not subprocess.run(["find", cache, "-name", ".config"], capture_output=True).stdout:
            assert run.poll() is None
            time.sleep(0.05)
        time.sleep(0.5)
        started = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert started
    _, alive = psutil.wait_procs(started, timeout=10)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    assert file_names(cache) == ["lock"]


def test_a_cache_with_spaces_in_its_path_is_not_built_in(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    archive(tmp_path, recipe="pwd > linux")
    assert "my cache" not in ensure_kernel(print).path.read_text()


def test_a_user_without_a_home_gets_a_private_cache_and_trusts_no_other(tmp_path, cache):
    cache.write_text("not a folder")
    assert ensure_kernel(print).path.is_relative_to(tmp_path / "homeless")
    (tmp_path / "homeless").chmod(0o777)
    assert not is_built()
    with pytest.raises(EngineError, match="XDG_CACHE_HOME"):
        ensure_kernel(print)


def path_without(tmp_path, monkeypatch, *absent):
    folder = tmp_path / "bin"
    folder.mkdir()
    for tool in Path("/usr/bin").iterdir():
        if tool.name not in absent:
            (folder / tool.name).symlink_to(tool)
    monkeypatch.setenv("PATH", str(folder))


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    path_without(tmp_path, monkeypatch, "gcc", "xz")
    assert not probe().usable
    assert "gcc xz-utils" in probe().reason


def test_missing_small_tools_are_fetched(tmp_path, monkeypatch):
    grammar = r"printf '%%%%\ns: ;' | bison -o y.c /dev/stdin && echo %% | flex"
    archive(tmp_path, recipe=f"{grammar} && echo 6*7 | bc > linux")
    path_without(tmp_path, monkeypatch, *build.FETCHED_TOOLS)
    assert ensure_kernel(print).path.read_text() == "42\n"


@pytest.mark.parametrize("debian", ["absent", "unfit"])
def test_failing_debians_source_the_pinned_release_is_downloaded_and_checked(tmp_path, monkeypatch, debian):
    (tmp_path / "unfit").mkdir()
    archive(tmp_path / "unfit", file="other\n")
    monkeypatch.delenv(source.SOURCE_VARIABLE)
    path_without(tmp_path, monkeypatch, "apt-get")
    monkeypatch.setattr(source, "DEBIAN_ARCHIVE", os.fspath(tmp_path / debian / "source.tar.xz"))
    monkeypatch.setattr(source, "UPSTREAM_URL", (tmp_path / "source.tar.xz").as_uri())
    with pytest.raises(EngineError, match="pinned SHA-256"):
        ensure_kernel(print)
    monkeypatch.setattr(source, "UPSTREAM_SHA256", source.sha256(tmp_path / "source.tar.xz"))
    assert ensure_kernel(print).path.read_text() == "patched\n"
    assert is_built()
