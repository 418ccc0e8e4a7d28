"""Blocks on a real lane in virtual time, where each setting's effect on bytes and round trips is exact."""

import io
import json
import re
from dataclasses import replace
from statistics import mean

import dpkt
import pytest
from prerequisites import opened

from lastbyte.analysis.columns import MEASURED_COLUMNS
from lastbyte.analysis.manifest import CpuModel
from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.drivers.own.driver import OwnPrograms
from lastbyte.experiments.drivers.own.rehearsal import check_hello_size
from lastbyte.experiments.rounds import Block, PreparedArm, Round, Trial
from lastbyte.schema.algorithms import GROUPS, SIGNATURES
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError

RTT_MS = 100
FAST = Conditions.of(transfer_bytes=0, rtt_ms=RTT_MS, bandwidth_mbps=10_000, uplink_mbps=10_000)
SLOW = Conditions.of(transfer_bytes=0, rtt_ms=RTT_MS, bandwidth_mbps=1, uplink_mbps=1)
MS = 1_000_000
DRIVER = OwnPrograms()


@pytest.fixture(scope="module")
def engine():
    with opened("virtual", max_slots=1) as virtual:
        yield virtual


def model(byte_ns=0, **steps_ms):
    steps_ns = {name: [ms * MS for ms in times] for name, times in steps_ms.items()}
    return CpuModel(steps_ns=steps_ns, byte_ns=byte_ns)


def prepared(client=None, server=None, **settings):
    """With no CPU time unless a model is given."""
    arm = Arm.parse({"signature": "Ed25519", "chain_length": 1} | settings)
    calibration = {"client": client or model(), "server": server or model()}
    return PreparedArm(arm, issue(arm), {"full": calibration, "resumed": calibration})


def block_of(*arms, transfer=0, count=1, link=FAST, timeout_s=120, recorded=False, **changes):
    named = {f"arm {number}": arm for number, arm in enumerate(arms)}
    conditions = replace(link, transfer_bytes=transfer, **changes)
    rounds = [Round(0, number, 2**47 + number, conditions) for number in range(count)]
    trials = tuple(
        Trial(each, name, arm.settings.meeting(conditions)) for each in rounds for name, arm in named.items()
    )
    return Block(arms=named, trials=trials, timeout_s=timeout_s, recorded=recorded)


def values_of(block, outcome):
    return [each.values for each in DRIVER.samples(block, outcome)]


def outcome_of(engine, block):
    outcome = engine.run(DRIVER.job(block))
    assert outcome.fault is None
    return outcome


def measure(engine, *arms, **options):
    block = block_of(*arms, **options)
    rows = values_of(block, outcome_of(engine, block))
    assert [row["status"] for row in rows] == ["ok"] * len(block.trials)
    return rows


def round_trips(row, column="ttlb_ms"):
    return round(row[column] / RTT_MS, 1)


def extra_bytes(row, baseline):
    return tuple(row[column] - baseline[column] for column in ("handshake_bytes_up", "handshake_bytes_down"))


def test_a_plain_handshake_and_request(engine):
    (handshake,), (fetch,) = (measure(engine, prepared(), transfer=size) for size in (0, 1000))
    assert [*fetch, "handshakes", "response_bytes", "output"] == list(MEASURED_COLUMNS)
    assert [round_trips(fetch, f"{name}_ms") for name in ("connect", "handshake", "ttfb", "ttlb")] == [
        1,
        2,
        3,
        3,
    ]
    assert (handshake["ttlb_ms"], handshake["ttfb_ms"]) == (handshake["handshake_ms"], None)
    assert extra_bytes(fetch, handshake) == (0, 0)
    assert fetch["retransmits"] == 0


@pytest.mark.parametrize("provider", ["lastbyte", "openssl"])
def test_each_group_adds_its_key_shares(engine, provider):
    rows = measure(engine, *(prepared(group=name, provider=provider, client_hello="lean") for name in GROUPS))
    for group, row in zip(GROUPS.values(), rows, strict=True):
        up, down = extra_bytes(row, rows[0])
        assert (row["group"], round_trips(row), down) == (group.name, 2, group.server_share_bytes - 32)
        # OpenSSL lists point formats only beside a classical group.
        assert group.client_share_bytes - 32 - up in (0, 8)


