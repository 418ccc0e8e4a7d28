"""The environment in which other programs load our provider and keep their OpenSSL configuration.

The file written here includes the one in force and names `lastbyte-setup.so`, which does the rest inside each
program (tls/provider/setup).
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lastbyte.experiments import native
from lastbyte.schema.errors import InputError

Changes = dict[str, str | None]  # None unsets a variable

_SETUP_MODULE = native.PROVIDER.with_name("lastbyte-setup.so")
_READY_FILE = native.PROVIDER.with_suffix(".cnf")
_LIBRARIES = str(native.PREFIX / "lib")
_HEADER = "# Written by `lastbyte env`. It adds the lastbyte provider to "


def provider_environment(bundled: bool, out: Path | None = None) -> Changes:
    """Write a configuration, check that it loads the provider, and give the variables that select it."""
    system = shutil.which("openssl", path=os.defpath) or str(native.OPENSSL)
    changes = _library_changes(system, bundled)
    openssl = str(native.OPENSSL) if bundled else system
    original = _configuration_in_force(system)
    text = os.fsencode(_extended(original, _section_of_modules(openssl, original)))
    _check_it_loads(openssl, text, changes, original)
    path = (out or _state_folder() / f"openssl-{hashlib.sha256(text).hexdigest()[:12]}.cnf").absolute()
    if path.exists() and out and _extended_by(path) is None:
        raise InputError(f"--out {path} exists, and `lastbyte env` did not write it: choose another name")
    _save(path, text)
    return {"OPENSSL_CONF": str(path)} | changes


def _run(
    openssl: str, *arguments: str, changes: Mapping[str, str | None]
) -> subprocess.CompletedProcess[bytes]:
    variables = {**os.environ, "OPENSSL_CONF": os.devnull, **changes}
    environment = {name: value for name, value in variables.items() if value is not None}
    return subprocess.run(
        [openssl, *arguments], env=environment, capture_output=True, stdin=subprocess.DEVNULL
    )


def _built_in_folder(openssl: str, which: str) -> str:
    answer = _run(openssl, "info", f"-{which}", changes={"LD_LIBRARY_PATH": None})
    return os.fsdecode(answer.stdout).strip()


def _library_changes(system: str, bundled: bool) -> Changes:
    before = [each for each in os.environ.get("LD_LIBRARY_PATH", "").split(":") if each]
    after = [_LIBRARIES] * bundled + [each for each in before if each != _LIBRARIES]
    changes: Changes = {"LD_LIBRARY_PATH": ":".join(after) or None} if after != before or bundled else {}
    if os.environ.get("OPENSSL_MODULES") == str(native.PROVIDER.parent):
        changes["OPENSSL_MODULES"] = None
    if bundled:
        # Our OpenSSL was built for other folders than the system's.
        folder = _built_in_folder(system, "configdir")
        places = {
            "OPENSSL_MODULES": _built_in_folder(system, "modulesdir"),
            "OPENSSL_ENGINES": _built_in_folder(system, "enginesdir"),
        }
        if folder != _built_in_folder(str(native.OPENSSL), "configdir"):
            places |= {"SSL_CERT_FILE": f"{folder}/cert.pem", "SSL_CERT_DIR": f"{folder}/certs"}
        changes |= {name: changes.get(name, os.environ.get(name)) or place for name, place in places.items()}
    return changes


def _extended_by(path: Path) -> Path | None:
    """The file that one of ours includes, or None if it is not one of ours."""
    first_line = os.fsdecode(path.read_bytes()).partition("\n")[0]
    return Path(json.loads(first_line.removeprefix(_HEADER))) if first_line.startswith(_HEADER) else None


def _configuration_in_force(system: str) -> Path:
    named = os.environ.get("OPENSSL_CONF")
    if named is None or Path(named) == _READY_FILE:
        default = Path(_built_in_folder(system, "configdir"), "openssl.cnf")
        return default if default.exists() else Path(os.devnull)
    path = Path(named or os.devnull).absolute()
    try:
        return _extended_by(path) or path
    except OSError as error:
        raise InputError(f"OPENSSL_CONF names {path}: {error.strerror}. Correct it or unset it.") from None


def escaped(path: Path) -> str:
    return re.sub(r"[^\w/.-]", r"\\\g<0>", str(path)).replace("\n", "n") + '""' * str(path).endswith(
        (" ", "\\")
    )


def _including(original: Path) -> str:
    return f"openssl_conf = openssl_init\n.include {escaped(original)}\n"


def _section_of_modules(openssl: str, original: Path) -> str:
    """The value of `openssl_conf`. Only asn1parse prints what OpenSSL's parser has read."""
    with tempfile.NamedTemporaryFile() as question:
        Path(question.name).write_bytes(
            os.fsencode(_including(original) + "[default]\nasn1 = UTF8:${openssl_conf}\n")
        )
        answer = _run(openssl, "asn1parse", "-genconf", question.name, changes={})
    if answer.returncode:
        raise InputError(f"OpenSSL cannot read {original}:\n{os.fsdecode(answer.stderr).strip()}")
    return os.fsdecode(answer.stdout).strip().rpartition(":")[2]


def _extended(original: Path, section: str) -> str:
    return (
        f"{_HEADER}{json.dumps(str(original))}\n"
        f"{_including(original)}\n"
        f"[{section}]\nlastbyte = lastbyte_setup\n\n"
        f"[lastbyte_setup]\npath = {escaped(_SETUP_MODULE)}\n"
    )


def _check_it_loads(openssl: str, text: bytes, changes: Changes, original: Path) -> None:
    with tempfile.NamedTemporaryFile() as trial:
        Path(trial.name).write_bytes(text)
        answer = _run(openssl, "list", "-providers", changes=changes | {"OPENSSL_CONF": trial.name})
    if b"name: lastbyte" not in answer.stdout:
        cause = os.fsdecode(answer.stderr).strip() or (
            "It asks for FIPS, names a provider in default_properties, leaves out the default provider,"
            " or has a module that fails. Set OPENSSL_CONF to a file that does not."
        )
        raise InputError(f"OpenSSL does not load the provider with {original}. {cause}")


def _state_folder() -> Path:
    """Not the cache: OpenSSL takes a file that has been cleaned away for an empty policy."""
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "lastbyte")  # noqa: PTH111


def _save(path: Path, text: bytes) -> None:
    """In one step, since a program may be starting with this very file."""
    unfinished = path.with_name(f"{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(text)
        unfinished.chmod(0o644)
        unfinished.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Name another file with --out.") from None
