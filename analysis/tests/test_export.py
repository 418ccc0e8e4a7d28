import csv
import io
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_results import fixed_times, grid, write_result

from lastbyte.analysis.columns import SAMPLE_COLUMNS
from lastbyte.analysis.export import export_samples, export_summary
from lastbyte.analysis.results import load_samples

LASTBYTE = Path(sys.executable).with_name("lastbyte")


def rows_of(export, path):
    output = io.BytesIO()
    export(path, output)
    return list(csv.DictReader(io.StringIO(output.getvalue().decode(), newline="")))


def test_the_command_gives_every_sample_once_and_unchanged(tmp_path):
    write_result(tmp_path, grid(loss_pct=[0.0, 0.1, 3.0]), samples=2500)
    done = subprocess.run([LASTBYTE, "export", tmp_path], capture_output=True, check=True)
    exported, samples = (
        pd.read_csv(io.BytesIO(done.stdout)),
        load_samples(tmp_path),
    )
    assert list(exported) == list(samples)
    for column in ("arm", "loss_pct", "sample", "ttlb_ms", "requested_group", "chain_bytes"):
        assert exported[column].tolist() == samples[column].tolist()


def test_values_are_written_plainly(tmp_path):
    settings = {"classical": {"resumption": True}, "hybrid": {"resumption": False}}
    write_result(tmp_path, times=fixed_times(lambda cell: [70.125, math.inf]), settings=settings)
    ok, failed, hybrid, *_ = rows_of(export_samples, tmp_path)
    assert (ok["status"], ok["ttlb_ms"], ok["rtt_ms"], ok["queue_bytes"]) == ("ok", "70.125", "35", "")
    assert (ok["hello_retry"], ok["resumption"], hybrid["resumption"]) == ("false", "true", "false")
    assert (failed["status"], failed["ttlb_ms"]) == ("timeout", "")


def test_the_summary_tells_unsupported_from_failed_and_keeps_signs(tmp_path):
    ttlb_ms = {"classical": 100, "hybrid": 80, "large": math.inf}
    write_result(tmp_path, samples=10, times=fixed_times(lambda cell: ttlb_ms[cell["arm"]]))
    _, hybrid, large = rows_of(export_summary, tmp_path)
    assert (hybrid["ttlb_p50_increase_pct"], hybrid["ttlb_p90_ms"]) == ("-20", "")
    assert (large["ttlb_p50_ms"], large["failures"]) == ("inf", "10")


def test_no_samples_still_give_the_header(tmp_path):
    output = io.BytesIO()
    export_samples(write_result(tmp_path, times=fixed_times(lambda cell: [])), output)
    (header,) = output.getvalue().decode().splitlines()
    assert set(header.split(",")) >= set(SAMPLE_COLUMNS)


@pytest.mark.parametrize("export", [export_samples, export_summary])
def test_a_spreadsheet_finds_no_formula(tmp_path, export):
    names = ["=1+1", "+1", "-1+1", "@SUM(1)", "\t=1", " =1"]
    chains = {name: {"signature": name, "chain_bytes": 2500, "fingerprint": None} for name in names}
    rows = rows_of(export, write_result(tmp_path, arms=dict.fromkeys(names, 2500), samples=1, chains=chains))
    assert (
        [row["arm"] for row in rows] == [row["signature"] for row in rows] == [f"'{name}" for name in names]
    )


@settings(max_examples=15)
@given(st.text('a,;"\n\r é<', max_size=6))
def test_names_survive_the_round_trip(tail):
    with tempfile.TemporaryDirectory() as folder:
        write_result(Path(folder), arms={f"x{tail}": 2500}, samples=1)
        assert [row["arm"] for row in rows_of(export_samples, Path(folder))] == [f"x{tail}"]


def test_a_closed_pipe_ends_the_command_quietly(tmp_path):
    write_result(tmp_path, samples=2000)
    with subprocess.Popen(
        [LASTBYTE, "export", tmp_path], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as export:
        assert export.stdout.readline().startswith(b"arm,rtt_ms,")
        export.stdout.close()
        assert export.stderr.read() == b""


@pytest.mark.parametrize("command", ["export", "report"])
def test_a_wrong_folder_is_wrong_input(tmp_path, command):
    done = subprocess.run([LASTBYTE, command, tmp_path], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert (
        done.stderr
        == f"lastbyte: {tmp_path} holds no manifest.json: name a folder that `lastbyte run` wrote\n"
    )
    assert not list(tmp_path.iterdir())
