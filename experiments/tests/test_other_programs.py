"""Arms that run nginx, curl or a user's commands."""

import json
import os
import subprocess
from pathlib import Path
from statistics import median

import pytest
from prerequisites import ANY_ENGINE, needs_x86_64, opened, system_program
from running import lastbyte, sweep_file

from lastbyte.api import Error, load_samples, load_summary, run_sweep, write_report
from lastbyte.experiments import native
from lastbyte.experiments.definition.file import parse_sweep
from lastbyte.experiments.drivers import driver_for
from lastbyte.experiments.rounds import Block, Round, Trial
from lastbyte.experiments.running.prepare import prepare_arms
from lastbyte.netem.visits import read_visits

STACK = {"server": "nginx", "client": "curl"}
LINK = {"rtt": "100 ms", "bandwidth": "1 Gbit/s", "transfer": "1 KiB"}
SERVE = f"{native.SERVER} --listen $LASTBYTE_SERVER:443 --cert $LASTBYTE_CHAIN --key $LASTBYTE_KEY"
SERVE_LEAF = f"{native.OPENSSL} s_server -accept 443 -WWW -cert $LASTBYTE_CHAIN -key $LASTBYTE_KEY"
FETCH = f"{native.CLIENT} --ca $LASTBYTE_ROOT https://$LASTBYTE_SERVER/bytes/"
FETCH_ALL = FETCH + "$LASTBYTE_TRANSFER"
ON_OURS = "OPENSSL_CONF=$LASTBYTE_OPENSSL_CONF LD_LIBRARY_PATH=$LASTBYTE_LIBRARIES "


@pytest.fixture(scope="module", autouse=True)
def _installed():
    system_program("nginx"), system_program("curl")


def measured(folder, arms, *, engine=ANY_ENGINE, samples=1, timeout="20 s", lanes=None, **grid):
    sweep = {"arms": arms, "grid": LINK | grid, "timeout": timeout}
    return load_samples(
        run_sweep(sweep, folder / engine, samples=samples, seed=5, engine=engine, lanes=lanes, quiet=True)
    )


def by_arm(samples, column="ttlb_ms"):
    assert set(samples["status"]) == {"ok"}, samples["output"].dropna().tolist()
    return samples.groupby("arm", observed=True)[column].median().astype(float)


