"""Splitting routed trees into branches for rip-up and reroute, and cleaning up afterwards, on either back end.

A branch is a path whose ends are pins or junctions and whose inner nodes are neither. Removing it leaves two
components, and any path between them reconnects the net.
"""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.jobs import FIRST_TERMINAL, Jobs, X, Y
from gpuflow.kernels.primitives.runs import run_starts
from gpuflow.kernels.route.grid_state import (
    NET_SHIFT,
    STACKED_VIA,
    VIA,
    Shape,
    contains,
    distinct,
    hash31,
    points_of,
    step_ends,
)
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, histogram, namespace


class Branches(NamedTuple):
    steps: Array
    nodes: Array
    """The distinct nodes, ascending. `low`, `high` and `ends` are indices into this array."""
    is_pin: Array
    low: Array
    high: Array
    """The lower and the upper node of each step."""
    of_step: Array
    """The branch of each step."""
    ends: Array
    """Two nodes for each branch."""


def split_branches(steps: Array, pins: Array, shape: Shape) -> Branches:
    """Split the steps of one or more whole nets into branches. `pins` are ascending nodes."""
    xp, count = namespace(steps), len(steps)
    endpoints = xp.concatenate(step_ends(steps, shape))
    order = xp.argsort(endpoints, kind="stable")
    endpoints = endpoints[order]
    is_first = run_starts(endpoints)
    firsts, end_nodes = xp.flatnonzero(is_first), is_first.cumsum(dtype=np.int32) - 1
    nodes, node_of = endpoints[firsts], xp.empty(2 * count, np.int32)
    node_of[order] = end_nodes
    is_pin = contains(pins, nodes)
    is_inner = (histogram(end_nodes, len(nodes)) == 2) & ~is_pin
    end_steps, inner = (order % count).astype(np.int32), firsts[is_inner]
    roots = backend("graph", steps).connected_components(count, end_steps[inner], end_steps[inner + 1])
    of_step = ((roots == xp.arange(count, dtype=np.int32)).cumsum(dtype=np.int32) - 1)[roots]
    outer = xp.flatnonzero(~is_inner[end_nodes])
    ends = end_nodes[outer[xp.argsort(of_step[end_steps[outer]], kind="stable")]].reshape(-1, 2)
    return Branches(steps, nodes, is_pin, node_of[:count], node_of[count:], of_step, ends)


def independent_branches(branches: Branches, wanted: Array, seed: int) -> Array:
    """A random choice of the `wanted` branches in which no two meet, except at pins.

    So each junction keeps at least two of its branches, and no wire is left dangling.
    """
    xp = namespace(wanted)
    ends, ranks = branches.ends[wanted], hash31(wanted, seed)
    highest = xp.zeros(len(branches.nodes), np.int32)
    for side in range(2):
        xp.maximum.at(highest, ends[:, side], ranks)
    wins = branches.is_pin[ends] | (highest[ends] == ranks[:, None])
    return wanted[wins[:, 0] & wins[:, 1]]


def reroute_jobs(branches: Branches, chosen: Array, margin: int, shape: Shape) -> tuple[Jobs, Array, Array]:
    """A maze job for each of the `chosen` branches; all steps, in order of their jobs; and the job of each, or -1.

    A job joins the two components at its branch's ends. Those stay, so the jobs of a net may be run in any order.
    """
    xp, count = namespace(chosen), len(chosen)
    job_of_branch = xp.full(len(branches.ends), -1, np.int32)
    job_of_branch[chosen] = xp.arange(count, dtype=np.int32)
    job_of_step = job_of_branch[branches.of_step]
    staying, leaving = xp.flatnonzero(job_of_step < 0), xp.flatnonzero(job_of_step >= 0)
    leaving = leaving[xp.argsort(job_of_step[leaving].astype(np.int64) << 32 | leaving)]
    owners, low, high = job_of_step[leaving], branches.low[leaving], branches.high[leaving]
    points, ends = points_of(branches.nodes, shape), branches.ends[chosen]
    windows = xp.empty((count, 4), np.int32)
    for axis in (X, Y):
        lowest, highest = xp.full(count, INT32_MAX, np.int32), xp.zeros(count, np.int32)
        xp.minimum.at(lowest, owners, points[:, axis][low])
        xp.maximum.at(highest, owners, points[:, axis][high])
        windows[:, axis - 1] = xp.maximum(lowest - margin, 0)
        windows[:, axis + 1] = xp.minimum(highest + margin + 1, shape[axis])

    # Sort each component's points by x, so that a job scans only those within its window's range of x.
    components = backend("graph", chosen).connected_components(
        len(points), branches.low[staying], branches.high[staying]
    )
    places = components.astype(np.int64) * shape[X]
    order = xp.argsort(places + points[:, X], kind="stable")
    bounds = places[ends][:, :, None] + windows[:, None, 0::2]
    spans = xp.searchsorted((places + points[:, X])[order], bounds.reshape(-1)).astype(np.int32).reshape(count, 2, 2)
    # The smaller component is the target, because its bounding box guides the search better.
    sizes = spans[:, :, 1] - spans[:, :, 0]
    spans = xp.where((sizes[:, 0] < sizes[:, 1])[:, None, None], spans[:, ::-1], spans).reshape(-1, 2)
    offsets, seeds = xp.arange(0, 2 * count + 1, 2, dtype=np.int32), xp.full(count, FIRST_TERMINAL, np.int32)
    no_corridors = xp.zeros(count + 1, np.int32), xp.empty((0, 4), np.int32)
    wires = xp.flatnonzero(points[:, 0][low] == points[:, 0][high])
    held = xp.searchsorted(owners[wires], xp.arange(count + 1, dtype=np.int32)).astype(np.int32), points[low[wires]]
    jobs = Jobs(points[order], xp.ascontiguousarray(spans), offsets, seeds, windows, *no_corridors, *held)
    by_job = xp.concatenate([staying, leaving])
    return jobs, branches.steps[by_job], job_of_step[by_job]


