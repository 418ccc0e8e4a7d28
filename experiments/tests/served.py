"""One connection between the two programs, with the files that `lastbyte certs` writes."""

import json
import subprocess

from lastbyte.experiments import native


def connect(folder, *client_options, server_options=(), host="localhost"):
    """The client's report."""
    serve = [native.SERVER, "--listen=./socket", "--cert=chain.pem", "--key=key.pem", *server_options]
    fetch = [
        native.CLIENT,
        f"https://{host}/bytes/10",
        "--connect=./socket",
        "--ca=root.pem",
        *client_options,
    ]
    with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline()
            done = subprocess.run(fetch, cwd=folder, stdout=subprocess.PIPE, timeout=60, check=False)
        finally:
            server.terminate()
            server.stdout.read()
    return json.loads(done.stdout)
