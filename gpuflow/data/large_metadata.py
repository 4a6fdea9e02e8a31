"""Version 2 of the Parquet files: metadata that is too large for Parquet readers is stored in a binary column.

The column `gpuflow_metadata` holds the moved entries' values, concatenated and cut into pieces, in its first rows; the
other rows are null. A piece starts with its 4-byte big-endian number, so the rows may be sorted. The metadata entry of
the same name lists the moved keys and their sizes. A table without rows gets one row of nulls to hold the column.
"""

import itertools
import json
from collections.abc import Iterable

import pyarrow as pa

from gpuflow.errors import InputError

COLUMN = "gpuflow_metadata"
_KEY = COLUMN.encode()
_VERSION = 2
# pyarrow reads up to 100 MB in one entry, and one entry repeats all the others in base64, a third larger.
_MAX_BYTES = 64_000_000
_PIECE_BYTES = 1 << 24
_NULL_CHUNK_ROWS = 1 << 20


def move_to_column(table: pa.Table) -> pa.Table:
    """`table` as it is written to Parquet: unchanged, unless its metadata is too large."""
    kept = table.schema.metadata or {}
    if sum(map(len, kept.values())) <= _MAX_BYTES:
        return table
    moved = {}
    if b"gpuflow" in kept:  # The stand-in makes a release that reads only version 1 say so.
        moved[b"gpuflow"], kept[b"gpuflow"] = kept[b"gpuflow"], _stand_in(kept[b"gpuflow"])
    while sum(len(value) for key, value in kept.items() if key not in moved) > _MAX_BYTES:
        largest = max(kept.keys() - moved.keys(), key=lambda key: (len(kept[key]), key))
        moved[largest] = kept.pop(largest)
    sizes = {key.decode("latin-1"): len(value) for key, value in moved.items()}
    kept[_KEY] = json.dumps({"version": _VERSION, "sizes": sizes, "empty": not len(table)})
    if not len(table):
        table = pa.table([pa.nulls(1, kind) for kind in table.schema.types], names=table.column_names)
    content, rows = memoryview(b"".join(moved.values())), max(len(table), 1)
    size = max(_PIECE_BYTES, -(-len(content) // rows))
    starts = enumerate(range(0, len(content), size))
    chunks = [pa.array([number.to_bytes(4) + content[at : at + size]], pa.large_binary()) for number, at in starts]
    nulls = pa.nulls(min(rows, _NULL_CHUNK_ROWS), pa.large_binary())
    chunks += [nulls[: rows - at] for at in range(len(chunks), rows, len(nulls))]
    return table.append_column(COLUMN, pa.chunked_array(chunks)).replace_schema_metadata(kept)


def _stand_in(entry: bytes) -> bytes:
    """The type comes first in gpuflow's entry, which is too large to parse just for that."""
    return entry[:200].partition(b",")[0] + b', "version": %d}' % _VERSION


def is_moved(schema: pa.Schema) -> bool:
    return _KEY in (schema.metadata or {})


def restore_table(table: pa.Table) -> pa.Table:
    """The inverse of `move_to_column`."""
    if not isinstance(table, pa.Table) or not is_moved(table.schema):
        return table
    schema, is_empty = restore_schema(table.schema, table[COLUMN].chunks if COLUMN in table.column_names else [])
    return table.drop_columns(COLUMN).slice(0, 0 if is_empty else None).replace_schema_metadata(schema.metadata)


def restore_schema(schema: pa.Schema, column: Iterable[pa.Array]) -> tuple[pa.Schema, bool]:
    """The schema that `move_to_column` was given, from the chunks of the column; and whether that table was empty."""
    metadata = schema.metadata
    try:
        layout = json.loads(metadata.pop(_KEY))
        if layout["version"] > _VERSION:
            raise InputError(f"the table has format {layout['version']}, but this gpuflow reads up to {_VERSION}")
        bounds, is_empty = [0, *itertools.accumulate(layout["sizes"].values())], layout["empty"]
        pieces = sorted(piece for chunk in column for piece in chunk.drop_null().to_pylist())
        content = b"".join(memoryview(piece)[4:] for piece in pieces)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"the table's gpuflow metadata is damaged: {error!r}") from None
    if len(content) != bounds[-1]:
        raise InputError(f"the table has lost or gained part of its column {COLUMN!r}; read the whole file")
    for key, (begin, end) in zip(layout["sizes"], itertools.pairwise(bounds), strict=True):
        metadata[key.encode("latin-1")] = content[begin:end]
    return pa.schema([field for field in schema if field.name != COLUMN], metadata), is_empty
