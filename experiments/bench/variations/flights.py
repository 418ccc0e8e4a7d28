"""Times of plain TCP flights with an arm's sizes, for the habits that our TLS programs do not have."""

import json
import os
import statistics
import subprocess
import sys
import timeit
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from experiments.bench.variations import flight_ends
from lastbyte.analysis.intervals import Times
from lastbyte.netem.addresses import SERVER_ADDRESS
from lastbyte.netem.commands import END_DEVICE
from lastbyte.netem.job import TURN_FD, Engine, Job, Turn
from lastbyte.netem.shape import shapes
from lastbyte.netem.tools import find_iproute2
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import RunError

HARNESS_HABITS = ("fork", "cork", "header", "records", "random", "sockets", "buffers")


@cache
def cpu_times() -> dict[str, float]:
    """On this machine, as the guest's clock does not count work."""
    fork = "os.fork() and os.wait() or os._exit(0)"
    forks = f"import timeit; print(min(timeit.repeat({fork!r}, 'import os', number=1)))"  # in a small process
    size = flight_ends.BODY_BLOCK_BYTES
    random_s = statistics.median(timeit.repeat(lambda: os.urandom(size), number=1, repeat=50))
    return {
        "fork_s": float(subprocess.check_output([sys.executable, "-IS", "-c", forks])),
        "random_byte_s": random_s / size,
    }


def flight_times(
    engine: Engine, met: Conditions, sizes: tuple[int, int], habits: Collection[str], seeds: list[int]
) -> Times:
    """`sizes` are the handshake's bytes from the client and from the server."""
    own_netem = []
    if "reordering" in habits and met.jitter_ms:
        # A lane's netem has a rate, which keeps packets in order. So each end delays its own.
        shape = shapes(met)["server"]
        delay = f"delay {shape.delay_us}us {shape.jitter_us}us distribution {met.jitter_distribution}"
        own_netem = [find_iproute2("tc"), *f"qdisc add dev {END_DEVICE} root netem {delay}".split()]
        met = replace(met, rtt_ms=0, jitter_ms=0)
    plan = cpu_times() | {
        "habits": list(habits),
        "own_netem": own_netem,
        "hello_bytes": sizes[0] - flight_ends.FINISHED_BYTES,
        "flight_bytes": sizes[1],
        "body_bytes": met.transfer_bytes,
        "count": len(seeds),
        "server": SERVER_ADDRESS,
        "turn_fd": TURN_FD,
    }
    server, client = (
        (sys.executable, "-IS", "ends.py", end, json.dumps(plan)) for end in ("server", "client")
    )
    outcome = engine.run(
        Job(
            turns=[Turn.of(met, seed) for seed in seeds],
            server=server,
            client=client,
            files={"ends.py": Path(flight_ends.__file__).read_bytes()},
            deadline_s=120 * len(seeds),
        )
    )
    if outcome.fault:
        raise RunError(f"plain flights at {met} broke off: {outcome.fault}")
    return np.array(outcome.client_output.split(), float)
