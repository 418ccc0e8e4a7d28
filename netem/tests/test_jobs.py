"""How a job starts and ends, on every engine."""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from prerequisites import system_program
from traffic_jobs import link, run_well, shell_job, tcp_job

from lastbyte.netem.engines import ENGINES


def test_files_go_in_and_come_out(any_engine):
    given = os.urandom(300_000)
    job = shell_job(
        "cp given made; : >empty; ls", files={"given": given}, collect=("made", "empty", "absent")
    )
    outcome = run_well(any_engine, job)
    assert outcome.files == {"made": given, "empty": b""}
    assert outcome.client_output.split() == [b"empty", b"given", b"made"]


def test_the_client_waits_for_the_first_line_and_the_server_gets_sigterm(any_engine):
    server = "trap 'echo bye; exit' TERM; printf half; sleep 0.1; : >flag; echo; sleep 60 & wait"
    assert run_well(any_engine, shell_job("test -e flag", server)).server_output == b"half\nbye\n"


@pytest.mark.parametrize(
    ("job", "fault", "output"),
    [
        (shell_job("echo a; echo why >&2; exit 3"), "the client exited with status 3: .*why", b"a\n"),
        (shell_job("echo a; kill -9 $$"), "the client was killed by signal 9", b"a\n"),
        (shell_job("echo a; sleep 60", deadline_s=1), "the client was still running after 1 s", b"a\n"),
        (shell_job("echo a", "echo why >&2; exit 1"), "the server exited with status 1: .*why", b""),
        (
            shell_job("echo a; : >go; sleep 60", "echo; until [ -e go ]; do sleep 0.01; done"),
            "server",
            b"a\n",
        ),
        (replace(shell_job(""), client=("/absent",)), "cannot run /absent: No such file", b""),
    ],
)
def test_a_fault_names_its_cause_and_keeps_the_output(any_engine, job, fault, output):
    outcome = any_engine.run(job)
    assert re.search(fault, outcome.fault)
    assert outcome.client_output == output


def test_a_lane_has_no_route_out(any_engine):
    routes = run_well(any_engine, shell_job("cat /proc/self/net/route")).client_output.splitlines()[1:]
    assert [route.split()[1] for route in routes] == [b"01024D0A"]


def test_wireshark_reads_the_captures(any_engine):
    outcome = run_well(any_engine, tcp_job(link(20), 1000, capture=True))
    for end, syn_to_syn_ack_s in ("client", 0.02), ("server", 0):
        fields = ["-T", "fields", "-e", "tcp.flags", "-e", "frame.time_relative"]
        words = subprocess.check_output(
            [system_program("tshark"), "-r", "-", *fields], input=outcome.captures[end]
        ).split()
        assert (words[0], words[2]) == (b"0x0002", b"0x0012")
        assert float(words[3]) >= syn_to_syn_ack_s


def test_close_ends_running_and_waiting_jobs(relay_engine, tmp_path):
    engine = ENGINES["relay"].open(1, print)
    job = shell_job(f"echo so far; : >{tmp_path}/started; sleep 60")
    with ThreadPoolExecutor() as threads:
        futures = [threads.submit(engine.run, job) for _ in range(3)]
        while not (tmp_path / "started").exists():
            time.sleep(0.01)
        engine.close()
    assert [each.result().fault for each in futures] == ["the job was stopped"] * 3
    assert sorted(each.result().client_output for each in futures) == [b"", b"", b"so far\n"]


def test_the_description_has_a_lanes_own_settings(any_engine):
    description = any_engine.describe()
    assert description["kernel"]
    assert description["tcp"]["retries2"] == "15"
