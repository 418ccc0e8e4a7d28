"""Progress on standard error: a bar on a terminal, else a line now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from lastbyte.experiments.running.schedule import Schedule

_LINE_EVERY_S = 15.0


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else str(timedelta(seconds=round(seconds)))


@contextmanager
def showing_progress(schedule: Schedule, console: Console) -> Iterator[Callable[[], None]]:
    started = printed = time.monotonic()
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, auto_refresh=False, disable=not console.is_terminal) as bar:
        task = bar.add_task("")

        def update() -> None:
            nonlocal printed
            now, share = time.monotonic(), schedule.done_wall_s / (schedule.wanted_wall_s or 1)
            text = f"{schedule.done_samples:,} of {schedule.wanted_samples:,} samples"
            if share:
                text += f", {duration(max(0, 1 / share - 1) * (now - started))} left"
            bar.update(task, description=text, completed=share, total=1, refresh=True)
            if not console.is_terminal and now - printed >= _LINE_EVERY_S:
                console.print(text)
                printed = now

        update()
        yield update
