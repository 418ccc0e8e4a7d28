"""The report's section on the paper."""

from collections import Counter
from dataclasses import dataclass

from lastbyte.analysis.paper.cells import PaperCells
from lastbyte.analysis.paper.comparison import comparison_table, comparisons
from lastbyte.analysis.paper.evidence import evidence
from lastbyte.analysis.paper.published import CITATION, RULE, Verdict
from lastbyte.analysis.tables import Table
from lastbyte.analysis.wording import listed

_BASIS = (
    f"This run holds the arms and links of {CITATION}. The published values come from its abstract and from "
    "the authors' summary on Amazon Science, whose six figures are redrawn here. We take their "
    "post-quantum arm to be the one with the 16 KB chain throughout, and draw the 8 KB chain beside it.",
    "Losses here drop whole send buffers (loss_unit = “gso”), as the paper's probably did: it turned "
    "offloads off with ethtool, but TCP still hands netem buffers of several segments. A path that loses "
    "single packets at the same rate is slower. The paper dropped failed connections, which we rank as "
    "slowest.",
)


@dataclass(frozen=True)
class PaperSection:
    outcome: str
    basis: tuple[str, ...]
    rule: str
    table: Table
    evidence: dict[int, list[str]]  # for each figure with a value that differs


def paper_section(paper: PaperCells) -> PaperSection:
    rows = list(comparisons(paper))
    counts = Counter(row.verdict for row in rows)
    differing = sorted({row.figure for row in rows if row.verdict is Verdict.DIFFERS})
    phrases = {
        Verdict.AGREES: "agrees with {}",
        Verdict.COMPATIBLE: "is compatible with {}",
        Verdict.DIFFERS: "differs from {}",
        Verdict.UNKNOWN: "has too few samples to judge {}",
    }
    tally = listed([phrase.format(counts[verdict]) for verdict, phrase in phrases.items() if counts[verdict]])
    outcome = f"Of {len(rows)} values that Kampanakis and Childs-Klein published, this run {tally}."
    if differing:
        figures = "Figure" if len(differing) == 1 else "Figures"
        outcome += f" The differences are in {figures} {listed([str(figure) for figure in differing])}."
    explained = {figure: texts for figure in differing if (texts := evidence(paper, figure))}
    return PaperSection(outcome, _BASIS, RULE, comparison_table(rows), explained)
