"""Users' ids for vertices, rows and columns."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, to_column
from gpuflow.data.device import Device, device_of, to_device
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, is_array, to_host

# One less than an int32 holds, so that `vertex + 1` cannot overflow in a kernel.
MAX_VERTICES = INT32_MAX - 1
RELABEL_ADVICE = "relabel=True takes ids of any kind, and numbers the vertices densely"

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
    if pa.types.is_nested(labels.type):
        raise InputError(f"{name} must be integers or text, not {labels.type}")
    if labels.null_count or not _distinct(labels):
        raise InputError(f"{name} must be distinct, with none missing")
    return to_device(from_column(labels, name), device) if pa.types.is_integer(labels.type) else labels


def _distinct(labels: pa.Array) -> bool:
    import pyarrow.compute as pc

    # Readers give ascending ids, which need no hash table.
    ordered = pa.types.is_integer(labels.type) or pa.types.is_large_string(labels.type)
    return (ordered and pc.all(pc.less(labels[:-1], labels[1:])).as_py()) or len(labels.unique()) == len(labels)


def shape_of_edges(
    sources: Array, targets: Array, relabel: bool | None, bipartite: bool, least: tuple[int, ...] = (0, 0)
) -> tuple[int, int]:
    """The shape of an edge list whose ids are used as vertex numbers: square, unless it is `bipartite`."""
    if bipartite:
        return _vertex_count([sources], relabel, least[0]), _vertex_count([targets], relabel, least[1])
    vertices = _vertex_count([sources, targets], relabel, max(least))
    return vertices, vertices


def _vertex_count(ends: list[Array], relabel: bool | None, declared: int) -> int:
    """Unless `relabel` is False, raises for ids so sparse that a graph of few edges would take over 1 GiB."""
    needed, edges = max(int(each.max()) for each in ends) + 1 if len(ends[0]) else 0, len(ends[0])
    if relabel is None and needed > max(declared, 1 << 28, 100 * edges):
        raise InputError(
            f"the id {needed - 1} would make {needed:,} vertices for only {edges:,} edges; {RELABEL_ADVICE}; "
            "relabel=False makes them all"
        )
    return max(needed, declared)


def take_ids(ids: Ids, positions: Array) -> Ids:
    """The ids at `positions`."""
    if ids is None:
        return positions
    return ids[to_device(positions, device_of(ids))] if is_array(ids) else ids.take(to_host(positions))


def id_column(ids: Ids, count: int) -> pa.Array:
    """The ids of all `count` positions, for a table."""
    return to_column(np.arange(count, dtype=np.int32) if ids is None else ids)


def positions_of(column: pa.ChunkedArray, name: str, ids: Ids, rows_before: int = 0) -> Array:
    """The inverse of `take_ids`: the position of each id in a table's column, on the host."""
    if ids is None:
        return from_column(column, name)
    import pyarrow.compute as pc

    try:
        positions = pc.index_in(column, value_set=to_column(ids))
    except pa.ArrowException:
        raise InputError(f"column {name!r} holds {column.type}, but the ids are {to_column(ids).type}") from None
    if positions.null_count:
        row = positions.is_null().index(True).as_py()
        raise InputError(f"column {name!r} has the unknown id {column[row].as_py()!r} in row {rows_before + row}")
    return from_column(positions, name)
