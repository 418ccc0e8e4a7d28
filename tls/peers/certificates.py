"""Certificates for localhost, made by stock OpenSSL."""

import subprocess
from pathlib import Path

from tls.installed import OPENSSL, STOCK

_NEW_KEY = {
    "RSA-2048": "rsa:2048",
    "RSA-PSS": "rsa-pss",
    **{f"ECDSA-P{bits}": f"ec -pkeyopt group:P-{bits}" for bits in (256, 384, 521)},
}
_AUTHORITY = "-addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign"
_LEAF = "-addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext extendedKeyUsage=serverAuth"


def issue(signature: str, folder: Path) -> Path:
    """Write root.pem, chain.pem and key.pem, with one kind of key throughout."""
    names = ["root", "intermediate", "localhost"]
    for issuer, name in zip([None, *names], names, strict=False):
        command = (
            f"req -x509 -newkey {_NEW_KEY.get(signature, signature)} -noenc -subj /CN={name}"
            f" -keyout {name}.key -out {name}.pem {_LEAF if name == 'localhost' else _AUTHORITY}"
        )
        signer = ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"] if issuer else []
        subprocess.run(
            [OPENSSL, *command.split(), *signer], cwd=folder, env=STOCK, capture_output=True, check=True
        )
    (folder / "localhost.key").rename(folder / "key.pem")
    (folder / "chain.pem").write_text("".join((folder / f"{name}.pem").read_text() for name in names[:0:-1]))
    return folder
