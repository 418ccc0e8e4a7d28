"""The machine's nginx, on loopback, with one worker and with all its files in one folder."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

NGINX = shutil.which("nginx") or "/usr/sbin/nginx"

_CONFIGURATION = """
daemon off;
user root;  # whose files the worker must read; ignored for other users
pid nginx.pid;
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


@contextmanager
def nginx(
    folder: Path, chain: Path, key: Path, directives: str = "", environment: Mapping[str, str] | None = None
) -> Iterator[int]:
    """Serve the folder's files, and give the port."""
    # nginx inherits the socket, so nothing has to guess a free port or wait for it to start.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        port = listener.getsockname()[1]
        text = _CONFIGURATION.format(port=port, chain=chain, key=key, directives=directives)
        (folder / "nginx.conf").write_text(text)
        process = subprocess.Popen(
            [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
            env={**os.environ, **(environment or {}), "NGINX": f"{listener.fileno()};"},
            pass_fds=[listener.fileno()],
        )
    with process:
        try:
            yield port
        finally:
            process.terminate()
