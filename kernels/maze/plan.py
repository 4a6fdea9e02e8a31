"""Choosing each net's search window, on the host, for both back ends.

A large net is first routed on a coarse grid of tiles, and then confined to a corridor along that route. Any other net
gets its bounding box plus a margin. A net that fails is retried in larger and larger windows.
"""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.jobs import (
    ENCLOSED,
    FIRST_TERMINAL,
    JOINED,
    NO_WIRES,
    PENDING,
    TILE,
    Grid,
    Jobs,
    Netlist,
    Sizes,
    Y,
    axes_of,
    tiles_in,
)
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, namespace, to_host

_MARGIN = 16
_COARSE_MARGIN = 6
# In tiles. On the standard workload, routes cost 2.8% more than exact ones with a margin of 1, and 1.3% more with 2.
_CORRIDOR_MARGIN = 2
# A net is large from this half-perimeter on, unless its pins are so dense that a corridor would cover its box.
_LARGE_SPAN = 48
_DENSE_PINS = 64
_GROWTH = 4


class Trees(NamedTuple):
    segments: Array
    """Rows of `net, l1, x1, y1, l2, x2, y2`, by net."""
    costs: Array
    """-1 for a net that cannot be connected."""


def make_grid(wire: Array, via: Array, directions: str) -> Grid:
    axes, xp = axes_of(directions), namespace(wire)
    # Blocked entries are negative, so as unsigned numbers they never are the minimum.
    least_wire, least_via = (to_host(each.view(np.uint32).min(axis=Y)) for each in (wire, via))
    least = (int(each.min(initial=INT32_MAX)) for each in (least_wire[axes != NO_WIRES], least_via[:-1]))
    return Grid(wire, via, wire, xp.empty(0, np.int32), xp.asarray(axes), *least)


def route_nets(grid: Grid, nets: Netlist, exact: bool, scratch_bytes: int) -> Trees:
    """A tree for each net. With `exact`, every window is the whole grid."""
    xp, count = namespace(grid.wire), len(nets.offsets) - 1
    boxes = _bounding_boxes(nets)
    margins = np.full(count, max(grid.wire.shape) if exact else _MARGIN)
    seeds = np.full(count, FIRST_TERMINAL)
    windows = _widen(boxes, margins, grid)
    corridors = np.empty((0, 5), np.int64) if exact else _find_corridors(grid, nets, boxes, windows, scratch_bytes)
    costs = np.full(count, -1, np.int64)
    parts: list[Array] = []
    todo, wide = np.arange(count), False
    while len(todo) or not parts:
        segments, outcomes, found = _attempt(grid, nets, todo, seeds, windows, corridors, wide, scratch_bytes)
        joined = outcomes == JOINED
        costs[joined] = found[joined]
        parts.append(segments if joined[todo].all() else segments[xp.asarray(joined)[segments[:, 0]]])
        todo = todo[~joined[todo]]
        if wide:  # A first failure may be due to the corridor or to 32-bit labels, so it is simply retried without.
            todo = _prepare_retry(nets, todo, outcomes[todo], seeds, margins)
        windows, corridors, wide = _widen(boxes, margins, grid), corridors[:0], True
    segments = xp.concatenate(parts)
    return Trees(segments[xp.argsort(segments[:, 0], kind="stable")], xp.asarray(costs))


def _bounding_boxes(nets: Netlist) -> Array:
    boxes = np.tile([0, 0, 1, 1], (len(nets.offsets) - 1, 1))
    has_pins = np.diff(nets.offsets) > 0
    starts = nets.spans[nets.offsets[:-1][has_pins], 0]
    if len(starts):
        boxes[has_pins, :2] = np.minimum.reduceat(nets.points[:, 1:], starts)
        boxes[has_pins, 2:] = np.maximum.reduceat(nets.points[:, 1:], starts) + 1
    return boxes


def _widen(boxes: Array, margins: Array, grid: Grid) -> Array:
    return np.clip(boxes + np.outer(margins, [-1, -1, 1, 1]), 0, grid.wire.shape[1:] * 2)


