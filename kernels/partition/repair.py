"""Mending a partition that has an empty part, a heavy one or one in pieces. These are sequential steps, on the host."""

import numpy as np

from gpuflow.kernels.graph.cpu import bfs_levels, connected_components, entry_rows, group_by_row
from gpuflow.kernels.partition.cpu import part_weights
from gpuflow.kernels.partition.level import Level
from gpuflow.kernels.partition.spanning_tree import fewest_pieces
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, inner, jit

_PATIENCE = 100
"""The sweeps without progress after which the search for connected and balanced parts gives up."""
_PARTNERS_PER_VERTEX = 32
"""Bounds the pairs that one round of exchanges looks at."""


def balance(level: Level, labels: Array, parts: int, limit: int) -> Array | None:
    """Labels whose parts are within `limit` and not empty, or None. Equal weights always succeed."""
    level, labels = _with_edge_weights(level), labels.copy()
    rows, loads = entry_rows(level.indptr, len(level.indices)), part_weights(level.weights, labels, parts)
    inside = labels[rows] == labels[level.indices]
    losses = np.bincount(rows, np.where(inside, level.edge_weights, -level.edge_weights), level.size)
    last_excess = np.inf
    while 0 < (excess := np.maximum(loads - limit, 0).sum()) < 0.9 * last_excess:
        heavy = np.flatnonzero((loads[labels] > limit) & (level.weights > 0))
        heavy, last_excess = heavy[np.argsort(losses[heavy] / level.weights[heavy], kind="stable")], excess
        _evict(*level, heavy, limit, labels, loads)
        if loads.max() > limit:
            _exchange(level.weights, heavy, limit, labels, loads)
    # What remains is bin packing. The first try keeps as many vertices in their parts as it can.
    if loads.max() > limit:
        order, anywhere = np.argsort(-level.weights, kind="stable"), np.full_like(labels, -1)
        for wishes, first_fit in ((labels, False), (anywhere, False), (anywhere, True)):
            if _pack(level.weights, order, parts, limit, first_fit, labels := wishes.copy()):
                break
        else:
            return None
    _fill_empty_parts(level.indptr, level.indices, parts, labels)
    return labels


def connect(level: Level, labels: Array, parts: int, limit: int, seed: int) -> Array | None:
    """Labels for a connected graph whose parts are connected, within `limit` and not empty, or None."""
    level, rng = _with_edge_weights(level), np.random.default_rng(seed)
    rows = entry_rows(level.indptr, len(level.indices))
    labels = _absorb_fragments(level, rows, labels, parts)
    _fill_empty_parts(level.indptr, level.indices, parts, labels)
    loads, least, idle = part_weights(level.weights, labels, parts), np.inf, 0
    while excess := np.maximum(loads - limit, 0).sum():
        least, idle = min(least, excess), 0 if excess < least else idle + 1
        if idle > _PATIENCE:
            # This ignores the cut, but on a tree it finds parts whenever there are any.
            labels = fewest_pieces(level.indptr, level.indices, level.weights, limit)
            if labels.max() >= parts:
                return None
            _fill_empty_parts(level.indptr, level.indices, parts, labels)
            break
        # Weight flows along the graph of the parts, toward those below the mean.
        sources, targets = labels[rows], labels[level.indices]
        cut = sources != targets
        offsets, neighbors = group_by_row(sources[cut], parts, targets[cut])
        distances = bfs_levels(offsets, neighbors, loads * parts <= loads.sum())
        roots, shuffled = np.empty(parts, np.int64), rng.permutation(level.size)
        roots[labels[shuffled]] = shuffled
        _shed(*level, roots[np.argsort(-distances, kind="stable")], distances, limit, labels, loads)
    return labels


def _with_edge_weights(level: Level) -> Level:
    ones = np.ones(len(level.indices), np.int32) if level.edge_weights is None else None
    return level if ones is None else level._replace(edge_weights=ones)


def _absorb_fragments(level: Level, rows: Array, labels: Array, parts: int) -> Array:
    """Each part keeps its heaviest piece, and the other pieces join their lightest neighbors."""
    inside = labels[rows] == labels[level.indices]
    pieces = connected_components(level.size, rows[inside], level.indices[inside])
    weights, roots = part_weights(level.weights, pieces, level.size), np.unique(pieces)
    roots = roots[np.argsort(-weights[roots], kind="stable")]
    kept = roots[np.unique(labels[roots], return_index=True)[1]]
    joined = np.full(level.size, -1, np.int32)
    joined[kept] = labels[kept]
    loads = part_weights(weights[kept], labels[kept], parts)
    offsets, neighbors = group_by_row(pieces[rows[~inside]], level.size, pieces[level.indices[~inside]])
    _join(offsets, neighbors, weights, kept, joined, loads)
    return joined[pieces]


