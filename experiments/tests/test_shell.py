"""`lastbyte shell`, with the commands of docs/shell.md."""

import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from prerequisites import needs_engine, system_program

LASTBYTE = Path(sys.executable).with_name("lastbyte")
DOC = Path(__file__).parents[2] / "docs/shell.md"
HTTP_SERVER = f"exec {sys.executable} -m http.server 80"


@pytest.fixture(autouse=True, scope="module")
def needs_namespaces():
    needs_engine("relay")


def shell(*arguments, **options):
    return subprocess.run(
        [LASTBYTE, "shell", *arguments], capture_output=True, text=True, timeout=60, check=False, **options
    )


def test_the_documented_nginx_and_curl_example(tmp_path):
    system_program("nginx")
    system_program("curl")
    script = re.search(r"```sh\n(.*?)```", DOC.read_text().partition("## nginx and curl")[2], re.S)[1]
    environment = os.environ | {"PATH": f"{LASTBYTE.parent}:{os.environ['PATH']}:/usr/sbin"}
    output = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=environment, text=True)
    size, connect_s, handshake_s, total_s = map(float, re.findall(r"[\d.]+", output.splitlines()[-1]))
    assert size == 200 * 1024
    assert connect_s >= 0.1
    assert handshake_s >= 0.2
    assert total_s >= 0.3 + size * 8 / 10e6


def test_the_clients_streams_and_status_are_the_commands(tmp_path):
    (tmp_path / "page").write_text("served\n")
    client = f"cat; {system_program('curl')} -s --noproxy '*' http://$LASTBYTE_SERVER/page; exit 7"
    done = shell("--server", HTTP_SERVER, "--client", client, cwd=tmp_path, input="typed\n")
    assert (done.returncode, done.stdout) == (7, "typed\nserved\n")


def test_a_server_may_become_a_daemon():
    client = f"{system_program('curl')} -sf --noproxy '*' -o /dev/null http://$LASTBYTE_SERVER/"
    assert shell("--server", f"setsid sh -c '{HTTP_SERVER}' &", "--client", client).returncode == 0


def test_a_server_that_fails_is_reported_and_no_client_runs():
    done = shell("--server", "exit 4", "--client", "echo ran")
    assert (done.returncode, done.stdout) == (1, "")
    assert "the server exited with status 4" in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--rtt", "35"], "rtt"),
        (["--rtt", "1ms", "--rtt", "2ms"], "one link"),
        (["--engine", "virtual"], "relay"),
    ],
)
def test_wrong_flags_are_refused(flags, words):
    done = shell("--server", "true", *flags)
    assert done.returncode == 2
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_ctrl_c_reaches_the_client_and_spares_the_server():
    system_program("curl")
    client = (
        "trap 'curl -sf --noproxy \\* -o /dev/null $LASTBYTE_SERVER && exit 5' INT; echo; sleep 60 & wait"
    )
    command = [LASTBYTE, "shell", "--server", HTTP_SERVER, "--client", f"sleep 0.3; {client}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 5


def test_without_a_client_there_is_a_shell_to_type_in():
    system_program("curl")
    terminal, theirs = pty.openpty()
    command = ["setsid", "--ctty", "--wait", LASTBYTE, "shell", "--server", HTTP_SERVER]
    environment = os.environ | {"SHELL": "/bin/bash", "HISTFILE": "/dev/null"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        os.write(terminal, b"curl -sf --noproxy '*' -o /dev/null $LASTBYTE_SERVER && exit 6; exit\n")
        assert process.wait(60) == 6
    os.close(theirs)
    os.close(terminal)
