"""Chromium loads the manual's page from nginx."""

import shutil
from pathlib import Path

import pytest
from prerequisites import system_program

from lastbyte.api import Error, load_samples, load_summary, run_sweep
from lastbyte.experiments.drivers.other.icons import icon_paths

EXAMPLE = Path(__file__).parents[2] / "docs/page-example"


@pytest.fixture(scope="module", autouse=True)
def _installed():
    system_program("nginx"), system_program("chromium")


@pytest.mark.alone
def test_post_quantum_certificates_cost_the_page_a_round_trip_for_each_origin_in_turn(tmp_path):
    result = run_sweep(EXAMPLE / "sweep.toml", tmp_path, samples=6, quiet=True)
    samples, summary = load_samples(result), load_summary(result).set_index("arm")
    assert set(samples["status"]) == {"ok"}, samples["output"].dropna().tolist()
    assert samples["handshakes"].min() >= 4
    # The page, then its style sheet, then the image: each has TCP's handshake, TLS's and a request.
    for arm, round_trips in ("classical", 9), ("post-quantum", 12):
        low, median, high = summary.loc[arm, ["ttlb_p50_low_ms", "ttlb_p50_ms", "ttlb_p50_high_ms"]]
        assert 100 * round_trips < low <= median <= high
        assert median < 100 * round_trips + 200
    assert summary.loc["post-quantum", "ttlb_p50_added_ms"] == pytest.approx(320, abs=60)


@pytest.mark.alone
def test_a_missing_file_fails_the_page(tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "a copy")
    (copy / "site/logo.svg").unlink()
    page = {"server": "nginx", "client": "chromium", "page": copy / "site/index.html"}
    sweep = {"arms": {"a": page}, "grid": {"rtt": "10 ms", "bandwidth": "100 Mbit/s", "transfer": 0}}
    (sample,) = load_samples(run_sweep(sweep, tmp_path / "out", samples=1, quiet=True)).itertuples()
    assert sample.status == "server_failed"
    assert "logo.svg" in sample.output


def test_icons_are_left_out_unless_the_page_shows_them(tmp_path):
    page = tmp_path / "index.html"
    page.write_text(
        '<LINK REL="Shortcut Icon" href="a%20b.png?v=2"><link rel=icon href="https://cdn.test/logo.svg">'
        '<link rel=icon href="data:,"><link rel=stylesheet href=a.css><img src="/logo.svg">'
        '<link rel=icon href="tile.png">'
    )
    (tmp_path / "a.css").write_text("body { background: url(tile.png) }")
    assert icon_paths(page) == ["/a b.png", "/favicon.ico"]


def test_chromium_is_refused_in_virtual_time(tmp_path):
    with pytest.raises(Error, match="only in real time"):
        run_sweep(EXAMPLE / "sweep.toml", tmp_path, engine="virtual", quiet=True)
