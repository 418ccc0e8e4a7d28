"""The user's own table of connections: a CSV file, as spreadsheets and log tools save it."""

import csv
import hashlib
import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from lastbyte.experiments.definition.numbers import read_numbers
from lastbyte.schema import kinds
from lastbyte.schema.conditions import BY_COLUMN, CONDITIONS
from lastbyte.schema.errors import InputError, located
from lastbyte.schema.names import folded
from lastbyte.schema.setting import Setting
from lastbyte.schema.spelling import path_text

MAX_FILE_BYTES = 2**30
_HEAD_BYTES = 2**16
# A comment, which a spreadsheet's error such as #N/A or #DIV/0! is not; or spaces alone.
_NO_ROW = rb"\n(?:#(?!N/A|[A-Z/0]+[!?]|#+[,;\t|])[^\r\n]*|[ \t]+(?=\r?\n))"
_DELIMITERS = ",;\t|"
_WEIGHT = Setting(key="weight", column="weight", kind=kinds.FACTOR.within("0", "1e30"), help="", default=None)
# A queue in packets or round trips depends on the row's other values, so a file has it in bytes.
_QUEUE = replace(CONDITIONS["queue"], kind=kinds.BYTES.within("1 B", "1 GiB"))
_FIELDS = [*(CONDITIONS | {"queue": _QUEUE}).values(), _WEIGHT]
_BY_NAME = {folded(each.column): each for each in _FIELDS}
_COLUMN_UNITS = {"ms": "ms", "mbps": "Mbit/s", "pct": "%", "bytes": "B"}

Values = NDArray[np.float64]  # NaN: empty


@dataclass(frozen=True, eq=False)
class ConnectionTable:
    name: str
    columns: Mapping[str, Values]
    words: Mapping[str, list[Any]]  # what the numbers stand for, in columns that hold no quantity
    lines: NDArray[np.int64]  # of each row, in the file
    weights: Values  # added up
    ignored: list[str]  # its other columns

    def draw(self, uniform: float) -> dict[str, Any]:
        return self._row(int(self.weights.searchsorted(uniform * self.weights[-1], "right")))

    def extremes(self) -> dict[str, dict[str, Any]]:
        """The rows with the least and greatest of each value and of each ratio of two, and with each word."""
        varying = [values for values in self.columns.values() if (values != values[0]).any()]
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = itertools.chain(
                varying, (one / other for one, other in itertools.combinations(varying, 2))
            )
            known = (values for values in ratios if not np.isnan(values).all())
            rows = {0, *(int(pick(values)) for values in known for pick in (np.nanargmin, np.nanargmax))}
        kinds_of_row = sum(
            (np.nan_to_num(values, nan=7) if column in self.words else np.isnan(values)) * 8.0**place
            for place, (column, values) in enumerate(self.columns.items())
        )
        rows |= set(np.unique(kinds_of_row, return_index=True)[1].tolist())
        return {f"{self.name}, line {self.lines[row]:,}": self._row(row) for row in sorted(rows)}

    def empty_lines(self, column: str) -> list[int]:
        return list(self.lines[np.isnan(self.columns[column])].tolist())

    @property
    def digest(self) -> str:
        """Of what it holds, however it was saved."""
        digest = hashlib.sha256(self.weights.tobytes())
        for column, values in sorted(self.columns.items()):
            digest.update(f"{column} {self.words.get(column)}".encode() + values.tobytes())
        return digest.hexdigest()

    def __str__(self) -> str:
        ignored = f" Not used: {', '.join(map(repr, self.ignored[:12]))}." if self.ignored else ""
        return (
            f"Read {len(self.lines):,} connections from {self.name}, with {', '.join(self.columns)}.{ignored}"
        )

    def _row(self, row: int) -> dict[str, Any]:
        return {column: self._value(column, float(values[row])) for column, values in self.columns.items()}

    def _value(self, column: str, number: float) -> Any:
        if np.isnan(number):
            return None
        if column in self.words:
            return self.words[column][int(number)]
        return number if BY_COLUMN[column].kind.dtype == "float64" else round(number)


@dataclass(frozen=True)
class _Heading:
    setting: Setting
    unit: str  # of bare numbers


def read_connections(path: Path, left_out: Collection[str] = ()) -> ConnectionTable:
    name = path_text(path.name)
    with located(name):
        content = _read(path)
        offset, line, delimiter, titles = _find_header(content)
        headings = _headings(titles)
        texts = _read_cells(content, offset, line, delimiter, len(titles), list(headings))
        lines = np.arange(len(texts)) + line + 1
        # Blank rows are passed over, and so is the header where files were joined.
        empty = [pc.is_in(texts[str(place)], pa.array(["", titles[place].strip()])) for place in headings]
        kept = ~np.logical_and.reduce([each.to_numpy() for each in empty])
        texts, lines = texts.filter(kept), lines[kept]
        cells = {
            heading: texts[str(place)]
            for place, heading in headings.items()
            if heading.setting.column not in left_out
        }
        columns, words = _values(cells, lines, delimiter)
        weights = columns.pop("weight", np.ones(len(lines)))
        if np.isnan(weights).any():
            raise InputError(f"line {lines[np.isnan(weights)][0]:,}: weight is empty: give every row one")
        if not (counts := weights > 0).any():
            raise InputError(
                "it has no connection: give a row for each under the header, with weights above 0"
            )
    ignored = [title for place, title in enumerate(titles) if place not in headings and title.strip()]
    columns = {column: values[counts] for column, values in columns.items()}
    return ConnectionTable(name, columns, words, lines[counts], weights[counts].cumsum(), ignored)


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            with path.open("rb") as file:
                if len(content := file.read(MAX_FILE_BYTES + 1)) <= MAX_FILE_BYTES:
                    return content
    except OSError as error:
        raise InputError(f"cannot read {path_text(path)}: {error.strerror}") from None
    raise InputError("it is past the limit of 1 GiB: give a random sample of its rows")


