import io
import json

import numpy as np
import pandas as pd
import pytest
from synthetic_results import ARMS, change_samples, write_populations

from lastbyte.analysis.errors import FolderError
from lastbyte.analysis.export import export_samples, export_summary
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.intervals import TAIL, paired_increase_pct
from lastbyte.analysis.precision import stopping_tail
from lastbyte.analysis.results import load_samples, load_summary
from lastbyte.analysis.summary import estimate_columns


def exported(export, path):
    export(path, output := io.BytesIO())
    return pd.read_csv(io.BytesIO(output.getvalue()))


def test_each_sample_keeps_the_conditions_that_it_met(tmp_path):
    write_populations(tmp_path, settings={"large": {"initcwnd": 20}})
    columns = ["arm", "sample", "population", "rtt_ms", "transfer_bytes", "initcwnd", "ttlb_ms"]

    def rows(frame):
        return sorted(frame[columns].round(6).itertuples(index=False))

    saved = pd.concat(ResultFolder(tmp_path).iter_samples())
    assert rows(load_samples(tmp_path)) == rows(exported(export_samples, tmp_path)) == rows(saved)
    assert list(load_samples(tmp_path)) == list(exported(export_samples, tmp_path))


@pytest.mark.parametrize(("gated", "tail"), [(False, TAIL), (True, stopping_tail(400))])
def test_the_summary_pools_all_rounds_and_parts_them_by_population(tmp_path, gated, tail):
    write_populations(tmp_path, gated=gated)
    samples, summary = load_samples(tmp_path), load_summary(tmp_path).set_index(["population", "arm"])
    assert list(summary.index) == [(name, arm) for name in ("all", "mobile", "fixed") for arm in ARMS]
    for name, rows in [("all", samples), *samples.groupby("population")]:
        large, classical = (rows[rows["arm"] == arm] for arm in ("large", "classical"))
        row = summary.loc[name, "large"]
        assert (row["samples"], row["paired_rounds"]) == (len(large), len(large))
        assert row["ttfb_p50_ms"] == pytest.approx(large["ttfb_ms"].median())
        by_hand = paired_increase_pct(large["ttlb_ms"].to_numpy(), classical["ttlb_ms"].to_numpy(), 95, tail)
        assert tuple(row[estimate_columns("increase", percent=95)]) == pytest.approx(by_hand, nan_ok=True)


def test_a_summary_s_row_has_only_the_conditions_that_its_samples_share(tmp_path):
    summary = exported(export_summary, write_populations(tmp_path, settings={"large": {"initcwnd": 20}}))
    assert summary["initcwnd"].tolist() == [10, 10, 20] * 3
    assert summary[["rtt_ms", "transfer_bytes"]].isna().all(axis=None)


@pytest.mark.parametrize(("rounds", "counts"), [(0, [0, 0, 0]), (1, [1, 1, 0])])
def test_a_population_that_was_never_drawn_keeps_its_rows(tmp_path, rounds, counts):
    change_samples(write_populations(tmp_path), lambda rows: rows[rows["sample"] < rounds])
    summary = exported(export_summary, tmp_path)
    assert np.array_equal(summary["samples"], np.repeat(counts, 3))
    assert len(exported(export_samples, tmp_path)) == 3 * rounds


def test_a_point_with_no_conditions_needs_populations(tmp_path):
    manifest = json.loads((write_populations(tmp_path) / "manifest.json").read_text())
    manifest["sweep"]["populations"] = []
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(FolderError, match="populations go with one point"):
        load_summary(tmp_path)
