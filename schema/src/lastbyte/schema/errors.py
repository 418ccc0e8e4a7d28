"""Errors that users see as one message, which names the cause and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

_on_command_line = False


class Error(Exception):
    """The base of all that lastbyte raises."""

    exit_status = 1


class InputError(Error, ValueError):
    """Wrong input."""

    exit_status = 2


class RunError(Error):
    """A run that could not finish."""


class EngineError(Error):
    """An engine cannot work here."""


def name_arguments_as_flags() -> None:
    global _on_command_line  # noqa: PLW0603
    _on_command_line = True


def argument(name: str, value: str | None = None) -> str:
    """As the caller wrote it: `engine="relay"` in Python, and --engine relay on the command line."""
    if _on_command_line:
        return f"--{name.replace('_', '-')}" + (f" {value}" if value else "")
    return f'`{name}="{value}"`' if value else f"`{name}`"


@contextmanager
def located(place: object) -> Iterator[None]:
    """Prefix input errors with the file, table or key that they come from, unless that is None."""
    try:
        yield
    except InputError as error:
        if place is None:
            raise
        raise InputError(f"{place}: {error}") from None