def test_each_kind_of_hello_goes_with_each_group_and_handshake(engine):
    modes = [{"resumption": True}, {"early_data": True}, {"first_key_share": "ML-KEM-512"}]
    settings = [{"group": name} for name in GROUPS] + [{"first_key_share": "P-256"}]
    settings += [{"group": name} | mode for name in ("X25519", "X25519MLKEM768") for mode in modes]
    arms = [prepared(client_hello=kind, **each) for kind in ("browser", "3 KB") for each in settings]
    sent = [row["handshake_bytes_up"] for row in measure(engine, *arms, transfer=1, count=2)]
    assert sent[: len(arms)] == sent[len(arms) :]
    finished_bytes = 6 + 58  # with ChangeCipherSpec
    browser, padded = (dict(zip(GROUPS, sent[at:], strict=False)) for at in (0, len(settings)))
    assert (browser["X25519"], browser["X25519MLKEM768"]) == (729 + finished_bytes, 1949 + finished_bytes)
    assert set(padded.values()) == {3000 + finished_bytes}


@pytest.mark.parametrize(("sent", "claimed"), [("1500 B", "lean"), ("1500 B", "1501 B"), ("lean", "browser")])
def test_a_hello_of_another_size_fails(engine, sent, claimed):
    outcome = outcome_of(engine, block_of(prepared(group="X25519", client_hello=sent)))
    (row,) = values_of(block_of(prepared(group="X25519", client_hello=claimed)), outcome)
    assert row["status"] == "wrong_client_hello"


@pytest.mark.parametrize("resumed", [False, True])
def test_too_small_a_hello_is_refused_with_a_size_that_works(engine, resumed):
    def check(size):
        arm = prepared(client_hello=f"{size} B", early_data=resumed)
        check_hello_size(arm.settings, arm.credentials, resumed=resumed)
        return arm

    with pytest.raises(InputError, match="1000 B cannot hold") as refusal:
        check(1000)
    least = int(re.findall(r'write "(\d+) B"', str(refusal.value))[0])
    measure(engine, prepared(client_hello=f"{least} B", early_data=resumed), transfer=1)
    if not resumed:
        check(least)
        with pytest.raises(InputError):
            check(least - 1)


def test_each_signature_is_negotiated(engine):
    names = [name for name, algorithm in SIGNATURES.items() if algorithm.tls_scheme]
    arms = [prepared(signature=name) for name in names] + [prepared(root_signature="SLH-DSA-128f")]
    for arm, row in zip(arms, measure(engine, *arms), strict=True):
        identity = arm.credentials.server
        rest = (
            row["handshake_bytes_down"]
            - identity.chain_bytes
            - SIGNATURES[identity.signature].signature_bytes
        )
        assert 1350 < rest < 1420


def test_the_users_own_key_is_read_in_place(engine, tmp_path):
    identity = prepared(signature="P-256", chain_length=2).credentials.server
    (own := tmp_path / "-my site.pem").write_bytes(
        (identity.key + identity.chain_pem).replace(b"\n", b"\r\n")
    )
    arm = prepared(chain_file=own, signature=None, chain_length=None)
    assert not any(b"PRIVATE" in content for content in DRIVER.job(block_of(arm)).files.values())
    assert round_trips(measure(engine, arm)[0]) == 2


def test_the_longest_and_largest_chains_are_accepted(engine):
    rows = measure(engine, prepared(chain_length=100), prepared(chain_size="1 MiB"))
    assert rows[1]["handshake_bytes_down"] > 2**20


def test_a_wrong_first_key_share_costs_a_round_trip(engine):
    plain, retried = measure(
        engine, prepared(client_hello="lean"), prepared(client_hello="lean", first_key_share="X25519")
    )
    assert (plain["hello_retry"], retried["hello_retry"], round_trips(retried)) == (False, True, 3)
    assert all(80 < extra < 300 for extra in extra_bytes(retried, plain))


@pytest.mark.parametrize(("transfer", "last_byte"), [(0, 2.5), (1000, 3)])
def test_with_a_client_certificate_the_handshake_ends_at_the_server(engine, transfer, last_byte):
    arm = prepared(client_signature="ML-DSA-44")
    plain, mutual = measure(engine, prepared(), arm, transfer=transfer)
    assert (round_trips(mutual, "handshake_ms"), round_trips(mutual)) == (2.5, last_byte)
    assert 0 < extra_bytes(mutual, plain)[0] - arm.credentials.client.chain_bytes - 2420 < 100


