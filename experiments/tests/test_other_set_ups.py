"""The conditions that other studies' set-ups need."""

import pytest
from prerequisites import needs_engine

from lastbyte.api import Error, load_samples, run_sweep
from lastbyte.experiments.definition.file import parse_sweep
from lastbyte.experiments.rounds import round_seed
from lastbyte.schema.conditions import Conditions

ARM = {"group": "X25519", "signature": "Ed25519"}
LINK = {"rtt": "200 ms", "bandwidth": "1 Mbit/s", "transfer": 0, "client_slowdown": 0, "server_slowdown": 0}


def measured(folder, arms, samples, **grid):
    needs_engine("virtual")
    sweep = {"arms": arms, "grid": LINK | grid}
    return load_samples(run_sweep(sweep, folder, samples=samples, seed=1, engine="virtual", quiet=True))


def test_their_defaults_leave_a_rounds_seed_as_it_was():
    lossy = Conditions.of(rtt_ms=35.0, bandwidth_mbps=1.0, loss_pct=3.0, transfer_bytes=0)
    assert round_seed(1, lossy, 2) == 209914007790353


def test_the_tls_clock_leaves_out_tcps_handshake(tmp_path):
    samples = measured(tmp_path, {"a": ARM}, 1, clock_start=["tcp", "tls"], transfer="1 KB")
    whole, short = samples.to_dict("records")
    assert short["connect_ms"] == pytest.approx(201.2, abs=0.1)
    for time in ("handshake_ms", "ttfb_ms", "ttlb_ms"):
        assert whole[time] - short[time] == pytest.approx(short["connect_ms"], abs=0.05)


def test_the_metrics_cache_holds_an_arms_own_history_and_no_other(tmp_path):
    # A queue behind a large flight raises the remembered round trip, and with it the first time-out.
    lossy = {"loss": "15%", "bandwidth": "200 kbit/s", "metrics_cache": [False, True]}
    large = {"large": ARM | {"chain_size": "30 KB"}}
    both = measured(tmp_path / "both", {"small": ARM} | large, 30, **lossy)
    alone = measured(tmp_path / "alone", {"small": ARM}, 30, **lossy)
    assert both.query("arm == 'small'")["ttlb_ms"].tolist() == pytest.approx(alone["ttlb_ms"].tolist(), abs=1)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"population": LINK | {"metrics_cache": True}}, "use a grid"),
        ({"grid": LINK | {"receive_window": "64 KB", "transport": "quic"}}, "for TCP only"),
        ({"grid": LINK | {"receive_window": "8 KB", "mtu": 9000}}, "two full packets"),
        ({"grid": LINK | {"clock_start": "tls", "connections": 2}}, "for one connection"),
        ({"grid": LINK | {"uplink_loss": "60%", "loss_burst": 1}}, "lose at most 50%"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tables, message):
    with pytest.raises(Error, match=message):
        parse_sweep({"arms": {"a": ARM}} | tables)
