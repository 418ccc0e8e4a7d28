"""Runs the two programs on this machine, over a Unix socket, to learn what an arm's connections take."""

import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from lastbyte.experiments.certs.credentials import Credentials
from lastbyte.experiments.drivers.own.programs import Invocation, Line, QuicFlags, read_lines
from lastbyte.schema import hello
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import End
from lastbyte.schema.errors import InputError, RunError

_TICKET_BLOCK_BYTES = 16  # a ticket holds numbers of varying length, so another may be a block longer


def _failure(reason: str) -> RunError:
    return RunError(f"cannot run the programs on this machine: {reason.strip()}")


def _run_in(folder: Path, invocation: Invocation) -> dict[End, list[Line]]:
    with (
        subprocess.Popen(
            invocation.server, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0
        ) as server,
        ThreadPoolExecutor(1) as reader,
    ):
        assert server.stdout
        try:
            if not (greeting := server.stdout.readline()).startswith(b"{"):
                raise _failure(greeting.decode(errors="replace"))
            server_output = reader.submit(server.stdout.read)  # a full pipe would stop it
            client = subprocess.run(invocation.client, cwd=folder, capture_output=True, check=False)
        finally:
            server.terminate()
    if client.returncode:
        raise _failure(client.stderr.decode(errors="replace"))
    return {"client": read_lines(client.stdout), "server": read_lines(server_output.result())}


def rehearse(
    arm: Arm, credentials: Credentials, transfers_bytes: Sequence[int], *, resumed: bool, quic: bool = False
) -> dict[End, list[Line]]:
    """Each end's line for each transfer, with the CPU time of its steps."""
    invocation = Invocation()
    invocation.add_to_both("--steps")
    invocation.add_arm(
        arm, credentials, "./rehearsal", resumed=resumed, modelled=False, quic=QuicFlags() if quic else None
    )
    invocation.set_schedule([(0, size, 0) for size in transfers_bytes])
    with tempfile.TemporaryDirectory(prefix="lastbyte-") as name:
        for file_name, content in invocation.files.items():
            Path(name, file_name).touch(0o600)
            Path(name, file_name).write_bytes(content)
        ends = _run_in(Path(name), invocation)
    for end, reports in ends.items():
        if failed := next((report for report in reports if report["status"] != "ok"), None):
            raise _failure(f"the {end} reports {failed['status']} ({failed['error']})")
        if len(reports) != len(transfers_bytes):
            raise _failure(f"the {end} stopped after {len(reports)} connections")
    return ends


def check_hello_size(arm: Arm, credentials: Credentials, *, resumed: bool, quic: bool = False) -> None:
    """Refuses a size that the ClientHello's own contents exceed."""
    if isinstance(arm.client_hello, str):
        return
    roomy = replace(arm, client_hello=hello.SIZE.most)
    (line,) = rehearse(roomy, credentials, [1], resumed=resumed, quic=quic)["client"]
    least = line["hello_bytes"] - line["hello_padding_bytes"] + _TICKET_BLOCK_BYTES * resumed
    if arm.client_hello < least:
        raise InputError(
            f"client_hello: {arm.client_hello} B cannot hold this arm's ClientHello"
            f'{" with its ticket" * resumed}: write "{least} B" or more, or "lean"'
        )