def test_resumption_saves_the_chain_and_early_data_a_round_trip(engine):
    arms = (prepared(chain_size="20 KB", **each) for each in ({}, {"resumption": True}, {"early_data": True}))
    rows = measure(engine, *arms, transfer=1000, count=2)
    assert [round_trips(row) for row in rows] == [4, 3, 2] * 2
    assert [(row["resumed"], row["early_data_accepted"]) for row in rows[:3]] == [
        (False, False),
        (True, False),
        (True, True),
    ]
    assert extra_bytes(rows[1], rows[0])[1] < -20_000


@pytest.mark.parametrize("transfer", [0, 600_000])
def test_settings_combine(engine, transfer):
    combinations = [
        {"resumption": True, "first_key_share": "P-256", "tickets": 1},
        {"early_data": True, "client_signature": "Ed25519", "record_size": "256 B", "tickets": 1},
        {"client_signature": "P-256", "first_key_share": "X25519", "tickets": 16, "provider": "openssl"},
        {"chain_length": 3, "suppress_intermediates": True},
    ]
    rows = measure(engine, *(prepared(**each) for each in combinations), transfer=transfer)
    assert rows[1]["early_data_accepted"] == (transfer > 0)


def test_one_arm_makes_full_and_resumed_handshakes_in_one_job(engine):
    arm = prepared(tickets=2, client_signature="Ed25519")
    full, resumed = (block_of(arm, transfer=1, resumption=each) for each in (False, True))
    block = replace(full, trials=full.trials + resumed.trials + full.trials)
    rows = values_of(block, outcome_of(engine, block))
    assert [(row["status"], row["resumed"]) for row in rows] == [("ok", False), ("ok", True), ("ok", False)]


def test_a_ticket_is_renewed_as_virtual_hours_pass(engine):
    link = replace(FAST, rtt_ms=900)
    rows = measure(
        engine, prepared(early_data=True, client=model(finished=[60_000])), transfer=1, count=150, link=link
    )
    assert sum(row["ttlb_ms"] for row in rows) > 2.5 * 3600_000


def test_tickets_add_bytes_and_can_cost_a_round_trip(engine):
    plain, ticketed = measure(engine, prepared(), prepared(tickets=2), transfer=14_200)
    assert 400 < extra_bytes(ticketed, plain)[1] < 600
    assert (round_trips(plain), round_trips(ticketed)) == (3, 4)


def test_small_records_bring_the_first_byte_sooner_and_the_last_later(engine):
    large, small = measure(engine, prepared(), prepared(record_size="1000 B"), transfer=200_000, link=SLOW)
    assert large["ttfb_ms"] - small["ttfb_ms"] > 100
    extra_records = 201 - 13
    assert small["ttlb_ms"] - large["ttlb_ms"] == pytest.approx(extra_records * 22 * 8 / 1000, rel=0.1)


def test_a_sample_leaves_nothing_behind_for_the_next(engine):
    link = replace(SLOW, bandwidth_mbps=0.1, uplink_mbps=0.02)
    # A larger ClientHello would outlast TCP's timers on this uplink, and be resent or not by their phase.
    rows = measure(engine, prepared(group="X25519", client_hello="lean"), transfer=30_000, count=4, link=link)
    assert [row["retransmits"] for row in rows] == [0] * 4
    times_ms = [row["ttlb_ms"] for row in rows]
    assert max(times_ms) - min(times_ms) < 0.01


@pytest.mark.parametrize(("client_slowdown", "server_slowdown"), [(1, 1), (3, 0), (0, 0.5)])
def test_charges_delay_the_handshake_by_exactly_their_time(engine, client_slowdown, server_slowdown):
    charged = prepared(client=model(start=[1], certificate=[2], finished=[4]), server=model(hello=[10]))
    free, row = measure(
        engine, prepared(), charged, client_slowdown=client_slowdown, server_slowdown=server_slowdown
    )
    assert (row["client_cpu_ms"], row["server_cpu_ms"]) == (7 * client_slowdown, 10 * server_slowdown)
    assert row["ttlb_ms"] - free["ttlb_ms"] == pytest.approx(
        7 * client_slowdown + 10 * server_slowdown, abs=0.01
    )


