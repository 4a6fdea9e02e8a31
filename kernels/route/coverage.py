"""From routes to the rectangles of cells that cover them, and back. It runs on either back end.

A rectangle is a row of `net, layer, x0, y0, x1, y1`, with the upper cells included.
"""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.jobs import X, Y
from gpuflow.kernels.primitives.runs import run_starts
from gpuflow.kernels.route.grid_state import (
    CELL_MASK,
    NET_SHIFT,
    VIA,
    Shape,
    cells_of,
    contains,
    distinct,
    points_of,
    step_ends,
)
from gpuflow.kernels.route.prune import spanning_forest
from gpuflow.kernels.runtime.arrays import Array, backend, histogram, namespace, to_host

NODE_SHIFT = NET_SHIFT - 2


class Pins(NamedTuple):
    """Net `n` has the `points` from `offsets[n]` on. Those of a net with equal `groups` are one pin's access points."""

    points: Array
    offsets: Array
    groups: Array | None


def layer_classes(ranges: Array, layers: int) -> list[tuple[int, int]]:
    """The distinct rows of `lowest, highest` layer, from that of the fewest nets to that of the most."""
    counts = to_host(histogram(ranges[:, 0] * layers + ranges[:, 1], layers * layers))
    return [divmod(code, layers) for code in np.argsort(counts, kind="stable").tolist() if counts[code]]


def cell_rectangles(segments: Array, pins: Pins, ranges: Array, shape: Shape) -> Array:
    """A rectangle for each wire, and one for each layer of a via stack, by net. `ranges` are the nets' layers.

    The stack of a net without wires is extended into its layers, where a detailed router has room to join the pins.
    """
    xp, count = namespace(segments), len(pins.offsets) - 1
    is_wire = segments[:, 1] == segments[:, 4]
    has_wire, has_route = (histogram(nets, count) > 0 for nets in (segments[:, 0][is_wire], segments[:, 0]))
    nodes, pin_of, net_of = pin_nodes(pins, ~has_route, shape)
    shared = shared_labels(nodes, nodes >> NODE_SHIFT, pin_of, net_of, count)
    lone = xp.flatnonzero(shared >= 0)
    points = points_of(shared[lone], shape)
    lone_rows = xp.concatenate([lone[:, None].astype(np.int32), points, points], axis=1)
    rows = xp.concatenate([segments, lone_rows])
    rows = rows[xp.argsort(xp.ascontiguousarray(rows[:, 0]), kind="stable")]
    local = xp.flatnonzero(~has_wire[rows[:, 0]])
    low, high, allowed = rows[local, 1], rows[local, 4], ranges[rows[local, 0]]
    rows[local, 1] = xp.minimum(low, allowed[:, 1])
    rows[local, 4] = xp.maximum(high, xp.minimum(xp.maximum(low + 1, allowed[:, 0]), allowed[:, 1]))
    owners, places = spread(rows[:, 4] - rows[:, 1] + 1)
    rectangles = xp.ascontiguousarray(rows[:, xp.asarray([0, 1, 2, 3, 5, 6])])[owners]
    rectangles[:, 1] += places
    return rectangles


