"""How much sooner a sweep ends than its samples would, one after another. Takes the arguments of `run`."""

import sys
import tempfile
from pathlib import Path

from docs.generator.figures import print_table
from experiments.bench.timing import time_lastbyte
from lastbyte.analysis.results import load_samples
from lastbyte.netem.virtual.kernel import ensure_kernel


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if "virtual" in arguments:
            ensure_kernel(lambda line: print(line, file=sys.stderr))  # its one build is no part of a sweep
        out = arguments[arguments.index("--out") + 1] if "--out" in arguments else scratch
        usage = time_lastbyte("run", *arguments, "--out", out, "--no-report", cwd=Path.cwd())
        samples = load_samples(out)
    serial_s = samples["ttlb_ms"].sum() / 1000
    figures = {
        "Samples": f"{len(samples):,}",
        "Failed": f"{(samples['status'] != 'ok').sum():,}",
        "Disturbed and repeated": f"{samples['disturbed'].sum():,}",
        "Sum of their times": f"{serial_s:,.0f} s",
        "Took": f"{usage.wall_s:.1f} s",
        "Speed-up": f"{serial_s / usage.wall_s:,.0f}x",
        "Memory": usage.memory,
    }
    print_table(list(figures), [list(figures.values())], labels=0)


if __name__ == "__main__":
    main(sys.argv[1:])
