"""The bundled `openssl` program, for SLH-DSA and for reading files just as the endpoints will."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lastbyte.experiments import native
from lastbyte.experiments.errors import RunError


class OpenSSLError(RunError):
    pass


def run(*arguments: str | Path, files: Mapping[str, bytes] | None = None) -> bytes:
    """Its standard output, when run in a private folder that holds `files`."""
    with tempfile.TemporaryDirectory(prefix="lastbyte-") as folder:
        for name, content in (files or {}).items():
            Path(folder, name).write_bytes(content)
        result = subprocess.run(
            [native.OPENSSL, *arguments],
            cwd=folder,
            env={"OPENSSL_CONF": os.devnull, "LD_LIBRARY_PATH": str(native.PREFIX / "lib")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    if result.returncode:
        raise OpenSSLError(f"openssl {arguments[0]} failed: {result.stderr.decode(errors='replace').strip()}")
    return result.stdout
