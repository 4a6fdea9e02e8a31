"""Removing cycles and dead ends from routes, on either back end. They arise where two paths of one net cross."""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.primitives.runs import run_starts
from gpuflow.kernels.route.grid_state import NET_SHIFT, Shape, contains, step_ends
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, histogram, namespace


class _Branches(NamedTuple):
    """Paths whose ends are pins or junctions and whose inner nodes are neither."""

    is_pin: Array
    """For each node."""
    of_step: Array
    ends: Array
    """Two nodes for each branch."""


def prune(steps: Array, pins: Array, shape: Shape, net_count: int) -> Array:
    """The steps of a tree for each net, with pins as its only leaves. `pins` are ascending nodes."""
    xp = namespace(steps)
    faults = xp.ones(net_count, np.int32)
    backend("route", steps).count_faults(steps, pins, shape, faults)
    suspects = xp.flatnonzero((faults > 0)[steps >> NET_SHIFT])
    if not len(suspects):
        return steps
    branches = _split_branches(steps[suspects], pins, shape)
    kept = _shortest_forest(branches)
    while True:
        dead = _dead_ends(branches, branches.ends[kept])[branches.ends]
        if not (dangling := kept & (dead[:, 0] | dead[:, 1])).any():
            staying = xp.ones(len(steps), np.bool_)
            staying[suspects] = kept[branches.of_step]
            return steps[staying]
        kept &= ~dangling


def _split_branches(steps: Array, pins: Array, shape: Shape) -> _Branches:
    xp, count = namespace(steps), len(steps)
    endpoints = xp.concatenate(step_ends(steps, shape))
    order = xp.argsort(endpoints, kind="stable")
    endpoints = endpoints[order]
    is_first = run_starts(endpoints)
    firsts, end_nodes = xp.flatnonzero(is_first), is_first.cumsum(dtype=np.int32) - 1
    nodes = endpoints[firsts]
    is_pin = contains(pins, nodes)
    is_inner = (histogram(end_nodes, len(nodes)) == 2) & ~is_pin
    end_steps, inner = (order % count).astype(np.int32), firsts[is_inner]
    roots = backend("graph", steps).connected_components(count, end_steps[inner], end_steps[inner + 1])
    of_step = ((roots == xp.arange(count, dtype=np.int32)).cumsum(dtype=np.int32) - 1)[roots]
    outer = xp.flatnonzero(~is_inner[end_nodes])
    ends = end_nodes[outer[xp.argsort(of_step[end_steps[outer]], kind="stable")]].reshape(-1, 2)
    return _Branches(is_pin, of_step, ends)


def _dead_ends(branches: _Branches, ends: Array) -> Array:
    return (histogram(ends.reshape(-1), len(branches.is_pin)) == 1) & ~branches.is_pin


def _shortest_forest(branches: _Branches) -> Array:
    """A mask of the branches in a minimum spanning forest."""
    xp, (one, other) = namespace(branches.ends), branches.ends.T
    ranks = xp.empty(len(one), np.int32)
    ranks[xp.argsort(histogram(branches.of_step, len(one)), kind="stable")] = xp.arange(len(one), dtype=np.int32)
    return spanning_forest(len(branches.is_pin), one, other, ranks)


def spanning_forest(count: int, one: Array, other: Array, ranks: Array) -> Array:
    """A mask of the edges in the spanning forest of least `ranks`, which are distinct, by Boruvka's algorithm."""
    xp = namespace(one)
    kept = xp.zeros(len(one), np.bool_)
    while True:
        components = backend("graph", one).connected_components(count, one[kept], other[kept])
        crossing = xp.flatnonzero(components[one] != components[other])
        if not len(crossing):
            return kept
        sides, offers = (components[one[crossing]], components[other[crossing]]), ranks[crossing]
        best = xp.full(len(components), INT32_MAX, np.int32)
        for side in sides:
            xp.minimum.at(best, side, offers)
        kept[crossing[(best[sides[0]] == offers) | (best[sides[1]] == offers)]] = True
