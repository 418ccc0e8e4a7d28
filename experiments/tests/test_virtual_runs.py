"""Whole runs on the virtual engine, where it is most likely to go wrong."""

import subprocess

import psutil
import pytest
from prerequisites import needs_x86_64
from running import LASTBYTE, assert_exactly, has_samples, lastbyte, sweep_file, wait_until

from lastbyte.analysis.results import load_samples

pytestmark = needs_x86_64


def command(sweep, out, samples):
    return ["run", sweep, "--engine", "virtual", "--samples", str(samples), "--out", out, "--no-report"]


def test_killed_guests_cost_no_sample_and_fail_none(tmp_path):
    out = tmp_path / "out"
    with subprocess.Popen([LASTBYTE, *command(sweep_file(tmp_path), out, 2500)]) as run:
        wait_until(lambda: has_samples(out), timeout_s=900)
        guests = [each for each in psutil.Process(run.pid).children() if each.name() == "linux"]
        for guest in guests:
            guest.kill()
    assert guests
    assert run.returncode == 0
    samples = load_samples(out)
    assert_exactly(samples, cells=2, each=2500)
    assert set(samples["status"]) == {"ok"}


@pytest.mark.parametrize("loss_unit", ["packet", "gso"])
def test_a_large_window_sent_in_no_time_loses_nothing_inside_the_guest(tmp_path, loss_unit):
    link = {"rtt": "100 ms", "bandwidth": "10 Gbit/s", "initcwnd": 1000, "loss_unit": loss_unit}
    lastbyte(*command(sweep_file(tmp_path, transfer="30 MiB", **link), tmp_path / "out", 2))
    samples = load_samples(tmp_path / "out")
    assert set(samples["status"]) == {"ok"}
    assert set(samples["retransmits"]) == {0}
