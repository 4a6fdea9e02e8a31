"""Reshaping a Steiner tree around congestion, before its L shapes and layers are chosen.

A Steiner point with a costly edge is shifted along x or y. An edge that is still costly then gets a waypoint near its
middle, so that two L shapes make a Z or a U. Places are compared in the plane, with each leg on its cheapest layer.
"""

import numpy as np

from gpuflow.kernels.maze.jobs import LAYER, X, Y
from gpuflow.kernels.route.grid_state import AXIS, DETOUR_GAIN, STEINER, GridState
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, inner

_PARENT = 3
_INFINITE = 1 << 52
_CANDIDATES = 32

_Place = tuple[int, int]


@inner
def _leg(state: GridState, axis: int, start: _Place, end: _Place, limit: int) -> int:
    """The least price of a straight wire from `start` to the row or column of `end`, but at most `limit`."""
    wire, (layers, width, height) = state.wire, state.wire.shape
    length, stride = abs(end[axis - 1] - start[axis - 1]), height if axis == X else 1
    low = min(start[0], end[0]) * height + start[1] if axis == X else start[0] * height + min(start[1], end[1])
    for layer in range(layers if length else 0):
        if state.layers[layer, AXIS] == axis:
            total = step = 0
            while step < length and total < limit:
                total, step = total + wire.flat[layer * width * height + low + step * stride], step + 1
            limit = min(limit, total)
    return limit if length else 0


@inner
def _edge(state: GridState, one: _Place, other: _Place, limit: int) -> int:
    """The price of the cheaper L shape, but at most `limit`."""
    for axis in range(X, Y + 1 if one[0] != other[0] and one[1] != other[1] else Y):
        first = _leg(state, axis, one, other, limit)
        limit = min(limit, first + _leg(state, X + Y - axis, other, one, limit - first))
    return limit


@inner
def _place(nodes: Array, node: int) -> _Place:
    return as_int(nodes[node, X]), as_int(nodes[node, Y])


@inner
def _is_costly(price: int, one: _Place, other: _Place, allowance: int) -> bool:
    return price > (abs(one[0] - other[0]) + abs(one[1] - other[1])) * allowance + 2 * DETOUR_GAIN


@inner
def _candidate(state: GridState, center: _Place, number: int, subnet: int) -> _Place:
    """Eight distances up to 36, each way. They vary with the subnet, so that a bus spreads over all rows."""
    ring = number >> 2
    shift = (ring * (ring + 1) // 2 + 1 + subnet % (ring + 1)) * (1 - 2 * (number & 1))
    x, y = (center[0], center[1] + shift) if number & 2 else (center[0] + shift, center[1])
    return min(max(x, 0), state.wire.shape[X] - 1), min(max(y, 0), state.wire.shape[Y] - 1)


@inner
def _shift(state: GridState, nodes: Array, node: int, subnet: int, allowance: int) -> None:
    center, best, is_costly = _place(nodes, node), -DETOUR_GAIN, False
    for other in range(len(nodes)):
        if nodes[other, _PARENT] == node or nodes[node, _PARENT] == other:
            price = _edge(state, center, _place(nodes, other), as_int(_INFINITE))
            best, is_costly = best + price, is_costly or _is_costly(price, center, _place(nodes, other), allowance)
    for number in range(_CANDIDATES if is_costly else 0):
        place, total = _candidate(state, center, number, subnet), 0
        for other in range(len(nodes)):
            if nodes[other, _PARENT] == node or nodes[node, _PARENT] == other:
                total += _edge(state, place, _place(nodes, other), best - total)
        if total < best:
            best, nodes[node, X], nodes[node, Y] = total, place[0], place[1]


@inner
def _waypoint(state: GridState, one: _Place, other: _Place, subnet: int, allowance: int) -> _Place:
    """A place through which the edge is cheaper, or `one`."""
    price, found = _edge(state, one, other, as_int(_INFINITE)), one
    best, middle = price - DETOUR_GAIN, ((one[0] + other[0]) // 2, (one[1] + other[1]) // 2)
    for number in range(_CANDIDATES if _is_costly(price, one, other, allowance) else 0):
        place = _candidate(state, middle, number, subnet)
        total = _edge(state, one, place, best)
        total += _edge(state, place, other, best - total)
        if total < best:
            best, found = total, place
    return found


@inner
def reshape(state: GridState, tree: Array, subnet: int, allowance: int, shifted: Array, nodes: Array) -> int:
    """Write the reshaped `tree` to `nodes`, with as many waypoints as fit. Returns the number of nodes.

    An edge is costly if its steps cost more than `allowance` each. `shifted` is scratch memory of the tree's shape.
    """
    for node, column in np.ndindex(tree.shape):
        shifted[node, column] = tree[node, column]
    for node in range(len(tree)):
        if tree[node, LAYER] == STEINER:
            _shift(state, shifted, node, subnet, allowance)
    count = 0
    for node in range(len(tree)):
        here, above = _place(shifted, node), tree[node, _PARENT]
        parent = shifted[above, _PARENT] if node else above  # This column now holds each node's new row.
        if node and count - node < len(nodes) - len(tree):
            place = _waypoint(state, here, _place(shifted, above), subnet, allowance)
            if place != here:
                nodes[count, LAYER], nodes[count, X], nodes[count, Y] = STEINER, place[0], place[1]
                nodes[count, _PARENT], parent, count = parent, count, count + 1
        nodes[count, LAYER], nodes[count, X], nodes[count, Y] = tree[node, LAYER], here[0], here[1]
        nodes[count, _PARENT], shifted[node, _PARENT], count = parent, count, count + 1
    return count
