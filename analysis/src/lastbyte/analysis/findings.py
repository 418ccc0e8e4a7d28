"""What a run measured, and what it found beyond its answer, in words."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pandas as pd

from lastbyte.analysis.axes import INITCWND, describe, shared_conditions, split_by
from lastbyte.analysis.round_trips import FEWEST_ROUND_TRIPS, round_trip_links
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import each_row, read_estimate
from lastbyte.analysis.threshold import THRESHOLD_PCT, Threshold, thresholds
from lastbyte.analysis.wording import increase_text, listed, printable, share, spread, time_text
from lastbyte.schema.spelling import counted, size

_MOST_DETAILS = 10
_MOST_THRESHOLDS = 8
_HALF_FAILED = "at least half of the connections failed"


@dataclass(frozen=True)
class Finding:
    text: str
    details: Sequence[str] = ()


def scope(study: Study) -> str:
    """What was measured, in one sentence."""
    cells, points = study.cells, len(study.points)
    where = f" at {points:,} points" if points > 1 else ""
    failed = "" if cells["failures"].any() or not cells["samples"].any() else ", and none failed"
    shared = _populations(study) or shared_conditions(study.points)
    if shared and any(arm.overrides for arm in study.run.sweep.arms.values()):
        shared += ", except where an arm sets its own"
    conditions = f" {'Fixed settings' if points > 1 else 'Conditions'}: {shared}." if shared else ""
    return (
        f"{counted(cells['samples'].sum(), 'connection')} of {counted(len(study.run.arms), 'arm')}{where} "
        f"ran on the {study.run.manifest.engine} engine{failed}.{conditions}"
    )


def _populations(study: Study) -> str:
    populations = study.run.sweep.populations
    if len(populations) == 1:
        return f"drawn from the population {printable(populations[0].name)}"
    shares = [f"{printable(each.name)} ({share(each.share_pct)}%)" for each in populations]
    return f"drawn from the populations {listed(shares)}" if shares else ""


def findings(study: Study) -> list[Finding]:
    found = [*_handshakes_of_failures(study)]
    if study.cells["failures"].sum() == study.cells["samples"].sum():
        return [Finding("No connection has succeeded, so there is no time to last byte to report."), *found]
    if study.run.sweep.populations:
        return found
    return [*_round_trips(study), *_thresholds(study), *found, *_gains_from_size(study)]


def _some_of(details: Sequence[str]) -> list[str]:
    shown = spread(details, _MOST_DETAILS)
    return shown + ([f"and {len(details) - len(shown):,} more"] if len(shown) < len(details) else [])


def _handshakes_of_failures(study: Study) -> Iterator[Finding]:
    details = []
    for cell in each_row(study.cells):
        if 2 * cell.failures >= cell.samples and math.isfinite(cell.handshake_p50_ms):
            median = read_estimate(cell, "time", "handshake")
            text = f"{printable(cell.arm)}{_at(study, cell)}: {time_text(median)}"
            if math.isfinite((increase := read_estimate(cell, "increase", "handshake")).value):
                text += f", {increase_text(increase)} against {printable(study.run.baseline)}"
            details.append(text)
    if details:
        yield Finding(f"Where {_HALF_FAILED}, the median handshake still took:", _some_of(details))


def _at(study: Study, cell: Any) -> str:
    return f" at {describe(cell, study.axes)}" if study.axes else ""


def _thresholds(study: Study) -> Iterator[Finding]:
    found, details = thresholds(study), []
    for arm, group in groupby(found, lambda one: one.arm):
        own = list(group)
        links = len(split_by(study.cells[study.cells["arm"] == arm], study.link_axes))
        if len(own) == links and len(set(map(threshold_text, own))) == 1:
            where = f", on all {links:,} links" if links > 1 else ""
            details.append(f"{printable(arm)}{where}: {threshold_text(own[0])}")
        else:
            details += [f"{printable(arm)}, at {one.link}: {threshold_text(one)}" for one in own]
    if len(details) > _MOST_THRESHOLDS:
        details = _some_of(_tally(found))
    if details:
        yield Finding("As transfers grow, the median's increase:", details)


def _gains_from_size(study: Study) -> Iterator[Finding]:
    """A larger handshake that wins looks like a mistake, so it gets its reason."""
    gains = [
        cell
        for cell in each_row(study.compared)
        if cell.ttlb_p50_added_high_ms < -cell.rtt_ms / 10 < 0 < cell.handshake_p50_added_low_ms
        and {cell.arm, study.run.baseline} <= set(study.plain_arms)
        and cell.handshake_bytes_down > study.baseline_at[cell.point].handshake_bytes_down
    ]
    if gains:
        yield Finding(
            f"In {counted(len(gains), 'cell')}, an arm with a larger and slower handshake still finishes "
            "sooner. A transport's slow start can do that: a large handshake flight enlarges the window "
            "that the response starts with. The explain command shows whether it did."
        )


def threshold_text(threshold: Threshold) -> str:
    largest = size(threshold.largest_bytes)
    if threshold.from_bytes is None:
        if math.isinf(threshold.at_largest.value):
            return f"is unknown at {largest}, where {_HALF_FAILED}"
        return f"is still {increase_text(threshold.at_largest)} at {largest}"
    text = _stays_under(threshold.from_bytes, threshold.largest_bytes)
    if threshold.surely_from_bytes is None:
        return f"{text} (though its interval does not)"
    if threshold.surely_from_bytes > threshold.from_bytes:
        return f"{text} (its whole interval from {size(threshold.surely_from_bytes)})"
    return text


def _stays_under(from_bytes: int, largest_bytes: int) -> str:
    if from_bytes == largest_bytes:
        return f"falls under {THRESHOLD_PCT}% at {size(from_bytes)}, the largest size compared"
    return f"stays under {THRESHOLD_PCT}% from {size(from_bytes)} to {size(largest_bytes)}"


def _tally(found: Sequence[Threshold]) -> list[str]:
    counts = Counter(
        f"is not shown to be under {THRESHOLD_PCT}% even at the largest size"
        if one.surely_from_bytes is None
        else f"{_stays_under(one.surely_from_bytes, one.largest_bytes)}, with its whole interval,"
        for one in sorted(found, key=lambda one: (one.surely_from_bytes is None, one.surely_from_bytes))
    )
    return [f"{text} for {count:,} of {len(found):,} pairs of arm and link" for text, count in counts.items()]


def _round_trips(study: Study) -> Iterator[Finding]:
    """What fits depends on the link, and on the rest of the flight: a key share and the leaf's signature."""
    kinds = {
        arm: printable(f"{settings['requested_group']} and a leaf key of {settings['signature']}")
        for arm, settings in study.run.arm_settings.iterrows()
    }
    others = [axis for axis in study.axes if axis is not INITCWND]
    found = []
    for link in round_trip_links(study):
        where = f" at {describe(link.iloc[0], others)}" if others else ""
        for kind, cells in link.groupby([kinds[arm] for arm in link["arm"]], sort=False):
            details = [
                f"initcwnd {initcwnd}: {_first_lost_round_trip(chains)}"
                for initcwnd, chains in cells.groupby("initcwnd")
            ]
            found.append(Finding(f"With {kind}{where}:", _some_of(details)))
    if found:
        shown = spread(found, _MOST_DETAILS)
        some = f" Shown: {len(shown):,} of {len(found):,} cases." if len(shown) < len(found) else ""
        yield Finding(
            f"A chain fits the server's initial window if the median handshake takes {FEWEST_ROUND_TRIPS} "
            f"round trips, TCP's included.{some}"
        )
        yield from shown


def _first_lost_round_trip(chains: pd.DataFrame) -> str:
    slow = chains["round_trips"] > FEWEST_ROUND_TRIPS
    if not slow.any():
        return f"no chain loses a round trip, up to {size(chains['chain_bytes'].max())}"
    first = chains.loc[slow, "chain_bytes"].min()
    fitting = chains.loc[chains["chain_bytes"] < first, "chain_bytes"]
    if fitting.empty:
        return f"even a chain of {size(first)} does not fit"
    return f"a chain of {size(fitting.max())} fits, and one of {size(first)} does not"
