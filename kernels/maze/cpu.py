"""Maze search by A*, which repeatedly connects the tree to its nearest terminal.

The labels and the heap are kept from one terminal to the next: the new path enters at distance 0, and only the cells
that it improves are searched again. The heuristic rises as terminals are joined, so an old heap key is a lower bound,
and its entry is pushed again when it is popped.
"""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.jobs import (
    ENCLOSED,
    FIRST_TERMINAL,
    JOINED,
    LAYER,
    NO_WIRES,
    PENDING,
    SIDE_BITS,
    TILE,
    Gap,
    Grid,
    Jobs,
    Sizes,
    X,
    Y,
)
from gpuflow.kernels.primitives.heap import heap_pop, heap_push
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, inner, jit

# A label is distance << 5 | _HELD | _TARGET | origin. From 2 on, origins are 2 + 2 * axis + (the step went down).
_TREE, _SEED, _ORIGIN, _TARGET, _HELD = 0, 1, 7, 8, 16
_MARKS = _TARGET | _HELD
_INFINITE = 1 << 57
_UNTOUCHED, _CLOSED = -1, -2
HEAP_FULL, _SEGMENTS_FULL = -5, -6
_SIDE_MASK = (1 << SIDE_BITS) - 1
_CELL_BITS = 2 * SIDE_BITS + 5
# With more terminals left than this, the heuristic costs more time than it saves.
_MAX_BOXES = 8


class _Window(NamedTuple):
    x0: int
    y0: int
    width: int
    height: int
    tiles_y: int
    layers: int


class Work(NamedTuple):
    labels: Array
    tile_slots: Array
    """Where each tile's labels begin."""
    heap: Array
    """Rows of a key and an entry."""
    boxes: Array
    """Rows of the lowest and the highest `layer, x, y` of a terminal, within the window."""
    joined: Array
    """For each terminal of the job."""


def search(
    grid: Grid, jobs: Jobs, sizes: Sizes, chosen: Array, outcomes: Array, costs: Array, wide: bool, scratch_bytes: int
) -> Array:
    """Run the `chosen` jobs whose outcome is `PENDING`. Sets their outcomes and costs, and returns their segments.

    `chosen` is on the host. Unless `wide`, a back end may fail a job whose path costs 2**28 or more.
    """
    work = new_work(len(grid.axes), *(each[chosen].max(initial=0) for each in sizes))
    grid, jobs = Grid._make((*map(_read_only, grid[:5]), *grid[5:])), Jobs(*map(_read_only, jobs))
    queue, segments, used = chosen.astype(np.int64), np.empty((8 * len(chosen) + 64, 7), np.int32), 0
    while True:
        used, fault = _search_all(grid, jobs, queue, outcomes, costs, work, segments, used)
        if fault == _SEGMENTS_FULL:
            segments = np.concatenate([segments, segments])
        elif fault == HEAP_FULL:
            work = work._replace(heap=np.empty((4 * len(work.heap), 2), np.int64))
        else:
            return segments[:used]


def new_work(layers: int, tiles: int, open_tiles: int, terminals: int) -> Work:
    """Scratch memory for one thread, for jobs up to these `Sizes`."""
    labels, tile_slots = np.empty(open_tiles * layers * TILE * TILE, np.int64), np.empty(tiles + 1, np.int64)
    heap, boxes = np.empty((1 << 14, 2), np.int64), np.empty((_MAX_BOXES, 6), np.int64)
    return Work(labels, tile_slots, heap, boxes, np.empty(terminals, np.bool_))


def coarsen(grid: Grid) -> tuple[Array, Array]:
    """int64 prices between tile centers. A wire's is midway between the best and the mean track, a via's the best."""
    return _coarsen(_read_only(grid.wire), _read_only(grid.via), _read_only(grid.axes))


def _read_only(array: Array) -> Array:
    """A read-only view. Otherwise numba compiles a version for each mix of writable and read-only arrays."""
    view = array.view()
    view.flags.writeable = False
    return view


