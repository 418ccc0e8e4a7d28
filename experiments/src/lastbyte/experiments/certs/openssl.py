"""The bundled `openssl` program, for what `cryptography` lacks and for reading files as the endpoints do."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lastbyte.experiments import native
from lastbyte.schema.errors import RunError


class OpenSSLError(RunError):
    pass


def run(*arguments: str | Path, files: Mapping[str, bytes] | None = None, stdin: bytes = b"") -> bytes:
    """Its standard output, when run in a private folder that holds `files`."""
    with tempfile.TemporaryDirectory(prefix="lastbyte-") as folder:
        for name, content in (files or {}).items():
            Path(folder, name).write_bytes(content)
        result = subprocess.run(
            [native.OPENSSL, *arguments],
            cwd=folder,
            env={"OPENSSL_CONF": os.devnull, "LD_LIBRARY_PATH": str(native.PREFIX / "lib")},
            input=stdin,
            capture_output=True,
            check=False,
        )
    if result.returncode:
        raise OpenSSLError(f"openssl {arguments[0]} failed: {result.stderr.decode(errors='replace').strip()}")
    return result.stdout
