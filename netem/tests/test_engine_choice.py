"""`auto`'s order, and the links that every engine refuses."""

from array import array
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from traffic_jobs import link, shell_job

from lastbyte.netem import commands, engines
from lastbyte.netem.buffers import check_transfer
from lastbyte.netem.jitter import jitter_table
from lastbyte.netem.job import Availability
from lastbyte.netem.real_time import RealTimeEngine
from lastbyte.netem.shape import check_path, shapes
from lastbyte.netem.tools import find_tools
from lastbyte.netem.virtual.build import build_s
from lastbyte.schema.errors import EngineError


def pretend(monkeypatch, usable, built):
    for name, kind in engines.ENGINES.items():
        found = Availability(name in usable, f"why {name}")
        monkeypatch.setitem(engines.ENGINES, name, replace(kind, probe=lambda found=found: found))
    monkeypatch.setattr(engines.virtual, "is_built", lambda: built)


@pytest.mark.parametrize(
    ("usable", "built", "real_time_only", "chosen"),
    [
        ("netem virtual relay", True, False, "virtual"),
        ("netem virtual relay", True, True, "netem"),
        ("netem virtual relay", False, False, "netem"),
        ("netem relay", True, False, "netem"),
        ("virtual relay", True, False, "virtual"),
        ("virtual relay", True, True, "relay"),
        ("virtual relay", False, False, "relay"),
        ("relay", True, False, "relay"),
        ("virtual", False, False, "virtual"),
    ],
)
def test_auto_takes_the_best_engine(monkeypatch, usable, built, real_time_only, chosen):
    pretend(monkeypatch, usable, built)
    assert engines.choose("auto", real_time_only=real_time_only)[0] == chosen


@pytest.mark.parametrize(("share", "chosen"), [(0.9, "netem"), (1.1, "virtual")])
def test_auto_builds_the_kernel_if_that_is_quicker_than_the_run(monkeypatch, share, chosen):
    pretend(monkeypatch, "netem virtual relay", False)
    assert engines.choose("auto", virtual_saves_s=share * build_s())[0] == chosen


def test_auto_goes_on_in_real_time_if_the_kernel_cannot_be_built(monkeypatch, tmp_path):
    pretend(monkeypatch, "virtual relay", False)
    monkeypatch.setenv("LASTBYTE_KERNEL_SOURCE", str(tmp_path / "missing.tar.xz"))
    notes = []
    assert engines.choose_and_build("auto", 1e6, notes.append)[0] == "relay"
    assert "missing.tar.xz" in notes[-1]


def test_with_no_engine_each_gives_its_reason(monkeypatch):
    pretend(monkeypatch, "", False)
    with pytest.raises(EngineError, match=r"(?s)why netem.*why relay.*why virtual"):
        engines.choose("auto")
    with pytest.raises(EngineError, match="why relay"):
        engines.choose("relay")


@pytest.mark.parametrize(("tc", "words"), [("/bin/false", "refused a lane"), ("/bin/true", "no line like")])
def test_a_failing_tc_never_leaves_a_link_unshaped(relay_engine, tmp_path, tc, words):
    engine = RealTimeEngine("netem", replace(find_tools(), tc=tc))
    with pytest.raises(EngineError, match=words):
        engine.run(shell_job(f": >{tmp_path}/ran"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("s/gso_max_segs 65535/gso_max_segs 1/", "gso_max_segs 65535"),
        ("s/gso_max_segs 1 /gso_max_segs 2 /", "to-client.*gso_max_segs 1"),
        ("s/mtu 1500/mtu 1400/g", "mtu 1500"),
        ("s/initcwnd 10/initcwnd 100/", "initcwnd 10 "),
        ("s/cubic/reno/", "congctl cubic"),
    ],
)
def test_a_lane_that_differs_from_what_was_set_runs_nothing(relay_engine, tmp_path, edit, words):
    wayward = tmp_path / "ip"
    wayward.write_text(f"#!/bin/sh\nsed '{edit}' | {find_tools().ip} \"$@\"\n")
    wayward.chmod(0o755)
    engine = RealTimeEngine("relay", replace(find_tools(), ip=str(wayward)))
    with pytest.raises(EngineError, match=f"not as it was set up.*{words}"):
        engine.run(shell_job(f": >{tmp_path}/ran", link=link(loss_unit="gso")))
    assert not (tmp_path / "ran").exists()


