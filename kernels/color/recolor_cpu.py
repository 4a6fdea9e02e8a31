"""Improving a coloring on the CPU. The graph is simple and symmetric, and `colors` changes in place.

Top vertices have the highest color, and the boundary is the set of their neighbors. Both reductions make one move: the
boundary's vertices of color i take color j, and the top vertices take i. This is safe if no vertex that takes j has a
neighbor of color j. Those vertices share a color, so they are not adjacent. Neither are the top vertices, and none of
their neighbors keeps color i. The condition is not symmetric: that i may go to j does not allow j to go to i.
"""

import itertools

import numpy as np

from gpuflow.kernels.color.limits import GROUP_SPAN, PAIR_SPAN, is_dense, max_tops
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.primitives.union_find import find_root, unite
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import inner, jit


def move_pair(indptr: Array, indices: Array, colors: Array, top_color: int) -> bool:
    """Free the top color by one move for the whole graph, if there is one. Returns whether it is free."""
    tops = np.flatnonzero(colors == top_color)
    span = min(top_color, PAIR_SPAN)
    return len(tops) <= max_tops(len(colors)) and _move_pair(indptr, indices, colors, tops, top_color - span, span)


@jit
def _move_pair(indptr: Array, indices: Array, colors: Array, tops: Array, lowest: int, span: int) -> bool:
    boundary = np.flatnonzero(_owners(indptr, indices, tops) >= 0)
    blocked = np.eye(span, dtype=np.bool_)
    for member in boundary:
        for neighbor in indices[indptr[member] : indptr[member + 1]]:
            if colors[member] >= lowest and lowest <= colors[neighbor] < lowest + span:
                blocked[colors[member] - lowest, colors[neighbor] - lowest] = True
    pairs = np.flatnonzero(~blocked)
    if len(pairs) == 0:
        return False
    vacated = lowest + pairs[0] // span
    for member in boundary:
        if colors[member] == vacated:
            colors[member] = lowest + pairs[0] % span
    for top in tops:
        colors[top] = vacated
    return True


def move_groups(indptr: Array, indices: Array, colors: Array, top_color: int) -> bool:
    """Make a separate move for each group of top vertices that has one. Returns whether the top color is free.

    Top vertices are in one group if their boundaries share a vertex or an edge. So no two groups change the same vertex
    or two neighbors, and their moves are independent.
    """
    tops = np.flatnonzero(colors == top_color)
    span = min(top_color, GROUP_SPAN)
    return len(tops) <= max_tops(len(colors)) and _move_groups(indptr, indices, colors, tops, span)


@jit
def _move_groups(indptr: Array, indices: Array, colors: Array, tops: Array, span: int) -> bool:
    owner = _owners(indptr, indices, tops)
    boundary = np.flatnonzero(owner >= 0)
    parent = np.arange(len(tops))
    for place, top in enumerate(tops):
        for member in indices[indptr[top] : indptr[top + 1]]:
            unite(parent, place, owner[member])
    for member in boundary:
        for neighbor in indices[indptr[member] : indptr[member + 1]]:
            if owner[neighbor] >= 0:
                unite(parent, owner[member], owner[neighbor])

    blocked = np.zeros((len(tops), span), np.int64)
    for member in boundary:
        for neighbor in indices[indptr[member] : indptr[member + 1]]:
            if colors[member] < span and colors[neighbor] < span:
                blocked[find_root(parent, owner[member]), colors[member]] |= 1 << colors[neighbor]

    for member in boundary:
        vacated, target = _first_move(blocked[find_root(parent, owner[member])])
        if colors[member] == vacated:
            colors[member] = target
    freed = True
    for place, top in enumerate(tops):
        vacated, _ = _first_move(blocked[find_root(parent, place)])
        if vacated >= 0:
            colors[top] = vacated
        freed &= vacated >= 0
    return freed


def move_in_parts(indptr: Array, indices: Array, colors: Array, parts: Parts) -> None:
    """In each part of more than two colors, try `move_pair` if it is dense and `move_groups` if not."""
    own_indices = indices - Parts(indptr[parts.starts].tolist(), np).spread(parts.starts)
    own_indices.flags.writeable = False  # Like a graph's, so that numba compiles no second version.
    for (start, stop), count in zip(itertools.pairwise(parts.offsets), counts_of_parts(colors, parts), strict=True):
        if count > 2:
            move = move_pair if is_dense(stop - start, int(indptr[stop] - indptr[start])) else move_groups
            move(indptr[start : stop + 1], own_indices, colors[start:stop], count - 1)


def counts_of_parts(colors: Array, parts: Parts) -> list[int]:
    """One more than the highest color of each part."""
    filled, counts = np.diff(parts.starts) > 0, np.zeros(len(parts), np.int32)
    counts[filled] = np.maximum.reduceat(colors, parts.starts[:-1][filled]) + 1
    found: list[int] = counts.tolist()
    return found


@inner
def _first_move(blocked: Array) -> tuple[int, int]:
    for vacated in range(len(blocked)):
        for target in range(len(blocked)):
            if target != vacated and not blocked[vacated] >> target & 1:
                return vacated, target
    return -1, -1


@jit
def _owners(indptr: Array, indices: Array, tops: Array) -> Array:
    """For each vertex, the place in `tops` of one of its neighbors, or -1."""
    owner = np.full(len(indptr) - 1, -1, np.int32)
    for place, top in enumerate(tops):
        for member in indices[indptr[top] : indptr[top + 1]]:
            owner[member] = place
    return owner


@jit
def pick_open_colors(indptr: Array, indices: Array, colors: Array, movers: Array, slots: Array) -> Array:
    """For each of `movers`, pick an open color that no neighbor has, or -1. No color changes yet.

    `slots[color]` numbers the open colors from 0 up to 31, and is -1 for the others. The picks are such numbers. Mover
    `i` tries them from `i` on, cyclically, which spreads the movers evenly.
    """
    open_count = slots.max() + 1
    picks = np.full(len(movers), -1, np.int32)
    for place, mover in enumerate(movers):
        taken = 0
        for neighbor in indices[indptr[mover] : indptr[mover + 1]]:
            if slots[colors[neighbor]] >= 0:
                taken |= 1 << slots[colors[neighbor]]
        for step in range(open_count):
            slot = (place + step) % open_count
            if not taken >> slot & 1:
                picks[place] = slot
                break
    return picks