@jit
def _coarsen(wire: Array, via: Array, axes: Array) -> tuple[Array, Array]:
    layers, width, height = wire.shape
    shape = (layers, (width + TILE - 1) // TILE, (height + TILE - 1) // TILE)
    coarse_wire, coarse_via = np.empty(shape, np.int64), np.empty(shape, np.int64)
    for layer, tile_x, tile_y in np.ndindex(shape):
        x0, y0 = tile_x * TILE, tile_y * TILE
        best = _INFINITE
        for x in range(x0, min(x0 + TILE, width)):
            for y in range(y0, min(y0 + TILE, height)):
                if via[layer, x, y] >= 0:
                    best = min(best, via[layer, x, y])
        coarse_via[layer, tile_x, tile_y] = best if best < _INFINITE else -1
        along_x = axes[layer] == X
        start, length, first, breadth = (x0, width, y0, height) if along_x else (y0, height, x0, width)
        best, summed, tracks = _INFINITE, 0, 0
        for track in range(first, min(first + TILE, breadth)):
            total = 0
            for at in range(start + TILE // 2, min(start + TILE // 2 + TILE, length - 1)):
                price = wire[layer, at, track] if along_x else wire[layer, track, at]
                total += price if price >= 0 else _INFINITE
            if total < _INFINITE:
                best, summed, tracks = min(best, total), summed + total, tracks + 1
        coarse_wire[layer, tile_x, tile_y] = (best + summed // tracks) // 2 if tracks else -1
    return coarse_wire, coarse_via


@jit
def _search_all(
    grid: Grid, jobs: Jobs, chosen: Array, outcomes: Array, costs: Array, work: Work, segments: Array, used: int
) -> tuple[int, int]:
    """Returns the number of segments, and 0 when done, or else `HEAP_FULL` or `_SEGMENTS_FULL`."""
    for job in chosen:
        if outcomes[job] == PENDING:
            outcome, cost, end = _grow_tree(grid, jobs, job, work, segments, used)
            if outcome == HEAP_FULL:
                return used, _SEGMENTS_FULL if end == len(segments) else HEAP_FULL
            outcomes[job], costs[job], used = outcome, cost, end
    return used, 0


@inner
def _locate(labels: Array, tile_slots: Array, window: _Window, layer: int, x: int, y: int) -> int:
    """The index of a cell's label, or -1 outside the corridors.

    A tile's labels are allocated at first use, and `tile_slots[-1]` counts the labels allocated so far.
    """
    tile = (x >> 3) * window.tiles_y + (y >> 3)
    tile_slot: int = tile_slots[tile]
    if tile_slot == _UNTOUCHED:
        tile_slot = tile_slots[tile] = tile_slots[-1]
        tile_slots[-1] += window.layers * TILE * TILE
        for word in range(tile_slot, tile_slots[-1]):
            labels[word] = _INFINITE << 5
    return -1 if tile_slot == _CLOSED else tile_slot + (layer << 6 | (x & 7) << 3 | y & 7)


@inner
def _heuristic(boxes: Array, count: int, least_wire: int, least_via: int, layer: int, x: int, y: int) -> int:
    least = _INFINITE if count else 0
    for box in range(count):
        steps = max(boxes[box, X] - x, x - boxes[box, X + 3], 0) + max(boxes[box, Y] - y, y - boxes[box, Y + 3], 0)
        vias = max(boxes[box, LAYER] - layer, layer - boxes[box, LAYER + 3], 0)
        least = min(least, steps * least_wire + vias * least_via)
    return least


@inner
def _entry(ahead: int, layer: int, x: int, y: int) -> int:
    """A heap entry. Among equal keys the cell nearest to a target comes first, which keeps the search narrow."""
    return min(ahead, (1 << 63 - _CELL_BITS) - 1) << _CELL_BITS | (layer << SIDE_BITS | x) << SIDE_BITS | y


@inner
def _cell(entry: int) -> tuple[int, int, int]:
    return entry >> 2 * SIDE_BITS & 31, entry >> SIDE_BITS & _SIDE_MASK, entry & _SIDE_MASK


@inner
def _fit_boxes(jobs: Jobs, job: int, window: _Window, joined: Array, boxes: Array) -> int:
    """Compute the bounding box of each terminal that is not yet joined, and return their number."""
    points, spans, count = jobs.points, jobs.spans[jobs.offsets[job] :], 0
    for terminal in range(len(joined)):
        if joined[terminal]:
            continue
        for axis in range(3):
            boxes[count, axis], boxes[count, axis + 3] = _SIDE_MASK, 0
        for point in range(spans[terminal, 0], spans[terminal, 1]):
            cell = as_int(points[point, LAYER]), points[point, X] - window.x0, points[point, Y] - window.y0
            if 0 <= cell[X] < window.width and 0 <= cell[Y] < window.height:
                for axis in range(3):
                    boxes[count, axis] = min(boxes[count, axis], cell[axis])
                    boxes[count, axis + 3] = max(boxes[count, axis + 3], cell[axis])
        count += 1
    return count


@inner
def _terminal_at(jobs: Jobs, job: int, joined: Array, layer: int, x: int, y: int) -> int:
    """A terminal that is not yet joined and has a point here, or -1."""
    points, spans, first = jobs.points, jobs.spans, jobs.offsets[job]
    for terminal in range(len(joined)):
        if not joined[terminal]:
            for point in range(spans[first + terminal, 0], spans[first + terminal, 1]):
                if points[point, X] == x and points[point, Y] == y and points[point, LAYER] == layer:
                    return terminal
    return -1


@inner
def _open_window(jobs: Jobs, job: int, layers: int, tile_slots: Array) -> _Window:
    x0, y0 = as_int(jobs.windows[job, 0]), as_int(jobs.windows[job, 1])
    width, height = jobs.windows[job, 2] - x0, jobs.windows[job, 3] - y0
    tiles_y = (height + TILE - 1) // TILE
    begin, end = jobs.corridor_offsets[job], jobs.corridor_offsets[job + 1]
    for tile in range((width + TILE - 1) // TILE * tiles_y):
        tile_slots[tile] = _CLOSED if begin < end else _UNTOUCHED
    for corridor in range(begin, end):
        for tile_x in range(jobs.corridors[corridor, 0], jobs.corridors[corridor, 2]):
            for tile_y in range(jobs.corridors[corridor, 1], jobs.corridors[corridor, 3]):
                tile_slots[tile_x * tiles_y + tile_y] = _UNTOUCHED
    tile_slots[-1] = 0
    return _Window(x0, y0, width, height, tiles_y, layers)


@inner
def _label_of(work: Work, window: _Window, points: Array, point: int) -> int:
    """The index of a point's label, or -1 outside the window or its corridors."""
    layer, x, y = as_int(points[point, LAYER]), points[point, X] - window.x0, points[point, Y] - window.y0
    inside = 0 <= x < window.width and 0 <= y < window.height
    here: int = _locate(work.labels, work.tile_slots, window, layer, x, y) if inside else -1
    return here


@inner
def _mark(work: Work, window: _Window, points: Array, mark: int) -> None:
    for point in range(len(points)):
        here = _label_of(work, window, points, point)
        if here >= 0:
            work.labels[here] |= mark


@inner
def _seed(grid: Grid, work: Work, window: _Window, points: Array, distances: Array, box_count: int) -> int:
    """Put points on the empty heap, at `distances` or, if that is empty, at 0. Returns the heap's size."""
    size: int = as_int(0)
    for point in range(len(points)):
        here, distance = _label_of(work, window, points, point), as_int(distances[point] if len(distances) else 0)
        if here >= 0:
            work.labels[here] = distance << 5 | _SEED
            layer, x, y = as_int(points[point, LAYER]), points[point, X] - window.x0, points[point, Y] - window.y0
            ahead = _heuristic(work.boxes, box_count, grid.least_wire, grid.least_via, layer, x, y)
            heap_push(work.heap, size, distance + ahead, _entry(ahead, layer, x, y))
            size += 1
    return size


@inner
def _advance(grid: Grid, window: _Window, work: Work, box_count: int, size: int, limit: int) -> tuple[int, int, bool]:
    """Search until a target is settled. Returns its entry, the heap's size, and whether the border was touched.

    The entry is `ENCLOSED` if no target is nearer than `limit`, and `HEAP_FULL` if the heap is full.
    """
    wire, via, held_wire, plain_via, axes, least_wire, least_via = grid
    labels, tile_slots, heap, boxes, _ = work
    at_border = False
    while size:
        if size + 4 >= len(heap):
            return HEAP_FULL, size, at_border
        key, entry = heap[0, 0], heap[0, 1]
        if key >= limit:
            break
        size -= 1
        heap_pop(heap, size)
        layer, x, y = _cell(entry)
        label = labels[_locate(labels, tile_slots, window, layer, x, y)]
        distance = label >> 5
        ahead = _heuristic(boxes, box_count, least_wire, least_via, layer, x, y)
        if distance + ahead != key:
            if distance + ahead > key:
                heap_push(heap, size, distance + ahead, _entry(ahead, layer, x, y))
                size += 1
            continue
        if label & _TARGET:
            return entry, size, at_border
        for move in range(2 if axes[layer] == NO_WIRES else 4):
            axis, down = LAYER if move < 2 else axes[layer], move & 1
            step = 1 - 2 * down
            to_layer, to_x, to_y = layer + step * (axis == LAYER), x + step * (axis == X), y + step * (axis == Y)
            edge = min(layer, to_layer), min(x, to_x) + window.x0, min(y, to_y) + window.y0
            if not (0 <= to_layer < window.layers and 0 <= to_x < window.width and 0 <= to_y < window.height):
                in_grid = 0 <= to_x + window.x0 < wire.shape[X] and 0 <= to_y + window.y0 < wire.shape[Y]
                at_border |= axis != LAYER and in_grid
                continue
            there = _locate(labels, tile_slots, window, to_layer, to_x, to_y)
            if there < 0 or labels[there] >> 5 <= distance or labels[there] & _ORIGIN == _SEED:
                continue
            is_held = (labels[there] if down else label) & _HELD
            price = via[edge] if axis == LAYER else held_wire[edge] if is_held else wire[edge]
            if axis == LAYER and len(plain_via):
                passing = via[layer, edge[X], edge[Y]] - plain_via[layer] if label & _ORIGIN == 2 + down else 0
                price = plain_via[edge[LAYER]] + passing
            if price >= 0 and distance + price < labels[there] >> 5:
                ahead = _heuristic(boxes, box_count, least_wire, least_via, to_layer, to_x, to_y)
                if distance + price + ahead >= limit:
                    continue
                labels[there] = (distance + price) << 5 | labels[there] & _MARKS | 2 + 2 * axis + down
                heap_push(heap, size, distance + price + ahead, _entry(ahead, to_layer, to_x, to_y))
                size += 1
    return ENCLOSED, size, at_border


@inner
def _trace_back(
    window: _Window, work: Work, entry: int, size: int, job: int, segments: Array, used: int
) -> tuple[int, int, int]:
    """Add the path to `entry` to the tree.

    Returns the heap's size or `HEAP_FULL`, the number of segments, and the distance at which the path began.
    """
    labels, tile_slots, heap, _, _ = work
    layer, x, y = _cell(entry)
    last_origin = _TREE
    while size + 1 < len(heap) and used < len(segments):
        here = _locate(labels, tile_slots, window, layer, x, y)
        distance, origin = labels[here] >> 5, labels[here] & _ORIGIN
        labels[here] &= _MARKS
        heap_push(heap, size, as_int(0), _entry(as_int(0), layer, x, y))
        size += 1
        if origin <= _SEED:
            return size, used, distance
        if origin != last_origin:
            segments[used, 0] = job
            for column in (1, 4):
                segments[used, column + LAYER] = layer
                segments[used, column + X], segments[used, column + Y] = x + window.x0, y + window.y0
            used += 1
        axis, back, last_origin = (origin >> 1) - 1, 2 * (origin & 1) - 1, origin
        segments[used - 1, (4 if back > 0 else 1) + axis] += back
        layer, x, y = layer + back * (axis == LAYER), x + back * (axis == X), y + back * (axis == Y)
    return HEAP_FULL, used, 0


@inner
def _grow_tree(grid: Grid, jobs: Jobs, job: int, work: Work, segments: Array, used: int) -> tuple[int, int, int]:
    """The outcome and cost of a job, and how many segments there are after it."""
    labels, tile_slots, heap, boxes, _ = work
    spans = jobs.spans[jobs.offsets[job] : jobs.offsets[job + 1]]
    if len(spans) < 2:
        return JOINED, 0, used
    window, seed = _open_window(jobs, job, len(grid.axes), tile_slots), jobs.seeds[job]
    seeds = jobs.points[spans[0, 0] : spans[0, 1]] if seed == FIRST_TERMINAL else jobs.points[seed : seed + 1]
    if len(seeds) >= len(heap):
        return HEAP_FULL, 0, used
    joined = work.joined[: len(spans)]
    for terminal in range(len(joined)):
        joined[terminal] = terminal == 0 and seed == FIRST_TERMINAL
    left, cost, unused_seeds, at_border = len(spans) - joined[0], 0, len(seeds) > 1, False
    box_count = _fit_boxes(jobs, job, window, joined, boxes) if left <= _MAX_BOXES else 0
    size = _seed(grid, work, window, seeds, jobs.seeds[:0], box_count)
    for target in range(len(spans) - left, len(spans)):
        _mark(work, window, jobs.points[spans[target, 0] : spans[target, 1]], as_int(_TARGET))
    while left:
        entry, size, hit_border = _advance(grid, window, work, box_count, size, as_int(_INFINITE))
        at_border |= hit_border
        if entry < 0:
            missed = 0
            while joined[missed]:
                missed += 1
            return missed if entry == ENCLOSED and at_border else entry, 0, used
        layer, x, y = _cell(entry)
        here = _locate(labels, tile_slots, window, layer, x, y)
        terminal = _terminal_at(jobs, job, joined, layer, x + window.x0, y + window.y0)
        if terminal < 0:
            labels[here] &= ~_TARGET
            heap_push(heap, size, as_int(0), entry)
            size += 1
            continue
        joined[terminal], left, cost = True, left - 1, cost + (labels[here] >> 5)
        size, used, _ = _trace_back(window, work, entry, 0 if unused_seeds else size, job, segments, used)
        if size == HEAP_FULL:
            return HEAP_FULL, 0, used
        if 0 < left <= _MAX_BOXES:
            box_count = _fit_boxes(jobs, job, window, joined, boxes)
        if unused_seeds and left:  # Forget what was reached from the first terminal's unused points.
            unused_seeds = False
            for word in range(tile_slots[-1]):
                if labels[word] & ~_MARKS != _TREE:
                    labels[word] = _INFINITE << 5 | labels[word] & _MARKS
    return JOINED, cost, used


@inner
def find_path(grid: Grid, gap: Gap, limit: int, work: Work, segments: Array) -> tuple[int, int]:
    """The cheapest path across a gap, if it costs less than `limit` with the extras of its ends.

    Returns the number of its segments, or `ENCLOSED` or `HEAP_FULL`; and the sum of those two extras.
    """
    (x0, y0, x1, y1), points, boxes = gap.window, gap.points, work.boxes
    window = _Window(as_int(x0), as_int(y0), x1 - x0, y1 - y0, (y1 - y0 + TILE - 1) // TILE, len(grid.axes))
    for tile in range((window.width + TILE - 1) // TILE * window.tiles_y):
        work.tile_slots[tile] = _UNTOUCHED
    work.tile_slots[-1] = 0
    for axis, origin in enumerate((as_int(0), window.x0, window.y0)):
        boxes[0, axis], boxes[0, axis + 3] = _SIDE_MASK, 0
        for point in range(gap.sources, len(points)):
            boxes[0, axis] = min(boxes[0, axis], points[point, axis] - origin)
            boxes[0, axis + 3] = max(boxes[0, axis + 3], points[point, axis] - origin)
    if gap.sources >= len(work.heap):
        return HEAP_FULL, 0
    size = _seed(grid, work, window, points[: gap.sources], gap.extras, as_int(1))
    _mark(work, window, points[gap.sources :], as_int(_TARGET))
    _mark(work, window, gap.held, as_int(_HELD))
    best, extra = as_int(ENCLOSED), 0
    while True:
        entry, size, _ = _advance(grid, window, work, as_int(1), size, limit)
        if entry == HEAP_FULL or (entry == ENCLOSED and best == ENCLOSED):
            return entry, 0
        if entry == ENCLOSED:
            size, used, start = _trace_back(window, work, best, as_int(0), as_int(0), segments, as_int(0))
            return HEAP_FULL if size == HEAP_FULL else used, start + extra
        (layer, x, y), point = _cell(entry), gap.sources
        while points[point, Y] != y + y0 or points[point, X] != x + x0 or points[point, LAYER] != layer:
            point += 1
        total = (work.labels[_label_of(work, window, points, point)] >> 5) + gap.extras[point]
        if total < limit:
            limit, best, extra = total, entry, gap.extras[point]
