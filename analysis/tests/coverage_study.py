"""How often the intervals hold the truth, on distributions whose percentiles are known.

Run it to print the table of docs/statistics.md.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from lastbyte.analysis.intervals import TAIL, increase_pct, percentile, rank
from lastbyte.analysis.precision import next_target, stopping_tail

LIMIT = 2000  # samples, under the stopping rule


@dataclass(frozen=True)
class Distribution:
    quantile: Callable
    scale: float = 1

    def draw(self, random, size):
        return self.scale * self.quantile(random.random(size))

    def truth(self, percent):
        return self.scale * float(self.quantile(np.array(percent / 100)))


def lognormal(share):
    return 200 * np.exp(0.25 * ndtri(share))


SHAPES = {
    "log-normal": lognormal,
    "Pareto": lambda share: 100 / (1 - share) ** 0.6,
    # A retransmission timer leaves a gap, here just past the median and the 90th percentile.
    "steps": lambda share: 70 + 5 * share + 200 * (share > 0.51) + 1000 * (share > 0.91),
    "ties": lambda share: 35 * np.ceil(lognormal(share) / 35),
    "5% failures": lambda share: np.where(share > 0.95, np.inf, lognormal(share)),
}


def coverage(shape, percent, trials, size=None, precision_pct=None):
    """Of a percentile's interval and of its increase's, at a fixed size or under the stopping rule."""
    random = np.random.default_rng(7)
    baseline = Distribution(SHAPES[shape])
    # The other arm's gaps and steps fall elsewhere.
    arm = Distribution(lambda share: SHAPES[shape](share**0.96), scale=1.2)
    true_increase = 100 * (arm.truth(percent) / baseline.truth(percent) - 1)
    tail = TAIL if size else stopping_tail(LIMIT)
    hits = np.zeros(2)
    for _ in range(trials):
        times = {"baseline": np.empty(0), "arm": np.empty(0)}
        target = size or next_target(times, precision_pct, LIMIT)
        while target:
            for name, source in (("baseline", baseline), ("arm", arm)):
                times[name] = np.append(times[name], source.draw(random, target - len(times[name])))
            target = None if size else next_target(times, precision_pct, LIMIT)
        own, base = rank(times["arm"]), rank(times["baseline"])
        time, increase = percentile(base, percent, tail), increase_pct(own, base, percent, tail)
        hits[0] += time.low <= baseline.truth(percent) <= time.high
        # An unknown increase claims nothing, so it is no miss.
        hits[1] += not (increase.low > true_increase or increase.high < true_increase)
    return hits / trials


if __name__ == "__main__":
    cases = {
        "p50, 20 samples": {"percent": 50, "size": 20},
        "p50, 1,000": {"percent": 50, "size": 1000},
        "p90, 100": {"percent": 90, "size": 100},
        "p50, precision 10%": {"percent": 50, "precision_pct": 10},
        "p50, precision 4%": {"percent": 50, "precision_pct": 4},
    }
    print("| Distribution |", " | ".join(cases), "|\n|---|" + "---|" * len(cases))
    for shape in SHAPES:
        shares = (coverage(shape, trials=10_000, **case) for case in cases.values())
        print(f"| {shape} |", " | ".join("{:.1%} / {:.1%}".format(*pair) for pair in shares), "|")
