"""Credentials as files for other programs."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from lastbyte.analysis.errors import writing_to
from lastbyte.experiments.certs.credentials import Credentials
from lastbyte.schema.errors import InputError, argument


def write(credentials: Credentials, folder: Path) -> list[Path]:
    """Write every file or, if one of them exists, none."""
    files: dict[Path, tuple[bytes, int]] = {}
    server, relative = credentials.first_and_landmark_forms
    if relative and relative.landmarks:
        files[folder / "landmark.pem"] = (relative.chain_pem, 0o644)
        files[folder / "landmarks.txt"] = (relative.landmarks, 0o644)
    for prefix, identity in (("", server), ("client-", credentials.client)):
        if identity:
            files[folder / f"{prefix}root.pem"] = (identity.trusted_pem, 0o644)
            files[folder / f"{prefix}chain.pem"] = (identity.chain_pem, 0o644)
            if isinstance(identity.key, bytes):
                files[folder / f"{prefix}key.pem"] = (identity.key, 0o600)
    if folder.is_file():
        raise InputError(f"{argument('out')}: {folder} is a file: give a folder")
    for path in files:
        if os.path.lexists(path):
            raise InputError(
                f"{argument('out')}: {path} exists, and nothing is overwritten: give another folder"
            )
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as undo:
        for path, (content, mode) in files.items():
            with writing_to(path), open(path, "xb", opener=partial(os.open, mode=mode)) as file:
                undo.callback(path.unlink)
                file.write(content)
        undo.pop_all()
    return list(files)
