"""Closed edges: those without a whole track, where capacity is a limit. It runs on either back end."""

import numpy as np

from gpuflow.kernels.maze.jobs import NO_WIRES, X, Y, axes_of
from gpuflow.kernels.route.coverage import NODE_SHIFT, Pins, pin_nodes, shared_labels
from gpuflow.kernels.route.grid_state import CELL_MASK, NET_SHIFT, Shape, cells_of, distinct, step_ends
from gpuflow.kernels.route.metric import Metric, OverflowLimit
from gpuflow.kernels.runtime.arrays import Array, backend, histogram, namespace, to_host


def closed_edges(capacity: Array, directions: str, metric: Metric) -> Array:
    """A mask `[layer, x, y]` of the closed edges."""
    xp = namespace(capacity)
    if not isinstance(metric, OverflowLimit):
        return xp.zeros(capacity.shape, np.bool_)
    tracks = np.add(metric.layer_widths, metric.layer_spacings) * [letter != "-" for letter in directions]
    closed = capacity < xp.asarray(np.where(tracks > 0, tracks, -np.inf))[:, None, None]
    for layer, letter in enumerate(directions):  # No edge leaves the last cell.
        closed[(layer, -1) if letter == "x" else (layer, slice(None), -1)] = False
    return closed


def usable_axes(closed: Array, directions: str) -> Array:
    """The axis of each layer. One without any track has `NO_WIRES`, if another layer of its direction has some."""
    axes, (_, width, height) = axes_of(directions), closed.shape
    has_tracks = to_host(closed.sum(axis=(X, Y))) < width * height - np.where(axes == X, height, width)
    return np.where(has_tracks | ~np.isin(axes, axes[has_tracks]), axes, NO_WIRES).astype(np.int32)


def open_regions(closed: Array, axes: Array) -> Array:
    """For each `x * height + y`, a label that it shares with the places that it reaches over open edges."""
    xp, (_, width, height) = namespace(closed), closed.shape
    along_x, along_y = (~closed[xp.asarray(np.flatnonzero(axes == axis))].all(axis=0) for axis in (X, Y))
    along_x[-1] = along_y[:, -1] = False
    west, south = (xp.flatnonzero(each).astype(np.int32) for each in (along_x, along_y))
    ends = xp.concatenate([west, south]), xp.concatenate([west + height, south + 1])
    return backend("graph", closed).connected_components(width * height, *ends)


def within_one_region(pins: Pins, regions: Array, shape: Shape) -> Pins:
    """Where one of the `regions` holds an access point of every pin of a net, drop that net's other access points."""
    points, offsets, groups = pins
    assert groups is not None
    xp, count = namespace(points), len(offsets) - 1
    nets = backend("graph", points).entry_rows(offsets, len(points))
    own = regions[cells_of(points, shape) % len(regions)]
    is_split = histogram(nets[own != own[offsets[nets]]], count) > 0
    rows = xp.flatnonzero(is_split[nets])
    if not len(rows):
        return pins
    nodes, pin_of, net_of = pin_nodes(pins, is_split, shape)
    owners = nodes >> NODE_SHIFT
    labels = owners << NODE_SHIFT | own[rows]
    shared = shared_labels(labels, owners, pin_of, net_of, count)[owners]
    is_kept = xp.ones(len(points), np.bool_)
    is_kept[rows] = (shared < 0) | (labels == shared)
    kept = xp.flatnonzero(is_kept)
    return Pins(points[kept], xp.searchsorted(kept, offsets.astype(np.int64)).astype(np.int32), groups[kept])


def avoidable(steps: Array, regions: Array, shape: Shape, net_count: int) -> Array:
    """Given all the `steps` on closed edges, a mask of those whose net has a way around one of them.

    A net's closed steps connect some of the `regions`. They contain a cycle exactly if its route enters a region twice,
    and then open edges can replace one of them.
    """
    xp, nets = namespace(steps), steps >> NET_SHIFT
    visits = [nets << 31 | regions[(end & CELL_MASK) % len(regions)] for end in step_ends(steps, shape)]
    return (histogram(nets, net_count) >= histogram(distinct(xp.concatenate(visits)) >> 31, net_count))[nets]
