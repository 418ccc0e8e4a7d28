"""QUIC on a real lane in virtual time, where round trips are exact."""

import json
import shutil
import subprocess

import pytest
from prerequisites import opened
from running import exported, lastbyte, sweep_file
from test_own_driver import DRIVER, MS, RTT_MS, block_of, measure, model, outcome_of, values_of
from test_own_driver import prepared as prepared_for_tcp

from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.definition.file import parse_sweep
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.schema.arm import Arm
from lastbyte.schema.certificates import MAX_CHAIN_BYTES
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError

LINK = Conditions.of(transfer_bytes=0, rtt_ms=RTT_MS, bandwidth_mbps=1000, uplink_mbps=1000)
GRID = {"rtt": "100 ms", "bandwidth": "1 Gbit/s", "transfer": "1 KiB"}


@pytest.fixture(scope="module")
def engine():
    with opened("virtual", max_slots=1) as virtual:
        yield virtual


def prepared(client=None, server=None, **settings):
    arm = prepared_for_tcp(client, server, **{"transport": "quic"} | settings)
    calibrations = {f"{kind} quic": each for kind, each in arm.calibrations.items()}
    return PreparedArm(arm.settings, arm.credentials, calibrations | arm.calibrations)


def round_trips(engine, *settings, transfer=1024, **options):
    """Each arm's, and whether the amplification limit stalled it."""
    rows = measure(engine, *(prepared(**each) for each in settings), transfer=transfer, link=LINK, **options)
    return [(round(row["ttlb_ms"] / RTT_MS, 1), row["amplification_stalled"]) for row in rows]


def test_each_kind_of_handshake_takes_its_round_trips(engine):
    expected = [
        ({"transport": "tcp"}, 3),
        ({}, 2),
        ({"early_data": True}, 1),
        ({"resumption": True}, 2),
        ({"first_key_share": "X25519"}, 3),
        ({"address_validation": "retry"}, 3),
        ({"address_validation": "retry", "early_data": True}, 2),
        ({"client_signature": "ML-DSA-44", "client_chain_length": 1}, 2),
        ({"group": "X25519", "client_hello": "lean", "provider": "openssl", "tickets": 2}, 2),
        ({"client_hello": "3000 B", "congestion": "reno"}, 2),
        ({"congestion": "bbr"}, 2),
    ]
    found = round_trips(engine, *(settings for settings, _ in expected))
    assert [count for count, _ in found] == [count for _, count in expected]
    assert [stalled for _, stalled in found] == [None] + [False] * (len(expected) - 1)


def test_a_flight_over_three_times_the_clients_bytes_waits_unless_the_limit_is_lifted(engine):
    """Two datagrams allow 7,200 B, of which the key share and the framing take about 1,800."""
    over = {"chain_size": "5600 B"}
    assert round_trips(
        engine,
        {"chain_size": "5200 B"},
        over,
        over | {"address_validation": "token"},
        over | {"amplification_factor": 4},
        over | {"initial_padding": 3600},
        over | {"datagram_size": 1350},
    ) == [(2, False), (3, True), (2, False), (2, False), (2, False), (2, False)]


def test_with_the_limit_lifted_the_next_cliff_is_the_initial_window(engine):
    lifted = {"address_validation": "token"}
    assert round_trips(
        engine,
        lifted | {"chain_size": "9800 B"},
        lifted | {"chain_size": "10600 B"},
        lifted | {"chain_size": "10600 B", "initcwnd": 11},
        transfer=0,
    ) == [(1, False), (2, False), (1, False)]


@pytest.mark.parametrize("plan", ["falcon", "mtc-landmark"])
def test_plans_work_too(engine, plan):
    arm = Arm.parse({"plan": plan, "transport": "quic", "address_validation": "token"})
    (row,) = measure(engine, PreparedArm(arm, issue(arm)), link=LINK)
    assert round(row["ttlb_ms"] / RTT_MS) == 1


def test_a_paced_first_flight_leaves_a_datagram_every_27_ms(engine):
    """A window of ten in 333 ms, at 1.25 times that rate. Each end's flight is two datagrams."""
    (row,) = measure(engine, prepared(initial_pacing=True), link=LINK)
    assert row["handshake_ms"] == pytest.approx(RTT_MS + 2 * 333 / 12.5, abs=1)


def test_cpu_time_is_charged_and_slowed_down(engine):
    arm = prepared(client=model(certificate=[3]), server=model(hello=[5], byte_ns=MS / 1000))
    (row,) = measure(engine, arm, transfer=1000, link=LINK, client_slowdown=2.0)
    assert (row["client_cpu_ms"], row["server_cpu_ms"]) == pytest.approx((6, 6), abs=0.1)
    assert row["ttlb_ms"] == pytest.approx(2 * RTT_MS + 12, abs=0.3)


def test_a_long_transfer_fills_the_link(engine):
    arms = [prepared(congestion=name) for name in ("cubic", "reno", "bbr")]
    rows = measure(engine, *arms, transfer=10 * 2**20, link=LINK, rtt_ms=20, bandwidth_mbps=20)
    assert min(8e-3 * 10 * 2**20 / row["ttlb_ms"] for row in rows) > 0.9 * 20


