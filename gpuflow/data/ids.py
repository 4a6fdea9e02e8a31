"""Users' ids for vertices, rows and columns."""

from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, pack_column, to_column, unpack_column, warn_of_lost_metadata
from gpuflow.data.device import Device, device_of, to_device
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, is_array, to_host

# One less than an int32 holds, so that `vertex + 1` cannot overflow in a kernel.
MAX_VERTICES = INT32_MAX - 1
RELABEL_ADVICE = "relabel=True takes ids of any kind, and numbers the vertices densely"

_NARROW = (pa.string(), pa.binary())
_WIDE = dict.fromkeys((pa.string(), pa.string_view()), pa.large_string())
_WIDE |= dict.fromkeys((pa.binary(), pa.binary_view()), pa.large_binary())
_MAX_TEXT_BYTES = INT32_MAX - 1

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
    labels = as_one_array(labels)
    if len(labels) != count:
        raise InputError(f"{name} has {len(labels):,} values, but {count:,} are needed")
    if pa.types.is_nested(labels.type):
        raise InputError(f"{name} must be integers or text, not {labels.type}")
    if labels.null_count or not _distinct(labels):
        raise InputError(f"{name} must be distinct, with none missing")
    return to_device(from_column(labels, name), device) if pa.types.is_integer(labels.type) else labels


def as_one_array(labels: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Labels in one chunk, of a type that pyarrow computes with. Text gets 64-bit offsets where it may need them."""
    kind = labels.type
    if pa.types.is_dictionary(kind):
        wide = pa.dictionary(kind.index_type, _WIDE.get(kind.value_type, kind.value_type))
        labels = labels.cast(wide).cast(wide.value_type)
    elif kind in _WIDE and (kind not in _NARROW or labels.nbytes > _MAX_TEXT_BYTES):
        labels = labels.cast(_WIDE[kind])
    if isinstance(labels, pa.ChunkedArray):
        return labels.chunk(0) if labels.num_chunks == 1 else labels.combine_chunks()
    return labels


def comparable(*columns: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    """Columns of ids in one Arrow type, if all hold text or all hold integers."""
    arrays = [as_one_array(column) for column in columns]
    kinds = {array.type for array in arrays}
    if len(kinds) > 1 and all(map(pa.types.is_integer, kinds)):
        return [array.cast(pa.decimal128(20) if pa.uint64() in kinds else pa.int64()) for array in arrays]
    return [array.cast(_WIDE.get(array.type, array.type)) for array in arrays] if len(kinds) > 1 else arrays


def _distinct(labels: pa.Array) -> bool:
    # Readers give ascending ids, which need no hash table.
    return _ascends(labels) or len(labels.unique()) == len(labels)


def _ascends(labels: pa.Array) -> bool:
    import pyarrow.compute as pc

    ordered = pa.types.is_integer(labels.type) or labels.type in (pa.string(), pa.large_string())
    return ordered and bool(pc.all(pc.less(labels[:-1], labels[1:])).as_py())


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
    if is_array(ids):
        return ids[to_device(positions, device_of(ids))]
    positions = to_host(positions)
    if ids.type in _NARROW and ids.nbytes * len(positions) > _MAX_TEXT_BYTES:
        import pyarrow.compute as pc

        if pc.binary_length(ids).to_numpy()[positions].sum(dtype=np.int64) > _MAX_TEXT_BYTES:
            ids = ids.cast(_WIDE[ids.type])
    return ids.take(positions)


def id_column(ids: Ids, count: int) -> pa.Array:
    """The ids of all `count` positions, for a table."""
    return to_column(np.arange(count, dtype=np.int32) if ids is None else ids)


def positions_of(column: pa.ChunkedArray, name: str, ids: Ids, rows_before: int = 0) -> Array:
    """The inverse of `take_ids`: the position of each id in a table's column, on the host."""
    if ids is None or is_array(ids) or pa.types.is_integer(ids.type):
        column = _integers_again(column, name)
    if ids is None:
        return from_column(column, name)
    import pyarrow.compute as pc

    try:
        positions = pc.index_in(*comparable(column, to_column(ids))) if len(column) else pa.array([], pa.int32())
    except pa.ArrowException:
        raise InputError(f"column {name!r} holds {column.type}, but the ids are {to_column(ids).type}") from None
    if positions.null_count:
        row = positions.is_null().index(True).as_py()
        raise InputError(f"column {name!r} has the unknown id {column[row].as_py()!r} in row {rows_before + row}")
    return from_column(positions, name)


def _integers_again(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """pandas turns a column of integers that has nulls into floats."""
    if not pa.types.is_floating(column.type):
        return column
    values = from_column(column, name)
    if (inexact := (values != np.floor(values)) | ~(abs(values) < 2 ** (np.finfo(values.dtype).nmant + 1))).any():
        raise InputError(
            f"column {name!r} has the float {values[inexact][0]}, which is no exact id; "
            "to_pandas(types_mapper=pandas.ArrowDtype) keeps integers"
        )
    return pa.chunked_array([values.astype(np.int64)])


def order_metadata(ids: Ids) -> dict[str, Any]:
    """What `vertex_order` needs to undo a sort of a table with a row for each vertex."""
    if ids is None:
        return {"has_ids": False}
    return {"has_ids": True} | ({"ascending": True} if _ascends(to_column(ids)) else {"ids": pack_column(ids)})


def vertex_order(column: pa.ChunkedArray, name: str, metadata: dict[str, Any], ids: Any) -> tuple[Any, Ids]:
    """For a table with a row for each vertex, which may have been sorted: the rows in the graph's order, and the ids.

    `ids` are the graph's, if the user gives them. Where the order is unknown, or rows were dropped, they stay as they
    are, and their labels become the ids.
    """
    labels = as_one_array(column)
    if ids is not None:
        ids = as_ids(ids, "ids", len(labels), "cpu")
        if (order := _inverse(positions_of(column, name, ids))) is None:
            raise InputError(f"column {name!r} has an id twice")
        return order, ids
    if labels.null_count:
        from_column(labels, name)  # Raises.
    if metadata.get("ascending"):
        import pyarrow.compute as pc

        order = pc.sort_indices(labels).to_numpy()
        return order, labels.take(order)
    if "ids" in metadata:
        with suppress(InputError):
            return vertex_order(column, name, {}, unpack_column(metadata["ids"]))
    if not metadata.get("has_ids") and (not len(labels) or pa.types.is_integer(labels.type)):
        numbers = labels.to_numpy() if len(labels) else np.empty(0, np.int32)
        if (order := _inverse(numbers)) is not None:
            if not metadata and labels.type == pa.int32() and not _ascends(labels):
                warn_of_lost_metadata(
                    f"column {name!r} is taken for vertex numbers; if it has the graph's ids, pass ids="
                )
            return order, None
    return slice(None), labels


def _inverse(numbers: Array) -> Array | None:
    """The order that sorts `numbers`, if they are a permutation of 0 to n - 1; else None."""
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < len(numbers):
        return None
    order = np.full(len(numbers), -1)
    order[numbers] = np.arange(len(numbers))
    return None if (order < 0).any() else order