@jit
def _join(indptr: Array, indices: Array, weights: Array, kept: Array, labels: Array, loads: Array) -> None:
    queue, tail = np.empty(len(labels), np.int32), 0
    for piece in kept:
        queue[tail] = piece
        tail += 1
    head = 0
    while head < tail:
        for piece in indices[indptr[queue[head]] : indptr[queue[head] + 1]]:
            if labels[piece] < 0:
                part = labels[queue[head]]
                for neighbor in indices[indptr[piece] : indptr[piece + 1]]:
                    if labels[neighbor] >= 0 and loads[labels[neighbor]] < loads[part]:
                        part = labels[neighbor]
                labels[piece], queue[tail] = part, piece
                loads[part] += weights[piece]
                tail += 1
        head += 1


@inner
def _search_part(
    indptr: Array, indices: Array, labels: Array, root: int, parents: Array, queue: Array, head: int
) -> int:
    """Add a breadth-first tree within the part of `root` to `queue`, and return its new end. Unseen parents are -1."""
    queue[head], parents[root], tail = root, root, head + 1
    while head < tail:
        for neighbor in indices[indptr[queue[head]] : indptr[queue[head] + 1]]:
            if parents[neighbor] < 0 and labels[neighbor] == labels[root]:
                queue[tail], parents[neighbor] = neighbor, queue[head]
                tail += 1
        head += 1
    return tail


@jit
def _fill_empty_parts(indptr: Array, indices: Array, parts: int, labels: Array) -> None:
    """Each gets one vertex. They are taken from the ends of search trees, so no part falls apart."""
    sizes, parents, queue = np.zeros(parts, np.int32), np.full(len(labels), -1, np.int32), np.empty_like(labels)
    tail = 0
    for vertex in range(len(labels)):
        sizes[labels[vertex]] += 1
        if parents[vertex] < 0:
            tail = _search_part(indptr, indices, labels, vertex, parents, queue, tail)
    for part in range(parts):
        while sizes[part] == 0:
            tail -= 1
            if sizes[labels[queue[tail]]] > 1:
                sizes[labels[queue[tail]]] -= 1
                labels[queue[tail]], sizes[part] = part, 1


@inner
def _best_neighbor(
    neighbors: Array, edge_weights: Array, labels: Array, own: int, loads: Array, most: int, ranks: Array, ties: Array
) -> tuple[int, int]:
    """The other part that a vertex has most weight to, or -1, and the gain of a move there.

    The part must have a load of at `most`, or a lower rank than the `own` one. `ties` is zeros, before and after.
    """
    best = -1
    for entry, neighbor in enumerate(neighbors):
        part = labels[neighbor]
        ties[part] += edge_weights[entry]
        if part != own and (loads[part] <= most or ranks[part] < ranks[own]) and (best < 0 or ties[part] > ties[best]):
            best = part
    gain = ties[best] - ties[own]
    for neighbor in neighbors:
        ties[labels[neighbor]] = 0
    return best, gain


@jit
def _evict(
    indptr: Array,
    indices: Array,
    edge_weights: Array,
    weights: Array,
    order: Array,
    limit: int,
    labels: Array,
    loads: Array,
) -> None:
    """Move vertices, in `order`, out of heavy parts: to a neighbor that has room, or else to any part that has."""
    parts = len(loads)
    ties, ranks, spare, too_heavy = np.zeros(parts, np.int64), np.zeros(parts, np.int32), 0, limit + 1
    for vertex in order:
        own, weight, first, end = labels[vertex], weights[vertex], indptr[vertex], indptr[vertex + 1]
        if loads[own] <= limit or weight >= too_heavy:
            continue
        most = limit - weight
        target = _best_neighbor(indices[first:end], edge_weights[first:end], labels, own, loads, most, ranks, ties)[0]
        for _ in range(parts if target < 0 else 0):
            if loads[spare] <= most:
                target = spare
                break
            spare = (spare + 1) % parts
        if target < 0:
            too_heavy = weight
        else:
            labels[vertex] = target
            loads[own] -= weight
            loads[target] += weight


