"""Finding the named programs on this machine."""

import os
import re
import shutil
import subprocess
from functools import cache

from lastbyte.schema.errors import InputError
from lastbyte.schema.programs import Programs

_FILE_NAMES = {"nginx": ("nginx",), "curl": ("curl",), "chromium": ("chromium", "chromium-browser")}


def path_of(program: str) -> str:
    folders = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])  # which ordinary users' PATH lacks
    for name in _FILE_NAMES[program]:
        if found := shutil.which(name, path=folders):
            return os.path.abspath(found)  # noqa: PTH100 (a lane has another working folder)
    raise InputError(f"{program} is not on PATH. On Debian or Ubuntu: apt install {program}")


def named_in(arm: Programs) -> list[str]:
    return [each for each in (arm.server, arm.client) if each in _FILE_NAMES]


@cache
def version_of(program: str) -> str:
    command = [path_of(program), "-v" if program == "nginx" else "--version"]
    answer = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if not (found := re.search(r"\d+(\.\d+)+", answer.stdout or answer.stderr)) or answer.returncode:
        raise InputError(f"{command[0]} does not say its version: {answer.stderr.strip()}")
    return found[0]
