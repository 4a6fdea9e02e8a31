"""Preparing nets for Steiner trees: one point for each pin, no repeats, and no net too large."""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.arrays import Array, namespace, to_host
from gpuflow.kernels.maze.jobs import Netlist, X, Y
from gpuflow.kernels.route.field import NET_SHIFT, PART_PINS, Shape, cells_of, distinct, points_of, run_starts


class Parts(NamedTuple):
    """Runs of 2 to `PART_PINS` pins. Those of one net form a chain, in which each shares a pin with the next."""

    pins: Array
    offsets: Array
    nets: Array
    nodes: Array
    """Every pin as a node, ascending."""


def choose_points(nets: Netlist) -> Array:
    """For each pin the point nearest to the middle of its net, and of those the highest, on the host."""
    points, spans, offsets = nets
    if len(points) == len(spans):
        return points
    pin = np.repeat(np.arange(len(spans)), spans[:, 1] - spans[:, 0])
    net = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))[pin]
    counts = np.bincount(net)[net]
    dx, dy = (abs(points[:, axis] - np.bincount(net, points[:, axis])[net] / counts) for axis in (X, Y))
    return points[np.lexsort((-points[:, 0], dx + dy, pin))[spans[:, 0]]]


def make_parts(pins: Array, pin_nets: Array, shape: Shape) -> Parts:
    xp = namespace(pins)
    nodes = distinct(pin_nets.astype(np.int64) << NET_SHIFT - 2 | cells_of(pins, shape))
    nets = (nodes >> NET_SHIFT - 2).astype(np.int32)
    starts = to_host(xp.flatnonzero(run_starts(nets)))
    sizes = np.diff(starts, append=len(nodes))
    pins, order = points_of(nodes, shape), np.arange(len(nodes))
    for start, size in zip(starts[sizes > PART_PINS].tolist(), sizes[sizes > PART_PINS].tolist(), strict=True):
        order[start : start + size] = start + _winding_order(to_host(pins[start : start + size]))
    counts = (sizes + PART_PINS - 3) // (PART_PINS - 1)
    owner = np.repeat(np.arange(len(sizes)), counts)
    skipped = (np.arange(len(owner)) - (counts.cumsum() - counts)[owner]) * (PART_PINS - 1)
    firsts, part_sizes = starts[owner] + skipped, np.minimum(sizes[owner] - skipped, PART_PINS)
    offsets = np.r_[0, part_sizes.cumsum()]
    rows = order[np.arange(offsets[-1]) + np.repeat(firsts - offsets[:-1], part_sizes)]
    return Parts(pins[xp.asarray(rows)], xp.asarray(offsets.astype(np.int32)), nets[xp.asarray(firsts)], nodes)


def _winding_order(pins: Array) -> Array:
    """Up and down through strips that are about as wide as a part is long."""
    width, height = np.ptp(pins[:, 1:], axis=0) + 1.0
    strips = int(np.clip(np.sqrt(len(pins) / PART_PINS * width / height), 1, len(pins) // PART_PINS))
    strip = np.empty(len(pins), np.int64)
    strip[np.argsort(pins[:, X], kind="stable")] = np.arange(len(pins)) * strips // len(pins)
    return np.lexsort((pins[:, Y] * (1 - 2 * (strip % 2)), strip))
