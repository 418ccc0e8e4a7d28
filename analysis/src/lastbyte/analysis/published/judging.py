"""The rule that judges our values against published ones."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from lastbyte.analysis.intervals import Estimate
from lastbyte.analysis.published.ours import Ours
from lastbyte.analysis.wording import listed, printable
from lastbyte.schema.band import ROUNDED_PCT, ROUNDING_POINTS, STATED_PCT, Band
from lastbyte.schema.publication import Publication, PublishedValue
from lastbyte.schema.spelling import counted

RULE = (
    f"Each published value stands for a band: a stated time within {STATED_PCT}%; a rounded value within "
    f"{ROUNDED_PCT}% of itself, and a rounded percentage at least within {ROUNDING_POINTS} points; a "
    "range or a bound as it is. Ours agrees if its whole 95% interval lies in the band, is compatible if "
    "the two overlap, and differs if they do not."
)


class Verdict(StrEnum):
    AGREES = "agrees"
    COMPATIBLE = "compatible"
    DIFFERS = "differs"
    UNKNOWN = "too few samples"


_PHRASES = {
    Verdict.AGREES: "agrees with {}",
    Verdict.COMPATIBLE: "is compatible with {}",
    Verdict.DIFFERS: "differs from {}",
    Verdict.UNKNOWN: "has too few samples to judge {}",
}


def verdict(band: Band, ours: Estimate) -> Verdict:
    if math.isnan(ours.value):
        return Verdict.UNKNOWN
    if ours.high < band.low or ours.low > band.high:
        return Verdict.DIFFERS
    return Verdict.AGREES if band.low <= ours.low and ours.high <= band.high else Verdict.COMPATIBLE


@dataclass(frozen=True)
class Judged:
    published: PublishedValue
    ours: Estimate

    @property
    def verdict(self) -> Verdict:
        band, ours = self.published.band, self.ours
        found = verdict(band, ours)
        # A ratio's open interval goes on at the other sign, so a band there is not ruled out.
        unseen = (ours.high == math.inf and band.low < 0) or (ours.low == -math.inf and band.high > 0)
        return Verdict.UNKNOWN if found is Verdict.DIFFERS and band.unit == "x" and unseen else found


def judge(publication: Publication, ours: Ours) -> list[Judged]:
    return [
        Judged(value, ours.estimate(value.statistic, value.arm, value.points, value.percent))
        for exhibit in publication.exhibits
        for value in exhibit.values
    ]


def outcome(publication: Publication, judged: Sequence[Judged]) -> str:
    counts = Counter(each.verdict for each in judged)
    tally = listed([phrase.format(counts[one]) for one, phrase in _PHRASES.items() if counts[one]])
    values = counted(len(judged), "value" if publication.authors else "published value")
    whose = f" that {printable(publication.authors)} published" if publication.authors else ""
    differing = dict.fromkeys(each.published.source for each in judged if each.verdict is Verdict.DIFFERS)
    where = f" The differences are in {printable(listed(list(differing)))}." if differing else ""
    return f"Of {values}{whose}, this run {tally}.{where}"
