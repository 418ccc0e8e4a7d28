"""Where the programs that build a lane are."""

import os
import shutil

from lastbyte.netem.supervisor import Tools
from lastbyte.schema.errors import EngineError

_SYSTEM_FOLDERS = ("/usr/sbin", "/sbin", "/usr/bin", "/bin")  # often off an ordinary user's PATH


def find_tools() -> Tools:
    from importlib.metadata import distribution  # slow to load, and guests need only the rest

    lane = str(distribution("lastbyte").locate_file("lastbyte/native/bin/lastbyte-lane"))
    return Tools(lane=lane, ip=find_iproute2("ip"), tc=find_iproute2("tc"))


def find_iproute2(name: str) -> str:
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(_SYSTEM_FOLDERS))
    if not found:
        raise EngineError(
            f"`{name}` is missing. Install the package iproute2 (on Fedora, iproute and iproute-tc)."
        )
    return found
