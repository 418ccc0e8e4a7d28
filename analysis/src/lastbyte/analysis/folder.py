"""The result folder: manifest.json, and the raw samples as Parquet files under samples/."""

import json
import os
import re
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from lastbyte.analysis.columns import CELL_COLUMNS, SAMPLE_COLUMNS
from lastbyte.analysis.errors import FolderError, writing_to
from lastbyte.analysis.former_paper import with_former_paper
from lastbyte.analysis.manifest import FORMAT_VERSION, Manifest
from lastbyte.analysis.migration import newer_columns, upgrade
from lastbyte.schema.spelling import path_text

_ARROW_TYPES = {"category": pa.string(), "boolean": pa.bool_()}
_SCHEMA = pa.schema(
    (name, _ARROW_TYPES.get(kind) or pa.type_for_alias(kind.lower())) for name, kind in SAMPLE_COLUMNS.items()
)
_TEXT_COLUMNS = [name for name, kind in SAMPLE_COLUMNS.items() if kind == "category"]
_BATCH_ROWS = 100_000  # bounds the memory that reading and merging take
_PARQUET_OPTIONS = {
    "compression": "zstd",
    "compression_level": 9,
    "use_dictionary": [name for name in SAMPLE_COLUMNS if name in CELL_COLUMNS or name in _TEXT_COLUMNS],
    "column_encoding": {"sample": "DELTA_BINARY_PACKED"},
    "max_rows_per_page": _BATCH_ROWS,  # what a round's arms share is then stored once
    "write_page_checksum": True,
}
_LIST_OF_COUNTS = re.compile(r"\[\n[\d\s,]+\]")  # a line for each would double a calibration's size
_REPLACES = b"lastbyte.replaces"


def write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    """A crash or a full disk leaves either the old state or the new one."""
    unfinished = path.with_name(f".{path.name}.unfinished")
    try:
        with writing_to(path), unfinished.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@dataclass(frozen=True)
class ResultFolder:
    path: Path

    @property
    def manifest_path(self) -> Path:
        return self.path / "manifest.json"

    def read_manifest(self) -> Manifest:
        try:
            stored: dict[str, Any] = json.loads(self.manifest_path.read_bytes())
            version = int(stored["format_version"])
        except (FileNotFoundError, NotADirectoryError):
            raise FolderError(
                f"{self.path} holds no manifest.json: name a folder that `lastbyte run` wrote"
            ) from None
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise FolderError(f"{self.manifest_path} is not a lastbyte manifest: {error}") from None
        if version > FORMAT_VERSION:
            raise FolderError(f"{self.path} has result format {version}: upgrade lastbyte to read it")
        try:
            upgrade(stored)
            if not (newer := newer_columns(stored)):
                text = json.dumps(stored, ensure_ascii=False).encode(errors="replace")
                return with_former_paper(Manifest.model_validate_json(text, strict=True))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise FolderError(
                f"{self.manifest_path} is damaged: {_fault(error)}. Restore it, or run the sweep anew"
            ) from None
        raise FolderError(f"{self.path} has the column {newer[0]}: upgrade lastbyte to read it")

    def write_manifest(self, manifest: Manifest) -> None:
        text = json.dumps(manifest.model_dump(), indent=1, default=path_text) + "\n"
        text = _LIST_OF_COUNTS.sub(lambda found: "".join(found[0].split()), text)
        write_whole(self.manifest_path, lambda file: file.write(text.encode()))

    def iter_samples(self, columns: Collection[str] = SAMPLE_COLUMNS) -> Iterator[pd.DataFrame]:
        """Every saved sample, in no particular order, in one frame or more."""
        types = {name: kind for name, kind in SAMPLE_COLUMNS.items() if name in columns}
        for batch in _batches(self._parts()) or [[]]:
            tables = [_read(part, list(types), as_categories=True) for part in batch]
            table = pa.concat_tables(tables or [_SCHEMA.empty_table().select(types)])
            yield table.to_pandas(split_blocks=True).astype(types)

    def append(self, columns: dict[str, list[Any]]) -> None:
        self._write_part(pa.table(columns, schema=_SCHEMA))

    def merge_parts(self) -> None:
        """Join the many small files of a run into few."""
        parts = self._parts()
        for leftover in set(self.path.glob("samples/*.parquet")) - parts.keys():
            leftover.unlink()
        for leftover in self.path.glob("samples/.*.unfinished"):
            leftover.unlink()
        for batch in _batches({part: rows for part, rows in parts.items() if rows < _BATCH_ROWS}):
            if len(batch) > 1:
                self._merge(batch)

    def _merge(self, parts: list[Path]) -> None:
        table = pa.concat_tables(_read(part, _SCHEMA.names) for part in parts)
        table = table.sort_by([(name, "ascending") for name in ("point", "arm", "sample")])
        # Naming the old files makes the swap atomic: readers skip any that a crash leaves behind.
        self._write_part(table.replace_schema_metadata({_REPLACES: " ".join(part.name for part in parts)}))
        for part in parts:
            part.unlink()

    def _write_part(self, table: pa.Table) -> None:
        (self.path / "samples").mkdir(exist_ok=True)
        target = self.path / "samples" / f"{uuid.uuid4().hex[:16]}.parquet"
        write_whole(target, lambda file: pq.write_table(table, file, **_PARQUET_OPTIONS))

    def _parts(self) -> dict[Path, int]:
        """The files that count, with their numbers of rows."""
        rows, replaced = {}, set()
        for part in sorted(self.path.glob("samples/[!.]*.parquet")):
            with _opened(part) as file:
                footer = file.metadata
            rows[part] = footer.num_rows
            replaced.update((footer.metadata or {}).get(_REPLACES, b"").decode().split())
        return {part: count for part, count in rows.items() if part.name not in replaced}


def _fault(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return (
            f"{error.args[0]} is missing"
            if isinstance(error, KeyError)
            else f"a value is misshapen ({error})"
        )
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"{where} is missing"
    return f"{where}: {first['msg']}" if where else str(first["ctx"]["error"])


def _batches(parts: dict[Path, int]) -> list[list[Path]]:
    batches: list[list[Path]] = []
    room = 0
    for part, rows in parts.items():
        if room <= 0:
            batches.append([])
            room = _BATCH_ROWS
        batches[-1].append(part)
        room -= rows
    return batches


@contextmanager
def _opened(part: Path, **options: object) -> Iterator[pq.ParquetFile]:
    try:
        # Arrow takes a path only as UTF-8 text, which not every path is.
        with (
            pa.OSFile(os.fsencode(part)) as source,
            pq.ParquetFile(source, page_checksum_verification=True, **options) as file,
        ):
            yield file
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):  # the system's complaint, not Parquet's
            raise
        reason = str(error).strip().splitlines()[0]
        raise FolderError(f"{part} is damaged ({reason}): delete it and run the sweep again") from None


def _read(part: Path, columns: list[str], *, as_categories: bool = False) -> pa.Table:
    categories = [name for name in columns if as_categories and name in _TEXT_COLUMNS]
    with _opened(part) as file:
        if lacking := [name for name in columns if name not in file.schema_arrow.names]:
            raise FolderError(f"{part} lacks the column {lacking[0]}: remove it if it came from another run")
    with _opened(part, read_dictionary=categories) as file:
        return file.read(columns)
