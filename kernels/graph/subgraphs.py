"""The subgraphs that groups of vertices induce, all at once and on either back end."""

from typing import NamedTuple

import numpy as np

from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, namespace


class Subgraphs(NamedTuple):
    """The subgraphs' rows, one after the other. Columns count from the start of their own subgraph."""

    indptr: Array
    indices: Array
    vertices: Array
    """The original vertex of each row."""
    entries: Array
    """The original position of each entry."""
    vertex_offsets: list[int]
    entry_offsets: list[int]


def subgraphs(
    directions: list[tuple[Array, Array]], labels: Array, offsets: Array, members: Array, halo: int
) -> Subgraphs:
    """`directions` has the graph's offsets and indices, and those of its transpose if the halo needs them too.

    `members` are the vertices sorted by their `labels`, and `offsets` says where each group starts among them.
    """
    xp, graph, (indptr, indices) = namespace(labels), backend("graph", labels), directions[0]
    groups = labels.take(members)
    if halo:
        groups, members = _with_halo(directions, groups, members, halo)
        offsets, members = graph.group_by_row(groups, len(offsets) - 1, members)
        groups = graph.entry_rows(offsets, len(members))
    rows, entries = _entries_of(indptr, members)
    cols, entry_groups = indices.take(entries), groups.take(rows)
    if halo:
        keys = _keys(groups, members)
        order = xp.argsort(keys)
        places, inside = _find(keys.take(order), _keys(entry_groups, cols))
        cols = order.take(places).astype(np.int32)
    else:
        places = xp.empty_like(members)
        places[members] = xp.arange(len(members), dtype=np.int32)
        inside, cols = labels.take(cols) == entry_groups, places.take(cols)
    cols -= offsets.take(entry_groups)
    kept = xp.flatnonzero(inside)
    indptr = graph.offsets_of_sorted(rows.take(kept), len(members))
    return Subgraphs(
        indptr, cols.take(kept), members, entries.take(kept), offsets.tolist(), indptr.take(offsets).tolist()
    )


def _entries_of(indptr: Array, vertices: Array) -> tuple[Array, Array]:
    """For each entry in the rows `vertices`: which of them it is in, and its position in the graph."""
    xp, firsts = namespace(indptr), indptr.take(vertices)
    offsets = xp.zeros(len(vertices) + 1, np.int64)
    offsets[1:] = xp.cumsum(indptr.take(vertices + 1) - firsts, dtype=np.int64)
    rows = backend("graph", indptr).entry_rows(offsets, int(offsets[-1]))
    return rows, xp.arange(len(rows)) + (firsts - offsets[:-1]).take(rows)


def _keys(groups: Array, vertices: Array) -> Array:
    return groups.astype(np.int64) << 32 | vertices


def _find(ascending: Array, keys: Array) -> tuple[Array, Array]:
    """Where each key is in `ascending`, and whether it is there at all."""
    xp = namespace(keys)
    places = xp.minimum(xp.searchsorted(ascending, keys), len(ascending) - 1)
    return places, ascending.take(places) == keys


def _with_halo(directions: list[tuple[Array, Array]], groups: Array, members: Array, halo: int) -> tuple[Array, Array]:
    """The pairs of a group and a vertex, layer after layer. An edge spans at most one layer."""
    xp, layers = namespace(groups), [_keys(groups, members)]
    while len(layers) <= halo and len(members):
        found = []
        for indptr, indices in directions:
            rows, entries = _entries_of(indptr, members)
            keys = _keys(groups.take(rows), indices.take(entries))
            for layer in layers[-2:]:
                keys = keys[~_find(layer, keys)[1]]
            found.append(keys)
        layers.append(xp.unique(xp.concatenate(found)))
        if sum(map(len, layers)) >= INT32_MAX:
            raise InputError(f"with their halos, the parts have over {INT32_MAX - 1:,} vertices in all")
        groups, members = _pairs(layers[-1])
    return _pairs(xp.concatenate(layers))


def _pairs(keys: Array) -> tuple[Array, Array]:
    return (keys >> 32).astype(np.int32), (keys & INT32_MAX).astype(np.int32)
