"""What populations draw, and what a run of one measures."""

import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from prerequisites import needs_x86_64
from running import lastbyte

from lastbyte.api import InputError, load_samples, load_summary, run_sweep
from lastbyte.experiments.definition.defaults import comparison
from lastbyte.experiments.definition.file import load_sweep, parse_sweep
from lastbyte.experiments.definition.presets import LINKS

ARMS = {"small": {"signature": "Ed25519"}, "large": {"signature": "Ed25519", "chain_size": "16 KB"}}
LINK = {"rtt": "50 ms", "bandwidth": "10 Mbit/s", "transfer": "8 KB"}
NO_CPU = {"client_slowdown": 0, "server_slowdown": 0}


def draws(*populations, count=8000, seed=1):
    mixture = parse_sweep({"arms": ARMS, "population": list(populations)}).mixture
    drawn = (mixture.draw(seed, number) for number in range(count))
    return pd.DataFrame({"population": name, **vars(conditions)} for name, conditions in drawn)


def test_each_form_of_a_key_is_drawn_as_stated_and_apart_from_the_others():
    mobile = {
        "name": "mobile",
        "share": "75%",
        "rtt": {"p0": "20 ms", "p50": "110 ms", "p90": "300 ms", "p99": {"9": "1 s"}, "p100": "1 s"},
        "bandwidth": ["3 Mbit/s", "10 Mbit/s", "30 Mbit/s"],
        "congestion": {"cubic": "67%", "bbr": "33%", "reno": "0%"},
        "resumption": "40%",
        "transfer": {"p0": "0 B", "p100": "1 KB"},
    }
    drawn = draws(mobile, {"name": "wired", "share": "25%", "link": ["dsl", "fios"], "transfer": "8 KB"})
    own, wired = (drawn[drawn["population"] == name] for name in ("mobile", "wired"))
    shares = [
        len(own) / len(drawn),
        *((own["rtt_ms"] <= ms).mean() for ms in ((20 * 110) ** 0.5, 110, 300)),
        (own["bandwidth_mbps"] == 3).mean(),
        (own["congestion"] == "bbr").mean(),
        own["resumption"].mean(),
        (own["transfer_bytes"] < 250).mean(),
        (own["resumption"] & (own["rtt_ms"] <= 110)).mean(),
    ]
    assert shares == pytest.approx([0.75, 0.25, 0.5, 0.9, 1 / 3, 0.33, 0.4, 0.25, 0.2], abs=0.022)
    assert own["rtt_ms"].between(20, 1000).all()
    assert set(own["congestion"]) == {"cubic", "bbr"}
    assert set(zip(wired["rtt_ms"], wired["uplink_mbps"], strict=True)) == {(50, 0.384), (4, 5)}


@pytest.mark.parametrize(
    ("keys", "queue_bytes"),
    [({}, 62_500), ({"rtt": "1 ms"}, 24_981), ({"queue": "unlimited"}, None), ({"loss_unit": "gso"}, None)],
)
def test_a_population_s_queue_holds_a_round_trip_unless_it_says_otherwise(keys, queue_bytes):
    assert draws(LINK | keys, count=1)["queue_bytes"].tolist() == [queue_bytes]


@pytest.mark.parametrize(
    ("populations", "message"),
    [
        ([LINK | {"share": "50%"}, LINK | {"share": "40%"}], "add up to 90%"),
        ([LINK | {"share": "100%"}, LINK], "give every population one"),
        ([LINK | {"name": "a"}] * 2, "is taken"),
        ([LINK | {"name": "All"}], "all populations together"),
        ([{"rtt": "1 ms", "transfer": 0}], "bandwidth is missing"),
        ([LINK | {"rtt": {"p50": "1 ms", "p100": "2 ms"}}], "from p0 to p100"),
        ([LINK | {"rtt": {"p0": "3 ms", "p100": "2 ms"}}], "cannot fall"),
        ([LINK | {"congestion": {"p0": "bbr", "p100": "reno"}}], "quantiles need a number"),
        ([LINK | {"rtt": {}}], "add up to 0%"),
        ([LINK | {"resumption": "140%"}], "past the limit"),
        (
            [LINK | {"rtt": ["500 ms", "10 ms"], "jitter": ["0 ms", "20 ms"]}],
            "it can draw 10 ms.*20 ms jitter",
        ),
        ([{"file": "nowhere.csv"}], "cannot read"),
        ([], "empty"),
    ],
)
def test_wrong_populations_are_refused_before_anything_runs(populations, message):
    with pytest.raises(InputError, match=message):
        draws(*populations, count=0)


def test_grids_and_populations_do_not_mix():
    with pytest.raises(InputError, match="in place of the grids"):
        parse_sweep({"arms": ARMS, "grid": LINK, "population": LINK})


def test_a_grid_takes_named_links_and_its_own_keys_win():
    points = parse_sweep({"arms": ARMS, "grid": {"link": list(LINKS), "loss": "1%", "transfer": 0}}).points
    assert len(points) == len(LINKS)
    assert {point.loss_pct for point in points} == {1}
    assert {point.client_slowdown for point in points if point.bandwidth_mbps == 1.638} == {4}


def test_web_has_the_figures_that_it_cites():
    mixture = load_sweep("web").mixture
    drawn = pd.DataFrame(
        {"name": each[0], **vars(each[1])} for each in (mixture.draw(1, n) for n in range(8000))
    )
    assert drawn.groupby("name")["rtt_ms"].quantile(0.75).to_dict() == pytest.approx(
        {"mobile": 151, "desktop": 96}, rel=0.06
    )
    assert [(drawn["transfer_bytes"] > size).mean() for size in (7800, 100_000)] == pytest.approx(
        [0.5, 0.158], abs=0.02
    )