def test_heavy_loss_ends_in_results_which_a_seed_repeats_whatever_ran_before(engine):
    arms = prepared(chain_size="8 KB"), prepared(congestion="bbr", early_data=True)
    block = block_of(*arms, transfer=20_000, count=25, link=LINK, loss_pct=20.0, timeout_s=3000)
    backwards = type(block)(arms=block.arms, trials=block.trials[::-1], timeout_s=block.timeout_s)
    rows, again = (values_of(each, outcome_of(engine, each)) for each in (block, backwards))
    assert [row["status"] for row in rows] == ["ok"] * 50
    assert sum(row["retransmits"] for row in rows) > 100
    assert [row["ttlb_ms"] for row in again[::-1]] == pytest.approx([row["ttlb_ms"] for row in rows], abs=0.1)


def test_the_largest_chain_survives_loss(engine):
    arm = prepared(chain_size=f"{MAX_CHAIN_BYTES} B", address_validation="token", initcwnd=500)
    rows = measure(engine, arm, count=3, link=LINK, loss_pct=5.0)
    assert all(row["retransmits"] for row in rows)


def test_a_sample_that_is_not_as_its_arm_asked_fails(engine):
    outcome = outcome_of(engine, block_of(prepared(), link=LINK))
    for settings, status in [
        ({"address_validation": "token"}, "wrong_address_validation"),
        ({"initial_padding": 4800}, "wrong_initial_padding"),
        ({"transport": "tcp"}, "wrong_transport"),
    ]:
        (sample,) = DRIVER.samples(block_of(prepared(**settings), link=LINK), outcome)
        assert sample.values["status"] == status


@pytest.mark.parametrize(
    ("arm", "grid", "message"),
    [
        ({"amplification_factor": 5}, {}, "arms.a: amplification_factor is for QUIC only"),
        ({}, {"initial_pacing": True}, "initial_pacing is for QUIC only"),
        ({"transport": "tcp"}, {"transport": "quic", "datagram_size": 1300}, "for QUIC only"),
        ({"record_size": "1 KB"}, {"transport": "quic"}, "record_size is for TCP only"),
        ({"transport": "quic"}, {"loss": "1%", "loss_unit": "gso"}, "loss_unit is for TCP only"),
        ({"transport": "quic"}, {"mtu": 1000}, "need an mtu of 1228"),
        ({"transport": "quic"}, {"initial_padding": 13000}, "first window"),
    ],
)
def test_a_setting_that_nothing_would_honour_is_refused(arm, grid, message):
    with pytest.raises(InputError, match=message):
        parse_sweep({"arms": {"a": arm}, "grid": GRID | grid})


@pytest.mark.usefixtures("engine")
def test_a_mixed_grid_is_run_reported_and_replayed(tmp_path):
    arms = '[arms.small]\nsignature = "Ed25519"\n[arms.large]\nsignature = "Ed25519"\nchain_size = "8 KB"'
    grid = GRID | {"transport": ["tcp", "quic"], "amplification_factor": [3, 10]}
    result, shown = tmp_path / "result", tmp_path / "shown"
    sweep = sweep_file(tmp_path, head="samples = 6", arms=arms, **grid)
    lastbyte("run", sweep, "--engine", "virtual", "--out", result)
    rows = exported(result).fillna({"amplification_factor": 0})
    medians = rows.groupby(["arm", "transport", "amplification_factor"])["ttlb_ms"].median() // RTT_MS
    assert medians["large"].to_dict() == {("quic", 3): 3, ("quic", 10): 2, ("tcp", 0): 3}
    assert len(rows) == 2 * 3 * 6
    assert list(result.rglob("transports.png"))

    cell = ["--transport", "quic", "--amplification-factor", 3, "--arm", "large", "--sample", 0]
    summary = lastbyte("explain", result, *cell, "--out", shown).stdout
    assert "server  6 datagrams: ServerHello, EncryptedExtensions, Certificate\n" in summary
    assert "held by the amplification limit" in summary
    assert "1 amplification stall, 0 window stalls, 0 lost packets" in summary
    assert json.loads((shown / "large.sqlog").read_bytes().split(b"\x1e")[1])["qlog_format"] == "JSON-SEQ"
    if not shutil.which("tshark"):
        pytest.skip("tshark is not installed")
    keys = f"tls.keylog_file:{shown / 'large.keylog'}"
    command = ["tshark", "-r", shown / "large.pcap", "-o", keys, "-Y", "quic.stream.stream_id == 0"]
    assert len(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()) >= 2


@pytest.mark.usefixtures("engine")
def test_the_budget_ends_at_the_amplification_limit():
    link = ["--rtt", "100ms", "--bandwidth", "1gbit", "--signature", "Ed25519", "--engine", "virtual"]
    found = json.loads(lastbyte("budget", "--transport", "quic", *link, "--json").stdout)
    assert 5200 < found["chain_bytes"] < 5600
    assert found["cliff_ms"] == pytest.approx(RTT_MS, abs=2)
