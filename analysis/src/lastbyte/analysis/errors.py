"""Apart from the rest, so that catching an error imports no pandas."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lastbyte.schema.errors import InputError, RunError


class FolderError(InputError):
    """A folder that holds no readable result."""


class FileError(RunError, OSError):
    """The system's refusal to read or write."""

    def __str__(self) -> str:
        if self.errno not in (errno.ENOSPC, errno.EDQUOT):
            return OSError.__str__(self)
        # Whatever the user asked for is named as it is written, which leaves the engines' scratch files.
        where = self.filename or f"a scratch file, in {tempfile.gettempdir()} or the guest kernel's cache"
        return f"cannot write {where}: {os.strerror(self.errno)}. Make room there, and try again"


@contextmanager
def as_run_error() -> Iterator[None]:
    """So that callers need to catch only `Error`."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        details = (error.errno, error.strerror, error.filename) if error.errno else error.args
        raise FileError(*details) from error


@contextmanager
def writing_to(path: Path | str) -> Iterator[None]:
    """The system names a file that it cannot open, but not one that it cannot write, as on a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise
