"""The report's section on the paper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lastbyte.analysis.axes import describe, varying_axes
from lastbyte.analysis.intervals import Estimate
from lastbyte.analysis.published.judging import RULE, Judged, judge, outcome
from lastbyte.analysis.published.ours import Ours
from lastbyte.analysis.study import Study
from lastbyte.analysis.tables import Table
from lastbyte.analysis.wording import (
    added_text,
    increase_text,
    paragraphs,
    printable,
    signed_milliseconds,
    signed_percent,
    time_text,
    with_interval,
)
from lastbyte.schema.publication import Publication, Statistic

METRIC_WORDS = {"ttlb": "TTLB", "handshake": "handshake time", "ttfb": "TTFB"}


@dataclass(frozen=True)
class PaperSection:
    outcome: str
    basis: list[str]
    table: Table
    notes: list[list[str]]  # for each exhibit


def paper_section(study: Study, publication: Publication) -> PaperSection:
    judged = judge(publication, Ours(study.run))
    cited = (
        [f"The values are from {publication.citation.strip().rstrip('.')}."] if publication.citation else []
    )
    basis = [text for part in (*cited, publication.note, RULE) for text in paragraphs(part)]
    table = Table(
        ["Source", "Cell", "Quantity", "Published", "Ours (95% interval)", "Difference", "Verdict"],
        [_row(study, each) for each in judged],
        text_columns=3,
    )
    notes = [paragraphs(exhibit.note) for exhibit in publication.exhibits]
    return PaperSection(outcome(publication, judged), basis, table, notes)


def _row(study: Study, judged: Judged) -> list[str]:
    value = judged.published
    return [
        printable(value.source),
        _cell_words(study, value.arm, value.points, value.statistic),
        f"p{value.percent:g} {_quantity_words(value.statistic, study.run.baseline)}",
        value.band.text,
        estimate_text(value.statistic, judged.ours),
        difference_text(judged),
        judged.verdict,
    ]


def _cell_words(study: Study, arm: str, points: Sequence[int], statistic: Statistic) -> str:
    chosen = study.points[study.points["point"].isin(points)]
    words = [printable(arm)]
    if len(points) == 1:
        words += [describe(chosen.iloc[0], study.axes)]
    else:
        among = varying_axes(chosen)
        words += [describe(chosen.iloc[0], [axis for axis in study.axes if axis not in among])]
        words += [
            f"{len(points)} points pooled" if statistic.combine == "pooled" else f"largest of {len(points)}"
        ]
    return ", ".join(filter(None, words))


def _quantity_words(statistic: Statistic, usual_baseline: str) -> str:
    metric = METRIC_WORDS[statistic.metric]
    over = "" if statistic.baseline == usual_baseline else f" over {printable(statistic.baseline)}"
    return {
        "time": metric,
        "increase": f"{metric} increase{over}",
        "added": f"{metric} added{over}",
        "ratio": f"{metric} increase{over}, against that of {printable(statistic.versus)}",
    }[statistic.quantity]


def estimate_text(statistic: Statistic, ours: Estimate) -> str:
    if statistic.quantity == "ratio":
        return with_interval(ours, "{:z.2f}".format, "x")
    return {"time": time_text, "increase": increase_text, "added": added_text}[statistic.quantity](ours)


def difference_text(judged: Judged) -> str:
    if not math.isfinite(judged.ours.value):
        return ""
    band = judged.published.band
    difference = band.difference(judged.ours.value)
    if band.value is None and difference == 0:
        return "inside"
    if band.unit == " ms":
        share = f" ({signed_percent(100 * difference / abs(band.value))}%)" if band.value else ""
        return f"{signed_milliseconds(difference)} ms{share}"
    return f"{signed_percent(difference)} points" if band.unit == "%" else f"{difference:+z.2f}"
