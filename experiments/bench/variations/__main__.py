"""Prints, as Markdown, what each variation does to each value that a run in results/ misses."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from docs.generator.sections import markdown_table
from experiments.bench.variations.flights import HARNESS_HABITS
from experiments.bench.variations.measuring import Cell, Variation, measure
from lastbyte.analysis.axes import describe, varying_axes
from lastbyte.analysis.intervals import PairedComparison, Times, percentile, rank
from lastbyte.analysis.published.judging import Judged, Verdict, judge
from lastbyte.analysis.published.ours import Ours
from lastbyte.analysis.published.section import estimate_text
from lastbyte.analysis.study import Study
from lastbyte.schema.publication import PublishedValue

RESULTS = Path(__file__).parents[3] / "results"

_WINDOW, _CACHE, _JUMBO = {"receive_window_bytes": 2**16}, {"metrics_cache": True}, {"mtu": 9000}
_SMALLER_CHAIN = {"pq-16kb": {"chain_size": 8000, "chain_length": 3}}
_TEN_TIMES = {"client_slowdown": 10.0, "server_slowdown": 10.0}


@dataclass(frozen=True)
class Experiments:
    variations: Sequence[Variation]
    also: Callable[[Judged], bool]  # picks values to show that do not differ


STUDIES = {
    "paper": Experiments(
        [
            Variation("64 KiB receive window", _WINDOW),
            Variation("Metrics cache", _CACHE),
            Variation("MTU of 9,000", _JUMBO),
            Variation("Twice the jitter", jitter_factor=2),
            Variation("Ten times the CPU time", _TEN_TIMES),
            Variation("The 8 KB chain for the 16 KB one", arms=_SMALLER_CHAIN),
            Variation("Window and cache", _WINDOW | _CACHE),
            Variation("Window and CPU time", _WINDOW | _TEN_TIMES),
            Variation("8 KB chain and CPU time", _TEN_TIMES, _SMALLER_CHAIN),
            Variation(
                "Window, cache, MTU, jitter and CPU time",
                _WINDOW | _CACHE | _JUMBO | _TEN_TIMES,
                jitter_factor=2,
            ),
            Variation("Plain TCP, with none of the habits", habits=[]),
            Variation("Plain: a fork for each connection", habits=["fork"]),
            Variation("Plain: a corked handshake", habits=["cork"]),
            Variation("Plain: the header in three writes", habits=["header"]),
            Variation("Plain: a write for each 8 KB record", habits=["records"]),
            Variation("Plain: the body made while timed", habits=["random"]),
            Variation("Plain: quick ACKs, and a reset to close", habits=["sockets"]),
            Variation("Plain: Linux's default buffers", habits=["buffers"]),
            Variation("Plain: all seven, and the cache", _CACHE, habits=HARNESS_HABITS),
            Variation("Plain: all seven, cache and window", _CACHE | _WINDOW, habits=HARNESS_HABITS),
            Variation("Plain: jitter that reorders", habits=["reordering"]),
            Variation("Plain: reordering and the cache", _CACHE, habits=["reordering"]),
            Variation(
                "Plain: all seven, cache and reordering", _CACHE, habits=[*HARNESS_HABITS, "reordering"]
            ),
        ],
        also=lambda each: (
            (each.published.source, each.published.statistic.quantity, each.published.percent)
            == ("Figure 3", "time", 50)
        ),
    ),
    "paquin-2020": Experiments(
        [
            Variation("Five times the CPU time", {"client_slowdown": 5.0, "server_slowdown": 5.0}),
            Variation("No metrics cache", {"metrics_cache": False}),
            Variation("Loss by packet, no cache", {"metrics_cache": False, "loss_unit": "packet"}),
        ],
        also=lambda each: (
            (each.published.arm, each.published.points, each.published.percent) == ("frodo-640", (0,), 50)
        ),
    ),
    "sosnowski-2023": Experiments(
        [
            Variation("Their clock, 1 Mbit/s both ways", {"uplink_mbps": 1.0}, tapped=True),
            Variation("Our clock, 1 Mbit/s both ways", {"uplink_mbps": 1.0}),
            Variation("A window of 10", {"initcwnd": 10}),
        ],
        also=lambda each: each.published.source == "High delay" and each.ours.value > 1500,
    ),
}


def _judged_anew(value: PublishedValue, times: Mapping[Cell, Times]) -> Judged:
    (point,) = value.points
    own = times[point, value.arm]
    if value.statistic.quantity == "time":
        return Judged(value, percentile(rank(own), value.percent))
    changes = PairedComparison(own, times[point, value.statistic.baseline]).changes(value.percent)
    return Judged(value, changes.increase_pct)


def _heading(study: Study, value: PublishedValue) -> str:
    assert study.run.sweep.publication
    exhibit = next(each for each in study.run.sweep.publication.exhibits if value in each.values)
    points = study.points.set_index("point").loc[sorted({point for point, _ in exhibit.cells})]
    place = describe(points.loc[value.points[0]], varying_axes(points))
    words = [value.arm, place, f"p{value.percent:g} {value.statistic.quantity}"]
    return f"{value.source}: {', '.join(filter(None, words))}"


def _entry(judged: Judged) -> str:
    text = estimate_text(judged.published.statistic, judged.ours)
    return text if judged.verdict in (Verdict.DIFFERS, Verdict.UNKNOWN) else f"**{text}**"


def table(study: Study, experiments: Experiments) -> str:
    assert study.run.sweep.publication
    shown = [
        each
        for each in judge(study.run.sweep.publication, Ours(study.run))
        if (each.verdict is Verdict.DIFFERS or experiments.also(each))
        and not each.published.statistic.combine
    ]
    values = [each.published for each in shown]
    cells = sorted({(one.points[0], arm) for one in values for arm in (one.arm, *one.statistic.other_arms)})
    rows = [
        ["", *(_heading(study, one) for one in values)],
        ["Published", *(one.band.text for one in values)],
        ["Our run", *map(_entry, shown)],
    ]
    for variation in experiments.variations:
        times = measure(study, cells, variation)
        rows.append([variation.name, *(_entry(_judged_anew(one, times)) for one in values)])
    if len(values) > len(experiments.variations):
        headings, *columns = zip(*rows, strict=True)
        return markdown_table(headings, columns)
    lossy = study.points.set_index("point")["loss_pct"] > 0
    parts = [
        [
            [
                row[0],
                *(entry for entry, one in zip(row[1:], values, strict=True) if lossy[one.points[0]] == loses),
            ]
            for row in rows
        ]
        for loses in (False, True)
    ]
    return "\n\n".join(markdown_table(part[0], part[1:]) for part in parts if len(part[0]) > 1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.bench.variations", description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    name = parser.parse_args().study
    print(table(Study.load(RESULTS / name), STUDIES[name]))


if __name__ == "__main__":
    main()
