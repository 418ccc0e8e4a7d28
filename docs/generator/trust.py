"""The table of docs/trust.md, from the published runs of other people's studies."""

import math
from collections import Counter

from docs.generator.sections import DOCS, markdown_table, with_section
from lastbyte.analysis.published.judging import Judged, Verdict, judge
from lastbyte.analysis.published.ours import Ours
from lastbyte.analysis.published.section import difference_text, estimate_text
from lastbyte.analysis.run import Run

RESULTS = DOCS.parent / "results"
PAGE = DOCS / "trust.md"
STUDIES = ("paper", "paquin-2020", "sosnowski-2023")


def _error(judged: Judged) -> float:
    """As a share of the published time."""
    band = judged.published.band
    if (
        judged.published.statistic.quantity != "time"
        or not band.value
        or not math.isfinite(judged.ours.value)
    ):
        return 0
    return abs(band.difference(judged.ours.value) / band.value)


def _worst(among: list[Judged]) -> str:
    if not among:
        return "none"
    worst = max(among, key=_error)
    ours = estimate_text(worst.published.statistic, worst.ours).partition(" (")[0]
    share = difference_text(worst).partition(" (")[2].rstrip(")")
    return f"{share}: {ours} for {worst.published.band.text}"


def _row(name: str) -> list[str]:
    run = Run.load(RESULTS / name)
    assert run.sweep.publication
    judged = judge(run.sweep.publication, Ours(run))
    counts = Counter(each.verdict for each in judged)
    return [
        f"[{run.sweep.publication.authors}](../results/{name}/README.md#beside-the-paper)",
        f"`{name}`",
        str(len(judged)),
        *(str(counts[verdict]) for verdict in Verdict),
        _worst([each for each in judged if each.verdict is Verdict.DIFFERS]),
        _worst(judged),
    ]


def page() -> str:
    """As it should be."""
    headings = ["Study", "Sweep", "Values", "Agree", "Compatible", "Differ", "No verdict"]
    headings += ["Largest error in a time that differs", "In any time"]
    return with_section(PAGE.read_text(), "studies", markdown_table(headings, map(_row, STUDIES)))
