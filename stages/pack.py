"""Joining many small graphs into one, so that they share each kernel launch, and splitting the result again."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from gpuflow.data.arrow import to_column
from gpuflow.data.coloring import Coloring
from gpuflow.data.device import Device, to_device
from gpuflow.data.graph import MAX_VERTICES, Graph, GraphLike, SparseMatrix, as_graph
from gpuflow.data.ids import as_ids
from gpuflow.data.matching import Matching
from gpuflow.data.packed import PackedGraph
from gpuflow.data.value import Value, read_only
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, backend, is_array, is_cuda, namespace, offset_dtype

ValueT = TypeVar("ValueT", bound=Value)


@stage
def pack(graphs: Iterable[GraphLike]) -> PackedGraph:
    """Join graphs that live on one device into one block-diagonal graph, in order.

    Where only some have weights, the entries of the others weigh 1. Vertex weights are kept if all have them alike.
    """
    members = [graph if isinstance(graph, Graph) else _converted(graph) for graph in graphs]
    blocks = members or [Graph.from_csr([0], [])]
    indptrs, indices = [graph.indptr for graph in blocks], [graph.indices for graph in blocks]
    if len(set(map(is_cuda, indptrs))) > 1:
        raise InputError("pack needs its graphs on one device, but some are on the CPU and some on the GPU")
    rows, cols = _offsets([graph.shape[0] for graph in members]), _offsets([graph.shape[1] for graph in members])
    entries = _offsets([len(graph.indices) for graph in members])
    if max(rows[-1], cols[-1]) > MAX_VERTICES:
        raise InputError(f"these graphs have {max(rows[-1], cols[-1]):,} vertices, but the limit is {MAX_VERTICES:,}")

    xp, device = namespace(indptrs[0]), blocks[0].device
    block_of_row = _block_of_each(rows, device)
    indptr = xp.full(rows[-1] + 1, entries[-1], offset_dtype(entries[-1]))
    # Each graph brings one offset more than it has rows.
    own_offsets = xp.concatenate(indptrs)[xp.arange(rows[-1]) + block_of_row]
    indptr[:-1] = own_offsets + _vector(entries, device)[block_of_row]
    joined = xp.concatenate(indices)
    joined += _vector(cols, device)[_block_of_each(entries, device)]
    with_ids = ((i, graph) for i, graph in enumerate(members) if graph.row_ids is not None or graph.col_ids is not None)
    return PackedGraph._assemble(
        shape=(rows[-1], cols[-1]),
        indptr=indptr,
        indices=joined,
        weights=_joined_weights(blocks, xp),
        vertex_weights=_joined_vertex_weights(blocks, xp),
        row_ids=None,
        col_ids=None,
        row_offsets=rows,
        col_offsets=cols,
        _block_ids={
            i: tuple(None if ids is None else to_column(ids) for ids in (graph.row_ids, graph.col_ids))
            for i, graph in with_ids
        },
    )


def _converted(graph: Any) -> Graph:
    if not isinstance(graph, SparseMatrix):
        raise InputError(f"pack needs graphs, but one of its items is a {type(graph).__name__}")
    return as_graph(graph)


def _joined_weights(graphs: list[Graph], xp: Any) -> Array | None:
    if all(graph.weights is None for graph in graphs):
        return None
    return xp.concatenate(
        [xp.ones(graph.nnz, np.bool_) if graph.weights is None else graph.weights for graph in graphs]
    )


def _joined_vertex_weights(graphs: list[Graph], xp: Any) -> Array | None:
    if any(graph.vertex_weights is None for graph in graphs):
        return None
    weights: list[Array] = [graph.vertex_weights for graph in graphs]
    return xp.concatenate(weights) if len({each.shape[1:] for each in weights}) == 1 else None


@stage
def unpack(packed: PackedGraph, result: Any) -> list[Any]:
    """Split a `Coloring` or a `Matching` of `packed`, or an array with a value for each of its rows, by graph.

    Each part is valid for its own graph, with its ids, and lives where `result` does. Ties are broken by a vertex's
    number in the whole, so colors may differ from those that the graph gets alone.
    """
    if isinstance(result, Coloring):
        if result.kind == "vertices" and packed.row_offsets != packed.col_offsets:
            raise InputError("a coloring of vertices cannot be unpacked, since not all of the graphs are square")
        _check_fit((len(result.colors) if result.kind == "vertices" else packed.shape[0], len(result.colors)), packed)
        return _split_coloring(packed, result)
    if isinstance(result, Matching):
        _check_fit(result.shape, packed)
        return _split_matching(packed, result)
    if is_array(result) and result.ndim:
        _check_fit((len(result), packed.shape[1]), packed)
        return list(_slices(result, packed.row_offsets))
    raise InputError(f"unpack splits a Coloring, a Matching or an array, but got a {type(result).__name__}")


def _check_fit(shape: tuple[int, ...], packed: PackedGraph) -> None:
    if shape != packed.shape:
        raise InputError(f"the result is for a graph of shape {shape}, but the packed graph has {packed.shape}")


def _split_coloring(packed: PackedGraph, coloring: Coloring) -> list[Coloring]:
    xp, device = namespace(coloring.colors), coloring.device
    offsets, side = (packed.row_offsets, 0) if coloring.kind == "vertices" else (packed.col_offsets, 1)
    block = _block_of_each(offsets, device)
    ranges = xp.zeros(len(offsets), np.int32)
    xp.maximum.at(ranges[1:], block, coloring.colors + 1)
    # Each graph gets a slot for every color up to its highest. Counting the used slots closes the gaps.
    first_slots = xp.cumsum(ranges, dtype=np.int64)
    slots = first_slots[block] + coloring.colors
    used = xp.zeros(int(first_slots[-1]) + 1, np.int32)
    used[slots + 1] = 1
    used_before = xp.cumsum(used, dtype=np.int32)
    firsts = used_before[first_slots]
    parts = zip(_slices(read_only(used_before[slots] - firsts[block]), offsets), xp.diff(firsts).tolist(), strict=True)
    return [
        _part(Coloring, colors=colors, count=count, ids=ids[side], kind=coloring.kind)
        for (colors, count), ids in zip(parts, _ids_of_each(packed, device), strict=True)
    ]


def _split_matching(packed: PackedGraph, matching: Matching) -> list[Matching]:
    xp, device = namespace(matching.row_to_col), matching.device
    rows, cols = packed.row_offsets, packed.col_offsets
    matched_before = xp.zeros(rows[-1] + 1, np.int32)
    matched_before[1:] = xp.cumsum(matching.row_to_col >= 0)
    sizes = xp.diff(matched_before[_vector(rows, device)]).tolist()
    row_mates = _local_mates(matching.row_to_col, rows, cols, device)
    col_mates = _local_mates(matching.col_to_row, cols, rows, device)
    parts = zip(row_mates, col_mates, sizes, _ids_of_each(packed, device), strict=True)
    return [
        _part(Matching, row_to_col=row_to_col, col_to_row=col_to_row, size=size, row_ids=row_ids, col_ids=col_ids)
        for row_to_col, col_to_row, size, (row_ids, col_ids) in parts
    ]


def _local_mates(mates: Array, own: tuple[int, ...], other: tuple[int, ...], device: Device) -> Iterator[Array]:
    block, starts = _block_of_each(own, device), _vector(other, device)
    local = mates - starts[block]
    if ((mates >= 0) & ((local < 0) | (mates >= starts[block + 1]))).any():
        raise InputError("the matching is not one of the packed graph: a pair leaves its block")
    return _slices(read_only(namespace(mates).where(mates < 0, mates, local)), own)


def _part(kind: type[ValueT], /, **state: Any) -> ValueT:
    """Like `_assemble`, for arrays that are read-only already. That would be half of the time of unpacking."""
    value = object.__new__(kind)
    value.__dict__.update(state)
    return value


def _ids_of_each(packed: PackedGraph, device: Device) -> list[tuple[Any, ...]]:
    ids: list[tuple[Any, ...]] = [(None, None)] * (len(packed.row_offsets) - 1)
    for block, both in packed._block_ids.items():
        ids[block] = tuple(None if side is None else read_only(as_ids(side, "ids", len(side), device)) for side in both)
    return ids


def _offsets(counts: list[int]) -> tuple[int, ...]:
    return tuple(itertools.accumulate(counts, initial=0))


def _vector(offsets: tuple[int, ...], device: Device) -> Array:
    return to_device(np.array(offsets, offset_dtype(offsets[-1])), device)


def _block_of_each(offsets: tuple[int, ...], device: Device) -> Array:
    """The block of each position up to the last offset."""
    vector = _vector(offsets, device)
    return backend("graph", vector).entry_rows(vector, offsets[-1])


def _slices(array: Array, offsets: tuple[int, ...]) -> Iterator[Array]:
    return (array[start:stop] for start, stop in itertools.pairwise(offsets))
