"""Which engines work on this machine, which one to take, and how to open it."""

from collections.abc import Callable

from lastbyte.netem.commands import lane_commands
from lastbyte.netem.job import Availability, Engine, EngineError
from lastbyte.netem.real_time import RealTimeEngine
from lastbyte.netem.tools import find_tools
from lastbyte.netem.virtual import engine as virtual

__all__ = ["ENGINE_NAMES", "Availability", "choose", "lane_commands", "open_engine", "probe"]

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


def choose(requested: str, *, real_time_only: bool = False) -> tuple[str, str]:
    """An engine that works here, and why it was taken."""
    if requested == "auto":
        return _choose_best(real_time_only)
    if requested == "virtual" and real_time_only:
        raise EngineError("This needs an engine that runs in real time. Use netem, relay or auto.")
    found = probe(requested)
    if not found.usable:
        raise EngineError(f"The {requested} engine cannot run here. {found.reason}")
    return requested, "it was asked for"


def open_engine(name: str, *, max_slots: int | None = None, notify: Callable[[str], None]) -> Engine:
    _check_name(name)
    if name == "virtual":
        return virtual.VirtualEngine(max_slots=max_slots, notify=notify)
    return RealTimeEngine(name, find_tools(), max_slots, notify)


def _choose_best(real_time_only: bool) -> tuple[str, str]:
    no_netem = "netem does not work on this host"
    candidates = [("netem", _WHEN_USABLE["netem"])]
    if real_time_only:
        candidates += [("relay", no_netem)]
    elif virtual.is_built():
        candidates += [("virtual", f"{no_netem}, and the guest kernel is built")]
        candidates += [("relay", f"{no_netem}, nor does the virtual engine")]
    else:
        candidates += [("relay", f"{no_netem}, and the virtual engine's kernel is not built")]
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
