"""From a lane's report to a job's outcome."""

import os
from collections.abc import Sequence

from lastbyte.netem.job import Job, Outcome, Turn
from lastbyte.netem.plan import COLLECTED, SERVER_START_S
from lastbyte.netem.supervisor import Report
from lastbyte.schema.errors import EngineError

_PRIVILEGE_FIX = (
    "Run as root, allow user namespaces (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0;"
    " in a container: --privileged), or use the virtual engine, which needs no privilege."
)


def read_outcome(job: Job, report: Report) -> Outcome:
    check_lane_was_built(job.turns, report)
    return Outcome(
        client_output=report.get("client.output", b""),
        server_output=report.get("server.output", b""),
        fault=_fault(job, report),
        files={name: report[COLLECTED + name] for name in job.collect if COLLECTED + name in report},
        captures={end: report[f"{end}.pcap"] for end in ("client", "server") if f"{end}.pcap" in report},
    )


def check_lane_was_built(turns: Sequence[Turn], report: Report) -> None:
    if "forbidden" in report:
        raise EngineError(f"This user {_text(report['forbidden'])}. {_PRIVILEGE_FIX}")
    if "differs" in report:
        raise EngineError(f"A lane is not as it was set up: {_text(report['differs'])}. Use another engine.")
    if "refused" in report:
        raise EngineError(_refusal(turns, _text(report["refused"])))
    if "error" in report and "started" not in report:
        raise EngineError(f"A lane failed: {_text(report['error'])}.")


def _refusal(turns: Sequence[Turn], words: str) -> str:
    if "congestion" in words:
        names = sorted({turn.transport.congestion for turn in turns} - {"reno"})  # which every kernel has
        return (
            f"The kernel has no congestion control named {' or '.join(names)}. Choose cubic or reno,"
            f" or load it with `modprobe tcp_{names[0]}`."
        )
    queued = any(turn.path.queue_bytes for turn in turns)
    if "qdisc kind is unknown" in words and not queued:
        return "The kernel has no netem. Load it with `modprobe sch_netem`, or use another engine."
    modules = "veth, sch_netem" + (", sch_prio, cls_matchall, act_police" if queued else "")
    return f"The kernel refused a lane ({words}). Load the modules {modules}, or use another engine."


def _fault(job: Job, report: Report) -> str | None:
    match None if "error" in report else report.get("ending"):
        case b"client exited" if report["client.status"] != b"0":
            return describe_exit("client", report)
        case b"client exited":
            return "the capture missed packets" if "capture_incomplete" in report else None
        case b"server exited":
            return describe_exit("server", report)
        case b"server not ready":
            return f"the server wrote no line within {SERVER_START_S} s"
        case b"deadline":
            return f"the client was still running after {job.deadline_s:g} s"
        case b"stopped":
            return "the job was stopped"
    return f"the lane failed: {_text(report.get('error', b'its process was killed'))}"


def describe_exit(end: str, report: Report) -> str:
    code = os.waitstatus_to_exitcode(int(report[f"{end}.status"]))
    how = f"exited with status {code}" if code >= 0 else f"was killed by signal {-code}"
    last_words = _text(report.get(f"{end}.errors", b"")[-500:])
    return f"the {end} {how}: {last_words}" if last_words else f"the {end} {how}"


def _text(raw: bytes) -> str:
    return " ".join(raw.decode(errors="replace").split())
