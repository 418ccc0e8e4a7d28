"""Folders that earlier versions wrote open whole."""

import io
import json
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from synthetic_results import write_result

from lastbyte.analysis.errors import FolderError
from lastbyte.analysis.export import export_samples, export_summary
from lastbyte.analysis.results import load_samples

FORMAT_1 = Path(__file__).with_name("format-1")


def as_text(csv):
    return pd.read_csv(csv, dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    ("export", "suffix"), [(export_samples, ".samples.csv"), (export_summary, ".summary.csv")]
)
def test_format_1_exports_what_its_own_version_did(export, suffix):
    export(FORMAT_1, output := io.BytesIO())
    then, now = as_text(FORMAT_1.with_suffix(suffix)), as_text(io.BytesIO(output.getvalue()))
    pd.testing.assert_frame_equal(now[then.columns], then)


def test_new_columns_of_format_1_hold_what_was_true_then():
    samples = load_samples(FORMAT_1)
    assert set(zip(samples["client_hello"], samples["transport"], strict=True)) == {("lean", "tcp")}
    assert samples[["seed", "population"]].isna().all(axis=None)


def rewrite_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_folder_from_before_a_column_existed_opens(tmp_path):
    expected = load_samples(write_result(tmp_path))
    later = ["mtu", "client_initcwnd", "tickets", "retransmits"]

    def forget(manifest):
        manifest["columns"] = [name for name in manifest["columns"] if name not in later]
        sweep = manifest["sweep"]
        for record in [*sweep["arms"].values(), *(point["conditions"] for point in sweep["points"])]:
            for name in later:
                record.pop(name, None)

    rewrite_manifest(tmp_path, forget)
    for part in tmp_path.glob("samples/*"):
        table = pq.read_table(part)
        pq.write_table(table.drop_columns([name for name in later if name in table.column_names]), part)
    expected["retransmits"] = pd.array([None] * len(expected), "Int32")
    pd.testing.assert_frame_equal(load_samples(tmp_path), expected)


def test_a_column_of_a_later_version_is_not_ignored(tmp_path):
    rewrite_manifest(write_result(tmp_path), lambda manifest: manifest["columns"].append("reordering_pct"))
    with pytest.raises(FolderError, match="reordering_pct: upgrade lastbyte"):
        load_samples(tmp_path)
