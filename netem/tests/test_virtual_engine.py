"""Guests: their clock, what they can reach, and what becomes of them after a fault."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path

import psutil
import pytest
from prerequisites import needs_x86_64
from traffic_jobs import lines, link, shell_job, tcp_job

from lastbyte.netem import job as job_module
from lastbyte.netem.tools import find_tools
from lastbyte.netem.virtual import cores, watchdog
from lastbyte.netem.virtual import engine as engine_module
from lastbyte.netem.virtual.engine import VirtualEngine
from lastbyte.netem.virtual.guest import Guest
from lastbyte.netem.virtual.kernel import Kernel, ensure_kernel, shelf
from lastbyte.schema import errors
from lastbyte.schema.errors import EngineError

pytestmark = needs_x86_64

NOBODY = 65534
SPIN = "echo finished; while :; do :; done"


@pytest.fixture
def engine():
    with closing(VirtualEngine(1, print)) as opened:
        yield opened


@pytest.fixture
def threads():
    with ThreadPoolExecutor() as pool:
        yield pool


def guest_processes(parent=None):
    return [each for each in psutil.Process(parent).children(recursive=True) if each.name() == "linux"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


def spinning_process(parent=None):
    """A guest's program is a child of its kernel, and only a spinning one gathers user time."""

    def spinning():
        kernels = [each for each in psutil.Process(parent).children() if each.name() == "linux"]
        try:
            return [each for kernel in kernels for each in kernel.children() if each.cpu_times().user > 0.5]
        except psutil.NoSuchProcess:
            return []

    return wait_until(spinning)[0]


def are_gone(processes):
    try:
        return all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in processes)
    except psutil.NoSuchProcess:
        return False


def test_a_round_trip_is_exact_and_idle_time_is_skipped(engine):
    times = lines(engine.run(tcp_job(link(rtt_ms=35, mbps=1000), 1, count=20)).client_output)
    assert [each["connect_ms"] for each in times] == pytest.approx([35] * 20, abs=0.02)
    assert engine.run(shell_job("sleep 3000", server="echo; sleep 9000", deadline_s=4000)).fault is None


def test_every_job_starts_at_the_hosts_date(engine):
    engine.run(shell_job("sleep 3000", server="echo; sleep 9000", deadline_s=4000))
    before = time.time()
    assert before - 1 <= int(engine.run(shell_job("date +%s")).client_output) <= time.time() + 1