def test_named_programs_take_the_round_trips_that_their_arms_ask_for(tmp_path):
    arms = {
        "full": (STACK, 3),
        "our client": ({"server": "nginx", "tickets": 2, "record_size": "512 B"}, 3),
        "our server": ({"client": "curl", "group": "P-256", "signature": "ECDSA-P256"}, 3),
        "retry": (STACK | {"first_key_share": "X25519"}, 4),
        "drop-in": (STACK | {"plan": "drop-in"}, 4),
        "wide window": (STACK | {"plan": "drop-in", "initcwnd": 20, "provider": "openssl"}, 3),
        "resumed": (STACK | {"plan": "drop-in", "resumption": True}, 3),
        "falcon": (STACK | {"plan": "falcon"}, 3),
        "commands": ({"server_command": SERVE, "client_command": FETCH_ALL, "plan": "today"}, 3),
        "resumed from a command": ({"server_command": f"{SERVE} --tickets 1", "resumption": True}, 3),
    }
    samples = measured(tmp_path, {name: arm for name, (arm, _) in arms.items()})
    assert (by_arm(samples) // 100).to_dict() == {name: trips for name, (_, trips) in arms.items()}
    rows = samples.set_index("arm")
    assert rows.index[rows["hello_retry"]].tolist() == ["retry"]
    assert set(rows.index[rows["resumed"]]) == {"resumed", "resumed from a command"}
    assert rows.loc["our server", ["group", "client_hello", "client"]].tolist() == ["P-256", "native", "curl"]
    # Two tickets, and a second and third record.
    assert rows.loc["our client", "response_bytes"] > rows.loc["full", "response_bytes"] + 2 * 22 + 2 * 150


def test_a_population_gives_them_the_losses_and_the_times_of_our_own_programs(tmp_path):
    population = {"rtt": ["40 ms", "150 ms"], "bandwidth": "20 Mbit/s", "loss": "10%", "resumption": "50%"}
    sweep = {
        "arms": {
            "own": {},
            "wire": {"server_command": SERVE, "resumption": False},
            "curl": {"client": "curl"},
        },
        "population": population | {"transfer": ["0 B", "3 KB"]},
    }
    result = run_sweep(sweep, tmp_path, samples=24, seed=3, engine=ANY_ENGINE, quiet=True)
    samples = load_samples(result)
    by_arm(samples)
    times = samples.pivot(index="sample", columns="arm", values="ttlb_ms")
    own = samples[samples["arm"] == "own"].set_index("sample").sort_index()
    assert (own["ttlb_ms"] > 4 * own["rtt_ms"]).sum() >= 3
    assert (times["curl"] - times["own"]).abs().lt(10).mean() > 0.85
    assert (times["wire"] - times["own"])[~own["resumption"].astype(bool)].abs().lt(10).mean() > 0.85
    summary = load_summary(result).query("population == 'all'").set_index("arm")
    assert summary.loc["curl", ["paired_rounds", "failures", "ttfb_failures"]].tolist() == [24, 0, 0]
    assert summary["ttfb_p50_ms"].isna().to_dict() == {"own": False, "wire": True, "curl": True}
    manifest = json.loads((result / "manifest.json").read_text())
    assert (
        subprocess.check_output(["curl", "--version"], text=True).split()[1] == manifest["programs"]["curl"]
    )

    (result / "manifest.json").write_text(json.dumps(manifest | {"programs": {"curl": "7.0"}}))
    with pytest.raises(Error, match=r"its curl is 7\.0"):
        run_sweep(sweep, result, samples=25, quiet=True)


def test_nginx_loses_a_round_trip_at_a_smaller_chain_and_the_report_draws_it(tmp_path):
    arms = {
        f"{server} {size}": {"server": server, "chain_length": 3, "chain_size": f"{size} KB"}
        for server in ("lastbyte", "nginx")
        for size in (11, 12, 13)
    }
    assert (by_arm(measured(tmp_path, arms), "handshake_ms") // 100).tolist() == [2, 2, 3, 2, 3, 3]
    page = write_report(tmp_path / ANY_ENGINE).read_text()
    assert "Where each stack loses a round trip" in page
    assert "server = nginx" in page


def test_several_connections_share_the_link(tmp_path):
    samples = measured(
        tmp_path, {"own": {}, "stack": STACK}, connections=4, transfer="50 KiB", bandwidth="2 Mbit/s"
    )
    assert by_arm(samples)["stack"] == pytest.approx(by_arm(samples)["own"], rel=0.02)
    assert samples["handshakes"].dropna().tolist() == [4]


@pytest.mark.parametrize("loss", ["0%", "15%"])
def test_times_from_the_wire_are_those_that_our_client_reports(loss):
    grid = LINK | {"transfer": "100 KiB", "bandwidth": "10 Mbit/s", "loss": loss}
    sweep = parse_sweep({"arms": {"a": {"server_command": SERVE, "client_command": FETCH_ALL}}, "grid": grid})
    ((_, met),) = sweep.conditions_met()
    trials = tuple(Trial(Round(0, seed, seed, met), "a", met) for seed in range(12))
    block, driver = (
        Block(arms=prepare_arms(sweep.arms, print), trials=trials, timeout_s=600),
        driver_for(sweep.arms["a"]),
    )
    with opened(ANY_ENGINE, 1) as engine:
        outcome = engine.run(driver.job(block))
    pairs = list(zip(driver.samples(block, outcome), read_visits(outcome.client_output), strict=True))
    assert len(pairs) == 12
    for column in "connect_ms", "handshake_ms", "ttlb_ms":
        gaps = sorted(
            abs(sample.values[column] - json.loads(visit.client_words)[column]) for sample, visit in pairs
        )
        assert gaps[-2] < 1  # the host may stall one


FAILURES = {
    "client_failed": ({"client_command": "echo '<b>oh no</b>' >&2; exit 3"}, "status 3.*<b>oh no</b>"),
    "timeout": ({"client_command": "echo waiting; sleep 1000"}, "after 2 s.*waiting"),
    "no_connection": ({"client_command": "true"}, "without a connection"),
    "server_failed": ({"server_command": "nonesuch"}, "nonesuch: not found"),
    "wrong_group": (
        {"server_command": SERVE, "client_command": f"{FETCH_ALL} --group X25519"},
        "on X25519, not",
    ),
    "wrong_hello_retry": (
        {"client_command": f"{FETCH_ALL} --group X25519MLKEM768 --first-key-share X25519"},
        "retry",
    ),
    "refused": ({"client_command": f"curl -s http://$LASTBYTE_SERVER; {FETCH_ALL}"}, "starts the clock"),
    "wrong_bytes": ({"client_command": f"{FETCH}5"}, "for a transfer of 1,024"),
    "wrong_protocol": ({"client_command": "curl http://$LASTBYTE_SERVER:443; true"}, "not start with TLS"),
    "no_handshake": ({"client_command": f"{ON_OURS} curl https://$LASTBYTE_SERVER; true"}, "certificate"),
    "wrong_transport": (
        {"client_command": f"{FETCH_ALL}; bash -c 'echo > /dev/udp/$LASTBYTE_SERVER/443'"},
        "UDP",
    ),
    "wrong_chain_bytes": (
        {
            "server_command": f"{ON_OURS} {SERVE_LEAF}",
            "client_command": f"{ON_OURS} curl -sk https://$LASTBYTE_SERVER/bytes/$LASTBYTE_TRANSFER",
        },
        "all of LASTBYTE_CHAIN",
    ),
    "wrong_version": (
        {
            "server_command": f"{SERVE_LEAF} -tls1_2",
            "client_command": "curl -sk https://$LASTBYTE_SERVER/bytes/$LASTBYTE_TRANSFER",
        },
        "before TLS 1.3",
    ),
}


def test_a_command_that_goes_wrong_is_a_failed_sample_with_its_output(tmp_path):
    arms = {"own": {}} | {status: arm for status, (arm, _) in FAILURES.items()}
    rows = measured(tmp_path, arms, timeout="2 s").set_index("arm").drop("own")
    assert rows["status"].to_dict() == {status: status for status in FAILURES}
    assert rows["ttlb_ms"].isna().all()
    for status, (_, words) in FAILURES.items():
        assert rows.loc[[status], "output"].str.contains(f"(?s){words}").all(), rows.loc[status, "output"]
    page = write_report(tmp_path / ANY_ENGINE).read_text()
    assert "&lt;b&gt;oh no" in page
    assert "The wire cannot show" in page


def test_samples_go_on_after_a_failure_with_a_fresh_server(tmp_path):
    every_third = f"echo >> count; test $(wc -l < count) -lt 3 && {FETCH_ALL}"
    statuses = measured(tmp_path, {"a": {"client_command": every_third}}, samples=9)["status"]
    assert statuses.value_counts()["ok"] >= 6
    assert statuses.value_counts()["client_failed"] >= 1


@needs_x86_64
def test_a_programs_start_is_free_and_its_work_is_charged_and_scaled(tmp_path):
    slow_start = f"sleep 5; i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; {FETCH_ALL}"
    arms = {"rsa": {"server": "nginx", "signature": "RSA-4096"}, "slow start": {"client_command": slow_start}}
    samples = measured(tmp_path, arms, samples=5, server_slowdown=[0, 10, 20], client_slowdown=[0, 1])
    by_arm(samples)
    times = samples.groupby(["arm", "client_slowdown", "server_slowdown"], observed=True)["ttlb_ms"].min()
    assert times["slow start", 1, 0] < 310
    free, tenfold, twentyfold = times["rsa", 0]
    assert free < 300.5
    assert tenfold - free > 5
    assert twentyfold - free == pytest.approx(2 * (tenfold - free), rel=0.3)


@needs_x86_64
def test_free_system_calls_take_no_time_however_many(tmp_path):
    arm = STACK | {"record_size": "256 B"}
    grid = {
        "rtt": "2 ms",
        "bandwidth": "10 Gbit/s",
        "transfer": "4 MiB",
        "client_slowdown": 0,
        "server_slowdown": 0,
    }
    times = by_arm(measured(tmp_path, {"own": {"record_size": "256 B"}, "stack": arm}, **grid))
    assert times["stack"] == pytest.approx(times["own"], abs=3)


@needs_x86_64
def test_a_slow_signature_is_no_lost_round_trip(tmp_path):
    arms = {name: STACK | {"signature": name, "chain_length": 1} for name in ("P-256", "RSA-4096")}
    samples = measured(tmp_path, arms, samples=3, rtt="20 ms", server_slowdown=20)
    assert by_arm(samples).diff()["RSA-4096"] > 10
    assert by_arm(samples, "server_cpu_ms").diff()["RSA-4096"] > 10
    assert load_summary(tmp_path / "virtual")["ttlb_lost_round_trip_pct"].iloc[1] < 50


def test_a_users_own_files_are_used_and_may_not_change_within_a_run(tmp_path):
    folder = tmp_path / "my keys"
    lastbyte("certs", "--signature", "P-256", "--out", folder)
    subprocess.run(
        [native.OPENSSL, "pkey", "-in", "key.pem", "-outform", "DER", "-out", "key.der"],
        cwd=folder,
        check=True,
    )
    (folder / "fetch.sh").write_text(FETCH_ALL)
    arms = """[arms.a]
    server = "nginx"
    client_command = 'sh "$LASTBYTE_FOLDER/fetch.sh"'
    chain_file = "chain.pem"
    key_file = "key.der"
    root_file = "root.pem"
    """
    sweep, result = sweep_file(folder, arms=arms), tmp_path / "out"
    for samples in 1, 2:
        assert len(
            by_arm(load_samples(run_sweep(sweep, result, samples=samples, engine=ANY_ENGINE, quiet=True)))
        )
    (folder / "fetch.sh").write_text(f"{FETCH_ALL} --client-hello browser")
    with pytest.raises(Error, match=r"its fetch\.sh of a is sha256"):
        run_sweep(sweep, result, samples=3, quiet=True)


@needs_x86_64
def test_a_program_that_spins_is_stopped_with_a_message(tmp_path):
    python = system_program("python3")
    arms = {
        "on the clock": {"client_command": f"{python} -ISc 'import time\nwhile time.time(): pass'"},
        "on nothing": {"server_command": "while :; do :; done"},
    }
    samples = measured(tmp_path, arms, timeout="120 s")
    assert samples["status"].tolist() == ["spun", "spun"]
    assert samples["output"].str.contains("use the relay engine").all()


@pytest.mark.parametrize("engine", [ANY_ENGINE, "relay"])
def test_programs_have_a_scratch_folder_and_leave_nothing_behind(tmp_path, engine):
    mark = f"4{os.getpid()}"
    (tmp_path / "fetch.sh").write_text(f"setsid sleep {mark} & echo a > litter && mktemp && {FETCH_ALL}")
    arms = f"""[arms.a]
    server_command = '''setsid sleep {mark} & {SERVE} &'''
    client_command = 'sh "$LASTBYTE_FOLDER/fetch.sh"'
    """
    sweep, temporary = sweep_file(tmp_path, arms=arms, rtt="400 ms"), tmp_path / "temporary"
    temporary.mkdir()
    flags = ["--samples", 2, "--engine", engine, "--no-report", "--out", "out"]
    lastbyte("run", sweep, *flags, cwd=tmp_path, env=os.environ | {"TMPDIR": str(temporary)})
    by_arm(load_samples(tmp_path / "out"))
    assert {each.name for each in tmp_path.iterdir()} == {"fetch.sh", "sweep.toml", "temporary", "out"}
    assert not [*temporary.iterdir(), *Path("/proc/driver").glob("litter")]
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        assert not path.exists() or path.read_bytes() != f"sleep\0{mark}\0".encode()


@pytest.mark.real_time
def test_only_a_run_and_a_replay_execute_a_command(tmp_path):
    ran, result = tmp_path / "ran", tmp_path / "out"
    command = f"echo >> {ran}; {FETCH_ALL}"
    fake_nginx = tmp_path / "nginx"
    fake_nginx.write_text(f"#!/bin/sh\necho >> {ran}")
    fake_nginx.chmod(0o755)
    arms = f"[arms.a]\nclient_command = '{command}'\n"
    sweep = sweep_file(tmp_path, arms=f"{arms}[arms.b]\nserver = 'nginx'")
    shown = lastbyte(
        "run", sweep, "--dry-run", env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    ).stdout
    assert f"client: {command}" in shown
    assert f"exec {fake_nginx} " in shown
    assert not ran.exists()

    sweep = sweep_file(tmp_path, arms=arms, rtt="400 ms")
    lastbyte("run", sweep, "--samples", 1, "--engine", "relay", "--no-report", "--out", result)
    ran.unlink()
    lastbyte("export", result)
    load_summary(result)
    assert not ran.exists()
    replay = lastbyte("explain", result, "--sample", 0, "--out", tmp_path / "replay")
    assert ran.exists()
    assert command in replay.stderr
    assert "(3.0 round trips)" in replay.stdout


NAGLE_SERVER = """
import os, socket, ssl
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(os.environ["LASTBYTE_CHAIN"], os.environ["LASTBYTE_KEY"])
context.num_tickets = 0
listener = socket.create_server(("", 443))
while True:
    with context.wrap_socket(listener.accept()[0], server_side=True) as peer:
        peer.recv(999)
        peer.send(b"HTTP/1.1 200 OK\\r\\nContent-Length: 100\\r\\n\\r\\n")
        peer.send(bytes(100))
        peer.recv(1)
"""


def test_explain_names_what_holds_other_programs_back(tmp_path):
    (tmp_path / "server.py").write_text(NAGLE_SERVER)
    arms = f"""
    arms.short-segments = {{ server = "nginx", client = "curl", chain_length = 3, chain_size = "11.5 KB" }}
    [arms.nagle]
    group = "X25519"
    client = "curl"
    server_command = '{system_program("python3")} -IS "$LASTBYTE_FOLDER/server.py"'
    """
    sweep = sweep_file(tmp_path, arms=arms, rtt="100 ms", transfer="100 B")
    shown = lastbyte("explain", sweep, "--engine", ANY_ENGINE, "--out", tmp_path / "out").stdout
    nginx, python = shown.split("\nnagle: ")
    assert "congestion window full at 10 segments" in nginx
    assert "1 segment: CertificateVerify, Finished" in nginx
    assert "TCP_NODELAY" in python
    assert "TCP_NODELAY" not in nginx


def test_budget_finds_the_chain_that_fills_nginxs_ten_segments():
    flags = ["--rtt", "100ms", "--bandwidth", "1gbit", "--engine", ANY_ENGINE, "--json"]
    found = json.loads(lastbyte("budget", "--server", "nginx", *flags).stdout)
    # A buffer of 4,096 bytes, six full segments, and one for the signature. The rest is hellos and framing.
    assert 1200 < 4096 + 6 * 1448 - found["chain_bytes"] < 1400


@pytest.mark.parametrize(
    ("arm", "grid", "words"),
    [
        ({"server": "./mine"}, {}, "write server_command"),
        ({"server": "nginx", "server_command": "x"}, {}, "in place of server"),
        ({"client_command": " "}, {}, "not a command"),
        ({"client_command": ["curl", "x"]}, {}, "one value"),
        ({"client": "curl", "client_hello": "lean"}, {}, "only our own client"),
        ({"client_hello": "native"}, {}, "client_hello"),
        (STACK, {"transport": "quic"}, "QUIC works only"),
        (STACK | {"early_data": True}, {}, "early_data works only"),
        (STACK | {"client_signature": "Ed25519"}, {}, "client_signature works only"),
        (STACK | {"plan": "mtc-landmark"}, {}, "Merkle"),
        ({"server_command": "x", "tickets": 1}, {}, "set it in that server"),
        ({"client_command": "x"}, {"resumption": [False, True]}, "no session to resume"),
        (STACK, {"client_slowdown": 2}, "only in virtual time"),
        (STACK | {"page": "index.html"}, {}, "page needs"),
        ({"server": "nginx", "client": "chromium", "page": "nonesuch.html"}, {}, "not a file"),
        ({"server": "nginx", "client": "chromium", "page": __file__}, {}, "transfer = 0"),
    ],
)
def test_what_they_cannot_honour_is_refused(tmp_path, arm, grid, words):
    with pytest.raises(Error, match=words):
        run_sweep({"arms": {"a": arm}, "grid": LINK | grid}, tmp_path / "out", engine="relay", quiet=True)
    assert not (tmp_path / "out").exists()


@needs_x86_64
@pytest.mark.alone
def test_nginx_and_curl_take_the_same_time_on_both_clocks(tmp_path):
    arms = {name: STACK | {"signature": name, "chain_length": 1} for name in ("Ed25519", "RSA-4096")}

    def times(engine, attempt):
        grid = {"rtt": "2 ms", "bandwidth": "10 Gbit/s"}
        return by_arm(measured(tmp_path / str(attempt), arms, engine=engine, samples=30, lanes=1, **grid))

    # Real time has the host's noise in it.
    gaps_ms, ratios = [], []
    for attempt in range(5):
        virtual, relay = times("virtual", attempt), times("relay", attempt)
        gaps_ms.append((virtual - relay).abs().max())
        ratios.append((virtual["RSA-4096"] - virtual["Ed25519"]) / (relay["RSA-4096"] - relay["Ed25519"]))
        if median(gaps_ms) < 2 and 0.75 <= median(ratios) <= 1.25:
            return
    pytest.fail(f"the engines differ by {gaps_ms} ms, and virtual's extra time over relay's is {ratios}")
