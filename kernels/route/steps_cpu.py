"""Walking routes that are ascending arrays of steps: a node's neighbors are found by search, with no other index."""

from itertools import pairwise

import numpy as np

from gpuflow.kernels.maze.jobs import X, Y
from gpuflow.kernels.route.grid_state import CELL_MASK, NET_SHIFT, STACKED_VIA, VIA, Shape, net_slices
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, inner, jit
from gpuflow.kernels.runtime.threads import concatenate, for_slices, map_parts

PART_STEPS = 1 << 15
"""The steps that a thread takes at a time. Their temporary arrays fit in the cache."""


@inner
def lower_bound(values: Array, near: int, key: int) -> int:
    """The first position whose value is at least `key`, in time logarithmic in its distance from `near`."""
    low, high, reach = near - 1, near, 1
    while low >= 0 and values.flat[low] >= key:
        low, high, reach = max(low - reach, -1), low, 2 * reach
    while high < len(values) and values.flat[high] < key:
        low, high, reach = high, min(high + reach, len(values)), 2 * reach
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if values.flat[middle] < key else (low, middle)
    return high


@inner
def axis_of(step: int) -> int:
    return VIA if step & 3 == STACKED_VIA else step & 3


@inner
def stride_of(axis: int, shape: Shape) -> int:
    return shape[2] if axis == X else 1 if axis == Y else shape[1] * shape[2]


@inner
def node_at(step: int, side: int, shape: Shape) -> int:
    """The lower (0) or the upper (1) node of a step."""
    return (step >> 2) + side * stride_of(step & 3, shape)


@inner
def point_of(node: int, shape: Shape) -> tuple[int, int, int]:
    cell = np.uint32(node & CELL_MASK)
    row = cell // np.uint32(shape[2])
    layer = as_int(row // np.uint32(shape[1]))
    return layer, as_int(row) - layer * shape[1], as_int(cell) - as_int(row) * shape[2]


@inner
def find_step(steps: Array, near: int, node: int, axis: int) -> int:
    """The position of the step from `node` along `axis`, or -1. A stacked via is the only step from its node."""
    at = lower_bound(steps, near, node << 2 | axis)
    return at if at < len(steps) and steps[at] >> 2 == node and axis_of(steps[at]) == axis else -1


@inner
def meeting(steps: Array, near: int, node: int, shape: Shape) -> tuple[int, int]:
    """How many steps meet at `node`, and the first of their ends there, as `2 * position + side`."""
    at = lower_bound(steps, near, node << 2)
    degree, first = 0, 2 * at
    while at + degree < len(steps) and steps[at + degree] >> 2 == node:
        degree += 1
    for axis in range(Y, VIA - 1, -1):
        before = find_step(steps, at, node - stride_of(axis, shape), axis)
        if before >= 0:
            degree, first = degree + 1, 2 * before + 1
    return degree, first


def merge(steps: Array, removed: Array, added: Array) -> Array:
    """The distinct steps that are `added` or not `removed`, ascending. No via is marked as stacked."""
    added.sort()
    parts = net_slices(steps, PART_STEPS)
    firsts = steps[[part.start for part in parts[1:]]] >> NET_SHIFT << NET_SHIFT
    shares = [added[begin:end] for begin, end in pairwise([0, *np.searchsorted(added, firsts), len(added)])]
    return concatenate(map_parts(lambda at: _merge(steps[parts[at]], removed[parts[at]], shares[at]), len(parts)))


@jit
def _merge(steps: Array, removed: Array, added: Array) -> Array:
    merged, count, old, new, last = np.empty(len(steps) + len(added), np.int64), 0, 0, 0, -1
    while old < len(steps) or new < len(added):
        step = steps[old] & ~3 | axis_of(steps[old]) if old < len(steps) else added[new] + 1
        if new < len(added) and added[new] < step:
            step, wanted, new = added[new], True, new + 1
        else:
            wanted, old = not removed[old], old + 1
        if wanted and step != last:
            merged[count], last, count = step, step, count + 1
    return merged[:count]


def mark_stacked(steps: Array, shape: Shape) -> None:
    """Give the kind `STACKED_VIA` to the vias that rise from a node without a wire. The order stays ascending."""
    parts = net_slices(steps, PART_STEPS)
    map_parts(lambda at: _mark_stacked(steps[parts[at]], shape), len(parts))


@jit
def _mark_stacked(steps: Array, shape: Shape) -> None:
    for at in range(len(steps)):
        node = steps[at] >> 2
        if steps[at] & 3 != VIA or (at + 1 < len(steps) and steps[at + 1] >> 2 == node):
            continue
        if max(find_step(steps, at, node - shape[2], as_int(X)), find_step(steps, at, node - 1, as_int(Y))) < 0:
            steps[at] |= STACKED_VIA


def count_faults(steps: Array, pins: Array, shape: Shape, faults: Array) -> None:
    """Add to each net's entry its cycles and dead ends, less 1. A net without steps keeps its entry."""
    parts = net_slices(steps, PART_STEPS)
    map_parts(lambda at: _count_faults(steps[parts[at]], pins, shape, faults), len(parts))


@jit
def _count_faults(steps: Array, pins: Array, shape: Shape, faults: Array) -> None:
    pin = as_int(0)
    for end in range(2 * len(steps)):
        node = node_at(steps[end >> 1], end & 1, shape)
        degree, first = meeting(steps, end >> 1, node, shape)
        if degree == 1:
            pin = lower_bound(pins, pin, node)
        is_dead_end = degree == 1 and (pin == len(pins) or pins[pin] != node)
        faults[node >> NET_SHIFT - 2] += (end & 1) - (first == end) + is_dead_end


def to_segments(steps: Array, shape: Shape) -> Array:
    """Rows of `net, l1, x1, y1, l2, x2, y2`, by net: the longest straight runs of `steps`."""
    starts = np.empty(len(steps), np.bool_)
    for_slices(lambda part: _find_starts(steps, shape, starts, part.start, part.stop), len(steps), PART_STEPS)
    firsts = np.flatnonzero(starts)
    segments = np.empty((len(firsts), 7), np.int32)
    for_slices(lambda part: _follow_runs(steps, shape, firsts[part], segments[part]), len(firsts), PART_STEPS)
    return segments


@jit
def _find_starts(steps: Array, shape: Shape, starts: Array, begin: int, end: int) -> None:
    for at in range(begin, end):
        axis = axis_of(steps[at])
        starts[at] = find_step(steps, at, (steps[at] >> 2) - stride_of(axis, shape), axis) < 0


@jit
def _follow_runs(steps: Array, shape: Shape, firsts: Array, segments: Array) -> None:
    for row, first in enumerate(firsts):
        at, node, axis = first, steps[first] >> 2, axis_of(steps[first])
        segments[row, 0] = node >> NET_SHIFT - 2
        segments[row, 1], segments[row, 2], segments[row, 3] = point_of(node, shape)
        while at >= 0:
            node += stride_of(axis, shape)
            at = find_step(steps, at, node, axis)
        segments[row, 4], segments[row, 5], segments[row, 6] = point_of(node, shape)
