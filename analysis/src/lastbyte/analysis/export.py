"""Samples and summaries as CSV."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lastbyte.analysis.results import load_summary
from lastbyte.analysis.run import Run

_BATCH_ROWS = 20_000
_SUMMARY_DECIMALS = 6


def export_samples(path: Path, output: BinaryIO) -> None:
    run = Run.load(path)
    # A cell's values become text once, not once a sample.
    cells = _to_table(run.described_cells())
    cells = cells.cast(pa.schema((name, pa.string()) for name in cells.column_names))
    samples = _to_table(run.samples)
    batches = (samples.slice(start, _BATCH_ROWS) for start in range(0, max(len(samples), 1), _BATCH_ROWS))
    tables = (_side_by_side(cells.take(batch["cell"]), batch.drop_columns("cell")) for batch in batches)
    _write(tables, output, quoted=_needs_quotes(cells) or _needs_quotes(samples))


def export_summary(path: Path, output: BinaryIO, baseline: str | None = None) -> None:
    summary = load_summary(path, baseline)
    table = _to_table(summary.round(dict.fromkeys(summary.loc[:, "samples":], _SUMMARY_DECIMALS)))
    _write([table], output, quoted=_needs_quotes(table))


def _to_table(frame: pd.DataFrame) -> pa.Table:
    texts = {name: _as_text(frame[name]) for name in frame.select_dtypes("category")}
    return pa.table({name: texts[name] if name in texts else pa.array(frame[name]) for name in frame})


def _as_text(column: pd.Series) -> pa.Array:
    """A leading apostrophe stops a spreadsheet from running the text as a formula."""
    values = pa.array(map(str, column.cat.categories), pa.string())
    codes = column.cat.codes.to_numpy()
    values = pc.replace_substring_regex(values, r"^(\s*[=+\-@]|[\t\r])", r"'\1")
    return values.take(pa.array(codes, mask=codes < 0))


def _side_by_side(left: pa.Table, right: pa.Table) -> pa.Table:
    """A column that both have keeps its place on the left, and its values from the right."""
    return pa.table({name: table[name] for table in (left, right) for name in table.column_names})


def _needs_quotes(table: pa.Table) -> bool:
    """Semicolons and tabs count too, as spreadsheets in many locales split at them."""
    texts = (column.unique() for column in table.columns if pa.types.is_string(column.type))
    return any(pc.any(pc.match_substring_regex(values, r'[",;\t\r\n]')).as_py() for values in texts)


def _write(tables: Iterable[pa.Table], output: BinaryIO, *, quoted: bool) -> None:
    for number, table in enumerate(tables):
        options = csv.WriteOptions(
            include_header=number == 0, quoting_header="none", quoting_style="needed" if quoted else "none"
        )
        csv.write_csv(table, output, options)
