"""The `netem` engine on Debian's own kernel, under QEMU's software emulation. It needs no privilege.

The guest's clock counts instructions, one a nanosecond, and skips idle time, so the host adds no noise.
The guest has no network device, and holds copies of the few files that it needs.
"""

import pickle
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from prerequisites import system_program

import lastbyte.netem
from lastbyte.netem.tools import find_tools
from lastbyte.netem.virtual.tether import tethered

DOWNLOADS = Path(__file__).parents[2] / "build/stock-kernel"
MODULES = ("net/sched/*", "net/ipv4/tcp_*", "drivers/net/veth.*", "drivers/virtio/*", "drivers/char/virtio_*")
UNUSED_BY_PYTHON = shutil.ignore_patterns("test", "site-packages", "config-*", "idlelib", "*.opt-?.pyc")
LONGEST_JOB_S = 300

# The kernel loads every other module when a lane first needs it, as on a host.
INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /tmp
/bin/busybox mount -t proc none /proc
/bin/busybox mount -t sysfs none /sys
/bin/busybox mount -t devtmpfs none /dev
/bin/busybox depmod
/bin/busybox modprobe -a virtio_pci virtio_console
until [ -e /dev/vport0p1 ]; do sleep 0.01; done
PYTHONPATH=/ours exec "$(/bin/busybox cat /python)" -S /serve.py
"""
SERVE = """
import os, pickle
from lastbyte.netem.job import EngineError
from lastbyte.netem.real_time import RealTimeEngine

port = os.open("/dev/vport0p1", os.O_RDWR)
requests, answers = open(port, "rb"), open(port, "wb")
engine = RealTimeEngine("netem", pickle.load(requests))
while True:
    method, arguments = pickle.load(requests)
    try:
        answer = getattr(engine, method)(*arguments)
    except EngineError as error:
        answer = error
    pickle.dump(answer, answers)
    answers.flush()
"""


class RemoteEngine:
    name, real_time, slots = "netem", True, 1

    def __init__(self, channel, console):
        self._channel, self._console = channel, console
        pickle.dump(find_tools(), channel)

    def run(self, job):
        return self._call("run", job)

    def describe(self):
        return self._call("describe")

    def _call(self, method, *arguments):
        try:
            pickle.dump((method, arguments), self._channel)
            self._channel.flush()
            answer = pickle.load(self._channel)
        except (EOFError, OSError) as error:
            raise RuntimeError(f"QEMU's guest is lost:\n{self._console.read_text()[-3000:]}") from error
        if isinstance(answer, Exception):
            raise answer
        return answer


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options).stdout


def unpacked_kernel(metapackage):
    (package,) = re.findall(r"Depends: (linux-image-\S+)", output_of("apt-cache", "depends", metapackage))
    folder = DOWNLOADS / package
    if not folder.exists():
        partial = DOWNLOADS / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        script = 'apt-get -qq download "$0" && dpkg-deb --extract "$0"_*.deb . && rm "$0"_*.deb'
        subprocess.run(["sh", "-c", script, package], cwd=partial, check=True)
        partial.rename(folder)
    return folder


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target)


def fill_root(root, kernel):
    def inside(path):
        return root / Path(path).relative_to("/")

    tools, library = find_tools(), Path(sysconfig.get_path("stdlib"))
    programs = [sys.executable, tools.lane, tools.ip, tools.tc, "/bin/sh", "/bin/sleep", "/bin/grep"]
    linked = output_of("ldd", *programs, *library.glob("lib-dynload/*.so"))
    tables = Path("/usr/lib").glob("*/tc/*.dist")
    settings = Path(sys.prefix).glob("pyvenv.cfg")
    for path in {*programs, *re.findall(r"(/\S+) \(0x", linked), *tables, *settings}:
        copy(path, inside(path))
    shutil.copytree(library, inside(library), ignore=UNUSED_BY_PYTHON, dirs_exist_ok=True)
    shutil.copytree(Path(lastbyte.netem.__file__).parent, root / "ours/lastbyte/netem")
    (modules,) = kernel.glob("**/lib/modules/*")
    for path in (path for pattern in MODULES for path in modules.glob(f"kernel/{pattern}")):
        copy(path, root / "lib/modules" / path.relative_to(modules.parent))
    for name in ("bin/busybox", "sbin/modprobe"):
        copy(system_program("busybox"), root / name)
    for name, text in {"init": INIT, "serve.py": SERVE, "python": sys.executable}.items():
        (root / name).write_text(text)
    (root / "init").chmod(0o755)


@contextmanager
def netem_on_stock_kernel(metapackage, scratch):
    qemu, busybox = system_program("qemu-system-x86_64"), system_program("busybox")
    kernel = unpacked_kernel(metapackage)
    fill_root(scratch / "root", kernel)
    pack = '"$0" find . | "$0" cpio -o -H newc > ../initrd'
    subprocess.run(["sh", "-c", pack, busybox], cwd=scratch / "root", check=True)
    ours, theirs = socket.socketpair()
    ours.settimeout(LONGEST_JOB_S)
    command = [
        *(qemu, "-accel", "tcg", "-icount", "shift=0,sleep=off", "-m", "2G"),
        *("-nodefaults", "-display", "none", "-no-reboot", "-serial", f"file:{scratch}/console"),
        *("-kernel", *kernel.glob("boot/vmlinuz-*"), "-initrd", scratch / "initrd"),
        *("-append", "console=ttyS0 quiet panic=-1 cryptomgr.notests"),
        *("-chardev", f"socket,id=jobs,fd={theirs.fileno()}"),
        *("-device", "virtio-serial", "-device", "virtserialport,chardev=jobs"),
    ]
    with ours, tethered(command, pass_fds=[theirs.fileno()]), ours.makefile("rwb") as channel:
        theirs.close()
        yield RemoteEngine(channel, scratch / "console")
