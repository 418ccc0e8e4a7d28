"""Lanes leave nothing behind, leave the host alone, and need no privilege."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from traffic_jobs import job_on, link, run_well, shell_job

from lastbyte.netem.tools import find_tools

TESTS = Path(__file__).parent

# The client's child ignores SIGTERM and leaves its session.
BUSY_CALLER = """
import threading, time
from traffic_jobs import job_on, shell_job
from lastbyte.netem.engines import ENGINES
engine = ENGINES["relay"].open(None, print)
def work(client):
    while True:
        engine.run(shell_job(client))
for client in ["trap '' TERM; setsid sleep 600 & sleep 600", "true", "true"]:
    threading.Thread(target=work, args=[client], daemon=True).start()
print(flush=True)
while True:  # one endless wait could begin just after the signal, and never hear of it
    time.sleep(0.05)
"""

# The checkout may be closed to `nobody`, so all is loaded first. A refused connection takes one round trip.
AS_NOBODY = """
import json, os, sys
from dataclasses import replace
from traffic_jobs import job_on, frames, link, shell_job
from lastbyte.netem.real_time import RealTimeEngine
from lastbyte.netem.tools import find_tools
os.environ["PATH"] = "/absent"
tools = replace(find_tools(), lane=sys.argv[2])
os.chdir("/")
if os.geteuid() == 0:
    os.setgroups([]), os.setgid(65534), os.setuid(65534)
job = shell_job("", "echo; exec /bin/sleep 60", link=link(40), capture=True)
job = replace(job, client=("/bin/bash", "-c", "echo $UID; : </dev/tcp/10.77.2.1/9; true"))
outcome = RealTimeEngine(sys.argv[1], tools).run(job)
(syn_ns, _), (reset_ns, _) = frames(outcome.captures["client"])
print(json.dumps([outcome.fault, int(outcome.client_output), (reset_ns - syn_ns) / 1e6]))
"""


def processes_marked(mark):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            found += [path.parent.name] * (mark.encode() in path.read_bytes())
    return found


def open_file_count():
    return len(list(Path("/proc/self/fd").iterdir()))


def host_state():
    paths = ["self/mountinfo", "net/route", "sys/net/ipv4/ip_forward", "sys/net/ipv4/tcp_no_metrics_save"]
    devices = [line.split(":")[0] for line in Path("/proc/net/dev").read_text().splitlines()]
    return devices, [Path("/proc", path).read_text() for path in paths], Path("/proc/self/ns/net").readlink()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("after_s", [0, 0.004, 0.04, 0.4])
def test_nothing_outlives_a_killed_caller(relay_engine, tmp_path, ending, after_s):
    mark, before = uuid.uuid4().hex, host_state()
    environment = os.environ | {"MARK": mark, "TMPDIR": str(tmp_path), "PYTHONPATH": str(TESTS)}
    command = [sys.executable, "-c", BUSY_CALLER]
    with subprocess.Popen(command, env=environment, cwd=tmp_path, stdout=subprocess.PIPE) as caller:
        try:
            assert caller.stdout.readline()
            time.sleep(after_s)
            assert processes_marked(mark)
        finally:
            caller.send_signal(ending)
    # A namespace without a name lives only in its processes.
    deadline = time.monotonic() + 20
    while processes_marked(mark) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not processes_marked(mark)
    assert not list(tmp_path.iterdir())
    assert host_state() == before


def test_a_job_leaves_no_process_or_open_file(relay_engine, monkeypatch):
    mark, open_files = uuid.uuid4().hex, open_file_count()
    monkeypatch.setenv("MARK", mark)
    run_well(relay_engine, shell_job("setsid sleep 600 &"))
    assert not processes_marked(mark)
    assert open_file_count() == open_files


@pytest.fixture
def public_lane():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield shutil.copy(find_tools().lane, folder)


def check_unprivileged_run(output):
    fault, user, round_trip_ms = json.loads(output)
    assert fault is None
    assert user != 0
    assert round_trip_ms >= 40


@pytest.mark.parametrize("name", ["relay", "netem"])
def test_an_ordinary_user_without_iproute2_on_the_path_gets_a_shaped_lane(request, name, public_lane):
    request.getfixturevalue(f"{name}_engine")
    command = [sys.executable, "-c", AS_NOBODY, name, public_lane]
    check_unprivileged_run(subprocess.check_output(command, cwd=TESTS))


def test_the_netem_engine_works_for_an_ordinary_user_in_the_guest(virtual_engine, public_lane):
    client = ("env", "-C", str(TESTS), sys.executable, "-c", AS_NOBODY, "netem", public_lane)
    job = job_on(link(), server=shell_job("").server, client=client, deadline_s=60)
    check_unprivileged_run(run_well(virtual_engine, job).client_output)


def test_a_user_who_cannot_make_namespaces_is_told_the_fix(relay_engine):
    # A user namespace with no mapping can make no further one.
    script = "from lastbyte.netem.engines import ENGINES; print(ENGINES['relay'].probe())"
    answer = subprocess.check_output(["unshare", "--user", sys.executable, "-c", script], text=True)
    assert "usable=False" in answer
    assert "cannot make a user namespace" in answer
    assert "virtual engine" in answer
