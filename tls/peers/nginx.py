"""The machine's nginx, on loopback, with one worker and with all its files in one folder."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

NGINX = shutil.which("nginx") or "/usr/sbin/nginx"

_CONFIGURATION = """
daemon off;
user root;  # whose files the worker must read; ignored for other users
pid nginx.pid;
{main}
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate "{chain}";
        ssl_certificate_key "{key}";
        root .;
        {directives}
    }}
}}
"""


def _start(
    folder: Path, environment: Mapping[str, str], launcher: Sequence[str] = (), **settings: str | Path
) -> tuple[subprocess.Popen[bytes], int]:
    # nginx inherits the socket, so nothing has to guess a free port or wait for it to start.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        port = listener.getsockname()[1]
        (folder / "nginx.conf").write_text(_CONFIGURATION.format(port=port, **settings))
        process = subprocess.Popen(
            [*launcher, NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
            env={**os.environ, **environment, "NGINX": f"{listener.fileno()};"},
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
        )
    return process, port


@contextmanager
def nginx(
    folder: Path, chain: Path, key: Path, directives: str = "", environment: Mapping[str, str] | None = None
) -> Iterator[int]:
    """Serve the folder's files, and give the port."""
    process, port = _start(folder, environment or {}, chain=chain, key=key, directives=directives, main="")
    with process:
        try:
            yield port
        finally:
            process.terminate()


def _wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("nginx did not start or stop")
        time.sleep(0.01)


@contextmanager
def upgraded_nginx(
    folder: Path, chain: Path, key: Path, main: str, environment: Mapping[str, str]
) -> Iterator[int]:
    """The port of the nginx that a binary upgrade leaves. `main` holds directives for the main context."""
    current, old = folder / "nginx.pid", folder / "nginx.pid.oldbin"

    def started() -> bool:
        return current.exists() and current.stat().st_size > 0

    # nginx ignores the signal to upgrade for as long as its first parent lives.
    launcher = ["sh", "-c", '"$@" & read -r _', "sh"]
    parent, port = _start(folder, environment, launcher, chain=chain, key=key, directives="", main=main)
    try:
        with parent:
            _wait_until(started)
        os.kill(int(current.read_text()), signal.SIGUSR2)
        _wait_until(lambda: old.exists() and started())
        os.kill(int(old.read_text()), signal.SIGTERM)
        _wait_until(lambda: not old.exists())
        yield port
    finally:
        for pid_file in filter(Path.exists, (old, current)):
            os.kill(int(pid_file.read_text()), signal.SIGTERM)
