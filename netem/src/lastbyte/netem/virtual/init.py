"""The guest's first process. It runs the calls that the host sends, one at a time.

Page faults are dear in the guest, so this imports little.
"""

import ctypes
import os
import pickle
import time
from functools import cache
from pathlib import Path

from lastbyte.netem.job import Engine, Job, Outcome
from lastbyte.netem.supervisor import Entry, Report, Supervisor, Tools
from lastbyte.schema.errors import EngineError

# The host's files, in the order that it hands them over.
BELL, MAILBOX, CLIENT_OUTPUT, SERVER_OUTPUT = (Path(f"/proc/host/{number}") for number in range(4))
BY_FLIGHT = Path("/sys/module/sch_netem/parameters/by_flight")  # see kernel.patch
MS_RDONLY = 1


def mount(kind: str, target: str, flags: int = 0, options: str = "") -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"none", target.encode(), kind.encode(), ctypes.c_ulong(flags), options.encode()) != 0:
        raise OSError(ctypes.get_errno(), f"cannot mount {kind} on {target}")


def mount_file_systems() -> None:
    """No folder where a user may keep keys or programs is covered, /tmp and /dev/shm included."""
    host_has_shm = Path("/dev/shm").is_dir()
    mount("sysfs", "/sys")
    mount("devtmpfs", "/dev")
    if host_has_shm:
        Path("/dev/shm").mkdir()
        mount("hostfs", "/dev/shm", MS_RDONLY, "/dev/shm")


@cache
def keep_programs_cached(tools: Tools) -> list[int]:
    """The guest forgets a host's file once nobody has it open, so each job would read these anew."""
    ours = Path(tools.lane).parents[1]
    paths = [Path(tools.ip), Path(tools.tc), *ours.glob("bin/lastbyte-*"), *ours.glob("lib/**/*.so*")]
    return [os.open(path, os.O_RDONLY) for path in paths]


def run_with_live_output(plan: list[Entry], tools: Tools, by_flight: bool) -> Report:
    keep_programs_cached(tools)
    BY_FLIGHT.write_text(str(int(by_flight)))
    with Supervisor(tools) as lane:
        lane.send([*plan, ("client.output", str(CLIENT_OUTPUT)), ("server.output", str(SERVER_OUTPUT))])
        return lane.read_until("ending")


@cache
def netem_engine(tools: Tools) -> Engine:
    from lastbyte.netem.real_time import RealTimeEngine

    return RealTimeEngine("netem", tools)


def run_on_netem_engine(job: Job, tools: Tools) -> Outcome:
    return netem_engine(tools).run(job)


def main() -> None:
    mount_file_systems()
    time.sleep(0.05)  # high-resolution timers start a few ticks after boot
    with BELL.open("r+b", buffering=0) as bell:
        while bell.write(b".") and bell.read(1):
            host_time, environment, function, arguments = pickle.loads(MAILBOX.read_bytes())
            # Certificates are checked against the date, which has raced ahead or stood still.
            time.clock_settime(time.CLOCK_REALTIME, host_time)
            os.environ.update(environment)
            try:
                answer = function(*arguments)
            except (EngineError, OSError) as error:
                answer = error
            MAILBOX.write_bytes(pickle.dumps(answer))