def _find_header(content: bytes) -> tuple[int, int, str, list[str]]:
    """Where the rows start, and the header's line, delimiter and titles. Notes may stand above it."""
    found, most, offset = None, 0, 0
    for number, raw in enumerate(content[:_HEAD_BYTES].splitlines(keepends=True)[:100], start=1):
        offset += len(raw)
        text = raw.decode("utf-8-sig", errors="replace").replace("\0", "\ufffd").lstrip("# ").rstrip("\r\n")
        for delimiter in _DELIMITERS:
            titles = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            if (known := sum(_heading(title) is not None for title in titles)) > most:
                found, most = (offset, number, delimiter, titles), known
    if not found:
        raise InputError(
            "no line names a column such as rtt_ms, bandwidth_mbps or transfer_bytes: "
            "add a header, and save the file as CSV in UTF-8"
        )
    return found


def _heading(title: str) -> _Heading | None:
    """A column's name, or a key with its unit or without: rtt_ms, RTT (s), rtt."""
    plain = " ".join(re.sub(r"[()\[\]_]", " ", title).split())
    if setting := _BY_NAME.get(folded(plain)):
        return _Heading(setting, _COLUMN_UNITS.get(setting.column.rpartition("_")[2], ""))
    for setting in _FIELDS:
        if match := re.fullmatch(
            rf"{setting.key.replace('_', '[- ]?')}(?: ?(?:in )?([^\d\s]+))?", plain, re.IGNORECASE
        ):
            with suppress(InputError):
                if not match[1] or (setting.kind.unbounded and setting.kind.unbounded(f"1 {match[1]}")):
                    return _Heading(setting, match[1] or "")
    return None


def _headings(titles: list[str]) -> dict[int, _Heading]:
    found = {place: heading for place, title in enumerate(titles) if (heading := _heading(title))}
    for (first, one), (second, other) in itertools.combinations(found.items(), 2):
        if one.setting is other.setting:
            raise InputError(f"{titles[first]!r} and {titles[second]!r} are both {one.setting.key}: keep one")
    return found


def _read_cells(
    content: bytes, offset: int, line: int, delimiter: str, width: int, places: list[int]
) -> pa.Table:
    names = list(map(str, places))
    # Comments become empty lines, so that every row keeps its line's number.
    rows = re.sub(_NO_ROW, b"\n", content[offset - 1 :].rstrip())[1:] + b"\n"
    misshapen: list[arrow_csv.InvalidRow] = []

    def note(row: arrow_csv.InvalidRow) -> str:
        misshapen.append(row)
        return "error"

    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(rows),
            arrow_csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            arrow_csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not misshapen:
            raise InputError(f"cannot read it ({error}): save it as CSV in UTF-8") from None
        row = misshapen[0]
        raise InputError(
            f"line {line + row.number:,} has {row.actual_columns} values where the header has {width}: "
            f"mend or remove {row.text[:80]!r}"
        ) from None
    return pa.table({name: pc.utf8_trim_whitespace(table[name]) for name in names})


def _values(
    cells: Mapping[_Heading, pa.ChunkedArray], lines: NDArray[np.int64], delimiter: str
) -> tuple[dict[str, Values], dict[str, list[Any]]]:
    quantities = {
        each.setting: (texts, each.unit) for each, texts in cells.items() if each.setting.kind.unbounded
    }
    columns = read_numbers(quantities, lines, delimiter)
    words = {}
    for heading, texts in cells.items():
        if (setting := heading.setting) not in quantities:
            encoded = texts.combine_chunks().dictionary_encode()
            codes, meanings = encoded.indices.to_numpy(), list(_meanings(setting, encoded, lines))
            words[setting.column] = sorted(set(meanings) - {None})
            places = [np.nan if each is None else words[setting.column].index(each) for each in meanings]
            columns[setting.column] = np.array(places, float)[codes]
    return columns, words


def _meanings(setting: Setting, encoded: pa.DictionaryArray, lines: NDArray[np.int64]) -> Iterator[Any]:
    for code, text in enumerate(encoded.dictionary.to_pylist()):
        with located(f"line {lines[pc.index(encoded.indices, code).as_py()]:,}"):
            yield setting.parse(text) if text else None
