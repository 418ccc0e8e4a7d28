import re

import pytest

from lastbyte.experiments.definition.file import SHIPPED, load_sweep
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError

CLEAN = """\
name = "mobile"
samples = 7
baseline = "hybrid"

[arms.classical]
group = "X25519"
signature = "RSA-2048"
chain_size = "2.5 KB"

[arms.hybrid]
group = "X25519MLKEM768"
signature = "ML-DSA-44"
provider = "openssl"

[[grid]]
rtt = ["35 ms", "200 ms"]
bandwidth = "1 Mbit/s"
loss = "3%"
congestion = "bbr"
initcwnd = 20
transfer = ["0 KiB", "200 KiB"]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "sweep.toml"
        path.write_bytes(text.encode(encoding))
        return load_sweep(path)

    return load


def test_a_grid_is_every_combination_with_the_stated_defaults(load):
    sweep = load(CLEAN)
    assert (sweep.name, sweep.samples, sweep.baseline, sweep.timeout_s) == ("mobile", 7, "hybrid", 120)
    assert sweep.cells == 8
    last = list(sweep.points)[-1]
    assert last == Conditions(
        transfer_bytes=204_800,
        rtt_ms=200,
        bandwidth_mbps=1,
        uplink_mbps=1,
        loss_pct=3,
        congestion="bbr",
        initcwnd=20,
        client_initcwnd=20,
    )


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("[[grid]]", "[grid]"),
        lambda text: text.replace('"35 ms"', '"0.035s", "35ms"').replace("1 Mbit/s", "1mbit"),
        lambda text: text.replace("initcwnd = 20", 'InitCwnd = "20"').replace("chain_size", "chain-size"),
        lambda text: text.lower(),
        lambda text: (
            text.upper()
            .replace("MOBILE", "mobile")
            .replace(".CLASSICAL", ".classical")
            .replace(".HYBRID", ".hybrid")
        ),
    ],
)
def test_a_file_as_people_type_it_gives_the_same_sweep(load, retype):
    assert load(retype(CLEAN)) == load(CLEAN)


def test_grids_add_up_without_doubling_a_cell(load):
    extra = '[[grid]]\narms = "hybrid"\nrtt = ["35 ms", "5 ms"]\n' + CLEAN.partition('"200 ms"]\n')[2]
    sweep = load(CLEAN + extra)
    assert sweep.cells == 10
    assert {arms for point, arms in sweep.points.items() if point.rtt_ms == 5} == {("hybrid",)}


def test_a_queue_in_packets_follows_the_mtu_with_half_a_frame_to_spare(load):
    points = load(CLEAN + 'queue = "10 packets"\nmtu = [1280, 1500]').points
    assert {(point.mtu, point.queue_bytes) for point in points} == {(1280, 13_587), (1500, 15_897)}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("bandwidth", "bandwith", "'bandwith'.*'bandwidth'"),
        ("samples = 7", "sampels = 7", "'sampels'.*'samples'"),
        ("chain_size", "chain_sizes", "arms.classical.*'chain_size'"),
        ('"3%"', "0.1", 'loss.*"0.1%" or "10%"'),
        ('"35 ms"', "35", 'rtt.*"35 ms"'),
        ('"35 ms"', '"35 parsecs"', "rtt.*parsecs"),
        ('"3%"', '"0,5%"', r"loss.*0\.5%"),
        ("1 Mbit/s", "1 MBps", "bandwidth.*8 Mbit/s"),
        ('"1 Mbit/s"', "1 Mbit/s", "line 17(.|\n)*quotes"),
        ('"X25519"', '"X25591"', "arms.classical: group.*X25519"),
        ('"ML-DSA-44"', '"Dilithium2"', "arms.hybrid: signature.*ML-DSA-44"),
        ('baseline = "hybrid"', 'baseline = "other"', "baseline.*classical, hybrid"),
        ('loss = "3%"', 'loss = "3%"\nLOSS = "1%"', "loss is given twice"),
        ('loss = "3%"', "loss = []", "loss.*empty"),
        ('loss = "3%"', 'loss = "90%"\nloss_burst = 2', "loss_burst"),
        ('loss = "3%"', 'arms = "hybrid"', "arms.classical is in no grid"),
        ('bandwidth = "1 Mbit/s"', "", "bandwidth is missing"),
        ("initcwnd = 20", "initcwnd = 2.5", "initcwnd.*whole"),
        ("samples = 7", "samples = 0", "samples.*limit"),
        ("samples = 7", 'samples = "1k"', "samples.*digits alone"),
        ('"X25519"', '["X25519", "P-256"]', "arms.classical: group.*an arm for each"),
        ("[arms.classical]", "[arms.2.5KB]", r'write \[arms."2.5KB"\]'),
        ("samples = 7", "samples = 10000000000", "samples.*limit"),
        ("200 KiB", "1 TiB", "transfer.*limit"),
        ("2.5 KB", "1 GB", "chain_size.*limit"),
        ('"mobile"', '"a\\u001b[2J"', "name.*control"),
    ],
)
def test_wrong_input_names_the_key_and_the_fix(load, old, new, message):
    with pytest.raises(InputError) as refusal:
        load(CLEAN.replace(old, new))
    assert re.search(message, str(refusal.value))


def test_too_many_cells_are_refused_before_they_are_listed(load):
    values = list(range(1, 1000))
    huge = CLEAN.replace(
        "initcwnd = 20", f"initcwnd = {values}\nclient_initcwnd = {values}\nloss_burst = {values}"
    )
    with pytest.raises(InputError, match="cells are past the limit"):
        load(huge)


def test_another_encoding_is_named(load):
    with pytest.raises(InputError, match="UTF-8"):
        load(CLEAN, "utf-16")


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_sweeps_load_by_name(name):
    assert load_sweep(name).name == name


def test_the_paper_has_its_seventy_cells():
    assert load_sweep("paper").cells == 70
