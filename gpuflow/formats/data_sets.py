"""A folder of Parquet files as a dask DataFrame, and back with its Arrow types and metadata."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.config
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from dask.base import compute
from dask.dataframe import from_map
from dask.delayed import delayed

from gpuflow.data.frames import UNNAMED_INDEX
from gpuflow.data.large_metadata import is_moved
from gpuflow.errors import InputError
from gpuflow.formats.files import PathLike, locate, writing
from gpuflow.formats.graphs.parquet import parts_of
from gpuflow.formats.tables import with_index_column

_PARTITION_BYTES = 256 << 20


def read(path: PathLike) -> tuple[Any, pa.Schema]:
    """The frame, and the schema of its files together. Folders such as `year=2020` give a column."""
    pa.table({}).to_pandas()  # The command line has kept pyarrow from noticing pandas, and this undoes that.
    system, inner = locate(path)
    root = inner.rstrip("/")
    try:
        files = parts_of(system, root)
        data = ds.dataset(files, filesystem=system, partitioning="hive", partition_base_dir=root)
        fragments = list(data.get_fragments())
        schema = _joined(
            [with_index_column(each.physical_schema.empty_table()).schema for each in fragments], data.schema
        )
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    pieces = [piece for fragment in fragments for piece in _pieces(fragment)]
    with dask.config.set({"dataframe.convert-string": False}):
        meta = _to_frame(schema.empty_table())
        return from_map(_read_piece, pieces, schema=schema, meta=meta, enforce_metadata=False), schema


def _joined(schemas: Sequence[pa.Schema], with_folders: pa.Schema) -> pa.Schema:
    if any(map(is_moved, schemas)):
        raise InputError("a file has large metadata in a column; sort it by itself")
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    fields = [*schema, *(field for field in with_folders if field.name not in schema.names)]
    fields = [field for field in fields if not UNNAMED_INDEX.fullmatch(field.name)]  # It only numbers the old rows.
    fields = [
        field.with_nullable(field.nullable or any(field.name not in s.names for s in schemas)) for field in fields
    ]
    metadata = {key: value for each in reversed(schemas) for key, value in (each.metadata or {}).items()}
    if b"pandas" in metadata:
        metadata[b"pandas"] = _for_pandas(json.loads(metadata[b"pandas"]), {field.name for field in fields})
    if b"geo" in metadata:
        metadata[b"geo"] = _joined_geo(
            [json.loads(s.metadata[b"geo"]) for s in schemas if b"geo" in (s.metadata or {})]
        )
    return pa.schema(fields, metadata)


def _for_pandas(entry: dict[str, Any], names: set[str]) -> str:
    """Without row numbers, and without the names of nested Arrow types, which pandas writes but cannot parse."""
    columns = [column for column in entry["columns"] if column.get("field_name", column["name"]) in names]
    columns = [each | {"numpy_type": "object"} if "<" in each["numpy_type"] else each for each in columns]
    index = [name for name in entry["index_columns"] if isinstance(name, str) and name in names]
    return json.dumps(entry | {"columns": columns, "index_columns": index})


def _joined_geo(entries: list[dict[str, Any]]) -> str:
    """GeoParquet's metadata for a file that may hold the rows of any of these."""
    joined = entries[0]
    for name, column in joined["columns"].items():
        parts = [entry["columns"].get(name, column) for entry in entries]
        for key in ("crs", "encoding", "edges"):
            if any(part.get(key, "") != column.get(key, "") for part in parts):
                raise InputError(f"the files differ in the {key} of their column {name!r}")
        if "geometry_types" in column:  # An empty list stands for any type.
            kinds = [part.get("geometry_types") for part in parts]
            column["geometry_types"] = (
                list(dict.fromkeys(kind for each in kinds for kind in each)) if all(kinds) else []
            )
        boxes = [part.get("bbox") or [] for part in parts]
        half = len(column.pop("bbox", None) or []) // 2
        # A box whose west lies east of its east crosses the antimeridian.
        if half and all(len(box) == 2 * half and box[0] <= box[half] for box in boxes):
            sides = list(zip(*boxes, strict=True))
            column["bbox"] = [*map(min, sides[:half]), *map(max, sides[half:])]
    return json.dumps(joined)


class _Piece(NamedTuple):
    fragment: Any
    first_row: int


def _pieces(fragment: Any) -> list[_Piece]:
    """The file, or for a large one runs of its row groups."""
    runs: list[tuple[int, list[int]]] = [(0, [])]
    size = rows = 0
    for group in fragment.row_groups:
        if size > _PARTITION_BYTES:
            runs.append((rows, []))
            size = 0
        runs[-1][1].append(group.id)
        size, rows = size + group.total_byte_size, rows + group.num_rows
    return [_Piece(fragment.subset(row_group_ids=groups), first_row) for first_row, groups in runs]


def _read_piece(piece: _Piece, schema: pa.Schema, columns: list[str] | None = None) -> Any:
    """dask passes the `columns` that it needs."""
    table, own = piece.fragment.to_table(schema=schema, columns=columns), piece.fragment.physical_schema
    blank = pa.table([pa.nulls(len(table))], [""], metadata=own.metadata)
    for name in (index := with_index_column(blank, piece.first_row)).column_names[1:]:
        if name in table.column_names and name not in own.names:
            table = table.set_column(table.column_names.index(name), name, index[name].cast(table[name].type))
    return _to_frame(table)


def _to_frame(table: pa.Table) -> Any:
    """Arrow-backed columns lose nothing. Dictionaries are decoded, since those of two files differ."""
    columns = [each.cast(each.type.value_type) if pa.types.is_dictionary(each.type) else each for each in table.columns]
    arrays = map(pd.arrays.ArrowExtensionArray, columns)
    return pd.DataFrame(dict(zip(table.column_names, arrays, strict=True)), index=pd.RangeIndex(len(table)), copy=False)


def write(frame: Any, schema: pa.Schema, path: PathLike) -> int:
    """Write a file for each partition into a new folder, or else nothing. Returns the number of rows.

    The numbers in the names are padded, since most readers take files in alphabetical order.
    """
    parts = frame.to_delayed()
    names = [f"{path}/part.{number:0{len(str(len(parts) - 1))}}.parquet" for number in range(len(parts))]
    try:
        return int(sum(compute(*(delayed(_write_part)(*each, schema) for each in zip(parts, names, strict=True)))))
    except BaseException:
        system, inner = locate(path)
        for name in system.find(inner):
            system.rm_file(name)
        if system.exists(inner):
            system.rmdir(inner)
        raise


def _write_part(part: Any, path: str, schema: pa.Schema) -> int:
    table = pa.Table.from_pandas(part, preserve_index=False)
    columns = [_as_type(table[field.name], field.type) for field in schema]
    with writing(path) as file:
        pq.write_table(pa.table(columns, schema=schema), file)
    return len(table)


def _as_type(column: pa.ChunkedArray, kind: pa.DataType) -> Any:
    if not pa.types.is_dictionary(kind):
        return column.cast(kind)
    return column.cast(kind.value_type).dictionary_encode().cast(kind)