def _attempt(
    grid: Grid,
    nets: Netlist,
    todo: Array,
    seeds: Array,
    windows: Array,
    corridors: Array,
    wide: bool,
    scratch_bytes: int,
) -> tuple[Array, Array, Array]:
    """Search the nets `todo` once. Returns segments on the device, and outcomes and costs on the host.

    `corridors` has rows of a net and a rectangle.
    """
    xp, count = namespace(grid.wire), len(windows)
    owners, rectangles = corridors[:, 0], corridors[:, 1:]
    tiles = tiles_in(windows)
    covered = np.bincount(owners, tiles_in(rectangles * TILE), count).astype(np.int64)
    sizes = Sizes(tiles, np.where(covered > 0, np.minimum(covered, tiles), tiles), np.diff(nets.offsets))
    parts = *nets, seeds, windows, np.searchsorted(owners, np.arange(count + 1)), rectangles
    jobs = Jobs(*(xp.asarray(np.ascontiguousarray(part, np.int32)) for part in parts))
    outcomes, costs = xp.full(count, PENDING, np.int32), xp.zeros(count, np.int64)
    segments = backend("maze", grid.wire).search(grid, jobs, sizes, todo, outcomes, costs, wide, scratch_bytes)
    return segments, to_host(outcomes), to_host(costs)


def _find_corridors(grid: Grid, nets: Netlist, boxes: Array, windows: Array, scratch_bytes: int) -> Array:
    """Find corridors for the large nets, and fit their `windows` around them, in place."""
    sides, pins = boxes[:, 2:] - boxes[:, :2], np.diff(nets.offsets)
    sparse = (pins < _DENSE_PINS) | (sides.prod(axis=1) > pins * (2 * TILE) ** 2)
    large = np.flatnonzero((sides.sum(axis=1) >= _LARGE_SPAN) & sparse)
    none = np.empty((0, 5), np.int64)
    if not len(large):
        return none
    coarse = _coarse_grid(grid)
    coarse_nets = nets._replace(points=nets.points // [1, TILE, TILE])
    margins = _COARSE_MARGIN + sides.max(axis=1) // (8 * TILE)
    coarse_windows = _widen((boxes + np.array([0, 0, TILE - 1, TILE - 1])) // TILE, margins, coarse)
    seeds = np.full(len(boxes), FIRST_TERMINAL)
    segments, outcomes, _ = _attempt(coarse, coarse_nets, large, seeds, coarse_windows, none, False, scratch_bytes)
    segments = to_host(segments)
    segments = segments[(outcomes[segments[:, 0]] == JOINED) & (segments[:, 1] == segments[:, 4])]
    if not len(segments):
        return none
    segments = segments[np.argsort(segments[:, 0])]
    owners = segments[:, 0]
    runs = segments[:, [2, 3, 5, 6]] + [0, 0, 1, 1]
    rectangles = _widen(runs, np.full(len(runs), _CORRIDOR_MARGIN), coarse)
    guided, starts = np.unique(owners, return_index=True)
    windows[guided, :2] = np.minimum.reduceat(rectangles[:, :2], starts) * TILE
    windows[guided, 2:] = np.minimum(np.maximum.reduceat(rectangles[:, 2:], starts) * TILE, grid.wire.shape[1:])
    return np.column_stack([owners, rectangles - np.tile(windows[owners, :2] // TILE, 2)])


def _coarse_grid(grid: Grid) -> Grid:
    wire, via = backend("maze", grid.wire).coarsen(grid)
    least_wire, least_via = grid.least_wire * TILE, grid.least_via
    if int(wire.max()) > INT32_MAX:
        wire, via, least_wire, least_via = wire // TILE, via // TILE, grid.least_wire, least_via // TILE
    # A step into a last, partial tile may cost less than `least_wire`, which can only make a corridor a little worse.
    wire = wire.astype(np.int32)
    return Grid(wire, via.astype(np.int32), wire, grid.plain_via, grid.axes, min(least_wire, INT32_MAX), least_via)


def _prepare_retry(nets: Netlist, failed: Array, outcomes: Array, seeds: Array, margins: Array) -> Array:
    """Update `seeds` and `margins` for the `failed` nets, and return those that may still be routable."""
    too_small, missed = failed[outcomes != ENCLOSED], outcomes[outcomes != ENCLOSED]
    margins[too_small] *= _GROWTH
    # The pin that was not reached may be enclosed by blockages. Starting there finds that out without searching the
    # whole grid.
    begin, end = nets.spans[nets.offsets[too_small] + missed].T
    turn = (seeds[too_small] == FIRST_TERMINAL) & (end - begin == 1)
    seeds[too_small[turn]] = begin[turn]

    # An enclosed tree may have started from the wrong one of its pin's points, so try each of them in turn.
    enclosed = failed[outcomes == ENCLOSED]
    begin, end = nets.spans[nets.offsets[enclosed]].T
    following = np.where(seeds[enclosed] == FIRST_TERMINAL, begin, seeds[enclosed] + 1)
    seeds[enclosed] = following
    return np.concatenate([too_small, enclosed[(end - begin > 1) & (following < end)]])
