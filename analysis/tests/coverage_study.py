"""How often the intervals hold the truth, on distributions whose percentiles are known.

Run it to print the tables of docs/statistics.md.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from lastbyte.analysis.intervals import TAIL, increase_pct, paired_increase_pct, percentile, rank
from lastbyte.analysis.precision import looks, next_target, stopping_tail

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


def same_luck(shape, correlation, skew=0.96):
    """Rounds in which the arms' normal scores have this correlation."""

    def draw(random, size):
        shared, own = random.standard_normal((2, size))
        luck = ndtr(correlation * shared + np.sqrt(1 - correlation**2) * own)
        return 1.2 * shape(luck**skew), shape(ndtr(shared))

    return draw, lambda percent: (1.2 * shape((percent / 100) ** skew), shape(np.array(percent / 100)))


def cliff(correlation):
    """The hardest case: each percentile is just under a gap in the baseline, and just over it in the arm."""

    def shape(share, margin):
        return 70 + 5 * share + 200 * sum(share > edge + margin for edge in (0.5, 0.95, 0.99))

    draw_shares, _ = same_luck(lambda share: share, correlation, skew=1)

    def draw(random, size):
        own, base = draw_shares(random, size)
        return shape(own / 1.2, -1e-6), shape(base, 1e-6)

    return draw, lambda percent: (shape(percent / 100, -1e-6), shape(percent / 100, 1e-6))


def simulated(draw):
    """Its truth comes from far more rounds than any trial has."""
    many = cache(lambda: draw(np.random.default_rng(1), 2_000_000))
    return draw, lambda percent: np.percentile(many(), percent, axis=1, method="inverted_cdf")


def rare_stall(random, size):
    """The arms differ by a constant, but for stalls so rare that a trial may see none."""
    baseline = lognormal(random.random(size))
    return baseline + 20 + 1000 * (random.random(size) < 0.005), baseline


def mixture(random, size):
    """Three populations. The arm sends more bytes, meets more losses, and often takes a round trip more."""
    kind = random.choice(3, size, p=[0.55, 0.4, 0.05])
    rtt = (
        np.array([110, 30, 600])[kind]
        * random.lognormal(0, [[0.6], [0.7], [0.1]], (3, size))[kind, range(size)]
    )
    ms_a_kb = 8 / random.choice([3, 10, 30], size)
    kilobytes, luck = random.lognormal(2, 1.5, size), random.random(size)
    loss = np.array([0.01, 0.002, 0.03])[kind]

    def ttlb(chain_kb):
        round_trips = 2 + np.ceil(np.log2((chain_kb + kilobytes) / 14.5 + 1)) + (chain_kb > 14.5)
        stalls = luck < loss * (4 + chain_kb / 1.5)
        times = round_trips * rtt + (chain_kb + kilobytes) * ms_a_kb + stalls * (200 + rtt)
        return np.where(luck < loss / 10, np.inf, times)

    return ttlb(17), ttlb(4)


PAIRS = {
    **{name: same_luck(shape, 0.95) for name, shape in SHAPES.items()},
    "log-normal, no shared luck": same_luck(lognormal, 0),
    "steps, all luck shared": same_luck(SHAPES["steps"], 1),
    "cliff": cliff(0.95),
    "cliff, nearly all luck shared": cliff(0.999),
    "rare stalls": simulated(rare_stall),
    "pooled population": simulated(mixture),
}


def paired_coverage(pair, percent, trials, size, gated=False):
    """Of an increase's interval. A gated one must hold at every look up to `size`."""
    random, (draw, truth) = np.random.default_rng(7), PAIRS[pair]
    own, base = truth(percent)
    if np.isinf(base):
        return np.nan
    true_increase = 100 * (own / base - 1)
    sizes, tail = (looks(size), stopping_tail(size)) if gated else ([size], TAIL)
    misses = 0
    for _ in range(trials):
        times, baseline = draw(random, size)
        found = (paired_increase_pct(times[:count], baseline[:count], percent, tail) for count in sizes)
        misses += any(each.low > true_increase or each.high < true_increase for each in found)
    return 1 - misses / trials


def print_table(cases, rows, entry):
    print("\n| Distribution |", " | ".join(cases), "|\n|---|" + "---|" * len(cases))
    for row in rows:
        print(f"| {row} |", " | ".join(entry(row, **case) for case in cases.values()), "|", flush=True)


CASES = {
    "p50, 20 samples": {"percent": 50, "size": 20},
    "p50, 1,000": {"percent": 50, "size": 1000},
    "p90, 100": {"percent": 90, "size": 100},
    "p50, precision 10%": {"percent": 50, "precision_pct": 10},
    "p50, precision 4%": {"percent": 50, "precision_pct": 4},
}
PAIRED_CASES = {
    "p50, 20 rounds": {"percent": 50, "size": 20},
    "p50, 1,000": {"percent": 50, "size": 1000},
    "p95, 100": {"percent": 95, "size": 100},
    "p95, 1,500": {"percent": 95, "size": 1500},
    "p99, 1,000": {"percent": 99, "size": 1000},
    "p95, every look to 1,000": {"percent": 95, "size": 1000, "gated": True},
}

if __name__ == "__main__":
    print_table(
        PAIRED_CASES,
        PAIRS,
        lambda pair, **case: f"{paired_coverage(pair, trials=10_000, **case):.1%}".replace("nan%", "failed"),
    )
    print_table(
        CASES, SHAPES, lambda shape, **case: "{:.1%} / {:.1%}".format(*coverage(shape, trials=10_000, **case))
    )
