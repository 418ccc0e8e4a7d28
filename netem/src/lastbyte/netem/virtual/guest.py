"""One running guest, as the host sees it."""

import os
import pickle
import resource
import shlex
import socket
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from lastbyte.netem.buffers import MOST_BUFFER_BYTES
from lastbyte.netem.commands import MOST_HELD_PACKETS
from lastbyte.netem.virtual.cores import children_pinned_to, claimed_core
from lastbyte.netem.virtual.tether import tethered
from lastbyte.netem.virtual.watchdog import Watchdog

# Both ends' buffers, and as much as one for the link, captures and programs. The host supplies only the
# pages that are used.
MEMORY_BYTES = 3 * MOST_BUFFER_BYTES
PAGE_BYTES = 4096
CLOCK_BYTES = 8
# mount is set-user-ID, and from inside a user namespace its owner is not root.
MOUNT_PROC = "setpriv --no-new-privs mount -n -t proc none /proc"
# What Python needs to start. The rest comes with each call.
PYTHON_VARIABLES = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")

Answer = TypeVar("Answer")


class GuestLostError(Exception):
    """The guest died, hung or was closed. What its programs had written is kept."""

    def __init__(self, cause: str, client_output: bytes = b"", server_output: bytes = b"") -> None:
        super().__init__(cause)
        self.client_output = client_output
        self.server_output = server_output


class MemoryFile:
    """A file without a name, so none is left behind."""

    def __init__(self, resources: ExitStack) -> None:
        self.file = resources.enter_context(os.fdopen(os.memfd_create("lastbyte"), "r+b"))
        self.fd = self.file.fileno()

    def size(self) -> int:
        return os.fstat(self.fd).st_size

    def read(self, start: int = 0) -> bytes:
        """Leaves the position alone, as the guest writes there."""
        return os.pread(self.fd, self.size(), start)

    def replace(self, content: bytes = b"") -> None:
        self.file.seek(0)
        self.file.truncate()
        self.file.write(content)
        self.file.flush()


class Guest:
    """For one thread at a time, but for `interrupt`."""

    def __init__(self, kernel: Path, *, real_time: bool = False) -> None:
        with ExitStack() as resources:
            self._bell, guest_bell = map(resources.enter_context, socket.socketpair())
            self._bell.settimeout(1)
            self._mailbox, self._clock, self._console = (MemoryFile(resources) for _ in range(3))
            self._client_output, self._server_output = MemoryFile(resources), MemoryFile(resources)
            self._clock.replace(bytes(CLOCK_BYTES))
            script = MemoryFile(resources)
            script.replace(boot_script())
            outputs = self._client_output.fd, self._server_output.fd
            fds = (guest_bell.fileno(), self._mailbox.fd, *outputs, script.fd)
            with children_pinned_to(resources.enter_context(claimed_core())):
                self._process = resources.enter_context(
                    tethered(
                        [kernel, *boot_arguments(fds, self._clock.fd, real_time)],
                        pass_fds=(*fds, self._clock.fd),
                        stdout=self._console.fd,
                        stderr=self._console.fd,
                        cwd="/",
                        # Guest processes are cloned from the kernel, then lose the memory that rseq uses.
                        env={"GLIBC_TUNABLES": "glibc.pthread.rseq=0"},
                    )
                )
            guest_bell.close()
            resource.prlimit(self._process.pid, resource.RLIMIT_CORE, (0, 0))  # a panic aborts
            self.booted = False
            self._resources = resources.pop_all()

    def call(self, function: Callable[..., Answer], *arguments: Any, limit_s: float = 60) -> Answer:
        """Run a module's function in the guest, for at most `limit_s` on the guest's clock."""
        if not self.booted:
            self._await_bell(limit_s=60)
            self.booted = True
        self._client_output.replace()
        self._server_output.replace()
        self._mailbox.replace(pickle.dumps((time.time(), dict(os.environ), function, arguments)))
        request_size = self._mailbox.size()
        with suppress(ConnectionError):
            self._bell.send(b".")
        self._await_bell(limit_s)
        answer = pickle.loads(self._mailbox.read(request_size))
        if isinstance(answer, Exception):
            raise answer
        return cast(Answer, answer)

    def interrupt(self) -> None:
        """Make a `call` in another thread fail now."""
        with suppress(OSError):
            self._bell.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._resources.close()

    def _clock_s(self) -> float:
        return int.from_bytes(self._clock.read(), sys.byteorder) / 1e9

    def _await_bell(self, limit_s: float) -> None:
        end_s = self._clock_s() + limit_s
        watchdog = Watchdog(self._process.pid)
        while self._process.poll() is None:
            if watchdog.finds_hang((self._clock_s(), self._client_output.size())):
                raise self._lost("the guest hung: its clock stood still")
            if self._clock_s() > end_s:
                raise self._lost("the guest hung: it ran past its deadline")
            with suppress(TimeoutError):
                if self._rang():
                    return
                break
        raise self._lost(f"the guest died{self._last_words()}")

    def _rang(self) -> bool:
        try:
            return bool(self._bell.recv(1))
        except ConnectionError:
            return False

    def _lost(self, cause: str) -> GuestLostError:
        return GuestLostError(cause, self._client_output.read(), self._server_output.read())

    def _last_words(self) -> str:
        before_panic, panic, after = self._console.read().decode(errors="replace").partition("Kernel panic")
        lines = (before_panic + panic + after.partition("\n")[0]).splitlines()
        return "".join(f"\n  {line}" for line in lines[-12:] if line.strip())


def boot_script() -> bytes:
    """The kernel's command line is short and cannot quote, so no path or value of the user's goes there."""
    environment = {name: os.environ[name] for name in PYTHON_VARIABLES if name in os.environ}
    for name in environment.keys() & {"LD_LIBRARY_PATH", "PYTHONPATH"}:  # the guest starts in another folder
        environment[name] = ":".join(str(Path(each).absolute()) for each in environment[name].split(":"))
    settings = [f"{name}={value}" for name, value in environment.items()]
    python = [sys.executable, "-P", "-c", "from lastbyte.netem.virtual.init import main; main()"]
    return os.fsencode(f"export PYTHONUTF8=1 {shlex.join(settings)}\nexec {shlex.join(python)}\n")


def boot_arguments(fds: tuple[int, ...], clock_fd: int, real_time: bool) -> list[str]:
    """The last of `fds` holds the boot script."""
    return [
        f"mem={MEMORY_BYTES}",
        # By default TCP shrinks its windows once it holds a sixteenth of the memory.
        f'sysctl.net.ipv4.tcp_mem="{" ".join([str(MEMORY_BYTES // PAGE_BYTES)] * 3)}"',
        f"sysctl.net.core.netdev_max_backlog={MOST_HELD_PACKETS}",
        "quiet",
        "noreboot",
        "uml_dir=/dev/null",  # so it makes no folder of its own
        *("root=/dev/root", "rootfstype=hostfs", "rootflags=/", "ro"),
        *("con=null", "con0=null,fd:1"),
        *([] if real_time else ["time-travel=inf-cpu"]),
        f"host_link.fds={','.join(map(str, fds))}",
        f"host_link.clock_fd={clock_fd}",
        "init=/bin/sh",
        *("--", "-c", f'"{MOUNT_PROC} && . /proc/host/{len(fds) - 1}"'),
    ]
