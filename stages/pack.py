"""Joining many small graphs into one, so that they share each kernel launch, and splitting the result again."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpuflow.data.arrow import to_column
from gpuflow.data.coloring import Coloring
from gpuflow.data.components import Components
from gpuflow.data.device import Device
from gpuflow.data.graph import Graph, GraphLike, SparseMatrix, as_graph
from gpuflow.data.ids import as_ids
from gpuflow.data.matching import Matching
from gpuflow.data.packed import PackedGraph
from gpuflow.data.packing import packed_pattern, split_grouping, split_matching
from gpuflow.data.star_coloring import StarColoring
from gpuflow.data.value import read_only
from gpuflow.data.weighted_matching import WeightedMatching
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import Array, is_array, is_cuda, namespace


@stage
def pack(graphs: Iterable[GraphLike]) -> PackedGraph:
    """Join graphs that live on one device into one block-diagonal graph, in order.

    Where only some have weights, the entries of the others weigh 1. Vertex weights are kept if all have them alike.

    Complexity: linear in the vertices and entries.

    >>> import gpuflow as gf
    >>> packed = gf.pack([gf.Graph.from_edges([0], [1]), gf.Graph.from_edges([0, 1], [1, 2])])
    >>> packed.shape, packed.row_offsets
    ((5, 5), (0, 2, 5))
    """
    members = [graph if isinstance(graph, Graph) else _converted(graph) for graph in graphs]
    if not members:
        return PackedGraph._assemble(
            **Graph.from_csr([0], []).__getstate__(), row_offsets=(0,), col_offsets=(0,), _block_ids={}
        )
    if len({is_cuda(graph.indptr) for graph in members}) > 1:
        raise InputError("pack needs its graphs on one device, but some are on the CPU and some on the GPU")
    xp = namespace(members[0].indptr)
    ids = {
        place: tuple(None if ids is None else to_column(ids) for ids in (graph.row_ids, graph.col_ids))
        for place, graph in enumerate(members)
        if graph.row_ids is not None or graph.col_ids is not None
    }
    weights, vertex_weights = _joined_weights(members, xp), _joined_vertex_weights(members, xp)
    return packed_pattern(members, weights=weights, vertex_weights=vertex_weights, _block_ids=ids)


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
    """Split a `Coloring`, `Components` or a `Matching` of `packed`, or an array with a value for each row, by graph.

    Each part is valid for its own graph, with its ids, and lives where `result` does. Components, and the
    colors of `color` at efforts 0 and 1, are those that the graph gets alone. A `WeightedMatching` is refused.

    Complexity: linear in the vertices.

    >>> import gpuflow as gf
    >>> packed = gf.pack([gf.Graph.from_edges([0], [1]), gf.Graph.from_edges([0, 1, 2], [1, 2, 0])])
    >>> [coloring.count for coloring in gf.unpack(packed, gf.color(packed))]
    [2, 3]
    """
    if isinstance(result, Coloring) and result.kind == "columns":
        _check_fit((packed.shape[0], len(result.colors)), packed)
        return _split_coloring(packed, result)
    if isinstance(result, Coloring | Components):
        if packed.row_offsets != packed.col_offsets:
            raise InputError("a result for vertices cannot be unpacked, since not all of the graphs are square")
        _check_fit((len(result.labels),) * 2, packed)
        return _split_coloring(packed, result) if isinstance(result, Coloring) else _split_components(packed, result)
    if isinstance(result, WeightedMatching):
        raise InputError(
            "a WeightedMatching cannot be unpacked, since its accuracy is relative to the largest weight of the whole "
            "pack; use weighted_match.map(graphs)"
        )
    if isinstance(result, Matching):
        _check_fit(result.shape, packed)
        return _split_matching(packed, result)
    if is_array(result) and result.ndim:
        _check_fit((len(result), packed.shape[1]), packed)
        return list(packed._row_parts.slices(result))
    raise InputError(f"unpack splits a Coloring, Components, a Matching or an array, but got a {type(result).__name__}")


def _check_fit(shape: tuple[int, ...], packed: PackedGraph) -> None:
    if shape != packed.shape:
        raise InputError(f"the result is for a graph of shape {shape}, but the packed graph has {packed.shape}")


def _split_coloring(packed: PackedGraph, coloring: Coloring) -> list[Coloring]:
    xp, side = namespace(coloring.colors), int(coloring.kind == "columns")
    parts = Parts((packed.row_offsets, packed.col_offsets)[side], xp)
    ranges = xp.zeros(len(parts) + 1, np.int32)
    xp.maximum.at(ranges[1:], parts.part_of, coloring.colors + 1)
    # Each graph gets a slot for every color up to its highest. Counting the used slots closes the gaps.
    first_slots = xp.cumsum(ranges, dtype=np.int64)
    slots = parts.spread(first_slots) + coloring.colors
    used = xp.zeros(int(first_slots[-1]) + 1, np.int32)
    used[slots + 1] = 1
    used_before = xp.cumsum(used, dtype=np.int32)
    firsts = used_before[first_slots]
    ids = (both[side] for both in _ids_of_each(packed, coloring.device))
    cls = StarColoring if isinstance(coloring, StarColoring) else Coloring
    colors = used_before[slots] - parts.spread(firsts)
    return split_grouping(cls, "colors", colors, parts, xp.diff(firsts).tolist(), ids, kind=coloring.kind)


def _split_components(packed: PackedGraph, components: Components) -> list[Components]:
    xp, labels = namespace(components.labels), components.labels
    parts = Parts(packed.row_offsets, xp)
    # Components are numbered by their least vertices, so a graph's first vertex has its lowest label.
    firsts = xp.concatenate([labels, xp.full(1, components.count, np.int32)])[parts.starts]
    own = labels - parts.spread(firsts)
    if ((own < 0) | (labels >= parts.spread(firsts[1:]))).any():
        raise InputError("the components are not those of the packed graph: one leaves its block")
    ids = (row_ids for row_ids, _ in _ids_of_each(packed, components.device))
    return split_grouping(Components, "labels", own, parts, xp.diff(firsts).tolist(), ids, strong=components.strong)


def _split_matching(packed: PackedGraph, matching: Matching) -> list[Matching]:
    xp, mates = namespace(matching.row_to_col), matching.row_to_col
    rows, cols = Parts(packed.row_offsets, xp), Parts(packed.col_offsets, xp)
    if ((mates >= 0) & ((mates < rows.spread(cols.starts)) | (mates >= rows.spread(cols.starts[1:])))).any():
        raise InputError("the matching is not one of the packed graph: a pair leaves its block")
    return split_matching(matching, rows, cols, _ids_of_each(packed, matching.device))


def _ids_of_each(packed: PackedGraph, device: Device) -> list[Any]:
    ids: list[Any] = [(None, None)] * (len(packed.row_offsets) - 1)
    for block, both in packed._block_ids.items():
        ids[block] = tuple(None if side is None else read_only(as_ids(side, "ids", len(side), device)) for side in both)
    return ids
