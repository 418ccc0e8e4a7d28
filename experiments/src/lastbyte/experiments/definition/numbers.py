"""Columns of quantities, with either decimal mark, marks between thousands, and units or none."""

import string
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lastbyte.schema.errors import InputError, located
from lastbyte.schema.setting import Setting

_NOTHING = pa.array(["", "-", "na", "n/a", "#n/a", "nan", "null", "none"])
_BETWEEN_THOUSANDS = "' \u2019\u00a0\u202f"
_DIGITS = string.digits + ".,+" + _BETWEEN_THOUSANDS
_UNIT_LETTERS = string.ascii_letters + "%/\u00b5\u03bc \u00a0\u202f"
_OTHER_MARK = {".": ",", ",": "."}

Lines = NDArray[np.int64]


@dataclass(frozen=True)
class _Column:
    """Its distinct texts, as logs repeat many."""

    setting: Setting
    codes: NDArray[np.int32]  # of each row
    texts: pa.Array
    amounts: pa.Array  # null: empty
    units: pa.Array
    lines: Lines

    def refuse(self, wrong: pa.Array | NDArray[np.bool_], problem: str) -> None:
        if (wrong := np.asarray(pc.fill_null(pa.array(wrong), False))).any():
            row = int(wrong[self.codes].argmax())
            text = self.texts[self.codes[row]].as_py()[:60]
            raise InputError(f"line {self.lines[row]:,}: {self.setting.key}: {text!r} {problem}")

    def has(self, pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(self.amounts, pattern)).as_py())


def read_numbers(
    cells: Mapping[Setting, tuple[pa.ChunkedArray, str]], lines: Lines, delimiter: str
) -> dict[str, NDArray[np.float64]]:
    """`cells` has each column's texts, and the unit of those that state none. An empty cell gives NaN."""
    columns = [_split(setting, texts, unit, lines) for setting, (texts, unit) in cells.items()]
    mark = _decimal_mark(columns, delimiter)
    return {column.setting.column: _numbers(column, mark)[column.codes] for column in columns}


def _split(setting: Setting, cells: pa.ChunkedArray, unit: str, lines: Lines) -> _Column:
    encoded = cells.combine_chunks().dictionary_encode()
    texts, codes = encoded.dictionary, encoded.indices.to_numpy()
    amounts = pc.utf8_rtrim(pc.utf8_ltrim(texts, "+"), _UNIT_LETTERS)
    readable = pc.match_substring_regex(amounts, rf"^[\d.,][\d.,{_BETWEEN_THOUSANDS}]*(?:[eE][+-]?\d+)?$")
    amounts = pc.if_else(readable, amounts, None)
    for mark in _BETWEEN_THOUSANDS:
        if pc.any(pc.match_substring(amounts, mark)).as_py():
            amounts = pc.replace_substring_regex(amounts, rf"{mark}(\d{{3}})", r"\1")
    units = pc.utf8_ltrim(texts, _DIGITS + "eE-")  # no unit starts with an e
    column = _Column(setting, codes, texts, amounts, pc.if_else(pc.equal(units, ""), unit, units), lines)
    if amounts.null_count:
        unreadable = pc.invert(pc.or_(readable, pc.is_in(pc.utf8_lower(texts), _NOTHING)))
        column.refuse(unreadable, f"is not a quantity: write one from {setting.kind.range}")
    return column


def _grouped(mark: str) -> str:
    """A whole number with this mark between its thousands."""
    return rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+"


def _decimal_mark(columns: list[_Column], delimiter: str) -> str:
    """One for the whole file. Only a value such as 1,200 or 1.200 can be read with either."""
    for mark, other in _OTHER_MARK.items():
        decimal = rf"(?:^|^0|\d{{4}}|[{other}]\d+)[{mark}]\d*$|[{mark}](?:\d{{0,2}}|\d{{4,}}|\d*[eE].*)$"
        if any(column.has(f"{decimal}|[{other}]\\d{{3}}[{other}]") for column in columns):
            return mark
    for column in columns:
        if (
            column.setting.kind.dtype != "float64"
            and pc.all(pc.is_in(column.units, pa.array(["", "B"]))).as_py()
        ):
            for mark, other in _OTHER_MARK.items():
                if column.has(rf"[{mark}]") and (mark == "," or delimiter == ";"):  # a count has no fraction
                    return other
    for column in columns:
        marks = ",." if delimiter == ";" else ","
        column.refuse(
            pc.match_substring_regex(column.amounts, f"[{marks}]"),
            "could be a decimal or have a mark between thousands: save the numbers without thousands marks, "
            "or with other than three decimals",
        )
    return "."


def _numbers(column: _Column, mark: str) -> NDArray[np.float64]:
    kind, other = column.setting.kind, _OTHER_MARK[mark]
    number = rf"^(?:(?:\d+|{_grouped(other)})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?$"
    misshapen = pc.invert(pc.match_substring_regex(column.amounts, number))
    column.refuse(misshapen, f"is not a number with the decimal mark {mark!r}, which the file's others have")
    plain = pc.replace_substring(pc.replace_substring(column.amounts, other, ""), mark, ".")
    amounts: NDArray[np.float64] = pc.cast(plain, pa.float64()).to_numpy(zero_copy_only=False)
    values = amounts.copy()
    for unit in column.units.unique().to_pylist():
        if (own := np.asarray(pc.equal(column.units, unit)) & (amounts > 0)).any():
            values[own] = _rounded(amounts[own] * _scale(column, unit, own))
    column.refuse((values < kind.least) | (values > kind.most), f"is past the limit: use {kind.range}")
    if kind.dtype != "float64" and not column.setting.column.endswith("_bytes"):
        column.refuse(values % 1 > 0, "is not a whole number")
    return values


def _scale(column: _Column, unit: str, own: NDArray[np.bool_]) -> float:
    assert column.setting.kind.unbounded
    row = int(own[column.codes].argmax())
    with located(f"line {column.lines[row]:,}: {column.setting.key}"):
        try:
            return float(column.setting.kind.unbounded(f"1 {unit}"))
        except InputError:
            if unit:
                raise
            text = column.texts[column.codes[row]].as_py()
            raise InputError(
                f"{text} has no unit: name the column {column.setting.column}, or add one"
            ) from None


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """So that 0.035 s is the very number that 35 ms is."""
    return np.asarray(values.round(9))
