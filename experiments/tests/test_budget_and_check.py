"""`budget`, the cliffs that `compare` names, and `check`."""

import json
import re

import numpy as np
import pytest
from prerequisites import needs_x86_64
from running import lastbyte, sweep_file

from lastbyte.analysis.gate import Gate
from lastbyte.api import InputError, load_samples, run_sweep
from lastbyte.schema.limits import Limit

VIRTUAL = ("--engine", "virtual")


def budget(*flags):
    return json.loads(lastbyte("budget", *flags, *VIRTUAL, "--json").stdout)


def times_ms(folder, arms, **grid):
    sweep = {"samples": 1, "arms": arms, "grid": grid | {"client_slowdown": 0, "server_slowdown": 0}}
    return load_samples(run_sweep(sweep, folder, engine="virtual", quiet=True))["ttlb_ms"].tolist()


@needs_x86_64
@pytest.mark.parametrize(("initcwnd", "mtu", "rate"), [(10, 1500, "1 Gbit/s"), (20, 1280, "10 Mbit/s")])
def test_the_budget_is_the_chain_that_just_fills_the_initial_window(tmp_path, initcwnd, mtu, rate):
    link = {"rtt": "100 ms", "bandwidth": rate, "initcwnd": initcwnd, "mtu": mtu}
    found = budget("--signature", "ML-DSA-44", *(f"--{key}={value}" for key, value in link.items()))
    sizes = (found["chain_bytes"], found["chain_bytes"] + 1)
    chain = {"signature": "ML-DSA-44", "intermediate_signature": "P-256", "chain_length": 3}
    fitting, over = times_ms(
        tmp_path, {str(size): chain | {"chain_size": f"{size} B"} for size in sizes}, **link, transfer=0
    )
    assert over - fitting == pytest.approx(found["cliff_ms"], abs=0.1)
    assert found["cliff_ms"] > 70
    assert load_samples(tmp_path)["handshake_bytes_down"][0] == initcwnd * (mtu - 52)


@needs_x86_64
def test_a_budget_says_when_no_chain_or_every_chain_fits():
    assert budget("--initcwnd", 1, "--rtt", "100ms")["chain_bytes"] == 0
    slow = budget("--rtt", "20ms", "--bandwidth", "1mbit", "--loss", "30%")
    assert (slow["cliff_ms"], slow["conditions"]["loss_pct"]) == (None, 0)
    assert "bytes of certificates fit" in lastbyte("budget", "--link", "lte", *VIRTUAL).stdout


@needs_x86_64
def test_compare_says_how_far_the_nearest_cliffs_are(tmp_path):
    link = {"rtt": "100 ms", "bandwidth": "1 Gbit/s"}
    done = lastbyte(
        "compare",
        *(f"--{key}={value}" for key, value in link.items()),
        "--transfer=12KB",
        "--samples=6",
        *VIRTUAL,
    )
    chain_kb, transfer_kb = re.search(
        r"classical: (\S+) KB more chain costs 99\.\d ms; (\S+) KB more transfer costs 99", done.stdout
    ).groups()
    assert re.search(r"hybrid-mldsa: \S+ KB less chain saves 99", done.stdout)
    edge = 12_000 + round(1000 * float(transfer_kb))
    today = {"today": {"group": "X25519", "plan": "today"}}
    before, after = times_ms(tmp_path, today, **link, transfer=[f"{edge - 60} B", f"{edge + 160} B"])
    assert after - before == pytest.approx(100, abs=1)
    assert 3750 + 1000 * float(chain_kb) == pytest.approx(14_480 - 570, abs=200)


@pytest.mark.parametrize(
    ("typed", "limit"), [("p95=5%", Limit(95, 5, True)), (" P99.9 = +0.1 s", Limit(99.9, 100, False))]
)
def test_limits_as_people_type_them(typed, limit):
    assert Limit.parse(typed) == limit


@pytest.mark.parametrize("typed", ["p95=5", "p95", "95=5%", "p100=5%", "p0=5%", "p95=-5%", "p95=5 KB"])
def test_a_wrong_limit_is_refused(typed):
    with pytest.raises(InputError):
        Limit.parse(typed)


def test_stopping_at_the_first_decision_keeps_the_error_rate():
    """The arm's true increase is the limit itself, so that either decision is on the edge of wrong."""
    random, gate = np.random.default_rng(1), Gate([Limit(50, 5, True)], "base", 600, 1)
    outcomes = []
    for _ in range(300):
        shared, noise = random.normal(size=600), random.normal(size=(2, 600))
        base, arm = np.exp(shared + 0.3 * noise)
        (ruling,) = gate.rulings({"base": base, "arm": 1.05 * arm})
        outcomes.append(ruling.outcome)
    assert max(outcomes.count("over"), outcomes.count("within")) <= 0.025 * 300
    assert gate.rulings({"base": base, "arm": 1.5 * arm})[0].outcome == "over"


@needs_x86_64
@pytest.mark.parametrize(
    ("other", "flags", "status", "words"),
    [
        ("{ signature = 'Ed25519' }", [], 0, "within +other"),
        (
            "{ signature = 'Ed25519', chain_size = '45 KB' }",
            ["--limit", "p25=1s"],
            3,
            "over +other(.|\n)*1 over, 1 within",
        ),
        ("{ signature = 'Ed25519' }", ["--samples", 5], 4, "undecided +other(.|\n)*raise --samples"),
    ],
)
def test_check_exits_with_its_decision_as_soon_as_it_has_one(tmp_path, other, flags, status, words):
    arms = f"arms.base = {{ signature = 'Ed25519' }}\narms.other = {other}"
    sweep = sweep_file(tmp_path, head="seed = 1", arms=arms, rtt="100 ms", loss="2%")
    done = lastbyte(
        "check", sweep, "--limit", "p50=5%", *flags, *VIRTUAL, "--out", tmp_path / "out", status=status
    )
    assert re.search(words, done.stdout)
    assert len(load_samples(tmp_path / "out")) < 1000


def test_check_refuses_a_sweep_with_nothing_to_compare(tmp_path):
    sweep = sweep_file(tmp_path, arms="arms.only = {}")
    assert "nothing to check" in lastbyte("check", sweep, "--limit", "p95=5%", status=2).stderr
