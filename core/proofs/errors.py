"""The one way in which a check says no."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Rejected(Exception):
    """The code is wrong, or the checker cannot show that it is right."""


@contextmanager
def patience(cpu_s: float) -> Iterator[None]:
    """Rejects what is not proved in time. Wrong code can make the polynomials grow without end."""

    def give_up(*_: object) -> None:
        raise Rejected(f"no proof was found in {cpu_s:g} s")

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, cpu_s)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
