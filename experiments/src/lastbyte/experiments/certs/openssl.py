"""The bundled `openssl` program, for what `cryptography` lacks and for reading files as the endpoints do."""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lastbyte.experiments import native
from lastbyte.schema.errors import RunError

_WITH_FALCON = """
openssl_conf = modules
config_diagnostics = 1
[modules]
providers = providers
alg_section = algorithms
[algorithms]
default_properties = ?provider=default
[providers]
default = stock
lastbyte = ours
[stock]
activate = 1
[ours]
activate = 1
falcon = 1
"""


class OpenSSLError(RunError):
    pass


def run(
    *arguments: str | Path, files: Mapping[str, bytes] | None = None, stdin: bytes = b"", falcon: bool = False
) -> bytes:
    """Its standard output, when run in a private folder that holds `files`.

    It is stock OpenSSL, to which `falcon` adds our provider for what it lacks.
    """
    with tempfile.TemporaryDirectory(prefix="lastbyte-") as folder:
        for name, content in (files or {}).items():
            Path(folder, name).write_bytes(content)
        configuration = Path(folder, "openssl.cnf")
        configuration.write_text(_WITH_FALCON if falcon else "")
        result = subprocess.run(
            [native.OPENSSL, *arguments],
            cwd=folder,
            env={
                "OPENSSL_CONF": str(configuration),
                "OPENSSL_MODULES": str(native.PROVIDER.parent),
                "LD_LIBRARY_PATH": str(native.PREFIX / "lib"),
            },
            input=stdin,
            capture_output=True,
            check=False,
        )
    if result.returncode:
        raise OpenSSLError(f"openssl {arguments[0]} failed: {result.stderr.decode(errors='replace').strip()}")
    return result.stdout
