"""Runs benchmarks, and puts the Markdown that each prints into its section of the manual."""

import argparse
import shlex
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

from docs.generator.sections import DOCS, with_section
from lastbyte.experiments.running.machine import describe_installation


@dataclass(frozen=True)
class Benchmark:
    command: str
    page: Path = DOCS / "speed.md"
    on_request: bool = False
    shows_its_failures: bool = False  # in its table, which then belongs in the manual all the same


BENCHMARKS = {
    "core": Benchmark("core/bench/run"),
    "bindings": Benchmark("python -m core.bindings.compare"),
    "handshakes": Benchmark("tls/bench/handshakes"),
    "bulk": Benchmark("tls/bench/bulk"),
    "virtual": Benchmark("python -m experiments.bench.sweep paper --engine virtual"),
    "commands": Benchmark("python -m experiments.bench.commands"),
    "million": Benchmark("python analysis/tests/million_samples.py"),
    "relay": Benchmark("python -m experiments.bench.sweep paper --engine relay", on_request=True),
    "crosscheck": Benchmark(
        "lastbyte crosscheck", DOCS / "virtual.md", on_request=True, shows_its_failures=True
    ),
}


def _provenance(command: str) -> str:
    machine = describe_installation().machine
    sentence = (
        f"From `{command}`, on {machine.cores} cores of {machine.cpu} ({machine.cpu_id}) "
        f"under Linux {machine.kernel.partition('-')[0]}."
    )
    return textwrap.fill(sentence, 120, break_on_hyphens=False)


def regenerate(name: str, benchmark: Benchmark, flags: str = "") -> bool:
    """Whether the benchmark succeeded. One that broke off leaves its section as it was."""
    command = f"{benchmark.command} {flags}".strip()
    print(f"## {name}: {command}\n", flush=True)
    started = time.monotonic()
    done = subprocess.run(shlex.split(command), cwd=DOCS.parent, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="")
    if done.stdout and (done.returncode == 0 or benchmark.shows_its_failures):
        content = f"{done.stdout.strip()}\n\n{_provenance(command)}"
        benchmark.page.write_text(with_section(benchmark.page.read_text(), name, content))
        print(f"Took {time.monotonic() - started:.0f} s, and went into docs/{benchmark.page.name}.\n")
    return done.returncode == 0


def main() -> None:
    usual = [name for name, benchmark in BENCHMARKS.items() if not benchmark.on_request]
    parser = argparse.ArgumentParser(prog="python -m docs.generator.measured", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=usual)
    parser.add_argument("--flags", default="", help="further arguments for the benchmark")
    options = parser.parse_args()
    if failed := [name for name in options.only if not regenerate(name, BENCHMARKS[name], options.flags)]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
