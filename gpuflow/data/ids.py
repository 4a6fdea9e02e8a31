"""The names that users have for their vertices."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, to_column
from gpuflow.data.device import Device, device_of, to_device, to_host
from gpuflow.errors import InputError
from gpuflow.kernels.arrays import Array, is_array

Ids: TypeAlias = Any
"""A distinct id for each position: an integer array on the owner's device, an Arrow array of other labels on the
host, or None where the ids are the positions."""


def as_ids(values: Any, name: str, count: int, device: Device) -> Ids:
    """A user's ids for `count` positions, checked."""
    if values is None:
        return None
    try:
        labels = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(to_host(values))
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise InputError(f"{name} must be a sequence of integers or of labels of one type: {error}") from None
    if isinstance(labels, pa.ChunkedArray):
        labels = labels.combine_chunks()
    if pa.types.is_dictionary(labels.type):
        labels = labels.dictionary_decode()
    if len(labels) != count:
        raise InputError(f"{name} has {len(labels):,} values, but {count:,} are needed")
    if labels.null_count or len(labels.unique()) != count:
        raise InputError(f"{name} must be distinct, with none missing")
    return to_device(from_column(labels, name), device) if pa.types.is_integer(labels.type) else labels


def take_ids(ids: Ids, positions: Array) -> Ids:
    """The ids at `positions`."""
    if ids is None:
        return positions
    return ids[to_device(positions, device_of(ids))] if is_array(ids) else ids.take(to_host(positions))


def id_column(ids: Ids, count: int) -> pa.Array:
    """The ids of all `count` positions, for a table."""
    return to_column(np.arange(count, dtype=np.int32) if ids is None else ids)


def positions_of(column: pa.ChunkedArray, name: str, ids: Ids) -> Array:
    """The inverse of `take_ids`: the position of each id in a table's column, on the host."""
    if ids is None:
        return from_column(column, name)
    import pyarrow.compute as pc

    positions = pc.index_in(column, value_set=to_column(ids))
    if positions.null_count:
        row = positions.is_null().index(True).as_py()
        raise InputError(f"column {name!r} has the unknown id {column[row].as_py()!r} in row {row}")
    return from_column(positions, name)
