"""How a sweep is sampled: the keys at the top of its file."""

from dataclasses import dataclass

from lastbyte.schema import kinds
from lastbyte.schema.setting import setting, settings_of

SEED_BITS = 48  # a spreadsheet keeps that many


@dataclass(frozen=True, kw_only=True)
class Sampling:
    samples: int = setting(
        kinds.COUNT.within("1", "1000000"),
        "Connections per cell, or a population's rounds; with precision, the most.",
        default=100,
    )
    precision_pct: float | None = setting(
        kinds.PERCENT.within("0.01%", "50%"),
        "Stop at a point once every arm's median is known to within this share of itself.",
        key="precision",
        default=None,
    )
    timeout_s: float = setting(
        kinds.SECONDS.within("1 ms", "1440 min"),
        "The time that a connection gets. One that runs out is kept, as a failure.",
        key="timeout",
        default=120.0,
    )
    seed: int | None = setting(
        kinds.COUNT.within("0", str(2**SEED_BITS - 1)),
        "Decides every draw of conditions, losses and jitter.",
        default=None,
        unset="drawn and recorded",
    )


@dataclass(frozen=True)
class Rule:
    """When one sweep asked a cell's sampling to stop."""

    samples: int
    precision_pct: float | None
    after: int = 0  # samples that the cell had by then
    gated: bool = False  # it stops at the first look at which the limits of `lastbyte check` are decided


SAMPLING = settings_of(Sampling)
