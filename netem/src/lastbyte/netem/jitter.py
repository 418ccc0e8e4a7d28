"""From the round trip's standard deviation to the number by which netem scales its table."""

import math
import os
from array import array
from bisect import bisect
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from lastbyte.netem.tools import find_iproute2
from lastbyte.schema.errors import EngineError

_TABLE_UNIT = 8192
_TABLE_FOLDERS = ("lib/tc", "lib64/tc", "lib/*-linux-*/tc", "share/tc")
_EVEN_SPREAD = range(2 - _TABLE_UNIT, _TABLE_UNIT, 4)
_MOST_FITTING_STEPS = 20


class Jitter(NamedTuple):
    scale_us: int  # netem's jitter, in each direction
    mean_shift: float  # as a share of the delay: from clipping at zero, and from the table's own mean


@cache
def jitter_table(distribution: str) -> bytes:
    """The very table that `tc` would give to netem, as 16-bit numbers. Uniform jitter has none."""
    if distribution == "uniform":
        return b""
    name = f"{distribution}.dist"
    chosen = [Path(os.environ["TC_LIB_DIR"], name)] if "TC_LIB_DIR" in os.environ else []
    prefixes = Path(find_iproute2("tc")).resolve().parent.parent, Path("/usr")
    usual = [
        path for prefix in prefixes for folder in _TABLE_FOLDERS for path in prefix.glob(f"{folder}/{name}")
    ]
    for path in chosen + usual:
        if path.is_file():
            lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
            return array("h", [int(word) for line in lines for word in line.split()]).tobytes()
    raise EngineError(
        f"iproute2's jitter table {name} is missing. Set TC_LIB_DIR to the folder that holds it."
    )


@lru_cache(maxsize=16)
def fit_jitter(delay_us: int, rtt_deviation_ms: float, distribution: str) -> Jitter:
    if not rtt_deviation_ms:
        return Jitter(0, 0.0)
    # The two directions draw apart, so their variances add.
    scale_us = wanted_us = 1000 * rtt_deviation_ms / math.sqrt(2)
    # No table's own deviation is quite 1, and clipping narrows it further as the scale grows.
    for _ in range(_MOST_FITTING_STEPS):
        mean, deviation = _moments(distribution, least=-delay_us / scale_us)
        previous_us, scale_us = scale_us, wanted_us / deviation
        if abs(scale_us - previous_us) < 0.1:
            break
    return Jitter(round(scale_us), mean * scale_us / delay_us)


def _moments(distribution: str, least: float) -> tuple[float, float]:
    """The mean and the standard deviation of a table whose entries are raised to `least`."""
    draws, sums, squares = _sorted_draws(distribution)
    raised = bisect(draws, least)
    mean = (raised * least + sums[-1] - sums[raised]) / len(draws)
    mean_square = (raised * least * least + squares[-1] - squares[raised]) / len(draws)
    return mean, math.sqrt(mean_square - mean * mean)


@cache
def _sorted_draws(distribution: str) -> tuple[list[float], list[float], list[float]]:
    """With the running sums of them and of their squares."""
    draws = sorted(entry / _TABLE_UNIT for entry in array("h", jitter_table(distribution)) or _EVEN_SPREAD)
    squares = (draw * draw for draw in draws)
    return draws, list(accumulate(draws, initial=0.0)), list(accumulate(squares, initial=0.0))
