"""Vertex orderings for greedy coloring, on the CPU. The graph is simple and symmetric."""

import numpy as np

from gpuflow.kernels.primitives.union_find import find_root, unite
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit


def bipartition(indptr: Array, indices: Array) -> Array | None:
    """Side 0 or 1 for each vertex, so that every edge crosses; None if there is an odd cycle."""
    sides = _bipartition(indptr, indices)
    return sides if len(sides) == len(indptr) - 1 else None


@jit
def _bipartition(indptr: Array, indices: Array) -> Array:
    # Element 2v + s means "vertex v is on side s". An edge unites each with the opposite side of its other end.
    vertices = len(indptr) - 1
    parent = np.arange(2 * vertices)
    for vertex in range(vertices):
        for neighbor in indices[indptr[vertex] : indptr[vertex + 1]]:
            if neighbor < vertex:
                unite(parent, 2 * vertex, 2 * neighbor + 1)
                unite(parent, 2 * vertex + 1, 2 * neighbor)
        if find_root(parent, 2 * vertex) == find_root(parent, 2 * vertex + 1):
            return np.empty(0, np.int32)
    sides = np.empty(vertices, np.int32)
    for vertex in range(vertices):
        sides[vertex] = find_root(parent, 2 * vertex) % 2
    return sides


@jit
def peel(indptr: Array, indices: Array, exact_rounds: int, share: int) -> tuple[Array, Array]:
    """Remove, round by round, all vertices with at most `limit` neighbors left. Returns each one's round and limit.

    At first the limit rises only when a round removes nothing, which gives an exact smallest-last order. A path would
    then need a round for every vertex. So after `exact_rounds`, the limit also rises when a round removes less than `1
    / share` of the remaining vertices.
    """
    vertices = len(indptr) - 1
    degrees = (indptr[1:] - indptr[:-1]).astype(np.int32)
    rounds, limits = np.full(vertices, -1, np.int32), np.empty(vertices, np.int32)
    queue, alive = np.empty(vertices, np.int32), np.arange(vertices)
    begin = end = this_round = 0
    limit = -1
    while end < vertices:
        if begin == end or (this_round >= exact_rounds and (end - begin) * share < vertices - end):
            alive = alive[rounds[alive] < 0]
            limit = limit + 1 if end > begin else degrees[alive].min()
            for vertex in alive[degrees[alive] <= limit]:
                queue[end], rounds[vertex], limits[vertex] = vertex, this_round, limit
                end += 1
        this_round += 1
        removed, begin = queue[begin:end], end
        for vertex in removed:
            for neighbor in indices[indptr[vertex] : indptr[vertex + 1]]:
                degrees[neighbor] -= 1
                if degrees[neighbor] == limit:
                    queue[end], rounds[neighbor], limits[neighbor] = neighbor, this_round, limit
                    end += 1
    return rounds, limits


@jit
def dsatur_order(indptr: Array, indices: Array, members: Array) -> Array:
    """`members` in the order in which DSATUR colors their induced subgraph. Ties go to the one listed first."""
    count = len(members)
    places = np.full(len(indptr) - 1, -1, np.int32)
    places[members] = np.arange(count)
    seen = np.zeros((count, count // 8 + 1), np.uint8)
    saturation = np.zeros(count, np.int32)  # -1 once colored
    order = np.empty(count, np.int32)
    for step in range(count):
        place = saturation.argmax()
        order[step], saturation[place] = members[place], -1
        color = 0
        while seen[place, color // 8] >> color % 8 & 1:
            color += 1
        for neighbor in indices[indptr[order[step]] : indptr[order[step] + 1]]:
            other = places[neighbor]
            if other >= 0 and saturation[other] >= 0 and not seen[other, color // 8] >> color % 8 & 1:
                seen[other, color // 8] |= 1 << color % 8
                saturation[other] += 1
    return order