def rectangle_steps(rectangles: Array, shape: Shape) -> Array:
    """The steps within rectangles that are one cell wide, and the fewest vias that join them."""
    xp, plane = namespace(rectangles), shape[X] * shape[Y]
    along_x = rectangles[:, 4] > rectangles[:, 2]
    lengths = (rectangles[:, 4:] - rectangles[:, 2:4]).sum(axis=1)
    owners, places = spread(lengths + 1)
    firsts = rectangles[:, 0].astype(np.int64) << NODE_SHIFT | cells_of(rectangles[:, 1:4], shape)
    cells = firsts[owners] + places.astype(np.int64) * xp.where(along_x, shape[Y], 1)[owners]
    wires = distinct((cells << 2 | xp.where(along_x, X, Y)[owners])[places < lengths[owners]])
    nodes, single = distinct(cells), distinct(firsts[lengths == 0])
    below = nodes[contains(nodes, nodes + plane) & ((nodes & CELL_MASK) < (shape[0] - 1) * plane)]
    # Wires of one net may cross without a via. A router marks a real one by single cells, so those are taken first.
    is_marked = contains(single, below) & contains(single, below + plane)
    vias = xp.concatenate([below[is_marked], below[~is_marked]]) << 2 | VIA
    wire_ends, via_ends = (node_numbers(nodes, steps, shape) for steps in (wires, vias))
    pieces = backend("graph", nodes).connected_components(len(nodes), *wire_ends)
    ranks = xp.arange(len(vias), dtype=np.int32)
    return xp.concatenate([wires, vias[spanning_forest(len(nodes), pieces[via_ends[0]], pieces[via_ends[1]], ranks)]])


def segment_steps(segments: Array, shape: Shape) -> Array:
    """The distinct steps of segments, ascending. No via is marked as stacked."""
    xp, spans = namespace(segments), segments[:, 4:] - segments[:, 1:4]
    axes = (spans[:, X] > 0) * X + (spans[:, Y] > 0) * Y
    firsts = (segments[:, 0].astype(np.int64) << NODE_SHIFT | cells_of(segments[:, 1:4], shape)) << 2 | axes
    strides = xp.asarray([shape[X] * shape[Y], shape[Y], 1], np.int64)[axes] << 2
    owners, places = spread(spans.sum(axis=1))
    return distinct(firsts[owners] + places * strides[owners])


def node_numbers(nodes: Array, steps: Array, shape: Shape) -> list[Array]:
    """The positions of the steps' lower and upper ends among the ascending `nodes`."""
    return [namespace(nodes).searchsorted(nodes, end).astype(np.int32) for end in step_ends(steps, shape)]


def spread(counts: Array) -> tuple[Array, Array]:
    """For runs of `counts` items, the run of each item and its position within it."""
    xp = namespace(counts)
    offsets = xp.zeros(len(counts) + 1, np.int32)
    offsets[1:] = counts.cumsum()
    owners = backend("graph", counts).entry_rows(offsets, int(offsets[-1]))
    return owners, xp.arange(len(owners), dtype=np.int32) - offsets[owners]


def pin_nodes(pins: Pins, chosen: Array, shape: Shape) -> tuple[Array, ...]:
    """The access points of the `chosen` nets as nodes; the pin of each, numbered from 0; and the net of each pin."""
    points, offsets, groups = pins
    xp, nets = namespace(points), backend("graph", points).entry_rows(offsets, len(points))
    rows = xp.flatnonzero(chosen[nets])
    nets = nets[rows].astype(np.int64)
    labels = rows if groups is None else xp.searchsorted(distinct(groups[rows]), groups[rows])
    keys = nets << NODE_SHIFT | labels
    every = distinct(keys)
    return nets << NODE_SHIFT | cells_of(points[rows], shape), xp.searchsorted(every, keys), every >> NODE_SHIFT


def shared_labels(labels: Array, nets: Array, pin_of: Array, net_of: Array, count: int) -> Array:
    """For each net, the greatest label that all its pins have at some access point, or -1.

    The first three arrays describe access points, and no two nets have the same label. `net_of` has each pin's net.
    """
    xp = namespace(labels)
    shared = xp.full(count, -1, np.int64)
    if len(labels):
        known = distinct(labels)
        numbers, owners = xp.searchsorted(known, labels), xp.empty(len(known), np.int64)
        owners[numbers] = nets
        pins_reached = histogram(distinct(numbers.astype(np.int64) << 31 | pin_of) >> 31, len(known))
        full = xp.flatnonzero(pins_reached == histogram(net_of, count)[owners])[::-1]
        full = full[run_starts(owners[full])]
        shared[owners[full]] = known[full]
    return shared
