"""Finds the paper's arms and cells in a run, by what they are and whatever they are called."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lastbyte.analysis.intervals import Times, rank
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import each_row
from lastbyte.schema.arm import Arm
from lastbyte.schema.hello import LEAN

KIB = 1024
INITCWND = 20
SIZES_KIB = (0, 50, 100, 200)


class PaperLink(NamedTuple):
    bandwidth_mbps: float
    rtt_ms: float
    loss_pct: float = 0
    jitter_ms: float = 0  # as the paper states it


class PaperChain(NamedTuple):
    group: str
    size_bytes: int
    label: str


CLASSICAL = PaperChain("X25519", 2500, "classical")
SMALL = PaperChain("X25519MLKEM768", 8000, "8 KB chain")
LARGE = PaperChain("X25519MLKEM768", 16000, "16 KB chain")
CHAINS = (CLASSICAL, SMALL, LARGE)

FAST, SLOW, LOSSY, JITTERY = (
    PaperLink(1000, 35),
    PaperLink(1, 200),
    PaperLink(1, 200, 10),
    PaperLink(1000, 35, 0, 35 / 4),
)
FAST_LOSSY, SLOW_NEAR = PaperLink(1000, 35, 5), PaperLink(1, 35)
POOLED_LINKS = [PaperLink(1, rtt_ms, loss_pct) for rtt_ms, loss_pct in product((35, 200), (0, 1, 3, 10))]
TREND_LINKS = {2: FAST, 3: SLOW, 4: LOSSY, 5: JITTERY}  # by figure
DISTRIBUTION_LINKS = [FAST, FAST_LOSSY, JITTERY, SLOW_NEAR, PaperLink(1, 35, 5), PaperLink(1, 35, 10)]

_NEEDED = {
    *product(CHAINS, POOLED_LINKS, [0]),
    *product(CHAINS, TREND_LINKS.values(), SIZES_KIB),
    *product([LARGE], DISTRIBUTION_LINKS, [200]),
}
_SIZE_TOLERANCE = 0.02
_JITTERY_RTT_DEVIATION_MS = 5.16  # as sweeps/paper.toml derives it


@dataclass(frozen=True)
class PaperCells:
    study: Study
    _cells: dict[tuple[PaperChain, PaperLink, int], Any]

    @property
    def tail(self) -> float:
        return float(min(self.study.run.tails[self._cells[key].Index] for key in _NEEDED))

    def cell(self, chain: PaperChain, link: PaperLink, size_kib: int) -> Any:
        return self._cells[chain, link, size_kib]

    def times(self, chain: PaperChain, link: PaperLink, size_kib: int) -> Times:
        return self.study.ttlb_ms[self.cell(chain, link, size_kib).Index]  # type: ignore[no-any-return]

    def has_every_median(self) -> bool:
        return all(math.isfinite(self._cells[key].ttlb_p50_ms) for key in _NEEDED)

    def pooled_handshakes(self, chain: PaperChain) -> Times:
        """Figure 1's samples, ranked. Each link gives equally many, so that none outweighs another."""
        times = [self.times(chain, link, 0) for link in POOLED_LINKS]
        return rank(np.concatenate([one[: min(map(len, times))] for one in times]))


def find_paper_cells(study: Study) -> PaperCells | None:
    chains = _chains_by_arm(study)
    if chains.get(study.run.baseline) != CLASSICAL:
        return None
    cells = study.cells[study.cells["arm"].isin(chains) & _as_in_the_paper(study.cells)]
    found: dict[tuple[PaperChain, PaperLink, int], Any] = {}
    papers_jitter_ms = (
        _JITTERY_RTT_DEVIATION_MS if study.run.manifest.jitter_is_rtt_deviation else JITTERY.jitter_ms
    )
    for cell in each_row(cells[cells["jitter_ms"].isin([0, papers_jitter_ms])]):
        link = PaperLink(
            cell.bandwidth_mbps, cell.rtt_ms, cell.loss_pct, cell.jitter_ms and JITTERY.jitter_ms
        )
        found.setdefault((chains[cell.arm], link, cell.transfer_bytes / KIB), cell)
    return PaperCells(study, found) if found.keys() >= _NEEDED else None


def _chains_by_arm(study: Study) -> dict[str, PaperChain]:
    """The baseline, and the first arm that matches each of the other chains."""
    arms: dict[PaperChain, str] = {}
    for arm, chain in product([study.run.baseline, *study.run.arms], CHAINS):
        settings, built = study.run.sweep.arms[arm], study.run.manifest.chains[arm]
        if (
            settings.group == chain.group
            and built.signature == "RSA-2048"
            and abs(built.chain_bytes / chain.size_bytes - 1) <= _SIZE_TOLERANCE
            and settings.client_hello == LEAN
            and not settings.tickets
            and settings.record_size == Arm.record_size
            and arm in study.plain_arms
        ):
            arms.setdefault(chain, arm)
    return {arm: chain for chain, arm in arms.items()}


def _as_in_the_paper(cells: pd.DataFrame) -> pd.Series:
    return (
        (cells["uplink_mbps"] == cells["bandwidth_mbps"])
        & ((cells["loss_pct"] == 0) | ((cells["loss_unit"] == "gso") & cells["loss_burst"].isna()))
        & ((cells["jitter_ms"] == 0) | (cells["jitter_distribution"] == "paretonormal"))
        & cells["queue_bytes"].isna()
        & (cells["mtu"] == 1500)
        & (cells["congestion"] == "cubic")
        & (cells[["initcwnd", "client_initcwnd"]] == INITCWND).all(axis="columns")
        & (cells[["client_slowdown", "server_slowdown"]] == 1).all(axis="columns")
    )
