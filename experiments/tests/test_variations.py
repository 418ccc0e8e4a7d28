"""The experiments of results/variations.md."""

from pathlib import Path

import numpy as np
import pytest
from prerequisites import needs_engine

from experiments.bench.variations.measuring import Variation, measure
from lastbyte.analysis.study import Study

RESULTS = Path(__file__).parents[2] / "results"


def median_ms(name, variation, arm, **conditions):
    needs_engine("virtual")
    study = Study.load(RESULTS / name)
    (point,) = study.points.query(" and ".join(f"{key} == {value}" for key, value in conditions.items()))[
        "point"
    ]
    return np.median(measure(study, [(point, arm)], variation)[point, arm])


def test_plain_flights_take_as_long_as_tls_and_a_habit_costs_its_bytes():
    slow = {"rtt_ms": 200, "loss_pct": 0, "transfer_bytes": 51200}
    tls, plain, header = (
        median_ms("paper", Variation("any", habits=habits), "classical", **slow)
        for habits in (None, [], ["header"])
    )
    assert plain == pytest.approx(tls, abs=1.5)
    assert header - plain == pytest.approx(3 * (22 + 66) * 8e-3, abs=0.6)  # three more records and frames


def test_a_tap_leaves_out_the_client_hellos_time_on_a_slow_uplink():
    ours, tapped = (
        median_ms(
            "sosnowski-2023", Variation("any", {"uplink_mbps": 1.0}, tapped=each), "kyber-768", rtt_ms=0
        )
        for each in (False, True)
    )
    hello_ms, finished_ms = (1375 + 66) * 8e-3, (64 + 66) * 8e-3
    assert ours - tapped == pytest.approx(hello_ms - finished_ms, abs=1.1)  # give or take two ACKs
