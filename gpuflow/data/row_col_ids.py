"""Tables whose columns `row` and `col` name the rows and columns of a graph."""

from typing import Any

import pyarrow as pa

from gpuflow.data.arrow import pack_column, required_column, to_column, unpack_column
from gpuflow.data.checks import index_vector
from gpuflow.data.ids import MAX_VERTICES, Ids, as_one_array, positions_of, take_ids
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array

_IDS = ("row_ids", "col_ids")


def id_column_with_nulls(ids: Ids, positions: Array, *, nulls_before: int = 0, nulls_after: int = 0) -> pa.Array:
    column = to_column(take_ids(ids, positions))
    return pa.concat_arrays([pa.nulls(nulls_before, column.type), column, pa.nulls(nulls_after, column.type)])


def read_positions(table: pa.Table, side: str, ids: dict[str, Ids], count: int = MAX_VERTICES) -> Array:
    """The positions that the column `side` names, on the host. Nulls are skipped."""
    column = as_one_array(required_column(table, side))
    if column.null_count or pa.types.is_floating(column.type):
        column = column.filter(~column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False))
    if ids[f"{side}_ids"] is None and len(column) and column.type in (pa.string(), pa.large_string()):
        raise InputError(f"column {side!r} holds text, but the table has lost the metadata that lists the graph's ids")
    positions = positions_of(column, side, ids[f"{side}_ids"])
    return index_vector(positions, side, count, "cpu")


def shape_and_ids(value: Any) -> dict[str, Any]:
    """The `shape`, `row_ids` and `col_ids` of a value, for its metadata."""
    if value.row_ids is not None and value.col_ids is value.row_ids:
        return {"shape": value.shape, "ids": pack_column(value.row_ids)}
    ids = {name: pack_column(getattr(value, name)) for name in _IDS if getattr(value, name) is not None}
    return {"shape": value.shape, **ids}


def unpack_ids(metadata: dict[str, Any]) -> dict[str, Ids]:
    if "ids" in metadata:
        return dict.fromkeys(_IDS, unpack_column(metadata["ids"]))
    return {name: unpack_column(metadata[name]) if name in metadata else None for name in _IDS}
