import re
import subprocess

import pytest
from matplotlib.image import imread
from prerequisites import needs_x86_64, system_program
from running import lastbyte, sweep_file

from lastbyte.experiments.definition.file import parse_sweep
from lastbyte.experiments.explain.cell import Scene, new_scene
from lastbyte.experiments.explain.record import record_arms
from lastbyte.experiments.rounds import Round, Trial

FAST = {"rtt": "35 ms", "bandwidth": "1 Gbit/s", "initcwnd": 20}
SERVER_FLIGHT = ["ServerHello", "EncryptedExtensions", "Certificate", "CertificateVerify", "Finished"]


def record(arms, **grid):
    arms = {name: {"signature": "Ed25519"} | arm for name, arm in arms.items()}
    sweep = parse_sweep({"arms": arms, "grid": grid})
    (point,) = sweep.points
    scene = Scene(
        sweep, [Trial(Round(0, 0, 1, point), name, arm.meeting(point)) for name, arm in sweep.arms.items()]
    )
    return {connection.name: connection for connection in record_arms(scene, "virtual", print)}


def server_flights(connection):
    return [len(each.packets) for each in connection.timeline.flights if each.sender == "server"][1:]


def names(connection, end):
    return [each.name for each in connection.timeline.messages[end] if each.name != "ChangeCipherSpec"]


def stalls(connection):
    return [(each.sender, each.cause, each.in_flight) for each in connection.timeline.stalls]


def tshark(pcap, *options, field):
    command = [system_program("tshark"), "-r", pcap, *options, "-T", "fields", "-e", field]
    return (
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.replace(",", " ").split()
    )


@pytest.mark.parametrize("engine", [pytest.param("virtual", marks=needs_x86_64), "relay"])
def test_wireshark_decrypts_each_pcap_with_its_key_log(tmp_path, engine):
    arms = '[arms."../$x^$"]\nsignature = "ML-DSA-44"\n[arms.plain]\ngroup = "X25519"'
    out = tmp_path / "out"
    done = lastbyte("explain", sweep_file(tmp_path, arms=arms), "--engine", engine, "--out", out)
    assert done.stdout == (out / "summary.txt").read_text()
    assert done.stdout.count(", ".join(SERVER_FLIGHT[:3])) == 2
    assert imread(out / "timeline.png").std() > 0.05
    assert (out / "timeline.pdf").read_bytes().startswith(b"%PDF")
    for pcap, keys in (("x.pcap", "x.keylog"), ("plain.server.pcap", "plain.keylog")):
        types = tshark(out / pcap, "-o", f"tls.keylog_file:{out / keys}", field="tls.handshake.type")
        assert types == ["1", "2", "8", "11", "15", "20", "20"]
    assert tshark(out / "x.pcap", field="tls.handshake.type") == ["1", "2"]


@needs_x86_64
def test_a_flight_of_over_half_the_window_opens_it_and_wins_a_round_trip():
    arms = {size: {"chain_size": size} for size in ("2.5 KB", "12 KB", "13.5 KB", "16 KB", "20 KB")}
    seen = record(arms, **FAST, transfer="200 KiB")
    assert server_flights(seen["2.5 KB"]) == [3, 20, 40, 80, 2]
    assert server_flights(seen["12 KB"]) == [10, 20, 40, 80, 2]
    assert server_flights(seen["13.5 KB"]) == [11, 22, 44, 76]
    assert server_flights(seen["16 KB"]) == [13, 26, 52, 64]
    assert seen["2.5 KB"].last_byte_ms - seen["16 KB"].last_byte_ms == pytest.approx(35, abs=5)
    assert stalls(seen["16 KB"]) == [("server", "congestion window", size) for size in (26, 52)]
    assert stalls(seen["20 KB"]) == [("server", "congestion window", size) for size in (30, 60)]


@needs_x86_64
@pytest.mark.parametrize("loss_unit", ["packet", "gso"])
def test_every_kind_of_handshake_is_named(loss_unit):
    arms = {
        "retry": {"first_key_share": "X25519", "tickets": 1},
        "early": {"early_data": True},
        "mutual": {"client_signature": "ML-DSA-87", "client_chain_length": 3},
    }
    seen = record(arms, **FAST | {"initcwnd": 10}, transfer="1 KiB", loss_unit=loss_unit)
    assert names(seen["retry"], "server") == [
        "HelloRetryRequest",
        *SERVER_FLIGHT,
        "NewSessionTicket",
        "response",
    ]
    assert names(seen["early"], "client") == ["ClientHello", "early data", "EndOfEarlyData", "Finished"]
    assert names(seen["mutual"], "client") == ["ClientHello", *SERVER_FLIGHT[2:], "request"]
    assert stalls(seen["retry"]) == stalls(seen["early"]) == []
    assert stalls(seen["mutual"]) == [("client", "congestion window", 10)]
    assert all(packet.arrived_ms for each in seen.values() for packet in each.timeline.packets)


@needs_x86_64
def test_a_link_that_is_always_busy_shows_no_stall():
    seen = record({"arm": {}}, rtt="20 ms", bandwidth="1 Mbit/s", transfer="100 KiB")
    assert stalls(seen["arm"]) == []
    assert sum(server_flights(seen["arm"])[1:]) == 71


