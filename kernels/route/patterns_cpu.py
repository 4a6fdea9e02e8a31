"""Pattern routing: an L shape and layers for every edge of a Steiner tree, chosen together by dynamic programming.

A node's wires and pin are each joined by vias to one anchor layer. For up to three of them the best anchor, the middle
one, gives exactly the price of the whole stack; beyond that, some vias may be counted twice. A via pays the price of a
stacked via on each layer that it passes through, and on the anchor's layer too, unless a wire ends there.
"""

import numpy as np

from gpuflow.kernels.maze.jobs import LAYER, NO_WIRES, X, Y
from gpuflow.kernels.route.detours_cpu import reshape
from gpuflow.kernels.route.grid_state import AXIS, SEGMENTS_PER_PIN, STEINER, SUBNET_PINS, VIA_PRICE, GridState, Trees
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, inner, jit
from gpuflow.kernels.runtime.threads import concatenate, map_parts, thread_count

_INFINITE = 1 << 52
_PARENT = 3
_PART_PINS = 1024
# The table's entries for a node and a layer:
_SUBTREE = 0  # The price of the node's subtree, with this layer as its anchor.
_STACK = 1  # The extra price of a stacked via at that anchor, or of making a child's wire end there.
_LANDER = 2  # The child whose wire then ends there.
_ANCHOR = 3  # The node's anchor, if its edge to the parent starts on this layer.
_LEAVES = 4  # The layer on which that edge starts, if it ends on this layer.
_LANDS = 5  # The layer on which that edge ends, if this layer is the parent's anchor.