def canonical_steps(steps: Array, shape: Shape, mark_stacked: bool) -> Array:
    """Sort and deduplicate the steps of whole nets. With `mark_stacked`, stacked vias get their own kind."""
    xp = namespace(steps)
    steps = distinct(xp.where(steps & 3 == STACKED_VIA, steps - STACKED_VIA, steps))
    if mark_stacked:
        is_via = steps & 3 == VIA
        vias = xp.flatnonzero(is_via)
        low, high = step_ends(steps[~is_via], shape)
        nodes = steps[vias] >> 2
        steps[vias[~(contains(low, nodes) | contains(xp.sort(high), nodes))]] += STACKED_VIA
    return steps


def prune(steps: Array, pins: Array, shape: Shape, net_count: int) -> Array:
    """Remove cycles and dead ends from whole nets. They arise where two paths of one net cross."""
    xp = namespace(steps)
    whole = split_branches(steps, pins, shape)
    nets, node_nets = steps >> NET_SHIFT, whole.nodes >> NET_SHIFT - 2
    faulty = histogram(nets, net_count) >= histogram(node_nets, net_count)
    faulty[node_nets[_dead_ends(whole, whole.ends)]] = True
    suspect = faulty[nets]
    if not suspect.any():
        return steps
    branches = split_branches(steps[suspect], pins, shape)
    kept = _shortest_forest(branches)
    while True:
        dead = _dead_ends(branches, branches.ends[kept])[branches.ends]
        if not (dangling := kept & (dead[:, 0] | dead[:, 1])).any():
            return xp.concatenate([steps[~suspect], branches.steps[kept[branches.of_step]]])
        kept &= ~dangling


def _dead_ends(branches: Branches, ends: Array) -> Array:
    return (histogram(ends.reshape(-1), len(branches.nodes)) == 1) & ~branches.is_pin


def _shortest_forest(branches: Branches) -> Array:
    """A mask of the branches in a minimum spanning forest, by Boruvka's algorithm."""
    xp, (one, other) = namespace(branches.ends), branches.ends.T
    ranks = xp.empty(len(one), np.int32)
    ranks[xp.argsort(histogram(branches.of_step, len(one)), kind="stable")] = xp.arange(len(one), dtype=np.int32)
    kept = xp.zeros(len(one), np.bool_)
    while True:
        components = backend("graph", one).connected_components(len(branches.nodes), one[kept], other[kept])
        crossing = xp.flatnonzero(components[one] != components[other])
        if not len(crossing):
            return kept
        sides, offers = (components[one[crossing]], components[other[crossing]]), ranks[crossing]
        best = xp.full(len(components), INT32_MAX, np.int32)
        for side in sides:
            xp.minimum.at(best, side, offers)
        kept[crossing[(best[sides[0]] == offers) | (best[sides[1]] == offers)]] = True


def to_segments(steps: Array, shape: Shape) -> Array:
    """Rows of `net, l1, x1, y1, l2, x2, y2`, by net: the longest straight runs of `steps`."""
    xp = namespace(steps)
    if not len(steps):
        return xp.empty((0, 7), np.int32)
    axes = xp.where(steps & 3 == STACKED_VIA, VIA, steps & 3)
    # Number the cells so that those along the step's axis are consecutive. No step starts at the end of a line.
    layer, x, y = points_of(steps >> 2, shape).T
    stack, across = (x * shape[Y] + y) * shape[0] + layer, (layer * shape[Y] + y) * shape[X] + x
    places = xp.where(axes == VIA, stack, xp.where(axes == X, across, (layer * shape[X] + x) * shape[Y] + y))
    keys = steps >> NET_SHIFT << NET_SHIFT | axes << 31 | places
    order = xp.argsort(keys, kind="stable")
    firsts = xp.flatnonzero(run_starts(keys[order] - xp.arange(len(keys))))
    lasts = xp.concatenate([firsts[1:], xp.asarray([len(keys)])]) - 1
    segments = xp.empty((len(firsts), 7), np.int32)
    segments[:, 0] = steps[order[firsts]] >> NET_SHIFT
    segments[:, 1:4] = points_of(steps[order[firsts]] >> 2, shape)
    segments[:, 4:] = points_of(step_ends(steps[order[lasts]], shape)[1], shape)
    return segments