@pytest.mark.parametrize(
    ("flags", "populations", "points"),
    [
        ({}, ["mobile", "desktop"], 0),
        ({"initcwnd": "20", "transfer": "1 KB"}, ["mobile", "desktop"], 0),
        ({"link": "lte"}, ["your link"], 0),
        ({"rtt": ["10ms", "90ms"]}, ["rtt 10ms", "rtt 90ms"], 0),
        ({"loss": "1%", "transfer": ["1 KB", "2 KB"]}, [], 2),
    ],
)
def test_what_compare_answers_for(flags, populations, points):
    sweep = comparison(flags, None, {}, {})
    assert len(sweep.points) == points
    assert [each.name for each in (sweep.mixture.populations if sweep.mixture else [])] == populations
    if "initcwnd" in flags:
        assert {(each.initcwnd, each.transfer_bytes) for each in sweep.mixture.extremes} == {(20, 1000)}


@pytest.mark.parametrize("population", [None, "users/users.toml"])
def test_a_flag_s_path_starts_from_here_and_a_population_s_from_its_file(tmp_path, monkeypatch, population):
    monkeypatch.chdir(tmp_path)
    lastbyte("certs", "--signature", "Ed25519", "--out", "site")
    (tmp_path / "users").mkdir()
    (tmp_path / "users/rows.csv").write_text("rtt_ms,bandwidth_mbps,transfer_bytes\n10,5,1000\n")
    (tmp_path / "users/users.toml").write_text('population = { file = "rows.csv" }')
    flags = ["--population", population] if population else []
    done = lastbyte("compare", "--like", "site/chain.pem", "--plan", "today", "--samples", 6, *flags)
    assert "12 connections of 2 arms" in done.stdout


def measure(folder, samples=60, **tables):
    return run_sweep(
        {"arms": ARMS, "seed": 5, **tables}, folder, samples=samples, engine="virtual", quiet=True
    )


@needs_x86_64
def test_a_mixture_measures_what_the_grid_of_its_parts_does(tmp_path):
    near = LINK | NO_CPU | {"loss": "5%", "queue": "20 packets"}
    far = near | {"rtt": "200 ms", "bandwidth": "2 Mbit/s"}
    grid = load_samples(measure(tmp_path / "grid", grid=[near, far]))
    alone = load_samples(measure(tmp_path / "alone", population=near))
    assert alone["ttlb_ms"].tolist() == pytest.approx(grid.query("rtt_ms == 50")["ttlb_ms"].tolist(), abs=0.1)
    assert alone["ttlb_ms"].std() > 50

    folder = measure(tmp_path / "mixed", population=[near | {"name": "near"}, far | {"name": "far"}])
    mixed = load_samples(folder)
    assert (mixed.groupby("sample")[["population", "seed", "rtt_ms"]].nunique() == 1).all(axis=None)
    by_hand = mixed[["arm", "sample", "rtt_ms"]].merge(grid)
    assert mixed["ttlb_ms"].tolist() == pytest.approx(by_hand["ttlb_ms"].tolist(), abs=0.1)
    summary = load_summary(folder).set_index(["population", "arm"])
    assert Counter(summary.index.get_level_values(0)) == {"near": 2, "far": 2, "all": 2}
    assert summary.loc[("all", "large"), "ttlb_p50_ms"] == pytest.approx(
        np.median(by_hand.query("arm == 'large'")["ttlb_ms"]), abs=0.1
    )


@needs_x86_64
def test_a_large_window_overflows_a_population_s_queue(tmp_path):
    arms = {"today": ARMS["small"], "wide": ARMS["small"] | {"initcwnd": 60}}
    population = {"rtt": "20 ms", "bandwidth": "2 Mbit/s", "transfer": "45 KB"}
    samples = load_samples(measure(tmp_path, 2, arms=arms, population=population))
    assert samples["initcwnd"].tolist() == [10, 10, 60, 60]
    assert samples["retransmits"].iloc[2] > 10 > samples["retransmits"].iloc[0]


@needs_x86_64
def test_a_population_s_run_is_extended_only_by_the_same_population_and_seed(tmp_path):
    population = LINK | {"rtt": {"p0": "10 ms", "p100": "90 ms"}}
    first = load_samples(measure(tmp_path, 3, population=population))
    for tables, reason in [
        ({"population": LINK}, "populations are not these"),
        ({"grid": LINK}, "populations are not these"),
        ({"population": population, "seed": 6}, "its seed is 5"),
    ]:
        with pytest.raises(InputError, match=reason):
            measure(tmp_path, 6, **tables)
    later = load_samples(measure(tmp_path, 6, population=population))
    assert later.query("sample < 3")["ttlb_ms"].tolist() == first["ttlb_ms"].tolist()
    assert later["rtt_ms"].nunique() == 6


@needs_x86_64
def test_compare_answers_for_a_file_that_export_wrote(tmp_path):
    stored = shutil.copytree(measure(tmp_path / "run", 2, grid=LINK), tmp_path / "copy")
    (tmp_path / "mine.csv").write_text(lastbyte("export", stored).stdout)
    flags = ["--population", tmp_path / "mine.csv", "--samples", 8, "--engine", "virtual"]
    done = lastbyte("compare", *flags, "--out", tmp_path / "out")
    assert "Read 4 connections from mine.csv" in done.stderr
    assert "classical, hybrid: 3,750 bytes sent" in done.stderr
    samples = load_samples(tmp_path / "out")
    assert set(zip(samples["population"], samples["rtt_ms"], samples["status"], strict=True)) == {
        ("mine", 50, "ok")
    }