@needs_x86_64
@pytest.mark.parametrize(
    ("grid", "causes"),
    [
        # A resent SYN leaves a window of one segment.
        ({"rtt": "3 s", "bandwidth": "1 Mbit/s", "transfer": "1 KiB"}, {"timer", "congestion window"}),
        ({"rtt": "600 ms", "bandwidth": "100 Mbit/s", "transfer": "12 MiB"}, {"congestion window"}),
        (FAST | {"initcwnd": 200, "transfer": "250 KiB", "server_slowdown": 10_000}, {"sender"}),
    ],
)
def test_a_stall_is_put_down_to_its_real_limit(grid, causes):
    assert {cause for _, cause, _ in stalls(record({"arm": {}}, **grid)["arm"])} == causes


@needs_x86_64
def test_packets_on_their_way_at_a_timeout_are_not_lost():
    flags = {"rtt": "200 ms", "bandwidth": "100 kbit/s", "transfer": "1 MiB"}
    (seen,) = record_arms(
        new_scene(None, flags, ["classical"], {}, {"timeout": "5 s"}, print), "virtual", print
    )
    assert seen.status == "timeout"
    assert len(seen.timeline.packets) > 30
    assert all(packet.arrived_ms for packet in seen.timeline.packets)


@needs_x86_64
def test_losses_and_retransmissions_agree_with_wireshark(tmp_path):
    connection = record({"arm": {}}, **FAST, transfer="1 MiB", loss="3%")["arm"]
    segments = [each for each in connection.timeline.packets if each.sender == "server" and each.payload]
    counted = {}
    for end, pcap in connection.recording.captures.items():
        (tmp_path / end).write_bytes(pcap)
        response_stop = connection.timeline.messages["server"][-1].stop
        ours = f"ip.src == 10.77.2.1 && tcp.len > 0 && tcp.seq <= {response_stop}"
        counted[end] = tshark(tmp_path / end, "-Y", ours, field="tcp.seq")
    lost = sum(each.arrived_ms is None for each in segments)
    resent = sum(each.retransmitted for each in segments)
    # The captures go on past the last byte, when a lost ACK can bring a few more.
    assert lost == pytest.approx(len(counted["server"]) - len(counted["client"]), abs=3)
    assert resent == pytest.approx(len(counted["server"]) - len(set(counted["server"])), abs=3)
    assert resent >= lost > 3
    assert "loss" in {cause for _, cause, _ in stalls(connection)}


@needs_x86_64
def test_a_failed_connection_is_shown_too(tmp_path):
    flags = ["--loss", "100%", "--timeout", "4s", "--arm", "Classical", "--engine", "virtual"]
    done = lastbyte("explain", *flags, "--out", tmp_path, status=1)
    assert re.search(r"SYN again.*failed: timeout", done.stdout, re.DOTALL)
    assert (tmp_path / "timeline.png").exists()


def test_flags_pick_a_cell_of_a_sweep():
    notes = []
    flags = {"rtt": "0.2 s", "transfer": "50KiB"}
    cell = new_scene("paper", flags, ["PQ-16KB", "classical"], {}, {}, notes.append).sweep
    ((point, arms),) = cell.points.items()
    assert (point.rtt_ms, point.loss_pct, point.initcwnd) == (200, 0, 20)
    assert arms == tuple(cell.arms) == ("pq-16kb", "classical")
    assert notes == ["Showing the first of 2 links and sizes. To pick another: --loss"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paper", "--rtt", "36ms"], "pick from 35 ms, 200 ms"),
        (["paper", "--arm", "pq-17kb"], "did you mean 'pq-16kb'"),
        (["paper", "--like", "chain.pem"], "--like cannot"),
        (["--rtt", "1ms", "--rtt", "2ms"], "keep one"),
        (["--transfer", "1GiB"], "at most 32 MiB"),
        (["initcwnd"], "pick with --arm"),
        ([], "nothing is overwritten"),
    ],
)
def test_wrong_input_is_refused(tmp_path, arguments, message):
    (tmp_path / "summary.txt").write_text("mine")
    assert message in lastbyte("explain", *arguments, "--out", tmp_path, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@needs_x86_64
@pytest.mark.parametrize("transport", ["tcp", "quic"])
def test_connections_at_once_are_told_apart(transport):
    grid = {"rtt": "50 ms", "transfer": "60 KB", "connections": 4, "transport": transport}
    fast, slow = (record({"arm": {}}, **grid, bandwidth=rate)["arm"] for rate in ("1 Gbit/s", "3 Mbit/s"))
    for seen in fast, slow:
        assert len(seen.timelines) == 4
        assert seen.timeline.last_data_ms(None) == pytest.approx(seen.last_byte_ms, abs=1)
        for timeline in seen.timelines:
            assert all(packet.arrived_ms for packet in timeline.packets)
            assert 60_000 < sum(size for _, size in timeline.deliveries()) < 65_000
            assert {*SERVER_FLIGHT, "response"} <= {each.name for each in timeline.messages["server"]}
    assert all("congestion window" in {stall.cause for stall in each.stalls} for each in fast.timelines)
    # Each one's window is full here too, but the others keep the link busy.
    assert [stall for each in slow.timelines for stall in each.stalls if stall.sender == "server"] == []