def test_a_charge_hides_behind_bytes_that_are_still_on_their_way(engine):
    arms = (
        prepared(chain_size="10 KB", client=model(**step))
        for step in ({}, {"hello": [20]}, {"finished": [20]})
    )
    free, early, late = (row["ttlb_ms"] for row in measure(engine, *arms, link=SLOW))
    assert (early - free, late - free) == pytest.approx((0, 20), abs=0.01)


def test_charges_are_drawn_from_the_distribution(engine):
    rows = measure(engine, prepared(server=model(hello=[1, 1, 1, 9])), count=200)
    assert {row["server_cpu_ms"] for row in rows} == {1, 9}
    assert mean(row["server_cpu_ms"] for row in rows) == pytest.approx(3, abs=0.8)


def test_records_are_charged_by_the_byte(engine):
    (row,) = measure(
        engine, prepared(client=model(byte_ns=1), server=model(byte_ns=2, records=[5])), transfer=10**6
    )
    assert (row["client_cpu_ms"], row["server_cpu_ms"]) == pytest.approx((1, 7), abs=0.001)


def packets_of(pcap):
    """Their times in microseconds, and their sizes."""
    frames = list(dpkt.pcap.Reader(io.BytesIO(pcap)))
    return [float(time_s - frames[0][0]) * 1e6 for time_s, _ in frames], [len(frame) for _, frame in frames]


def test_shortcuts_change_no_packet_and_no_time(engine):
    cpu = model(byte_ns=1, hello=[0.3], certificate=[0.2], certificate_verify=[0.1])
    settings = [
        {"signature": "RSA-2048", "chain_length": 3},
        {"signature": "ML-DSA-44", "client_signature": "RSA-2048"},
        {"signature": "RSA-2048", "provider": "openssl"},
    ]
    arms = [prepared(cpu, cpu, **each) for each in settings]
    block = block_of(*arms, transfer=20_000, count=3, link=replace(FAST, bandwidth_mbps=100), recorded=True)
    job = DRIVER.job(block)
    commands = {end: getattr(job, end) for end in ("client", "server")}
    assert all("--shortcuts" in command for command in commands.values())
    plain = {end: tuple(each for each in words if each != "--shortcuts") for end, words in commands.items()}
    quick, thorough = engine.run(job), engine.run(replace(job, **plain))
    for ours, theirs in zip(values_of(block, quick), values_of(block, thorough), strict=True):
        assert ours["status"] == "ok"
        assert ours == pytest.approx(theirs, abs=0.002)
    for end in commands:
        (times_us, sizes), (thorough_us, thorough_sizes) = (
            packets_of(each.captures[end]) for each in (quick, thorough)
        )
        assert sizes == thorough_sizes
        assert times_us == pytest.approx(thorough_us, abs=5)


def test_real_time_takes_no_shortcuts():
    job = DRIVER.job(block_of(replace(prepared(), calibrations={}), client_slowdown=0))
    assert "--shortcuts" not in job.client + job.server


@pytest.mark.real_time
def test_a_slowdown_in_real_time_waits_what_it_reports():
    arm = replace(prepared(signature="RSA-2048"), calibrations={})
    with opened("relay", max_slots=1) as relay:
        rows = measure(
            relay,
            arm,
            count=5,
            link=replace(SLOW, rtt_ms=2, bandwidth_mbps=100, uplink_mbps=100),
            server_slowdown=200,
        )
    # Some of the server's work comes after the handshake, and a noisy host can inflate that part.
    assert any(row["handshake_ms"] > 0.7 * row["server_cpu_ms"] > 10 for row in rows)


def test_a_time_out_is_a_row_and_ends_the_block(engine):
    block = block_of(prepared(), transfer=200_000, count=3, link=SLOW, timeout_s=1)
    (row,) = values_of(block, outcome_of(engine, block))
    assert (row["status"], row["ttlb_ms"], row["group"]) == ("timeout", None, "X25519MLKEM768")


def test_an_unanswered_syn_is_a_time_out(engine):
    block = block_of(prepared(), link=replace(FAST, loss_pct=100), timeout_s=5)
    (row,) = values_of(block, outcome_of(engine, block))
    assert (row["status"], row["connect_ms"]) == ("timeout", None)
    assert row["retransmits"] > 0


