import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import distributed
import pytest
from prerequisites import needs_x86_64
from running import LASTBYTE, assert_exactly, has_samples, lastbyte, sweep_file, wait_until

from lastbyte.analysis.results import load_samples


@pytest.fixture
def start():
    with ExitStack() as processes:

        def start(*command, **options):
            process = processes.enter_context(subprocess.Popen(list(map(str, command)), **options))
            processes.callback(process.kill)
            return process

        yield start


@pytest.mark.parametrize(
    ("engine", "each"), [("relay", 400), pytest.param("virtual", 2000, marks=needs_x86_64)]
)
def test_a_killed_worker_neither_loses_nor_doubles_a_sample(tmp_path, start, engine, each):
    dask, found_at = (sys.executable, "-m", "dask"), tmp_path / "scheduler.json"
    common = (
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        found_at,
    )
    start(*dask, "scheduler", "--port", 0, *common)
    wait_until(lambda: found_at.exists() and found_at.read_text().rstrip().endswith("}"))
    address = json.loads(found_at.read_text())["address"]
    doomed, _ = (
        start(
            *dask,
            "worker",
            "--no-nanny",
            "--nthreads",
            1,
            "--name",
            name,
            "--local-directory",
            tmp_path,
            *common,
        )
        for name in ("doomed", "survivor")
    )
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=120)

    out = tmp_path / "out"
    sweep = sweep_file(tmp_path, rtt="200 ms")
    flags = "--cluster", address, "--engine", engine, "--samples", each, "--no-report"
    run = start(
        LASTBYTE, "run", sweep, "--out", out, *flags, env=os.environ | {"LB25519_BACKEND": "portable"}
    )

    def doomed_has_measured():
        assert run.poll() is None
        return has_samples(out) and load_samples(out)["worker"].str.endswith("/doomed").any()

    wait_until(doomed_has_measured, timeout_s=900)
    doomed.kill()
    assert len(load_samples(out)) < 2 * each
    assert run.wait(timeout=300) == 0

    samples = load_samples(out)
    assert_exactly(samples, cells=2, each=each)
    assert set(samples["status"]) == {"ok"}
    assert {worker.rpartition("/")[2] for worker in samples["worker"]} == {"doomed", "survivor"}
    assert samples.groupby("sample")["worker"].nunique().max() == 1
    # Only the submitter was made to use this back end, and only a calibration runs there.
    backend = json.loads((out / "manifest.json").read_text())["curve_backend"]
    assert (backend == "portable") == (engine == "virtual")


def test_a_missing_scheduler_is_named(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        refusal = lastbyte(
            "run", sweep_file(tmp_path), "--out", tmp_path / "out", "--cluster", address, status=1
        )
    assert address in refusal.stderr


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:port", "http://127.0.0.1:1"])
def test_a_malformed_address_is_refused_and_leaves_no_folder(tmp_path, address):
    refusal = lastbyte("run", sweep_file(tmp_path), "--out", tmp_path / "out", "--cluster", address, status=2)
    assert "tcp://127.0.0.1:8786" in refusal.stderr
    assert not (tmp_path / "out").exists()
