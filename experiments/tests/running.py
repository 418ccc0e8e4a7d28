"""Running the `lastbyte` command as users do."""

import io
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

LASTBYTE = Path(sys.executable).with_name("lastbyte")

TWO_ARMS = """
[arms.classical]
group = "X25519"
signature = "Ed25519"

[arms.hybrid]
group = "X25519MLKEM768"
signature = "ML-DSA-44"
"""


def lastbyte(*arguments, status=0, **options):
    done = subprocess.run(
        [LASTBYTE, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def sweep_file(folder, *, head="", arms=TWO_ARMS, **grid):
    grid = {"rtt": "20 ms", "bandwidth": "100 Mbit/s", "transfer": "10 KiB"} | grid
    path = folder / "sweep.toml"
    path.write_text(
        "\n".join([head, arms, "[[grid]]", *(f"{key} = {value!r}" for key, value in grid.items())])
    )
    return path


def exported(result):
    return pd.read_csv(io.StringIO(lastbyte("export", result).stdout))


def assert_exactly(samples, *, cells, each):
    numbers = samples.groupby(["arm", "rtt_ms", "transfer_bytes"], observed=True)["sample"].agg(sorted)
    assert numbers.tolist() == [list(range(each))] * cells


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def has_samples(result):
    return any(result.glob("samples/[!.]*.parquet"))
