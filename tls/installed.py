"""Where this folder's programs are installed, and the environments that tests and benchmarks run them in."""

import os
from importlib.metadata import distribution
from pathlib import Path

PREFIX = Path(str(distribution("lastbyte").locate_file("lastbyte/native")))
SERVER = PREFIX / "bin/lastbyte-server"
CLIENT = PREFIX / "bin/lastbyte-client"
OPENSSL = PREFIX / "bin/openssl"
PROVIDER = PREFIX / "lib/ossl-modules/lastbyte.so"

# Neither has the machine's TLS policy, so they differ in the provider alone.
STOCK = {"OPENSSL_CONF": os.devnull}
WITH_PROVIDER = {
    "OPENSSL_CONF": str(Path(__file__).parent / "peers/provider.cnf"),
    "OPENSSL_MODULES": str(PROVIDER.parent),
}