@pytest.mark.parametrize("transfer", [0, 1000])
def test_heavy_loss_drops_no_sample_and_the_close_fails_none(engine, transfer):
    block = block_of(prepared(), transfer=transfer, count=2000, link=replace(FAST, loss_pct=35), timeout_s=2)
    unclosed = 0
    while unclosed < 2:
        outcome = outcome_of(engine, block)
        clients = [json.loads(line) for line in outcome.client_output.splitlines()]
        assert [row["status"] for row in values_of(block, outcome)] == [each["status"] for each in clients]
        unclosed += clients[-1]["status"] == "ok" and not clients[-1]["idle"]
        block = replace(block, trials=block.trials[len(clients) :])


@pytest.mark.parametrize(
    ("claimed", "status"),
    [
        ({"group": "X25519"}, "wrong_group"),
        ({"provider": "openssl"}, "wrong_provider"),
        ({"signature": "P-256"}, "wrong_signature"),
        ({"chain_length": 2}, "wrong_chain_bytes"),
        ({"first_key_share": "X25519"}, "wrong_hello_retry"),
        ({"resumption": True}, "wrong_resumed"),
        ({"client_signature": "Ed25519"}, "wrong_signature"),
        ({"client_hello": "lean"}, "wrong_client_hello"),
        ({"client_hello": "1949 B"}, "wrong_client_hello"),
        ({"tickets": 1}, "wrong_tickets"),
        ({"record_size": "1 KB"}, "wrong_record_size"),
    ],
    ids=str,
)
def test_a_sample_that_is_not_as_its_arm_asked_fails(engine, claimed, status):
    outcome = outcome_of(engine, block_of(prepared(), transfer=5000))
    (row,) = values_of(block_of(prepared(**claimed), transfer=5000), outcome)
    assert (row["status"], row["ttlb_ms"]) == (status, None)


def test_early_data_that_arrives_too_late_is_rejected_and_keeps_its_time(engine):
    link = replace(FAST, bandwidth_mbps=0.001, uplink_mbps=0.001)
    (row,) = measure(engine, prepared(early_data=True), transfer=100, link=link)
    assert (row["resumed"], row["early_data_accepted"]) == (True, False)
    assert row["ttlb_ms"] > row["handshake_ms"] > 10_000


def test_early_data_that_was_not_asked_for_fails(engine):
    outcome = outcome_of(engine, block_of(prepared(early_data=True), transfer=1))
    (row,) = values_of(block_of(prepared(resumption=True), transfer=1), outcome)
    assert row["status"] == "wrong_early_data"


@pytest.mark.parametrize("settings", [{}, {"client_signature": "Ed25519"}], ids=str)
def test_the_handshake_before_a_time_out_is_timed_and_checked(engine, settings):
    options = {"transfer": 10**7, "link": SLOW, "timeout_s": 2}
    block = block_of(prepared(**settings), **options)
    outcome = outcome_of(engine, block)
    (row,) = values_of(block, outcome)
    assert (row["status"], row["ttlb_ms"]) == ("timeout", None)
    assert 200 < row["handshake_ms"] < row["ttfb_ms"] < 2000
    (row,) = values_of(block_of(prepared(group="X25519", **settings), **options), outcome)
    assert row["status"] == "wrong_group"


def test_a_sample_is_ok_only_if_the_server_says_so(engine):
    arm = prepared(client_signature="Ed25519")
    stranger = replace(arm.credentials.client, trusted_pem=arm.credentials.server.trusted_pem)
    block = block_of(replace(arm, credentials=replace(arm.credentials, client=stranger)), prepared())
    statuses = [row["status"] for row in values_of(block, outcome_of(engine, block))]
    assert statuses == ["server_untrusted_certificate", "ok"]


def test_output_cut_by_a_fault_gives_the_samples_that_both_ends_reported(engine):
    block = block_of(prepared(), count=4)
    outcome = outcome_of(engine, block)
    whole = values_of(block, outcome)
    for end in ("client_output", "server_output"):
        cut = replace(outcome, fault="killed", **{end: getattr(outcome, end)[:-10]})
        assert values_of(block, cut) == whole[:3]


def test_turns_join_samples_to_their_seeds_and_disturbances(engine):
    block = block_of(prepared(), count=3, recorded=True)
    job = DRIVER.job(block)
    outcome = engine.run(job)
    assert [turn.seed for turn in job.turns] == [trial.round.seed for trial in block.trials]
    measurements = DRIVER.samples(block, replace(outcome, disturbed_turns=frozenset({1})))
    assert [each.disturbed for each in measurements] == [False, True, False]
    assert outcome.files[job.collect[0]].count(b"CLIENT_TRAFFIC_SECRET_0") == 3
