"""Run cargo and Maven on the bindings, with their output in build/bindings. As a program: lint or format."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tls.dependencies.fetch import toolchain

SOURCES = Path(__file__).parent
RUST, JAVA = SOURCES / "rust", SOURCES / "java"
BUILD = SOURCES.parents[1] / "build/bindings"
RUST_BUILD, JAVA_BUILD = BUILD / "rust", BUILD / "java"


def _run(program: Path, *arguments: str | Path, cwd: Path, **variables: str) -> str:
    # cargo needs rustc from beside it, and both tools need the CMake from beside Python.
    path = os.pathsep.join([str(Path(sys.executable).parent), str(program.parent), os.environ["PATH"]])
    environment = os.environ | variables | {"PATH": path}
    done = subprocess.run([program, *arguments], cwd=cwd, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}\n{program.name} failed in {cwd}")
    return done.stdout


def cargo(*arguments: str | Path, cwd: Path = RUST) -> str:
    peers = BUILD.with_name("peers")
    with FileLock(peers / "rustls.lock"):  # that peer's build may be fetching the same toolchain
        program = toolchain("cargo", peers)
    return _run(program, "--quiet", *arguments, cwd=cwd, CARGO_TARGET_DIR=str(RUST_BUILD))


def maven(*arguments: str, cwd: Path = JAVA) -> str:
    """With a repository of its own, so that `install` leaves the user's alone."""
    program = shutil.which("mvn") or sys.exit(
        "The Java provider needs the packages default-jdk-headless and maven."
    )
    options = [
        f"-Dmaven.repo.local={BUILD / 'maven'}",
        f"-Dlb25519.target={JAVA_BUILD}",
        "-Dmaven.compiler.failOnWarning",
    ]
    quick_start = f"{os.environ.get('MAVEN_OPTS', '')} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    return _run(Path(program), "--batch-mode", *options, *arguments, cwd=cwd, MAVEN_OPTS=quick_start)


def lint() -> None:
    cargo("fmt", "--check")
    cargo("clippy", "--release", "--all-targets", "--", "--deny", "warnings")
    maven("test-compile", "checkstyle:check")
    clang_tidy = Path(sys.executable).with_name("clang-tidy")
    _run(clang_tidy, "--quiet", "-p", JAVA_BUILD / "native", "src/main/c/core.c", cwd=JAVA)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["lint"]:
            lint()
        case ["format"]:
            cargo("fmt")
        case _:
            sys.exit("usage: python -m core.bindings.tools lint|format")
