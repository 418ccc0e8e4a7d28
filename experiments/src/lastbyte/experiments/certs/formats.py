"""The certificates in a user's file: PEM or DER, bare or in PKCS#7."""

import base64
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock

from cryptography import x509

from lastbyte.experiments.certs import mtc_format, openssl
from lastbyte.schema.errors import InputError

MAX_FILE_BYTES = 4 * 2**20

# `cryptography` warns of flaws that trusted roots have and that TLS accepts, such as a serial number of 0.
# The filter is lasting because `catch_warnings` is not safe in threads.
warnings.filterwarnings("ignore", category=UserWarning, module=r"lastbyte\.experiments\.certs\.")

_BEGIN = re.compile(rb"-----BEGIN ([A-Z0-9 #]+)-----")
_PKCS12 = re.compile(rb"\x30(\x80|\x82..|\x83...)\x02\x01\x03", re.DOTALL)  # a SEQUENCE with version 3
_UNREADABLE = (ValueError, x509.InvalidVersion, openssl.OpenSSLError)
_pipe_lock = Lock()


def _bare(der: bytes) -> list[x509.Certificate]:
    return [x509.load_der_x509_certificate(der)]


def _with_trust_settings(der: bytes) -> list[x509.Certificate]:
    return x509.load_pem_x509_certificates(openssl.run("x509", "-inform", "der", stdin=der))


def _pkcs7(der: bytes) -> list[x509.Certificate]:
    """By OpenSSL, since many tools write BER here."""
    printed = openssl.run("pkcs7", "-inform", "der", "-print_certs", "-quiet", stdin=der)
    return x509.load_pem_x509_certificates(printed)


def _bare_or_pkcs7(der: bytes) -> list[x509.Certificate]:
    with suppress(ValueError):
        return _bare(der)
    return _pkcs7(der)


_BY_LABEL: dict[bytes, Callable[[bytes], list[x509.Certificate]]] = {
    b"CERTIFICATE": _bare_or_pkcs7,  # Windows gives PKCS#7 this label too
    b"X509 CERTIFICATE": _bare,
    b"TRUSTED CERTIFICATE": _with_trust_settings,
    b"PKCS7": _pkcs7,
    b"PKCS #7 SIGNED DATA": _pkcs7,
    b"CMS": _pkcs7,
}


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


_read_pipe = cache(_read)  # it gives its content once, and every arm needs it


def read_file(key: str, path: Path) -> bytes:
    """The content of the file that the setting `key` names."""
    try:
        with _pipe_lock:
            content = _read_pipe(path) if path.is_fifo() else _read(path)
    except OSError as error:
        raise InputError(f"{key}: cannot read {path} ({error.strerror}): give a PEM or DER file") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{key}: {path} is over the limit of 4 MiB: give a file with one chain")
    if _PKCS12.match(content):
        raise InputError(
            f"{key}: {path} is a PKCS#12 key store: unpack it with "
            "`openssl pkcs12 -in FILE -noenc -out site.pem`, and give site.pem"
        )
    return content


def _blocks(content: bytes) -> list[tuple[bytes, bytes]]:
    """The label and the DER of each that holds certificates."""
    _, *parts = _BEGIN.split(content)
    blocks = []
    for label, rest in zip(parts[::2], parts[1::2], strict=True):
        if label in _BY_LABEL:
            body, _ = rest.split(b"-----END %b-----" % label)
            blocks.append((label, base64.b64decode(body)))
    # A block that has lost its first line must not pass for text between blocks.
    if any(content.count(b"END %b-" % label) > parts[::2].count(label) for label in _BY_LABEL):
        raise ValueError("a block has no beginning")
    return blocks


def _merkle_tree_certificates(content: bytes) -> list[bytes]:
    with suppress(ValueError):  # reading it as a chain names the fault
        candidates = [der for _, der in _blocks(content)] or [content]
        return list(dict.fromkeys(filter(mtc_format.has_proof, candidates)))
    return []


def read_merkle_tree_certificates(key: str, path: Path) -> list[bytes]:
    return _merkle_tree_certificates(read_file(key, path))


def read_certificates(key: str, path: Path) -> list[x509.Certificate]:
    """Each certificate once, in the file's order. Keys and text are passed over."""
    content = read_file(key, path)
    if _merkle_tree_certificates(content):
        raise InputError(f"{key}: {path} holds a Merkle Tree Certificate, which only `like` reads: use that")
    try:
        certificates = [each for label, der in _blocks(content) for each in _BY_LABEL[label](der)]
    except _UNREADABLE as error:
        raise InputError(
            f"{key}: a certificate in {path} is damaged or cut short: export the file again"
        ) from error
    if not certificates:
        with suppress(*_UNREADABLE):
            certificates = _bare_or_pkcs7(content)
    if not certificates:
        raise InputError(
            f"{key}: {path} holds no certificate that can be read: give PEM saved as ASCII or UTF-8, "
            "one certificate in DER, or PKCS#7"
        )
    return list(dict.fromkeys(certificates))