def test_a_sysctl_that_the_kernel_alters_is_noticed(relay_engine, monkeypatch):
    monkeypatch.setitem(commands.TCP_SYSCTLS, "net.ipv4.tcp_notsent_lowat", "0100")
    with pytest.raises(EngineError, match="tcp_notsent_lowat is 64, not 0100"):
        relay_engine.run(shell_job("true"))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"rtt_ms": 0, "jitter_ms": 1}, "Set rtt above 0"),
        ({"rtt_ms": 20, "jitter_ms": 10}, r"mean of a 20 ms round trip by \+\d"),
        ({"rtt_ms": 20, "jitter_ms": 4000, "jitter_distribution": "pareto"}, "mean of a 20 ms round trip"),
        ({"rtt_ms": 20_000, "jitter_ms": 2000, "jitter_distribution": "uniform"}, "ends at about 1753 ms"),
        ({"mbps": 100_000, "queue_bytes": 3028}, "at least 665000 bytes"),
        ({"uplink_mbps": 0}, "at least 8 bit/s"),
        ({"loss_pct": 70, "loss_burst": 2}, "at most 66.7%"),
        ({"queue_bytes": 1000}, "at least 1514 bytes"),
        ({"queue_bytes": 30_000, "loss_unit": "gso"}, 'loss_unit to "packet"'),
        ({"queue_bytes": 10**8, "uplink_mbps": 1}, "at most 30000000 bytes"),
    ],
)
def test_a_link_that_cannot_be_honoured_is_refused(changes, words):
    with pytest.raises(EngineError, match=words):
        check_path(link(**changes))


@pytest.mark.parametrize("distribution", ["uniform", "normal", "pareto", "paretonormal"])
@given(rtt_ms=st.floats(1, 5000), share=st.floats(0.05, 1))
@settings(max_examples=15, deadline=None)
def test_an_accepted_jitter_has_its_deviation_and_keeps_the_mean(distribution, rtt_ms, share):
    try:
        shape = shapes(link(rtt_ms, jitter_ms=share * rtt_ms, jitter_distribution=distribution))["client"]
    except EngineError:
        assert share > 1 / 3
        return
    table = np.array(array("h", jitter_table(distribution)) or range(-8192, 8192)) / 8192
    delays_ms = np.maximum(shape.delay_us + shape.jitter_us * table, 0) / 1000
    assert np.sqrt(2 * delays_ms.var()) == pytest.approx(share * rtt_ms, rel=0.001, abs=0.001)
    assert 2 * delays_ms.mean() == pytest.approx(rtt_ms, rel=0.0201, abs=0.002)


def test_a_transfer_is_refused_only_if_it_could_outgrow_the_buffers():
    check_transfer(link(600, 1000), link(600, 1000), 1 << 30)
    check_transfer(link(600, 100_000), link(600, 100_000), 256 << 20)
    with pytest.raises(EngineError, match="a lane holds 256 MiB"):
        check_transfer(link(600, 10_000), link(600, 10_000), 1 << 30)


@given(loss_pct=st.floats(0.001, 50), burst=st.floats(1, 1000))
def test_gilberts_chances_give_the_mean_loss_and_burst(loss_pct, burst):
    for shape in shapes(link(loss_pct=loss_pct, loss_burst=burst)).values():
        assert 100 * shape.burst_start / (shape.burst_start + shape.burst_end) == pytest.approx(loss_pct)
        assert 1 / shape.burst_end == pytest.approx(burst)
