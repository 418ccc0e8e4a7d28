"""Chains of any size with a given leaf, and the largest that loses no round trip."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.cliffs.search import (
    Probe,
    Search,
    find_cliffs,
    least_cliff_ms,
    measure_waits,
    steady,
)
from lastbyte.experiments.definition.model import Sweep
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.experiments.running.testbed import open_testbed
from lastbyte.schema.arm import Arm
from lastbyte.schema.certificates import MAX_CHAIN_BYTES, Certificates
from lastbyte.schema.conditions import Conditions

_SMALLEST_ISSUER = "Ed25519"


def smallest_like(arm: Arm, signature: str, length: int) -> Arm:
    """Only the leaf's key and the count of certificates add to the flight, beside the chain's own bytes."""
    chain = Certificates(
        signature=signature,
        intermediate_signature=_SMALLEST_ISSUER if length > 1 else None,
        root_signature=_SMALLEST_ISSUER,
        chain_length=length,
    )
    return replace(arm, **{each.name: getattr(chain, each.name) for each in fields(Certificates)})


def chain_probe(smallest: Arm, conditions: Conditions) -> Callable[[int], Probe]:
    handshake = replace(conditions, transfer_bytes=0)

    def probe(chain_bytes: int) -> Probe:
        arm = replace(smallest, chain_size=chain_bytes)
        return PreparedArm(arm, issue(arm)), handshake

    return probe


def search_limit(conditions: Conditions, chain_bytes: int) -> int:
    """Slow start doubles its flights, so the next cliff is below this, if there is one."""
    return min(2 * (chain_bytes + conditions.initcwnd * conditions.mtu) + 8000, MAX_CHAIN_BYTES)


@dataclass(frozen=True)
class Budget:
    chain_bytes: int  # 0: even the smallest chain loses a round trip
    cliff_ms: float | None  # what one more byte costs; None: no chain up to `chain_bytes` loses one
    smallest_chain_bytes: int
    conditions: Conditions


def find_budget(arm: Arm, link: Conditions, engine: str, notify: Callable[[str], None]) -> Budget:
    assert arm.signature
    assert arm.chain_length
    conditions, smallest = steady(link), smallest_like(arm, arm.signature, arm.chain_length)
    sweep = Sweep(name="budget", baseline="chain", arms={"chain": smallest}, points={conditions: ("chain",)})
    with open_testbed(sweep, engine, notify, calibrate=False) as testbed:
        least, least_ms = (
            testbed.arms["chain"].credentials.server.chain_bytes,
            least_cliff_ms(testbed, conditions),
        )
        probe, most = chain_probe(smallest, conditions), search_limit(conditions, least)
        ((waiting_ms,),) = measure_waits(testbed, [[probe(least)]])
        unavoidable_ms = conditions.handshake_round_trips * conditions.rtt_ms
        unavoidable_ms += conditions.connections * _set_up_ms(conditions)
        if (lost_ms := waiting_ms - unavoidable_ms) > least_ms:
            return Budget(0, lost_ms, least, conditions)
        search = Search(probe=probe, start=least, stop=most, resolution=1, probes_a_step=8)
        (cliff,) = find_cliffs(testbed, [search], least_ms)
    return Budget(cliff.fits_bytes if cliff else most, cliff.cost_ms if cliff else None, least, conditions)


def _set_up_ms(conditions: Conditions) -> float:
    """Sending the SYN, its answer and the ACK; or QUIC's padding, and the flight that a Retry turns away."""
    if datagram_bytes := conditions.datagram_size:
        first_flight_bytes = max(conditions.initial_padding or 0, 2 * datagram_bytes)
        padding_bytes = conditions.handshake_round_trips * first_flight_bytes - datagram_bytes
        return 8e-3 * padding_bytes / conditions.uplink_mbps
    return 8e-3 * (140 / conditions.uplink_mbps + 74 / conditions.bandwidth_mbps)
