"""How much sooner a sweep ends than its samples would, one after another. Takes the arguments of `run`."""

import sys
import tempfile
from pathlib import Path

from experiments.bench.timing import time_lastbyte
from lastbyte.analysis.results import load_samples


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments[arguments.index("--out") + 1] if "--out" in arguments else scratch
        usage = time_lastbyte("run", *arguments, "--out", out, "--no-report", cwd=Path.cwd())
        samples = load_samples(out)
    serial_s = samples["ttlb_ms"].sum() / 1000
    print(
        f"run {' '.join(arguments)}: {len(samples):,} samples ({(samples['status'] != 'ok').sum()} failed, "
        f"{samples['disturbed'].sum():,} repeats) that sum to {serial_s:,.0f} s took {usage.wall_s:.1f} s: "
        f"{serial_s / usage.wall_s:,.0f}x, in {usage.peak_mb:,.0f} MB"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
