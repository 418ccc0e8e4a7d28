"""Apart from the rest, so that catching an error imports no pandas."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class FolderError(ValueError):
    """A folder that holds no readable result."""


@contextmanager
def writing_to(path: Path | str) -> Iterator[None]:
    """The system names a file that it cannot open, but not one that it cannot write, as on a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise
