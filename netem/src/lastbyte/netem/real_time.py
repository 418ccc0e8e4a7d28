"""The two engines that run on the host's kernel and clock: `netem` and `relay`."""

import os
import resource
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from lastbyte.netem import relay
from lastbyte.netem.buffers import buffer_bytes
from lastbyte.netem.job import Job, Outcome, Turn, virtual_engine
from lastbyte.netem.kernel import SETTINGS_JOB, caps_first_window, describe_kernel
from lastbyte.netem.lane import read_outcome
from lastbyte.netem.pacing import Pacer, Usage, expected_cores
from lastbyte.netem.plan import job_entries, lane_entries, tap_entries, usual_burst_bytes
from lastbyte.netem.seeding import RELAY_STANDS_IN, needs_relay, netem_follows_seeds
from lastbyte.netem.supervisor import Entry, Report, Supervisor, Tools
from lastbyte.netem.visits import visit_entries
from lastbyte.schema.conditions import ETHERNET_HEADER_BYTES

LANES_A_CORE = 72  # with the caller, two cores' lanes stay under 1 GB
_MEMORY_A_LANE = 20 << 20  # of the machine's: about four times what a lane and its programs use
_MOST_LANES = 512
_FILES_FOR_THE_CALLER = 128  # each lane takes one more
_WAKE_UP_NS = 50_000  # counts as waiting even on an idle machine
_OTHER_WORK = (
    "Lanes wait for a CPU even at a light load. Delayed samples are run again, which is slow:"
    " stop any other work, or use {}."
)
_STOPPED = Outcome(client_output=b"", server_output=b"", fault="the job was stopped")


class RealTimeEngine:
    real_time = True

    def __init__(
        self,
        name: str,
        tools: Tools,
        max_slots: int | None = None,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        cores = len(os.sched_getaffinity(0))
        self.name = name
        self.slots = min(_most_lanes(cores), max_slots or _MOST_LANES)
        self._notify = notify
        self._said: set[str] = set()
        self._tools = tools
        self._pacer = Pacer(cores, self.slots)
        self._headroom = 1  # doubles whenever a lane runs out of room for packets
        self._lock = threading.Lock()
        self._lanes: set[Supervisor] = set()
        self._closed = False

    def run(self, job: Job) -> Outcome:
        plan = self._plan(job)
        ticket = self._pacer.admit(expected_cores(job))
        if ticket is None:
            return _STOPPED
        usage = None
        try:
            report = self._run_lane(plan)
            usage = _usage(job, report)
        finally:
            self._pacer.release(ticket, usage)
        if self._pacer.troubled_by_others:
            self._say_once(_OTHER_WORK.format(virtual_engine()))
        connections = relay.connections(report, job.visits)
        if any(each.dropped for each in connections):
            self._headroom = min(2 * self._headroom, 1024)
        disturbed = frozenset(each.turn for each in connections if each.disturbed)
        return replace(read_outcome(job, report), disturbed_turns=disturbed)

    def describe(self) -> dict[str, Any]:
        return self._description

    def close(self) -> None:
        self._pacer.close()
        with self._lock:
            self._closed = True
            for lane in self._lanes:
                lane.stop()

    @cached_property
    def _description(self) -> dict[str, Any]:
        description = describe_kernel(self.run(SETTINGS_JOB)) | {"caps_first_window": caps_first_window(self)}
        if self.name == "netem" and not netem_follows_seeds(self._tools):
            description["loss_and_jitter"] = "relay"
        return description

    def _say_once(self, message: str) -> None:
        with self._lock:
            if self._notify and message not in self._said:
                self._notify(message)
                self._said.add(message)

    def _plan(self, job: Job) -> list[Entry]:
        relayed = needs_relay(self.name, job.turns, self._tools)
        if relayed and self.name == "netem":
            self._say_once(RELAY_STANDS_IN)
        return [
            *lane_entries(job.turns, self._tools, relay=relayed),
            *[("watch", "")] * (not relayed),
            # Standing in for netem, the relay draws as netem does, or a turn's luck would hang on its job.
            *[("by_flight", "")] * (job.by_flight and self.name == "relay"),
            *tap_entries(job.turns, min(self._headroom * _burst_bytes(job), buffer_bytes(job.turns[0]))),
            *job_entries(job),
            *visit_entries(job),
            ("paced", ""),
        ]

    def _run_lane(self, plan: list[Entry]) -> Report:
        with Supervisor(self._tools) as lane:
            lane.send(plan)
            with self._lock:
                self._lanes.add(lane)
                if self._closed:
                    lane.stop()
            try:
                return lane.read_until("ending")
            finally:
                with self._lock:
                    self._lanes.remove(lane)


def _most_lanes(cores: int) -> int:
    by_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _FILES_FOR_THE_CALLER
    by_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // _MEMORY_A_LANE
    return max(1, min(LANES_A_CORE * cores, _MOST_LANES, by_files, by_memory))


def _burst_bytes(job: Job) -> int:
    """The most that an end is likely to send at once. Room for more would cost every lane memory."""
    if job.capture or not (job.packets_per_s and job.connections_per_s):
        return usual_burst_bytes(job.turns)
    return max(_turns_burst_bytes(turn, job.packets_per_s / job.connections_per_s) for turn in job.turns)


def _turns_burst_bytes(turn: Turn, mean_packets: float) -> int:
    path, transport = turn.path, turn.transport
    frame_bytes = path.mtu + ETHERNET_HEADER_BYTES
    connection_bytes = max(frame_bytes * mean_packets, turn.transfer_bytes or 0)
    in_flight_bytes = max(path.bandwidth_mbps, path.uplink_mbps) * 125 * (path.rtt_ms + 10)
    first_flight_bytes = frame_bytes * max(transport.initcwnd, transport.client_initcwnd)
    return round(
        max(min(connection_bytes, 2 * in_flight_bytes, usual_burst_bytes([turn])), 4 * first_flight_bytes)
    )


def _usage(job: Job, report: Report) -> Usage | None:
    if report.get("ending") != b"client exited":
        return None
    run_ns = int(report["run_ns"])
    waited_ns = int(report.get("waited_ns", 0)) - _WAKE_UP_NS * int(report.get("turns", 0))
    seen = relay.connections(report, job.visits)
    connections = len(seen) or max(1.0, job.connections_per_s * run_ns / 1e9)
    starved = waited_ns / connections > relay.tolerance_ns(run_ns / connections)
    return Usage(
        run_s=run_ns / 1e9,
        cpu_s=int(report["cpu_ns"]) / 1e9,
        connections=connections,
        troubled=connections if starved else sum(each.disturbed for each in seen),
    )