def _exchange(weights: Array, order: Array, limit: int, labels: Array, loads: Array) -> None:
    """Swap vertices of heavy parts, in `order`, with slightly lighter ones. That uses room too small for any vertex."""
    by_weight = np.argsort(weights, kind="stable")
    ascending, order = weights[by_weight], order[loads[labels[order]] > limit]
    # A partner is lighter by at most the part's excess, or else has the next lower weight.
    ends = np.searchsorted(ascending, weights[order])
    starts = np.searchsorted(ascending, np.minimum(weights[order] - loads[labels[order]] + limit, ascending[ends - 1]))
    steps = (ends - starts) * len(order) // (_PARTNERS_PER_VERTEX * len(weights)) + 1
    _swap(weights, by_weight, order, starts + order % steps, ends, steps, limit, labels, loads)


@jit
def _swap(
    weights: Array,
    by_weight: Array,
    order: Array,
    starts: Array,
    ends: Array,
    steps: Array,
    limit: int,
    labels: Array,
    loads: Array,
) -> None:
    for place, vertex in enumerate(order):
        own = labels[vertex]
        if loads[own] <= limit:
            continue
        for partner in by_weight[starts[place] : ends[place] : steps[place]]:
            target, difference = labels[partner], weights[vertex] - weights[partner]
            if loads[target] + difference <= limit:
                labels[vertex], labels[partner] = target, own
                loads[own] -= difference
                loads[target] += difference
                break


@jit
def _pack(weights: Array, order: Array, parts: int, limit: int, first_fit: bool, labels: Array) -> bool:
    """Place the vertices in `order`: in their own part if they fit, else in the lightest or the first with room."""
    least = np.zeros(2 * parts, np.int64)  # A binary tree of minima, with its root at 1 and the loads from `parts` on.
    for vertex in order:
        node, most = parts + labels[vertex], limit - weights[vertex]
        if least[1] > most:
            return False
        if labels[vertex] < 0 or least[node] > most:
            node, wanted = 1, most if first_fit else least[1]
            while node < parts:
                node = 2 * node + (least[2 * node] > wanted)
        labels[vertex] = node - parts
        least[node] += weights[vertex]
        while node > 1:
            node //= 2
            least[node] = min(least[2 * node], least[2 * node + 1])
    return True


@jit
def _shed(
    indptr: Array,
    indices: Array,
    edge_weights: Array,
    weights: Array,
    roots: Array,
    distances: Array,
    limit: int,
    labels: Array,
    loads: Array,
) -> None:
    """Each heavy part gives branches of a spanning tree to its neighbors. Both stay connected."""
    parents, queue, targets = np.full(len(labels), -1, np.int32), np.empty_like(labels), np.empty_like(labels)
    branches, losses, ties = np.empty_like(weights), np.empty(len(labels)), np.zeros(len(loads), np.int64)
    stack = np.empty_like(labels)
    for root in roots:
        own = labels[root]
        if loads[own] <= limit:
            continue
        size = _search_part(indptr, indices, labels, root, parents, queue, as_int(0))
        for vertex in queue[:size]:
            branches[vertex] = weights[vertex]
        lightest = -1
        for place in range(size - 1, 0, -1):
            vertex = queue[place]
            branches[parents[vertex]] += branches[vertex]
            first, end, most = indptr[vertex], indptr[vertex + 1], limit - branches[vertex]
            row, row_weights = indices[first:end], edge_weights[first:end]
            targets[vertex], gain = _best_neighbor(row, row_weights, labels, own, loads, most, distances, ties)
            losses[place] = -gain
            if targets[vertex] >= 0 and branches[vertex] and (lightest < 0 or branches[vertex] < branches[lightest]):
                lightest = vertex

        for place in np.argsort(losses[1:size]):
            vertex, excess = queue[place + 1], loads[own] - limit
            target = targets[vertex]
            if target < 0 or labels[vertex] != own or excess <= 0:
                continue
            # A part that is nearer to the light ones may take too much, and pass it on in its turn.
            passes_on = distances[target] < distances[own] and branches[vertex] <= max(excess, branches[lightest])
            if not passes_on and loads[target] + branches[vertex] > limit:
                continue
            stack[0], depth = vertex, 1
            while depth:
                depth -= 1
                vertex = stack[depth]
                labels[vertex] = target
                loads[own] -= weights[vertex]
                loads[target] += weights[vertex]
                for neighbor in indices[indptr[vertex] : indptr[vertex + 1]]:
                    if parents[neighbor] == vertex and labels[neighbor] == own:
                        stack[depth] = neighbor
                        depth += 1
        for vertex in queue[:size]:
            parents[vertex] = -1
