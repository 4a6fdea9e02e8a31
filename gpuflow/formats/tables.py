"""Whole tables as Parquet or CSV, for commands that only reorder rows. The cells of a CSV file stay text."""

import csv
import io
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from gpuflow.data.large_metadata import move_to_column
from gpuflow.errors import InputError
from gpuflow.formats.files import PathLike, reading, suffix_of, writing
from gpuflow.formats.graphs import parquet
from gpuflow.formats.graphs.binary import BinaryFile
from gpuflow.formats.text.blocks import Text, shown
from gpuflow.formats.text.delimited import Dialect, is_number, sample_rows, with_decimal_points, write_rows
from gpuflow.formats.text.fields import BadCell, Numbers

_PARQUET_SUFFIXES = (".parquet", ".pq")
SUFFIXES = (*_PARQUET_SUFFIXES, ".csv", ".tsv", ".txt")
_MISSING = ("", "na", "n/a", "#n/a", "null")


class TableFile(NamedTuple):
    table: pa.Table
    delimiter: str | None
    """None for Parquet."""

    def numbers(self, positions: Sequence[int], decimal: str) -> pa.Table:
        """Select columns, and parse those of a CSV file as numbers. Empty cells, NA and the like become null."""
        chosen = self.table.select(positions)
        if self.delimiter is None:
            return chosen
        names = chosen.column_names
        return pa.table([_parsed(*each, decimal) for each in zip(chosen.columns, names, strict=True)], names=names)


def _parsed(column: pa.ChunkedArray, name: str, decimal: str) -> pa.Array:
    cells = pc.utf8_trim_whitespace(column).combine_chunks()
    empty = pc.is_in(pc.ascii_lower(cells), pa.array(_MISSING, cells.type))
    try:
        values = Numbers("a number").parse(with_decimal_points(pc.if_else(empty, "0", cells), Dialect(decimal=decimal)))
    except BadCell as bad:
        found = shown(cells[bad.row].as_py())
        advice = "; --decimal , takes a decimal comma" * (decimal == "." and "," in found)
        raise InputError(f"row {bad.row + 1} has {found} in column {name!r}, not {bad.expected}{advice}") from None
    return pa.array(values, mask=empty.to_numpy(zero_copy_only=False))


def read(path: PathLike) -> TableFile:
    with reading(path) as file:
        head = file.read(5)
        try:
            if head == parquet.MAGIC + b"\x15":
                return TableFile(with_index_column(pq.read_table(BinaryFile.of(file, head).seekable())), None)
            return _read_csv(head + file.read())
        except pa.ArrowException as error:
            raise InputError(str(error)) from None


def with_index_column(table: pa.Table, first_row: int = 0) -> pa.Table:
    """pandas stores a named index of evenly spaced integers only in the metadata. A column moves with the rows."""
    entry = table.schema.pandas_metadata or {}
    match entry.get("index_columns"):
        case [{"name": str(name), "start": start, "step": step}] if name not in table.column_names:
            described = {"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "int64"}
            entry |= {"index_columns": [name], "columns": [*entry["columns"], described | {"metadata": None}]}
            table = table.append_column(name, [start + step * np.arange(first_row, first_row + len(table))])
            return table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(entry)})
    return table


def _read_csv(content: bytes) -> TableFile:
    dialect, rows = sample_rows(Text(io.BytesIO(content)), comments="")
    expected = "a header of column names parted by commas, semicolons or tabs"
    if not rows:
        raise InputError(f"expected {expected}, but the file is empty")
    line, names = rows[0]
    if dialect.delimiter is None or len(names) < 2 or all(map(is_number, names)):
        raise line.unexpected(expected)
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(skip_rows=line.number, column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    return TableFile(table, dialect.delimiter)


def is_parquet(path: PathLike) -> bool:
    return suffix_of(path) in _PARQUET_SUFFIXES


def write(source: TableFile, path: PathLike) -> None:
    """Write Parquet or CSV, as the suffix says."""
    table, suffix = source.table, suffix_of(path)
    with writing(path) as file:
        if is_parquet(path):
            pq.write_table(move_to_column(table), file)
            return
        if suffix not in SUFFIXES:
            raise InputError(f"the suffix is none of {', '.join(SUFFIXES)}")
        delimiter = "\t" if suffix == ".tsv" else source.delimiter or ","
        header = io.StringIO()
        csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(table.column_names)
        file.write(header.getvalue().encode())
        try:
            for batch in table.to_batches(1 << 16):
                cells = [column.cast(pa.large_string()) for column in batch.columns]
                quoted = any(pc.any(pc.match_substring_regex(each, f'[{delimiter}"\r\n]')).as_py() for each in cells)
                write_rows(file, batch.columns, delimiter, quoted=quoted)
        except pa.ArrowException as error:
            raise InputError(f"{error}; use .parquet") from None
