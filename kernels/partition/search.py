"""Partitions that keep their promises, from either back end's."""

import heapq

import numpy as np

from gpuflow.errors import InputError
from gpuflow.kernels.graph.roots import number_roots
from gpuflow.kernels.partition.level import Level
from gpuflow.kernels.runtime.arrays import Array, backend, namespace, to_host


def find_partition(
    level: Level, parts: int, limit: int, effort: int, seed: int, connected: bool
) -> tuple[Array, Array]:
    """The int32 part of each vertex, and on the host each part's weight. No part is empty or heavier than `limit`.

    There are at least as many vertices as parts, none is heavier than `limit`, and all weigh at most `parts * limit`.
    """
    xp, kernels = namespace(level.weights), backend("partition", level.weights)
    if connected:
        components, count = _components(level, None)
        if count > 1:
            labels = _by_component(level, components, count, parts, limit, effort, seed)
            return labels, kernels.part_weights(level.weights, labels, parts)
    if parts == 1 or not level.weights.any():
        labels = xp.zeros(level.size, np.int32)
    else:
        labels = kernels.partition(level, parts, limit, effort, seed, connected)

    loads = kernels.part_weights(level.weights, labels, parts)
    balanced = loads.max() <= limit and (loads.all() or len(xp.unique(labels)) == parts)
    if balanced and (not connected or _components(level, labels)[1] == parts):
        return labels, loads
    from gpuflow.kernels.partition import repair  # It loads numba, which a GPU does not need otherwise.

    given = Level(*map(to_host, level)), to_host(labels), parts, limit
    mended = repair.connect(*given, seed) if connected else repair.balance(*given)
    if mended is None:
        wanted = "connected and balanced" if connected else "balanced, with these vertex weights"
        raise InputError(f"found no {parts:,} parts that are {wanted}, and there may be none; allow more imbalance")
    labels = xp.asarray(mended)
    return labels, kernels.part_weights(level.weights, labels, parts)


def _components(level: Level, labels: Array | None) -> tuple[Array, int]:
    """Those of the graph, or of its parts."""
    graph = backend("graph", level.indptr)
    rows, cols = graph.entry_rows(level.indptr, len(level.indices)), level.indices
    if labels is not None:
        cols = namespace(cols).where(labels.take(rows) == labels.take(cols), cols, rows)
    return number_roots(graph.connected_components(level.size, rows, cols))


def _by_component(level: Level, components: Array, count: int, parts: int, limit: int, effort: int, seed: int) -> Array:
    """Connected parts of a graph that is not connected: each component gets its own."""
    xp, graph = namespace(components), backend("graph", components)
    if count > parts:
        raise InputError(f"{parts:,} connected parts cannot cover a graph of {count:,} components")
    add_up = backend("partition", components).part_weights
    weights, sizes = add_up(level.weights, components, count), add_up(xp.ones_like(level.weights), components, count)
    shares = np.maximum(-(-weights // limit), 1)
    if shares.sum() > parts:
        raise InputError(
            f"the graph's {count:,} components need {shares.sum():,} parts to be connected and balanced, not {parts:,}"
        )
    fullest = sorted((-weights[each] / shares[each], each) for each in np.flatnonzero(shares < sizes).tolist())
    for _ in range(parts - shares.sum()):
        each = heapq.heappop(fullest)[1]
        shares[each] += 1
        if shares[each] < sizes[each]:
            heapq.heappush(fullest, (-weights[each] / shares[each], each))

    labels = xp.asarray(np.cumsum(shares) - shares, np.int32).take(components)
    rows = graph.entry_rows(level.indptr, len(level.indices))
    for each in np.flatnonzero(shares > 1).tolist():
        member = components == each
        renamed, entries = xp.cumsum(member, dtype=np.int32) - 1, xp.flatnonzero(member.take(rows))
        component = Level(
            graph.offsets_of_sorted(renamed.take(rows.take(entries)), int(sizes[each])),
            renamed.take(level.indices.take(entries)),
            None if level.edge_weights is None else level.edge_weights.take(entries),
            level.weights[member],
        )
        labels[member] += find_partition(component, int(shares[each]), limit, effort, seed, True)[0]
    return labels
