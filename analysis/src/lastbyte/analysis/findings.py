"""What a run found, in words."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lastbyte.analysis.axes import INITCWND, TRANSFER, describe, shared_conditions, split_by
from lastbyte.analysis.round_trips import FEWEST_ROUND_TRIPS, round_trip_links
from lastbyte.analysis.study import Study
from lastbyte.analysis.summary import each_row, read_estimate
from lastbyte.analysis.threshold import THRESHOLD_PCT, Threshold, thresholds
from lastbyte.analysis.wording import added_text, increase_text, listed, printable, spread, time_text
from lastbyte.schema.spelling import counted, size

_ARMS_IN_FULL = 4
_MOST_DETAILS = 10
_CALIBRATION_ERROR = 0.1  # of modelled CPU time; identical arms were seen to differ by 3%
_HALF_FAILED = "at least half of the connections failed"
_INCREASE = "ttlb_p50_increase_pct"
_LOW, _HIGH = "ttlb_p50_increase_low_pct", "ttlb_p50_increase_high_pct"


@dataclass(frozen=True)
class Finding:
    text: str
    details: Sequence[str] = ()


def scope(study: Study) -> str:
    """What was measured, in one sentence."""
    cells, points = study.cells, len(study.points)
    where = f" at {points:,} points" if points > 1 else ""
    failed = "" if cells["failures"].any() or not cells["samples"].any() else ", and none failed"
    shared = shared_conditions(study.points)
    if shared and any(arm.overrides for arm in study.run.sweep.arms.values()):
        shared += ", except where an arm sets its own"
    conditions = f" {'Fixed settings' if points > 1 else 'Conditions'}: {shared}." if shared else ""
    return (
        f"{counted(cells['samples'].sum(), 'connection')} of {counted(len(study.run.arms), 'arm')}{where} "
        f"ran on the {study.run.manifest.engine} engine{failed}.{conditions}"
    )


def threshold_note(study: Study) -> str:
    if study.compared.empty or TRANSFER in study.axes:
        return ""
    return f"One transfer size cannot show from which size the increase stays under {THRESHOLD_PCT}%."


def findings(study: Study) -> list[Finding]:
    known = study.compared.dropna(subset=_INCREASE)
    if study.cells["failures"].sum() == study.cells["samples"].sum():
        found = [Finding("No connection has succeeded, so there is no time to last byte to report.")]
    elif known.empty:
        found = list(_times(study))
    elif known["arm"].nunique() <= _ARMS_IN_FULL:
        found = list(_each_arm(study, known))
    else:
        found = list(_many_arms(study, known))
    return [*_round_trips(study), *found, *_handshakes_of_failures(study), *_gains_from_size(study)]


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


def _extremes(cells: pd.DataFrame, column: str) -> tuple[Any, Any]:
    ordered = cells.sort_values(column)
    return ordered.iloc[0], ordered.iloc[-1]


def _time_range(study: Study, cells: pd.DataFrame) -> str:
    fastest, slowest = _extremes(cells, "ttlb_p50_ms")
    first, last = (_median_text(cell) + _at(study, cell) for cell in (fastest, slowest))
    return first if len(cells) == 1 else f"from {first} to {last}"


def _median_text(cell: Any) -> str:
    return (
        f"unknown ({_HALF_FAILED})"
        if math.isinf(cell.ttlb_p50_ms)
        else time_text(read_estimate(cell, "time"))
    )


def _times(study: Study) -> Iterator[Finding]:
    """For a run with no comparison to make."""
    known = study.cells.dropna(subset="ttlb_p50_ms")
    if known.empty:
        yield Finding("No cell has enough samples to state a median.")
    for arm, cells in spread(list(known.groupby("arm", observed=True)), _ARMS_IN_FULL):
        verb = "is" if len(cells) == 1 else "ranges"
        yield Finding(f"The median time to last byte of {printable(arm)} {verb} {_time_range(study, cells)}.")


def _each_arm(study: Study, known: pd.DataFrame) -> Iterator[Finding]:
    baseline = printable(study.run.baseline)
    if len(study.points) == 1:
        base = study.cells[study.cells["arm"] == study.run.baseline]
        yield Finding(f"The median time to last byte of {baseline} is {_time_range(study, base)}.")
    all_thresholds = thresholds(study)
    for arm, cells in known.groupby("arm", observed=True):
        text = _one_change(study, cells.iloc[0]) if len(cells) == 1 else _range_of_changes(study, cells)
        if unknown := (study.cells["arm"] == arm).sum() - len(cells):
            text += f" At {counted(unknown, 'more point')}, the increase is unknown."
        own = [threshold for threshold in all_thresholds if threshold.arm == arm]
        if len(own) == 1:
            link = f"At {own[0].link}, the" if own[0].link else "The"
            yield Finding(f"{text} {link} increase {threshold_text(own[0])}.")
        elif len(set(map(threshold_text, own))) == 1:
            links = len(split_by(study.cells[study.cells["arm"] == arm], study.link_axes))
            which = (
                f"all {links:,} links"
                if len(own) == links
                else f"the {len(own):,} links with a trend in size"
            )
            yield Finding(f"{text} On {which}, the increase {threshold_text(own[0])}.")
        elif len(own) > _MOST_DETAILS:
            yield Finding(f"{text} The increase:", _tally(own, "links"))
        elif own:
            yield Finding(
                f"{text} Link by link, the increase:", [f"{one.link}: {threshold_text(one)}" for one in own]
            )
        else:
            yield Finding(text)


def _one_change(study: Study, cell: Any) -> str:
    arm, baseline, where = printable(cell.arm), printable(study.run.baseline), _at(study, cell)
    increase = read_estimate(cell, "increase")
    if math.isinf(increase.value):
        return f"With {arm}, {_HALF_FAILED}{where}."
    added, doubt_ms = read_estimate(cell, "added"), _calibration_doubt_ms(study, cell)
    verdict = (
        "slower than"
        if added.low > doubt_ms
        else "faster than"
        if added.high < -doubt_ms
        else "not measurably apart from"
    )
    return (
        f"In median time to last byte, {arm} is {verdict} {baseline}{where}: {increase_text(increase)}, "
        f"or {added_text(added)}."
    )


def _calibration_doubt_ms(study: Study, cell: Any) -> float:
    """All samples of an arm share its calibration, so no number of them shows that calibration's error."""
    if study.run.manifest.real_time:
        return 0.0
    both = (study.baseline_at[cell.point], cell)
    return float(_CALIBRATION_ERROR * max(one.client_cpu_ms + one.server_cpu_ms for one in both))


