import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from prerequisites import ANY_ENGINE, needs_x86_64
from running import LASTBYTE, assert_exactly, has_samples, lastbyte, sweep_file, wait_until

from lastbyte.analysis.results import load_samples

# Each takes some seconds on its engine, so that a fault lands in the middle.
SIZES = {"relay": 60, "virtual": 2000}


def arguments(tmp_path, engine, out, samples=None):
    flags = "--engine", engine, "--samples", samples or SIZES[engine], "--lanes", 2, "--no-report"
    return ["run", str(sweep_file(tmp_path)), "--out", str(out), *map(str, flags)]


@contextmanager
def running(command, out, **environment):
    with subprocess.Popen(
        [LASTBYTE, *command], stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as run:
        try:
            wait_until(lambda: has_samples(out) or run.poll() is not None, timeout_s=900)
            assert run.poll() is None, run.stderr.read()
            yield run
        finally:
            run.kill()


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("engine", ["relay", pytest.param("virtual", marks=needs_x86_64)])
@pytest.mark.parametrize("fault", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_behind_and_resumes(tmp_path, engine, fault):
    out, scratch = tmp_path / "out", tmp_path / "scratch"
    scratch.mkdir()
    command = arguments(tmp_path, engine, out)
    mounts = Path("/proc/self/mounts").read_text()
    with running(command, out, TMPDIR=str(scratch)) as run:
        descendants = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(fault)
        assert "Traceback" not in run.communicate(timeout=30)[1]
    assert descendants
    wait_until(lambda: not any(map(alive, descendants)), timeout_s=20)
    assert list(scratch.iterdir()) == []
    assert Path("/proc/self/mounts").read_text() == mounts

    saved = load_samples(out)
    assert 0 < len(saved) < 2 * SIZES[engine]
    lastbyte(*command)
    samples = load_samples(out)
    assert_exactly(samples, cells=2, each=SIZES[engine])
    assert set(samples["status"]) == {"ok"}
    assert len(saved.merge(samples, on=["arm", "sample", "ttlb_ms"])) == len(saved)


@pytest.mark.real_time
def test_runs_share_a_machine_but_not_a_folder(tmp_path):
    command = arguments(tmp_path, "relay", tmp_path / "first", 400)  # more would make its first block longer
    with running(command, tmp_path / "first") as first:
        assert "another run" in lastbyte(*command, status=2).stderr
        lastbyte(*arguments(tmp_path, "relay", tmp_path / "second", 5))
        assert first.poll() is None
    assert_exactly(load_samples(tmp_path / "second"), cells=2, each=5)


def test_a_full_disk_keeps_the_saved_samples(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = """
        mount -t tmpfs -o size=4096k tmpfs disk
        "$@" 2> full.txt &
        until ls disk/out/samples/*.parquet 2> /dev/null; do kill -0 $!; sleep 0.05; done
        cat /dev/zero > disk/filler && exit 1
        wait $! && exit 1
        cp -r disk/out when-full
        rm disk/filler
        "$@"
        cp -r disk/out finished
    """
    command = [LASTBYTE, *arguments(tmp_path, ANY_ENGINE, disk / "out")]
    subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "-", *command],
        cwd=tmp_path,
        check=True,
    )

    message = (tmp_path / "full.txt").read_text()
    assert "No space left" in message
    assert "Traceback" not in message
    assert 0 < len(load_samples(tmp_path / "when-full")) < 2 * SIZES[ANY_ENGINE]
    assert_exactly(load_samples(tmp_path / "finished"), cells=2, each=SIZES[ANY_ENGINE])
