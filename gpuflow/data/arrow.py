"""The Arrow form of gpuflow's types: columns that users can read, and metadata that makes the round trip lossless."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.errors import InputError, warn_of_input
from gpuflow.kernels.runtime.arrays import Array, to_host

_METADATA_KEY = b"gpuflow"
# pandas drops a table's metadata, all but the `attributes` of its own entry, which become `DataFrame.attrs`.
_PANDAS_KEY = b"pandas"
_MAX_PANDAS_BYTES = 4 << 20


def to_column(array: Array) -> pa.Array:
    """An array as an Arrow column. A matrix becomes fixed-size lists, and complex numbers `real` and `imag`."""
    if isinstance(array, pa.Array):
        return array
    array = to_host(array)
    if array.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(to_column(array.reshape(-1)), array.shape[1])
    if array.dtype.kind == "c":
        return pa.StructArray.from_arrays([pa.array(array.real), pa.array(array.imag)], ["real", "imag"])
    return pa.array(array)


def from_column(column: pa.Array | pa.ChunkedArray, name: str) -> Array:
    """The inverse of `to_column`, on the host."""
    if column.null_count:
        raise InputError(f"column {name!r} has no value in row {column.is_null().index(True).as_py()}")
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_fixed_size_list(column.type):
        return from_column(column.flatten(), name).reshape(len(column), column.type.list_size)
    if pa.types.is_struct(column.type) and {field.name for field in column.type} == {"real", "imag"}:
        real, imag = (from_column(column.field(part), name) for part in ("real", "imag"))
        return np.stack([real, imag], axis=1).view(np.result_type(real, np.complex64)).reshape(-1)
    return column.to_numpy(zero_copy_only=False)


def table_with_metadata(columns: Mapping[str, Array], kind: str, version: int, **metadata: Any) -> pa.Table:
    """A table whose metadata says which type it holds, in which format version, and the JSON `metadata`."""
    text = json.dumps({"type": kind, "version": version, **metadata})
    copy = text if len(text) <= _MAX_PANDAS_BYTES else json.dumps({"type": kind, "version": version, "lost": True})
    for_pandas = f'{{"index_columns": [], "columns": [], "attributes": {{"gpuflow": {json.dumps(copy)}}}}}'
    arrays = [to_column(array) for array in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns), metadata={_METADATA_KEY: text, _PANDAS_KEY: for_pandas})


def has_own_metadata(schema: pa.Schema) -> bool:
    """False for a table that has come through pandas, whose copy of the metadata outlives any edit."""
    return _METADATA_KEY in (schema.metadata or {})


def _copy_from_pandas(schema: pa.Schema, kind: str) -> str | None:
    try:
        text: str = schema.pandas_metadata["attributes"]["gpuflow"]
        metadata = json.loads(text)
        if metadata["type"] != kind:  # The frame was made into something else.
            return None
    except (TypeError, KeyError, ValueError):
        return None
    if metadata.get("lost"):
        warn_of_lost_metadata(f"its {kind} is built from the rows alone")
    return None if metadata.get("lost") else text


def warn_of_lost_metadata(consequence: str) -> None:
    advice = "table.replace_schema_metadata(original.schema.metadata) puts it back"
    warn_of_input(f"the table has none of the metadata of to_arrow, so {consequence}; {advice}")


def looks_stripped(table: pa.Table, *names: str) -> bool:
    """Whether a table without metadata begins with the int32 columns `names`, as those of `to_arrow` do."""
    fields, metadata = [(field.name, field.type) for field in table.schema], table.schema.metadata or {}
    is_bare = _METADATA_KEY not in metadata and b'"gpuflow"' not in metadata.get(_PANDAS_KEY, b"")
    return is_bare and fields[: len(names)] == [(name, pa.int32()) for name in names]


def read_metadata(table: pa.Table, kind: str, version: int) -> dict[str, Any]:
    """What `table_with_metadata` stored, for a `kind` up to format `version`. Empty if there is none."""
    if not isinstance(table, pa.Table):
        advice = "; collect or compute it first" * (hasattr(table, "collect") or hasattr(table, "compute"))
        raise InputError(f"{kind}.from_arrow needs a pyarrow Table or a DataFrame, not {type(table).__name__}{advice}")
    text = (table.schema.metadata or {}).get(_METADATA_KEY) or _copy_from_pandas(table.schema, kind)
    if text is None:
        return {}
    try:
        metadata: dict[str, Any] = json.loads(text)
        found, too_new = metadata["type"], metadata["version"] > version
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the table's gpuflow metadata is damaged: {error!r}") from None
    if found != kind:
        raise InputError(f"the table holds a {found}, not a {kind}")
    if too_new:
        raise InputError(f"the table has {kind} format {metadata['version']}, but this gpuflow reads up to {version}")
    return metadata


def required_metadata(table: pa.Table, kind: str, version: int) -> dict[str, Any]:
    """`read_metadata`, for a type whose figures hold only for all the `rows` that were written."""
    if not (metadata := read_metadata(table, kind, version)):
        raise InputError(f"the table has lost the metadata that {kind}.to_arrow gave it")
    if len(table) != metadata["rows"]:
        raise InputError(f"the table has {len(table):,} rows, but was written with {metadata['rows']:,}")
    return metadata


def required_column(table: pa.Table, name: str) -> pa.ChunkedArray:
    if name not in table.column_names:
        raise InputError(f"the table has no column {name!r}; its columns are {table.column_names}")
    return table.column(name)


def pack_column(array: Array) -> str:
    """Encode an array as text for the metadata, which holds the arrays whose length is not the table's."""
    table = pa.table({"values": to_column(array)})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return base64.b64encode(sink.getvalue()).decode()


def unpack_column(text: str) -> pa.Array:
    return pa.ipc.open_stream(base64.b64decode(text)).read_all().column(0).combine_chunks()
