"""Finding an arm's programs on this machine, and telling when they have changed."""

import hashlib
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from lastbyte.schema.errors import InputError
from lastbyte.schema.programs import FOLDER_VARIABLE, Programs

_FILE_NAMES = {"nginx": ("nginx",), "curl": ("curl",), "chromium": ("chromium", "chromium-browser")}


def path_of(program: str) -> str:
    folders = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])  # which ordinary users' PATH lacks
    for name in _FILE_NAMES[program]:
        if found := shutil.which(name, path=folders):
            return os.path.abspath(found)  # noqa: PTH100 (a lane has another working folder)
    raise InputError(f"{program} is not on PATH. On Debian or Ubuntu: apt install {program}")


def named_in(arm: Programs) -> list[str]:
    return [each for each in (arm.server, arm.client) if each in _FILE_NAMES]


def file_hashes(arm: Programs) -> dict[str, str]:
    """Of its page, and of the programs and the files beside the sweep that its commands name."""
    files = {arm.page.name: arm.page} if arm.page else {}
    for command in filter(None, [arm.server_command, arm.client_command]):
        for word in re.findall(r"[^\s;&|()=<>]+", re.sub(r">\s*\S+|[\"'{}]", "", command)):
            if (beside := word.removeprefix(f"${FOLDER_VARIABLE}/")) != word and arm.command_folder:
                files[beside] = arm.command_folder / beside
            elif found := shutil.which(word):
                files[word] = Path(found)
    return {name: _hash(path) for name, path in files.items() if path.is_file() and os.access(path, os.R_OK)}


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"


@cache
def version_of(program: str) -> str:
    command = [path_of(program), "-v" if program == "nginx" else "--version"]
    answer = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if not (found := re.search(r"\d+(\.\d+)+", answer.stdout or answer.stderr)) or answer.returncode:
        raise InputError(f"{command[0]} does not say its version: {answer.stderr.strip()}")
    return found[0]
