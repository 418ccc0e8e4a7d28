"""Times every command on a small input, and on one ten times the usual size."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from docs.generator.figures import print_table
from experiments.bench.timing import time_lastbyte
from lastbyte.analysis.folder import ResultFolder
from lastbyte.netem.engines import ENGINES
from lastbyte.netem.virtual.kernel import ensure_kernel
from lastbyte.schema.sampling import Rule

WIDE_SWEEP = f"""
arms = {{ classical = {{ group = "X25519" }}, hybrid = {{}} }}
[grid]
rtt = {[f"{ms} ms" for ms in range(10, 360, 10)]}
bandwidth = "10 Mbit/s"
transfer = {[f"{kib} KiB" for kib in range(0, 100, 10)]}
"""

STACK_SWEEP = """
arms.nginx = { server = "nginx", client = "curl" }
grid = { rtt = "100 ms", bandwidth = "10 Mbit/s", transfer = "200 KiB" }
"""

MEASURING = [
    "--help",
    "doctor",
    "algorithms",
    "certs --out two",
    "certs --out twenty --chain-length 20",
    "run paper --dry-run",
    "run 700-cells.toml --dry-run",
    "run paper --samples 10 --no-report --out 700-samples",
    "run 700-cells.toml --samples 10 --no-report --out 700-cells",
    "compare",
    "compare --like two/chain.pem",
    "compare --transport quic",
    "compare --link lte",
    "compare --link lte --transfer 20KiB",
    "compare --link lte --transfer 20KiB --engine relay",
    "compare --population million-rows.csv --samples 10",
    "run web --samples 33334 --no-report --out 100000-connections",
    "run nginx-curl.toml --samples 1000 --no-report",
    "compare --server nginx --client curl",
    "budget --link lte --signature ML-DSA-44",
    "check web --limit p50=50%",
    "explain 100000-connections --sample slowest",
    "explain",
    "explain --transfer 500KiB",
    "shell --server 'python3 -m http.server' --client true",
]
READING = [
    f"{command} {folder}"
    for command in ("report", "export", "export --summary")
    for folder in ("700-samples", "700-cells", "700000-samples")
]


def write_connections(path: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    columns = {"rtt_ms": (4, 0.7), "bandwidth_mbps": (3, 1), "transfer_bytes": (9, 1.5), "weight": (0, 1)}
    table = pd.DataFrame({name: random.lognormal(*shape, rows) for name, shape in columns.items()})
    table.round({"rtt_ms": 3, "bandwidth_mbps": 3, "transfer_bytes": 0}).to_csv(path, index=False)


def enlarge(small: Path, large: Path, times: int) -> None:
    """Copies of the samples under new numbers: as slow to read as real ones, and quicker to make."""
    shutil.copytree(small, large, ignore=shutil.ignore_patterns("samples"))
    folder = ResultFolder(large)
    manifest = folder.read_manifest()
    each = manifest.sweep.samples
    for point in manifest.sweep.points:
        point.rules.update({key: [Rule(each * times, None)] for key in point.rules})
    folder.write_manifest(manifest)
    for samples in ResultFolder(small).iter_samples():
        rows = samples.astype(object).where(samples.notna(), None)
        columns = {str(name): values.tolist() * times for name, values in rows.items()}
        columns["sample"] = [copy * each + number for copy in range(times) for number in rows["sample"]]
        folder.append(columns)


def timed(command: str, folder: Path) -> list[str]:
    usage = time_lastbyte(*shlex.split(command), cwd=folder)
    return [f"`{command}`", f"{usage.wall_s:.2f}", usage.memory]


def main() -> None:
    if ENGINES["virtual"].probe().usable:
        ensure_kernel(lambda line: print(line, file=sys.stderr))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "700-cells.toml").write_text(WIDE_SWEEP)
        (folder / "nginx-curl.toml").write_text(STACK_SWEEP)
        write_connections(folder / "million-rows.csv", 10**6)
        rows = [timed(command, folder) for command in MEASURING]
        enlarge(folder / "700-samples", folder / "700000-samples", 1000)
        rows += [timed(command, folder) for command in READING]
    print_table(["Command", "Seconds", "Memory"], rows)


if __name__ == "__main__":
    main()
