"""Preparing nets for Steiner trees: one point for each pin, no repeats, and no net too large."""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.jobs import MAX_LAYERS, X, Y
from gpuflow.kernels.primitives.runs import run_starts
from gpuflow.kernels.route.coverage import Pins
from gpuflow.kernels.route.grid_state import NET_SHIFT, SUBNET_PINS, Shape, cells_of, distinct, points_of
from gpuflow.kernels.runtime.arrays import Array, backend, histogram, namespace, to_host


class Subnets(NamedTuple):
    """Groups of 2 to `SUBNET_PINS` pins. Those of one net form a chain, in which each shares a pin with the next."""

    pins: Array
    offsets: Array
    nets: Array
    nodes: Array
    """Every pin as a node, ascending."""


def choose_points(pins: Pins, chosen: Array | None) -> tuple[Array, Array]:
    """One point for each pin of the `chosen` nets or of all, and the offsets of every net.

    It is the access point nearest to the net's centroid; on a tie, the highest.
    """
    points, offsets, groups = pins
    if groups is None and chosen is None:
        return points, offsets
    xp, nets = namespace(points), backend("graph", points).entry_rows(offsets, len(points))
    rows = xp.arange(len(points)) if chosen is None else xp.flatnonzero(chosen[nets])
    if groups is not None and len(rows):
        rows = rows[xp.argsort(groups[rows], kind="stable")]
        rows = rows[xp.argsort(nets[rows], kind="stable")]
        own, is_first = nets[rows], run_starts(groups[rows]) | run_starts(nets[rows])
        counts, distances = xp.diff(offsets)[own], xp.zeros(len(rows), np.int64)
        for axis in (X, Y):
            sums = xp.diff(xp.concatenate([xp.zeros(1, np.int64), points[:, axis].cumsum(dtype=np.int64)])[offsets])
            distances += abs(points[:, axis][rows].astype(np.int64) * counts - sums[own])
        pin = is_first.cumsum() - 1
        # Distances are in 1/256 of a cell, so that with the layer they fit the 31 bits below the pin's number.
        ranks = xp.minimum(distances * 256 // counts, (1 << 26) - 1) << 5 | MAX_LAYERS - 1 - points[:, 0][rows]
        rows = rows[xp.argsort(pin << 31 | ranks, kind="stable")[is_first]]
    return points[rows], _offsets_of(histogram(nets[rows], len(offsets) - 1))


def make_subnets(pins: Array, net_offsets: Array, shape: Shape) -> Subnets:
    xp, owners = namespace(pins), backend("graph", pins).entry_rows
    nodes = distinct(owners(net_offsets, len(pins)).astype(np.int64) << NET_SHIFT - 2 | cells_of(pins, shape))
    nets, pins = (nodes >> NET_SHIFT - 2).astype(np.int32), points_of(nodes, shape)
    starts = xp.flatnonzero(run_starts(nets))
    sizes = xp.concatenate([starts[1:], xp.full(min(len(starts), 1), len(nodes))]) - starts
    large = xp.flatnonzero(sizes > SUBNET_PINS)
    for start, size in zip(starts[large].tolist(), sizes[large].tolist(), strict=True):
        own = to_host(pins[start : start + size])
        pins[start : start + size] = xp.asarray(own[_serpentine_order(own)])
    first_subnets = _offsets_of((sizes + SUBNET_PINS - 3) // (SUBNET_PINS - 1))
    owner = owners(first_subnets, int(first_subnets[-1]))
    skipped = (xp.arange(len(owner)) - first_subnets[owner]) * (SUBNET_PINS - 1)
    firsts, offsets = starts[owner] + skipped, _offsets_of(xp.minimum(sizes[owner] - skipped, SUBNET_PINS))
    subnet = owners(offsets, int(offsets[-1]))
    return Subnets(pins[xp.arange(len(subnet)) + (firsts - offsets[:-1])[subnet]], offsets, nets[firsts], nodes)


def _offsets_of(counts: Array) -> Array:
    offsets = namespace(counts).zeros(len(counts) + 1, np.int32)
    offsets[1:] = counts.cumsum()
    return offsets


def _serpentine_order(pins: Array) -> Array:
    """An order that snakes up and down vertical strips, sized so that each subnet is roughly square."""
    width, height = np.ptp(pins[:, 1:], axis=0) + 1.0
    strips = int(np.clip(np.sqrt(len(pins) / SUBNET_PINS * width / height), 1, len(pins) // SUBNET_PINS))
    strip = np.empty(len(pins), np.int64)
    strip[np.argsort(pins[:, X], kind="stable")] = np.arange(len(pins)) * strips // len(pins)
    return np.lexsort((pins[:, Y] * (1 - 2 * (strip % 2)), strip))
