"""The two engines that run on the host's kernel and clock: `netem` and `relay`."""

import os
import resource
import threading
from dataclasses import replace
from functools import cached_property
from typing import Any

from lastbyte.netem import relay
from lastbyte.netem.commands import RECEIVE_BUFFER_BYTES
from lastbyte.netem.job import Job, Outcome
from lastbyte.netem.kernel import SETTINGS_JOB, describe_kernel
from lastbyte.netem.lane import read_outcome
from lastbyte.netem.link import ETHERNET_HEADER_BYTES
from lastbyte.netem.pacing import Pacer, Usage, expected_cores
from lastbyte.netem.plan import job_entries, lane_entries, tap_entries
from lastbyte.netem.supervisor import Entry, Report, Supervisor, Tools

_LANES_A_CORE = 128
_MOST_LANES = 512
_FILES_FOR_THE_CALLER = 128  # each lane takes one more
_WAKE_UP_NS = 50_000  # counts as waiting even on an idle machine
_STOPPED = Outcome(client_output=b"", server_output=b"", fault="the job was stopped")


class RealTimeEngine:
    real_time = True

    def __init__(self, name: str, tools: Tools, max_slots: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0))
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _FILES_FOR_THE_CALLER
        self.name = name
        self.slots = max(1, min(_LANES_A_CORE * cores, _MOST_LANES, open_files, max_slots or _MOST_LANES))
        self._tools = tools
        self._pacer = Pacer(cores, self.slots)
        self._headroom = 1  # doubles whenever a relay runs out of room for packets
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
        connections = relay.connections(report)
        if any(each.dropped for each in connections):
            self._headroom = min(2 * self._headroom, 1024)
        disturbed = frozenset(each.port for each in connections if each.disturbed)
        return replace(read_outcome(job, report), disturbed_ports=disturbed)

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
        return describe_kernel(self.run(SETTINGS_JOB))

    def _plan(self, job: Job) -> list[Entry]:
        relayed = self.name == "relay"
        return [
            *lane_entries(job.link, self._tools, relay=relayed),
            *(relay.relay_entries(job.link, self._tools, job.seeds) if relayed else ()),
            *tap_entries(job.link, min(self._headroom * _burst_bytes(job), RECEIVE_BUFFER_BYTES)),
            *job_entries(job),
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


def _burst_bytes(job: Job) -> int:
    """The most that an end is likely to send at once. Room for more would cost every lane memory."""
    if job.capture or not (job.packets_per_s and job.connections_per_s):
        return RECEIVE_BUFFER_BYTES
    link = job.link
    frame_bytes = link.mtu + ETHERNET_HEADER_BYTES
    connection_bytes = frame_bytes * job.packets_per_s / job.connections_per_s
    in_flight_bytes = max(link.bandwidth_mbps, link.uplink_mbps) * 125 * (link.rtt_ms + 10)
    first_flight_bytes = frame_bytes * max(link.initcwnd, link.client_initcwnd)
    return round(max(min(connection_bytes, 2 * in_flight_bytes), 4 * first_flight_bytes))


def _usage(job: Job, report: Report) -> Usage | None:
    if report.get("ending") != b"client exited":
        return None
    run_ns = int(report["run_ns"])
    waited_ns = int(report["waited_ns"]) - _WAKE_UP_NS * int(report["turns"])
    expected_connections = max(1.0, job.connections_per_s * run_ns / 1e9)
    starved = waited_ns / expected_connections > relay.tolerance_ns(run_ns / expected_connections)
    connections = relay.connections(report)
    disturbed = sum(each.disturbed for each in connections) / max(1, len(connections))
    return Usage(run_s=run_ns / 1e9, cpu_s=int(report["cpu_ns"]) / 1e9, trouble=max(disturbed, starved))
