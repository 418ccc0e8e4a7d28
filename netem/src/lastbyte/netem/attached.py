"""A user's own programs at the ends of a lane, with the caller's folder, terminal and environment."""

import os
import signal
from collections.abc import Sequence
from dataclasses import dataclass

from lastbyte.netem import relay
from lastbyte.netem.job import Turn
from lastbyte.netem.lane import check_lane_was_built, describe_exit
from lastbyte.netem.plan import SERVER_START_S, lane_entries, program_entries, tap_entries
from lastbyte.netem.seeding import needs_relay
from lastbyte.netem.supervisor import Report, Supervisor
from lastbyte.netem.tools import find_tools
from lastbyte.schema.conditions import NetworkPath, Transport
from lastbyte.schema.errors import EngineError


@dataclass(frozen=True)
class Ending:
    exit_status: int  # the client's, as a shell would give it
    connections: int
    disturbed_connections: int


def run_attached(
    path: NetworkPath, transport: Transport, engine: str, server: Sequence[str], client: Sequence[str]
) -> Ending:
    """Start the client once the server has a socket, and end all when it exits. Needs the main thread."""
    tools = find_tools()
    turns = [Turn(path, transport)]
    relayed = needs_relay(engine, turns, tools)
    plan = [
        *lane_entries(turns, tools, relay=relayed),
        *[("watch", "")] * (not relayed),
        *tap_entries(turns),
        *program_entries(server, client),
    ]
    with Supervisor(tools, attached=True) as lane:
        lane.send([*plan, ("attached", ""), ("luck_by_connection", "")])
        lane.read_until("started")
        # From here on, Ctrl-C is the client's to answer.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            report = lane.read_until("ending")
        finally:
            signal.signal(signal.SIGINT, handler)
    check_lane_was_built(turns, report)
    _check_client_ran(report)
    code = os.waitstatus_to_exitcode(int(report["client.status"]))
    connections = relay.connections(report)
    disturbed = sum(each.disturbed for each in connections)
    return Ending(code if code >= 0 else 128 - code, len(connections), disturbed)


def _check_client_ran(report: Report) -> None:
    match report.get("ending"):
        case b"client exited":
            return
        case b"server exited":
            raise EngineError(
                f"Before it opened a socket, {describe_exit('server', report)}. Check its command."
            )
        case b"server not ready":
            raise EngineError(
                f"The server opened no TCP or UDP socket in {SERVER_START_S} s. Check its command."
            )
    raise EngineError(f"The lane failed: {report.get('error', b'its process was killed').decode()}.")
