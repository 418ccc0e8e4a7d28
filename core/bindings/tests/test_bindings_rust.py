"""The Rust crate: its own tests, and its use from another project."""

import re
import shutil
import tomllib

import pytest

from core.bindings.tools import BUILD, RUST, cargo
from lastbyte import core

ROOT = RUST.parents[2]


def test_crate_passes_its_own_tests():
    counts = re.findall(r"test result: ok\. (\d+) passed", cargo("test", "--release"))
    assert sum(map(int, counts)) >= sum(path.read_text().count("#[test]") for path in RUST.glob("tests/*.rs"))


def test_manuals_example_runs_in_a_project_outside_the_checkout(tmp_path):
    project = tmp_path / "user"
    cargo("new", "--vcs", "none", project, cwd=tmp_path)
    cargo("add", "--path", RUST, cwd=project)
    cargo("fetch")
    shutil.copy(RUST / "Cargo.lock", project)  # our pinned versions
    manual = (ROOT / "docs/bindings.md").read_text()
    (project / "src/main.rs").write_text(re.search(r"```rust\n(.*?)```", manual, re.DOTALL)[1])
    assert cargo("run", cwd=project) == f"{core.backend()}\n"


@pytest.mark.parametrize("crate", [RUST, ROOT / "tls/peers/rustls"], ids=lambda path: path.name)
def test_every_crate_that_we_build_is_pinned(crate):
    manifest = tomllib.loads((crate / "Cargo.toml").read_text())
    pins = {
        (name, wanted if isinstance(wanted, str) else wanted["version"])
        for table in (manifest, *manifest["target"].values())
        for kind in ("dependencies", "dev-dependencies")
        for name, wanted in table.get(kind, {}).items()
    }
    if crate != RUST:  # cargo would leave its lock file among the peer's sources
        crate = shutil.copytree(crate, BUILD / "pins" / crate.name, dirs_exist_ok=True)
    _, *built = re.findall(r"^(\S+) v(\S+)", cargo("tree", "--prefix", "none", cwd=crate), re.MULTILINE)
    assert built
    assert {(name, f"={version}") for name, version in built} <= pins
