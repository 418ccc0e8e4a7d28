"""Which engines work on this machine, which one to take, and how to open it."""

from collections.abc import Callable

from lastbyte.netem.commands import lane_commands
from lastbyte.netem.job import Availability, Engine, EngineError
from lastbyte.netem.real_time import RealTimeEngine
from lastbyte.netem.tools import find_tools
from lastbyte.netem.virtual import engine as virtual
from lastbyte.netem.virtual.build import build_s
from lastbyte.netem.virtual.kernel import ensure_kernel

__all__ = [
    "ENGINE_NAMES",
    "Availability",
    "choose",
    "choose_and_build",
    "lane_commands",
    "open_engine",
    "probe",
]

ENGINE_NAMES = ("netem", "virtual", "relay")

_WHEN_USABLE = {
    "netem": "this kernel has netem, and this user can make namespaces",
    "relay": "this user can make namespaces, with veth and packet sockets",
}


def probe(name: str) -> Availability:
    """Really builds a lane, but never the virtual engine's kernel."""
    _check_name(name)
    if name == "virtual":
        return virtual.probe()
    try:
        RealTimeEngine(name, find_tools()).describe()
    except EngineError as error:
        return Availability(usable=False, reason=str(error))
    return Availability(usable=True, reason=_WHEN_USABLE[name])


def choose(requested: str, *, real_time_only: bool = False, virtual_saves_s: float = 0) -> tuple[str, str]:
    """An engine that works here, and why it was taken. `virtual_saves_s` may pay for a kernel build."""
    if requested == "auto":
        return _choose_best(real_time_only, virtual_saves_s)
    if requested == "virtual" and real_time_only:
        raise EngineError("This needs an engine that runs in real time. Use netem, relay or auto.")
    found = probe(requested)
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


def open_engine(name: str, *, max_slots: int | None = None, notify: Callable[[str], None]) -> Engine:
    _check_name(name)
    if name == "virtual":
        return virtual.VirtualEngine(max_slots=max_slots, notify=notify)
    return RealTimeEngine(name, find_tools(), max_slots, notify)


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
        found = probe(name)
        if found.usable:
            return name, why
        reasons.append(f"  {name}: {found.reason}")
    raise EngineError("\n".join(["No engine can shape a link here.", *reasons]))


def _check_name(name: str) -> None:
    if name not in ENGINE_NAMES:
        raise EngineError(f"There is no engine named {name!r}. Use one of {', '.join(ENGINE_NAMES)}.")
