"""Where the package's native programs and libraries are."""

import os
import sys
from importlib.metadata import distribution
from pathlib import Path

PREFIX = Path(str(distribution("lastbyte").locate_file("lastbyte/native")))
SERVER = PREFIX / "bin/lastbyte-server"
CLIENT = PREFIX / "bin/lastbyte-client"
OPENSSL = PREFIX / "bin/openssl"
PROVIDER = PREFIX / "lib/ossl-modules/lastbyte.so"
CORE_LIBRARY = PREFIX / "lib/liblb25519.so"


def exec_server() -> None:
    os.execv(SERVER, [SERVER.name, *sys.argv[1:]])


def exec_client() -> None:
    os.execv(CLIENT, [CLIENT.name, *sys.argv[1:]])
