"""Which engines work on this machine, which one to take, and how to open it."""

from collections.abc import Callable
from dataclasses import dataclass

from lastbyte.netem.buffers import lanes_that_fit_host
from lastbyte.netem.job import Availability, Engine, virtual_engine
from lastbyte.netem.real_time import RealTimeEngine
from lastbyte.netem.tools import find_tools
from lastbyte.netem.virtual import engine as virtual
from lastbyte.netem.virtual.build import build_s
from lastbyte.netem.virtual.kernel import ensure_kernel
from lastbyte.schema.conditions import Conditions, Processors
from lastbyte.schema.errors import EngineError, InputError, argument, located
from lastbyte.schema.names import match_name
from lastbyte.schema.setting import settings_of

Notify = Callable[[str], None]


@dataclass(frozen=True)
class EngineKind:
    """What an engine can do, and how to open it."""

    name: str
    real_time: bool  # on the host's clock, with CPU time as it falls; or else charged from a calibration
    probe: Callable[[], Availability]  # really builds a lane, but never a kernel
    open: Callable[[int | None, Notify], Engine]  # with at most this many slots

    def lanes_for(self, conditions: Conditions) -> int | None:
        """The most such connections that it can carry at once. Refuses those that it cannot honour."""
        if not self.real_time:
            return None
        for key in settings_of(Processors):
            if getattr(conditions, key) < 1:
                raise InputError(f"{key}: the {self.name} engine cannot go below 1: use {virtual_engine()}")
        if lanes := lanes_that_fit_host(conditions, conditions, conditions.transfer_bytes):
            return lanes
        raise InputError(f"transfer: this host's net.ipv4.tcp_mem would slow it down: use {virtual_engine()}")


def _on_the_host(name: str, when_usable: str) -> EngineKind:
    def probe() -> Availability:
        try:
            RealTimeEngine(name, find_tools()).describe()
        except EngineError as error:
            return Availability(usable=False, reason=str(error))
        return Availability(usable=True, reason=when_usable)

    return EngineKind(
        name, True, probe, lambda slots, notify: RealTimeEngine(name, find_tools(), slots, notify)
    )


ENGINES = {
    kind.name: kind
    for kind in (
        _on_the_host("netem", "this kernel has netem, and this user can make namespaces"),
        EngineKind("virtual", False, virtual.probe, virtual.VirtualEngine),
        _on_the_host("relay", "this user can make namespaces, with veth and packet sockets"),
    )
}


def engine_name(given: str, *, real_time_only: bool = False) -> str:
    """From a name as it was typed. It may be "auto"."""
    names = [name for name, kind in ENGINES.items() if kind.real_time or not real_time_only]
    with located(argument("engine")):
        return match_name(given, ["auto", *names], "real-time engine" if real_time_only else "engine")


def choose(requested: str, *, real_time_only: bool = False, virtual_saves_s: float = 0) -> tuple[str, str]:
    """An engine that works here, and why it was taken. `virtual_saves_s` may pay for a kernel build."""
    if requested == "auto":
        return _choose_best(real_time_only, virtual_saves_s)
    found = ENGINES[requested].probe()
    if not found.usable:
        raise EngineError(f"The {requested} engine cannot run here. {found.reason}")
    return requested, "it was asked for"


def choose_and_build(
    requested: str, virtual_saves_s: float, notify: Callable[[str], None]
) -> tuple[str, str]:
    """As `choose`, but if a kernel that would only have saved time cannot be built, the run goes on."""
    name, why = choose(requested, virtual_saves_s=virtual_saves_s)
    if (requested, name) == ("auto", "virtual") and not virtual.is_built():
        notify(f"Building the virtual engine's kernel ({why})")
        try:
            ensure_kernel(notify)
        except EngineError as error:
            notify(str(error))
            return choose(requested, real_time_only=True)[0], "the virtual engine's kernel could not be built"
    return name, why


def _choose_best(real_time_only: bool, virtual_saves_s: float) -> tuple[str, str]:
    def in_real_time(because: str) -> list[tuple[str, str]]:
        return [
            ("netem", f"{because}this host has netem"),
            ("relay", f"{because}netem does not work on this host"),
        ]

    if real_time_only:
        candidates = in_real_time("")
    elif (built := virtual.is_built()) or virtual_saves_s > build_s():
        why = "its kernel is built" if built else "building its kernel is quicker than a run in real time"
        candidates = [("virtual", why), *in_real_time("the virtual engine cannot run here, and ")]
    else:
        candidates = in_real_time("the virtual engine's kernel is not built, and ")
        candidates += [("virtual", "no real-time engine works here, so the guest kernel will be built")]
    reasons = []
    for name, why in candidates:
        found = ENGINES[name].probe()
        if found.usable:
            return name, why
        reasons.append(f"  {name}: {found.reason}")
    raise EngineError("\n".join(["No engine can shape a link here.", *reasons]))
