"""Starts lastbyte-lane, gives it a plan and reads its report.

Both are runs of entries. An entry is a name and a value, each after its length in 8 native bytes, and an
empty name ends the plan. Report entries of one name are pieces of one value.
"""

import os
import socket
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from lastbyte.schema.errors import EngineError

Entry = tuple[str, bytes | str | int]
Report = dict[str, bytes]

_LENGTH = struct.Struct("Q")
_CHANNEL_FD = 3


@dataclass(frozen=True, kw_only=True)
class Tools:
    lane: str
    ip: str
    tc: str


class Supervisor:
    """One lane's process. The lane ends with the `with` block, or with the thread that made it."""

    def __init__(self, tools: Tools, *, attached: bool = False) -> None:
        self._pieces: dict[str, list[bytes]] = {}
        self._channel, theirs = socket.socketpair()
        self._reader = self._channel.makefile("rb", buffering=4096)
        with theirs:
            try:
                self._pid = _spawn(tools.lane, theirs.fileno(), attached)
            except OSError as error:
                self._close_channel()
                raise EngineError(f"Cannot start {tools.lane}: {error.strerror}.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_channel()
        os.waitpid(self._pid, 0)

    def send(self, plan: Iterable[Entry]) -> None:
        fields = []
        for name, value in (*plan, ("", b"")):
            for field in name.encode(), value if isinstance(value, bytes) else os.fsencode(str(value)):
                fields += [_LENGTH.pack(len(field)), field]
        with suppress(ConnectionError):  # it has been stopped, and its report will show that
            self._channel.sendall(b"".join(fields), socket.MSG_NOSIGNAL)

    def read_until(self, last: str) -> Report:
        """The report so far, once it has this entry or the lane has ended."""
        with suppress(EOFError, ConnectionError):
            while last not in self._pieces:
                name, value = os.fsdecode(self._read_field()), self._read_field()
                self._pieces.setdefault(name, []).append(value)
        return {name: b"".join(pieces) for name, pieces in self._pieces.items()}

    def stop(self) -> None:
        """From any thread: end the programs now and report."""
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    def _read_field(self) -> bytes:
        return self._read(_LENGTH.unpack(self._read(_LENGTH.size))[0])

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def _close_channel(self) -> None:
        self._reader.close()
        self._channel.close()


def _spawn(program: str, channel: int, attached: bool) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, channel, _CHANNEL_FD)]
    if attached:
        return os.posix_spawn(program, [program], os.environ, file_actions=actions)
    # Outside the terminal's process group, so that the caller decides what Ctrl-C ends.
    return os.posix_spawn(program, [program], os.environ, file_actions=actions, setpgroup=0)
