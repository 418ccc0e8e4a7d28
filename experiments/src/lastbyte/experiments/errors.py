"""Errors that users see as one message, which names the cause and the fix."""


class InputError(ValueError):
    """Wrong input: exit status 2."""


class RunError(Exception):
    """A run that could not finish: exit status 1."""