def _range_of_changes(study: Study, cells: pd.DataFrame) -> str:
    arm, baseline = printable(cells["arm"].iloc[0]), printable(study.run.baseline)
    finite = cells[cells[_INCREASE] < math.inf]
    lost = len(cells) - len(finite)
    failed = f" With {arm}, {_HALF_FAILED} at {counted(lost, 'point')}." if lost else ""
    if finite.empty:
        return failed.strip()
    if len(finite) == 1:
        return _one_change(study, finite.iloc[0]) + failed
    # The extremes of many noisy values are mostly noise, so the intervals pick them.
    least: Any = finite.sort_values(_HIGH).iloc[0]
    most: Any = finite.sort_values(_LOW, ascending=False).iloc[0]
    if least[_INCREASE] >= most[_INCREASE]:
        least, most = _extremes(finite, _INCREASE)
    outside = (~finite[_INCREASE].between(least[_INCREASE], most[_INCREASE])).sum()
    unsure = f" That leaves out {counted(outside, 'point')} with wider intervals." if outside else ""
    lowest, highest = (increase_text(read_estimate(cell, "increase")) for cell in (least, most))
    return (
        f"Against {baseline}, the increase in median time to last byte with {arm} ranges from {lowest} to "
        f"{highest}. The first is{_at(study, least)} and the second{_at(study, most)}.{unsure}{failed}"
    )


def _many_arms(study: Study, known: pd.DataFrame) -> Iterator[Finding]:
    arms = study.cells[study.cells["arm"] != study.run.baseline]
    is_small = (arms[_HIGH] < THRESHOLD_PCT).groupby(arms["arm"], observed=True).all()
    small = [printable(arm) for arm in is_small.index[is_small]]
    yield Finding(
        f"Against {printable(study.run.baseline)}, the increase in median time to last byte is under "
        f"{THRESHOLD_PCT}%, with its whole interval, at every point where they ran for {len(small)} of "
        f"{len(is_small)} arms" + (f": {listed(small, limit=12)}." if small else ".")
    )
    doubt_ms = [_calibration_doubt_ms(study, cell) for cell in each_row(known)]
    costs = known[known["ttlb_p50_added_low_ms"] > doubt_ms].sort_values(
        _INCREASE, ascending=False, kind="stable"
    )
    gains = known[-known["ttlb_p50_added_high_ms"] > doubt_ms].sort_values(_INCREASE, kind="stable")
    for text, cells in (("cost the most", costs), ("gain the most", gains)):
        details = [
            f"{printable(cell.arm)}: {increase_text(read_estimate(cell, 'increase'))}{_at(study, cell)}"
            for cell in cells.drop_duplicates("arm").head(3).itertuples()
        ]
        if details:
            yield Finding(f"The arms that {text}, each at its extreme:", details)
    if pairs := thresholds(study):
        yield Finding("As transfers grow, the increase:", _tally(pairs, "pairs of arm and link"))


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
            "sooner. TCP's slow start can do that: a large handshake flight enlarges the window that the "
            "response starts with. The explain command shows whether it did."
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


def _tally(found: Sequence[Threshold], plural: str) -> list[str]:
    counts = Counter(
        f"is not shown to be under {THRESHOLD_PCT}% even at the largest size"
        if one.surely_from_bytes is None
        else f"{_stays_under(one.surely_from_bytes, one.largest_bytes)}, with its whole interval,"
        for one in sorted(found, key=lambda one: (one.surely_from_bytes is None, one.surely_from_bytes))
    )
    return [f"{text} for {count:,} of {len(found):,} {plural}" for text, count in counts.items()]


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
