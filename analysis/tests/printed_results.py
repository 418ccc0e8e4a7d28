"""What the terminal shows of a result."""

import io

from rich.console import Console
from synthetic_results import fixed_times

from lastbyte.analysis.terminal import print_summary

TWO_ARMS = {"classical": 2500, "hybrid": 8000}


def printed(path, width=100):
    output = io.StringIO()
    print_summary(path, Console(file=output, width=width))
    return output.getvalue()


def words(path):
    return " ".join(printed(path).split())


def against_100_ms(hybrid_ms):
    return fixed_times(lambda cell: 100 if cell["arm"] == "classical" else hybrid_ms(cell))