def route_patterns(state: GridState, trees: Trees, subnets: Array, pins: int, allowance: int) -> Array:
    """Segments in any order, with the subnet as their job, for `subnets`, which have `pins` pins in all.

    Each tree is first reshaped where its steps cost more than `allowance`.
    """
    # Dealing the subnets out keeps the parts even, since the largest come first.
    parts = max(min(pins // _PART_PINS, 2 * thread_count()), 1)
    shares = [np.ascontiguousarray(subnets[part::parts]) for part in range(parts)]
    return concatenate(map_parts(lambda part: _route_all(state, trees, shares[part], allowance), parts))


@jit
def _route_all(state: GridState, trees: Trees, subnets: Array, allowance: int) -> Array:
    layers, pins, most = len(state.layers), 0, 2 * SUBNET_PINS
    for subnet in subnets:
        pins += trees.offsets[subnet + 1] - trees.offsets[subnet]
    tables = np.empty((most, 6, layers), np.int64), np.empty((6, layers), np.int64), np.empty((most, 3), np.int64)
    segments, nodes = np.empty((SEGMENTS_PER_PIN * pins, 7), np.int32), np.empty((2, most, 4), np.int32)
    return segments[: _route_each(state, trees, subnets, allowance, nodes, tables, segments)].copy()


@inner
def _route_each(
    state: GridState, trees: Trees, subnets: Array, allowance: int, scratch: Array, tables: Array, segments: Array
) -> int:
    table, rows, choices = tables
    used: int = as_int(0)
    for subnet in subnets:
        first, count = 2 * trees.offsets[subnet], trees.counts[subnet]
        nodes = scratch[0, : 2 * trees.offsets[subnet + 1] - first]
        count = reshape(state, trees.nodes[first : first + count], as_int(subnet), allowance, scratch[1, :count], nodes)
        _fill_table(state, nodes[:count], table, rows)
        used = _write_choices(state.layers, nodes[:count], table, choices, subnet, segments, used)
    return used


@inner
def _relax_vias(via: Array, layers: Array, x: int, y: int, start: Array, best: Array, source: Array) -> None:
    """The best price on each layer, and the layer that it comes from, after vias from the prices in `start`."""
    count = len(start)
    running, origin = _INFINITE, 0
    for layer in range(count):
        best[layer], source[layer] = (running, origin) if running < start[layer] else (start[layer], layer)
        running += via[layer, x, y]
        if start[layer] + layers[layer, VIA_PRICE] <= running:
            running, origin = start[layer] + layers[layer, VIA_PRICE], layer
    running = _INFINITE
    for layer in range(count - 1, -1, -1):
        running += layers[layer, VIA_PRICE]
        if running < best[layer]:
            best[layer], source[layer] = running, origin
        running += via[layer, x, y] - layers[layer, VIA_PRICE]
        if start[layer] <= running:
            running, origin = start[layer], layer


@inner
def _run(wire: Array, layer: int, axis: int, x0: int, y0: int, x1: int, y1: int) -> int:
    """The price of the straight run from `x0, y0` along `axis` to the row or column of `x1, y1`."""
    total = 0
    if axis == X:
        for x in range(min(x0, x1), max(x0, x1)):
            total += wire[layer, x, y0]
    else:
        for y in range(min(y0, y1), max(y0, y1)):
            total += wire[layer, x0, y]
    return total


@inner
def _fill_table(state: GridState, nodes: Array, table: Array, rows: Array) -> None:
    wire, via, layers = state.wire, state.via, state.layers
    start, best, source, leaving, landing = rows[0], rows[1], rows[2], rows[3], rows[4]
    for node in range(len(nodes)):
        pin, x, y = nodes[node, LAYER], nodes[node, X], nodes[node, Y]
        for layer in range(len(layers)):
            start[layer] = 0 if pin in (STEINER, layer) else _INFINITE
            table[node, _STACK, layer], table[node, _LANDER, layer] = via[layer, x, y] - layers[layer, VIA_PRICE], -1
        _relax_vias(via, layers, x, y, start, table[node, _SUBTREE], source)

    for node in range(len(nodes) - 1, 0, -1):
        parent = nodes[node, _PARENT]
        x, y, to_x, to_y = nodes[node, X], nodes[node, Y], nodes[parent, X], nodes[parent, Y]
        for layer in range(len(layers)):
            start[layer] = table[node, _SUBTREE, layer] + table[node, _STACK, layer]
        _relax_vias(via, layers, x, y, start, leaving, table[node, _ANCHOR])
        for layer in range(len(layers)):
            if table[node, _SUBTREE, layer] <= leaving[layer]:
                leaving[layer], table[node, _ANCHOR, layer] = table[node, _SUBTREE, layer], layer
            axis = layers[layer, AXIS]
            if (axis == X and x != to_x) or (axis == Y and y != to_y):
                leaving[layer] += _run(wire, layer, axis, x, y, to_x, to_y)
            elif x != to_x or y != to_y:
                leaving[layer] = _INFINITE
            landing[layer], table[node, _LEAVES, layer] = leaving[layer], layer
        for first_axis in range(X, Y + 1 if x != to_x and y != to_y else X):
            for layer in range(len(layers)):
                start[layer] = leaving[layer] if layers[layer, AXIS] == first_axis else _INFINITE
            _relax_vias(
                via, layers, to_x if first_axis == X else x, y if first_axis == X else to_y, start, best, source
            )
            for layer in range(len(layers)):
                axis = layers[layer, AXIS]
                if axis not in (first_axis, NO_WIRES):
                    landing[layer] = best[layer] + _run(wire, layer, axis, to_x, to_y, x, y)
                    table[node, _LEAVES, layer] = source[layer]
        _relax_vias(via, layers, to_x, to_y, landing, best, table[node, _LANDS])
        for layer in range(len(layers)):
            table[parent, _SUBTREE, layer] += best[layer]
            if landing[layer] - best[layer] < table[parent, _STACK, layer]:
                table[parent, _STACK, layer], table[parent, _LANDER, layer] = landing[layer] - best[layer], node


@inner
def _add(segments: Array, used: int, subnet: int, a: tuple[int, int, int], b: tuple[int, int, int]) -> int:
    segments[used, 0] = subnet
    for axis in range(3):
        segments[used, 1 + axis], segments[used, 4 + axis] = min(a[axis], b[axis]), max(a[axis], b[axis])
    return used + (a != b)


@inner
def _write_choices(
    layers: Array, nodes: Array, table: Array, choices: Array, subnet: int, out: Array, used: int
) -> int:
    """A row of `choices` holds a node's anchor, the child that must land there, and a mask of the layers in use."""
    anchor = 0
    for layer in range(len(layers)):
        if table[0, _SUBTREE, layer] + table[0, _STACK, layer] < table[0, _SUBTREE, anchor] + table[0, _STACK, anchor]:
            anchor = layer
    choices[0, 0], choices[0, 1], choices[0, 2] = anchor, table[0, _LANDER, anchor], 0
    for node in range(1, len(nodes)):
        parent = nodes[node, _PARENT]
        lands = choices[parent, 0] if choices[parent, 1] == node else table[node, _LANDS, choices[parent, 0]]
        leaves = table[node, _LEAVES, lands]
        anchor = table[node, _ANCHOR, leaves]
        choices[node, 0], choices[node, 1] = anchor, -1 if anchor == leaves else table[node, _LANDER, anchor]
        choices[node, 2] = 1 << leaves
        choices[parent, 2] |= 1 << lands
        x, y = as_int(nodes[node, X]), as_int(nodes[node, Y])
        to_x, to_y = as_int(nodes[parent, X]), as_int(nodes[parent, Y])
        bend_x, bend_y = (to_x, y) if layers[leaves, AXIS] == X else (x, to_y)
        used = _add(out, used, subnet, (leaves, x, y), (leaves, bend_x, bend_y))
        used = _add(out, used, subnet, (leaves, bend_x, bend_y), (lands, bend_x, bend_y))
        used = _add(out, used, subnet, (lands, bend_x, bend_y), (lands, to_x, to_y))
    for node in range(len(nodes)):
        x, y, below = as_int(nodes[node, X]), as_int(nodes[node, Y]), -1
        for layer in range(len(layers)):
            if choices[node, 2] >> layer & 1 or nodes[node, LAYER] == layer:
                used = _add(out, used, subnet, (below, x, y), (layer, x, y)) if below >= 0 else used
                below = layer
    return used