def test_programs_get_the_callers_environment_however_long(engine, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"] + ':/a "b"' * 1000)
    assert engine.run(shell_job('printf %s "$PATH"')).client_output.decode() == os.environ["PATH"]


def test_a_guest_boots_whatever_the_paths_that_python_needs(tmp_path, monkeypatch):
    odd = tmp_path / os.fsdecode(b"a \"b' $c `d` \\ \n\xff") / Path(*["long" * 60] * 8)
    odd.mkdir(parents=True)
    (odd / "prefix").symlink_to(sys.prefix)
    (odd / "greeting.py").write_text("import os\ndef home(): return os.environ['HOME']")
    kernel = ensure_kernel(print).path
    monkeypatch.chdir(odd)
    monkeypatch.syspath_prepend(odd)
    monkeypatch.setenv("HOME", str(odd))
    monkeypatch.setenv("PYTHONPATH", ":".join([*(f"/nowhere/{'x' * 200}{each}" for each in range(100)), "."]))
    monkeypatch.setattr(sys, "executable", str(odd / "prefix" / Path(sys.executable).relative_to(sys.prefix)))
    with closing(Guest(kernel)) as guest:
        assert guest.call(import_module("greeting").home) == str(odd)


def test_without_ptrace_the_engine_is_unusable_and_auto_moves_on(relay_engine, virtual_engine, tmp_path):
    subprocess.run(["cc", Path(__file__).with_name("without_ptrace.c"), "-o", tmp_path / "deny"], check=True)
    script = "from lastbyte.netem.engines import *; print(ENGINES['virtual'].probe(), choose('auto')[0])"
    output = subprocess.check_output([tmp_path / "deny", sys.executable, "-c", script], text=True)
    assert "usable=False" in output
    assert "needs ptrace" in output
    assert output.split()[-1] in ("netem", "relay")


@pytest.mark.parametrize("place", ["/tmp", "/dev/shm"])
def test_host_files_can_be_read_afresh_but_not_changed(engine, place):
    with tempfile.TemporaryDirectory(dir=place) as folder:
        key = Path(folder, "key.pem")
        for content in (b"first", b"later"):
            key.write_bytes(content)
            outcome = engine.run(shell_job(f"cat {key}; echo changed > {key}"))
            assert outcome.client_output == content
            assert "Read-only file system" in outcome.fault
            assert key.read_bytes() == content


def test_a_guest_has_no_device_that_leads_out(engine):
    # /sys belongs to the guest's first namespace, outside the lane.
    assert engine.run(shell_job("ls /sys/class/net")).client_output == b"lo\n"


def test_vector_registers_survive(engine, tmp_path):
    source, program = Path(__file__).with_name("vector_registers.c"), tmp_path / "vector_registers"
    subprocess.run(["cc", "-O2", "-march=native", "-pthread", source, "-o", program], check=True)
    assert engine.run(shell_job(str(program))).client_output == b"sleep 1\nsignal 1\nfork 1\nthread 1\n"


def test_a_guest_is_pinned_and_kept_and_two_runs_take_different_cores(engine, monkeypatch):
    monkeypatch.setattr(cores, "CLAIM_NAME", f"test-{os.getpid()}")  # apart from other runs on this machine
    with closing(VirtualEngine(1, print)) as other:
        for each in (engine, other, engine, other):
            assert each.run(shell_job("true")).fault is None
        first, second = (
            each.cpu_affinity() for each in psutil.Process().children() if each.name() == "linux"
        )
    assert len(first) == len(second) == 1
    assert first != second or len(os.sched_getaffinity(0)) == 1


@pytest.mark.parametrize("spin", [SPIN, "echo finished; while :; do kill -0 $$; done"])
def test_a_hung_guest_returns_its_output_and_is_replaced(engine, monkeypatch, spin):
    engine.run(shell_job("true"))
    with monkeypatch.context() as patch:
        patch.setattr(watchdog, "STALL_S", 2)
        outcome = engine.run(shell_job(spin))
    assert (outcome.client_output, outcome.server_output) == (b"finished\n", b"ready\n")
    assert "hung" in outcome.fault
    assert engine.run(shell_job("echo again")).client_output == b"again\n"


def test_a_silent_job_may_take_longer_than_a_stall_while_the_clock_moves(engine, monkeypatch, threads):
    engine.run(shell_job("true"))
    monkeypatch.setattr(watchdog, "STALL_S", 2)
    job = shell_job("while :; do sleep 1; done", server="echo; sleep 1e8", deadline_s=1e8)
    running = threads.submit(engine.run, job)
    time.sleep(4.5)
    engine.close()
    assert running.result().fault == "the engine was closed"
    assert guest_processes() == []
    assert engine.run(job).fault == "the engine was closed"


@pytest.mark.parametrize("victim", ["kernel", "program"])
def test_a_killed_guest_returns_its_output_and_is_replaced(engine, threads, victim):
    running = threads.submit(engine.run, shell_job(SPIN))
    program = spinning_process()
    (program.parent() if victim == "kernel" else program).kill()
    assert running.result().client_output == b"finished\n"
    assert ("died" if victim == "kernel" else "was killed") in running.result().fault
    assert engine.run(shell_job("echo again")).client_output == b"again\n"


def test_a_spinning_guest_dies_with_its_parent():
    script = (
        "from traffic_jobs import shell_job; from lastbyte.netem.virtual.engine import VirtualEngine;"
        f"VirtualEngine(1, print).run(shell_job({SPIN!r}))"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent) as parent:
        spinning_process(parent.pid)
        processes = guest_processes(parent.pid)
        parent.send_signal(signal.SIGKILL)
    wait_until(lambda: are_gone(processes))


@pytest.mark.parametrize("content", [b"#!/bin/sh\necho no ptrace here\n", b""])
def test_a_kernel_that_cannot_start_is_an_error(tmp_path, monkeypatch, content):
    broken = tmp_path / "linux"
    broken.write_bytes(content)
    broken.chmod(0o755)
    monkeypatch.setattr(engine_module, "ensure_kernel", lambda _: Kernel(broken))
    with pytest.raises(EngineError, match="does not start") as raised:
        VirtualEngine(1, print).run(shell_job("true"))
    assert ("no ptrace here" if content else "Exec format error") in str(raised.value)


def install_for_a_stranger(home):
    """netem and schema need only the standard library, so a copy of them is an installation."""
    site = home / "site packages"
    shutil.copytree(Path(job_module.__file__).parent, site / "lastbyte/netem")
    shutil.copytree(Path(errors.__file__).parent, site / "lastbyte/schema")
    (site / "lastbyte/native/bin").mkdir(parents=True)
    shutil.copy(find_tools().lane, site / "lastbyte/native/bin")
    (site / "lastbyte.dist-info").mkdir()
    (site / "lastbyte.dist-info/METADATA").write_text(distribution("lastbyte").read_text("METADATA"))
    for name in ("traffic.py", "traffic_jobs.py"):
        shutil.copy(Path(__file__).with_name(name), site)
    built = ensure_kernel(print).path.parent
    shutil.copytree(built, shelf(home / ".cache/lastbyte") / f"fetched-{built.name.partition('-')[2]}")
    return site


def test_it_runs_as_nobody_in_a_private_home_without_user_namespaces():
    as_root = os.geteuid() == 0
    # The limit of zero holds only inside the namespace that the test makes for it.
    script = """
        echo 0 > /proc/sys/user/max_user_namespaces
        exec setpriv --inh-caps=-all --ambient-caps=-all sh -c '! unshare --user true && exec "$@"' - "$@"
    """
    program = (
        "from traffic_jobs import *; from lastbyte.netem.engines import ENGINES;"
        "engine = ENGINES['virtual'].open(None, print);"
        "sys.stdout.buffer.write(engine.run(tcp_job(link(), 50000)).client_output)"
    )
    with tempfile.TemporaryDirectory(prefix="a home ") as home:
        site = install_for_a_stranger(Path(home))
        if as_root:
            subprocess.run(["chown", "-R", str(NOBODY), home], check=True)
        python = "/usr/bin/python3" if as_root else sys.executable  # ours may be in root's home
        output = subprocess.check_output(
            ["unshare", "--map-current-user", "--keep-caps", "sh", "-ec", script, "-", python, "-c", program],
            env={"HOME": home, "PATH": "/usr/bin:/bin", "PYTHONPATH": str(site)},
            cwd=home,
            **({"user": NOBODY, "group": NOBODY, "extra_groups": []} if as_root else {}),
        )
    assert lines(output)[0]["received"] == 50000
