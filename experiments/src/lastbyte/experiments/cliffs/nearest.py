"""How far each arm is from a cliff, in its chain and in its transfer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from lastbyte.analysis.wording import milliseconds, printable, rounded_size
from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.cliffs.chains import chain_probe, search_limit, smallest_like
from lastbyte.experiments.cliffs.search import Cliff, Probe, Search, find_cliffs, least_cliff_ms, steady
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.experiments.running.testbed import open_testbed
from lastbyte.schema.conditions import Conditions

MOST_TRANSFER_BYTES = 2**20  # beyond it, one round trip is little of the time
_search = partial(Search, resolution=100, probes_a_step=6)


def _searches(arm: PreparedArm, met: Conditions) -> Iterator[tuple[str, Search]]:
    """Each way from the arm's own chain and transfer."""
    server = arm.credentials.server
    # Every probe gets the form that most clients do.
    arm = replace(arm, settings=replace(arm.settings, fresh_landmarks=100 * bool(server.landmarks)))
    if not met.resumption:
        smallest = smallest_like(arm.settings, server.signature, server.chain_pem.count(b"-----BEGIN"))
        least = issue(smallest).server.chain_bytes
        start = max(server.chain_bytes, least)
        for stop in (least, search_limit(met, start)):
            yield "chain", _search(probe=chain_probe(smallest, met), start=start, stop=stop)

    def transfer_probe(transfer_bytes: int) -> Probe:
        return arm, replace(met, transfer_bytes=transfer_bytes)

    if 0 < (start := met.transfer_bytes) <= MOST_TRANSFER_BYTES:
        # A large handshake has opened the window further.
        for stop in (1, 2 * (start + server.chain_bytes + met.initcwnd * met.mtu) + 16_000):
            yield "transfer", _search(probe=transfer_probe, start=start, stop=stop)


def _in_words(part: str, start: int, cliffs: list[Cliff]) -> str:
    if not cliffs:
        return f"no cliff is near its {part}"
    nearest = min(cliffs, key=lambda cliff: abs(cliff.fits_bytes - start))
    distance, cost = rounded_size(max(abs(nearest.fits_bytes - start), 100)), milliseconds(nearest.cost_ms)
    if nearest.fits_bytes >= start:
        return f"{distance} more {part} costs {cost} ms"
    return f"{distance} less {part} saves {cost} ms"


def describe_nearest_cliffs(sweep: Sweep, engine: str, notify: Callable[[str], None]) -> list[str]:
    """Of a sweep with one point. A chain's cliff is in the handshake's time."""
    (point,) = sweep.points
    with open_testbed(sweep, engine, notify, calibrate=False) as testbed:
        searches = [
            (name, part, search)
            for name, arm in testbed.arms.items()
            for part, search in _searches(arm, steady(arm.settings.meeting(point)))
        ]
        cliffs = find_cliffs(testbed, [search for _, _, search in searches], least_cliff_ms(testbed, point))
    found: dict[str, dict[tuple[str, int], list[Cliff]]] = {}
    for (name, part, search), cliff in zip(searches, cliffs, strict=True):
        found.setdefault(name, {}).setdefault((part, search.start), []).extend(filter(None, [cliff]))
    calm = ", without loss or jitter" if steady(point) != point else ""
    lines = [
        f"  {printable(name)}: {'; '.join(_in_words(*part, each) for part, each in parts.items())}"
        for name, parts in found.items()
    ]
    return [f"The nearest sizes that wait for one round trip more or less{calm}:", *lines] if lines else []
