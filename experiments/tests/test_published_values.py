"""[[published]] in a sweep file."""

import re
import tomllib
from pathlib import Path

import pytest
from prerequisites import ANY_ENGINE
from running import lastbyte, sweep_file

from lastbyte.analysis.folder import ResultFolder
from lastbyte.api import Error, run_sweep
from lastbyte.experiments.definition.file import load_sweep, parse_sweep
from lastbyte.schema.band import Band

ARMS = {name: {"group": "X25519", "signature": "Ed25519"} for name in "abc"}
GRID = {"rtt": ["20 ms", "40 ms"], "bandwidth": "10 Mbit/s", "transfer": 0}
VALUE = {"source": "Table 1", "arm": "b", "rtt": "40 ms", "p50": "80 ms"}


def values_of(sweep):
    return [value for each in sweep.publication(list(sweep.series)).exhibits for value in each.values]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": None}, "source is missing"),
        ({"p50": None}, "it has no value"),
        ({"rtt": None}, "2 points fit: pick one by rtt"),
        ({"rtt": "41 ms"}, "no point has 41 ms: use 20 ms or 40 ms"),
        ({"rtt": ["40 ms", "41 ms"], "combine": "pooled"}, "no point has 41 ms"),
        ({"arm": None}, "name one of a, b, c"),
        ({"arm": "d"}, "unknown arm 'd'"),
        ({"rrt": "1 ms"}, "unknown key 'rrt'"),
        ({"p50": 80}, "80 has no unit"),
        ({"p50": "8%"}, 'a value of quantity = "time": unknown unit'),
        ({"p50": "2,364 ms"}, "the comma"),
        ({"p50": "-3 ms"}, "is no time"),
        ({"p50": ""}, "is not a value"),
        ({"p50": "9 to 8 ms"}, "runs backwards"),
        ({"p50": "about 8 to 9 ms"}, "is not a value"),
        ({"p100": "1 ms"}, "no percentile"),
        ({"P50": "1 ms"}, "given twice"),
        ({"p99": {"9": "1 ms"}}, 'write "p99.9"'),
        ({"quantity": "added", "arm": "a"}, "an arm with itself"),
        ({"quantity": "ratio"}, "goes with versus"),
        ({"versus": "c"}, "goes with versus"),
        ({"metric": "ttfb"}, "no first byte"),
        ({"plot": "loss"}, "use one of bars, distribution"),
        ({"values": []}, "the list is empty"),
        ({"values": ["80 ms"]}, "value 1: expected a table"),
        ({"note": 3}, "write some text"),
    ],
)
def test_a_wrong_value_is_refused_with_its_place(change, message):
    table = {key: value for key, value in (VALUE | change).items() if value is not None}
    with pytest.raises(Error, match=f"^published: .*{re.escape(message)}"):
        parse_sweep({"arms": ARMS, "grid": GRID, "published": [table]})


def test_a_value_is_of_the_conditions_that_its_arm_sets_for_itself():
    def parsed(arm, **keys):
        value = VALUE | {"arm": "own"} | keys
        return parse_sweep({"arms": {"a": {}, "own": arm}, "grid": GRID, "published": value})

    assert len(values_of(parsed({"initcwnd": 40}, initcwnd=40))) == 1
    with pytest.raises(Error, match="own sets its own, 40"):
        parsed({"initcwnd": 40}, initcwnd=10)
    with pytest.raises(Error, match="other programs' first byte"):
        parsed({"client": "curl"}, metric="ttfb")


@pytest.mark.parametrize(
    ("printed", "plain", "unit"),
    [
        ("200-250 ms", "200 to 250 ms", " ms"),
        ("20% \N{EN DASH} 30%", "20 to 30%", "%"),
        ("-6-2%", "-6 to 2%", "%"),
        ("~200 ms", "about 200 ms", " ms"),
        ("< 5%", "under 5%", "%"),
        (">2\N{MULTIPLICATION SIGN}", "over 2x", "x"),
    ],
)
def test_a_value_may_be_typed_as_papers_print_it(printed, plain, unit):
    assert Band.parse(printed, unit) == Band.parse(plain, unit)


def test_a_value_needs_its_baseline_at_its_point():
    grids = [GRID | {"arms": ["b", "c"]}, GRID | {"rtt": "20 ms"}]
    with pytest.raises(Error, match="runs a and b"):
        parse_sweep({"arms": ARMS, "grid": grids, "published": VALUE | {"quantity": "added"}})


def test_points_are_picked_as_a_grid_names_them():
    grid = {"link": ["cable", "lte"], "queue": ["bdp", "10 packets"], "transfer": 0}
    value = {"source": "Table 1", "arm": "b", "link": "lte", "queue": "bdp", "p50": "1 ms"}
    sweep = parse_sweep({"arms": ARMS, "grid": grid, "published": value})
    (point,) = (list(sweep.points)[place] for place in values_of(sweep)[0].points)
    assert (point.rtt_ms, point.queue_bytes) == (70, 105_000)


@pytest.mark.parametrize(("name", "count"), [("paper", 31), ("paquin-2020", 126), ("sosnowski-2023", 24)])
def test_each_shipped_study_states_its_values(name, count):
    assert len(values_of(load_sweep(name))) == count


def test_the_manuals_example_is_a_sweep():
    page = (Path(__file__).parents[2] / "docs/papers.md").read_text()
    sweep = parse_sweep(tomllib.loads(page.partition("```toml")[2].partition("```")[0]))
    assert [value.arm for value in values_of(sweep)] == ["classical", *["post-quantum"] * 3]


def test_a_run_ends_beside_its_paper(tmp_path):
    head = 'published = { source = "Table 9", arm = "hybrid", p50 = "over 10 s" }'
    options = "--samples", 8, "--engine", ANY_ENGINE, "--out", tmp_path / "out"
    outcome = "Of 1 published value, this run differs from 1."
    assert outcome in lastbyte("run", sweep_file(tmp_path, head=head), *options).stdout
    assert outcome in (tmp_path / "out/README.md").read_text()


def test_a_population_can_have_values_too(tmp_path):
    value = {"source": "Table 1", "arm": "b", "p50": "under 10 s"}
    sweep = {"arms": ARMS, "population": GRID, "published": value}
    lastbyte("report", run_sweep(sweep, tmp_path, samples=8, engine=ANY_ENGINE, quiet=True))
    assert "this run agrees with 1." in (tmp_path / "README.md").read_text()
    with pytest.raises(Error, match="no points to choose among"):
        parse_sweep(sweep | {"published": VALUE})


def test_values_name_their_points_in_a_folder_that_had_others(tmp_path):
    sweep = {"arms": {"b": ARMS["b"]}, "grid": GRID}
    run_sweep(sweep, tmp_path, samples=1, engine=ANY_ENGINE, quiet=True)
    later = sweep | {"grid": GRID | {"rtt": "40 ms"}, "published": VALUE}
    run_sweep(later, tmp_path, samples=2, engine=ANY_ENGINE, quiet=True)
    stored = ResultFolder(tmp_path).read_manifest().sweep
    (place,) = stored.publication.exhibits[0].values[0].points
    assert stored.points[place].conditions.rtt_ms == 40


def test_a_finished_run_takes_corrected_values(tmp_path):
    for typed in ("80 ms", "90 ms"):
        sweep = {"arms": {"b": ARMS["b"]}, "grid": GRID, "published": VALUE | {"p50": typed}}
        run_sweep(sweep, tmp_path, samples=1, engine=ANY_ENGINE, quiet=True)
        assert ResultFolder(tmp_path).read_manifest().sweep.publication.exhibits[0].values[0].typed == typed
