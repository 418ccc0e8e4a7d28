"""lastbyte as a Python caller sees it."""

import re

import pytest
from running import lastbyte

from lastbyte import api
from lastbyte.analysis.folder import ResultFolder

SWEEP = {
    "arms": {"today": {"signature": "Ed25519"}, "wide": {"signature": "Ed25519", "initcwnd": 40}},
    "grid": {"rtt": "40 ms", "bandwidth": "1 Gbit/s", "transfer": "30 KiB"},
}


def test_a_sweep_runs_and_reads_back(tmp_path):
    folder = api.run_sweep(SWEEP | {"samples": 500}, tmp_path, samples=7, quiet=True)
    samples, summary = api.load_samples(folder), api.load_summary(folder)
    assert samples["sample"].tolist() == [*range(7)] * 2
    assert (samples.groupby("sample")["seed"].nunique() == 1).all()
    assert summary["initcwnd"].tolist() == [10, 40]
    assert (summary["ttlb_p50_ms"] / 40).round().tolist() == [4, 3]
    calibration = ResultFolder(folder).read_manifest().calibration
    assert calibration.get("today") == calibration.get("wide")
    assert "initcwnd = 40" in api.write_report(folder).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"engine": "quick"}, "`engine`: unknown engine"),
        ({"samples": 0}, "samples: 0 is past the limit"),
        ({"lanes": 0}, "`lanes` is 0"),
        ({"lanes": 2, "cluster": "tcp://127.0.0.1:1"}, "`lanes` is for this machine"),
        ({"out": __file__}, "another `out`"),
        ({"out": "/proc/nowhere/out"}, "/proc/nowhere"),
        (
            {"sweep": SWEEP | {"grid": SWEEP["grid"] | {"client_slowdown": 0}}, "engine": "relay"},
            'use `engine="virtual"`',
        ),
        ({"sweep": 7}, "sweep"),
    ],
    ids=str,
)
def test_errors_share_a_base_and_name_arguments(tmp_path, arguments, message):
    with pytest.raises(api.Error, match=message) as refusal:
        api.run_sweep(**{"sweep": SWEEP, "out": tmp_path / "out"} | arguments)
    assert not re.search(r"--\w", str(refusal.value))


@pytest.mark.parametrize("read", [api.load_samples, api.load_summary, api.write_report])
def test_reading_raises_only_our_errors(tmp_path, read):
    (tmp_path / "manifest.json").mkdir()
    for path in (tmp_path, tmp_path / "missing"):
        with pytest.raises(api.Error):
            read(path)


def test_the_command_line_names_flags():
    assert "give another --out" in lastbyte("run", "paper", "--out", __file__, status=2).stderr


def test_the_first_version_s_imports_are_the_same_things():
    from lastbyte.analysis.errors import FolderError
    from lastbyte.analysis.report import write_report
    from lastbyte.analysis.results import load_samples, load_summary
    from lastbyte.experiments.running.runner import run_sweep

    for thing in (FolderError, write_report, load_samples, load_summary, run_sweep):
        assert getattr(api, thing.__name__) is thing
