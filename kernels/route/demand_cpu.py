"""Updating demand and prices as routes are added and removed, and measuring the result.

Threads add to the demand atomically. Demand does not change while prices are computed, so threads that race on a cell
write the same price.
"""

import math

import numpy as np

from gpuflow.kernels.maze.jobs import NO_WIRES, X
from gpuflow.kernels.route.grid_state import (
    AXIS,
    CELL_MASK,
    CLOSED_PRICE,
    CONGESTION,
    EXACT_PRICE,
    FIGURES,
    LAST_TRACK,
    MAX_PRICE,
    NET_SHIFT,
    PENALTY,
    SLOPE,
    SPACING,
    STACKED_VIA,
    VIA,
    VIA_DEMAND,
    VIA_PRICE,
    WIDTH,
    GridState,
    Scoring,
    Shape,
    figure_parts,
)
from gpuflow.kernels.route.metric import BLOCKED, MAX_EXPONENT
from gpuflow.kernels.route.steps_cpu import PART_STEPS, axis_of, point_of
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.atomic import atomic_add
from gpuflow.kernels.runtime.jit import as_int, inner, jit
from gpuflow.kernels.runtime.threads import for_slices, map_parts, thread_count

# Repricing fewer steps than this is not worth another thread.
_PRICED_STEPS = 1 << 13
_ROWS = 16


@jit
def expand(segments: Array, nets: Array, shape: Shape, stacked: bool) -> Array:
    """The steps of segments, in any order. Job `j` belongs to net `nets[j]`.

    With `stacked`, every via of a stack but the lowest is marked `STACKED_VIA`.
    """
    total = 0
    for row in range(len(segments)):
        for axis in range(3):
            total += segments[row, 4 + axis] - segments[row, 1 + axis]
    steps, count = np.empty(total, np.int64), as_int(0)
    for row in range(len(segments)):
        count = write_steps(segments, row, as_int(nets[segments[row, 0]]), shape, stacked, steps, count)
    return steps


@inner
def write_steps(segments: Array, row: int, net: int, shape: Shape, stacked: bool, steps: Array, count: int) -> int:
    """Append a segment's steps to the first `count` of `steps`, as far as they fit. Returns the count if all did."""
    _, width, height = shape
    first = net << NET_SHIFT | ((segments[row, 1] * width + segments[row, 2]) * height + segments[row, 3]) << 2
    for axis, stride in enumerate((width * height, height, as_int(1))):
        for step in range(segments[row, 4 + axis] - segments[row, 1 + axis]):
            if count < len(steps):
                steps[count] = first + (step * stride << 2) + (axis or (STACKED_VIA if step and stacked else VIA))
            count += 1
    return count


@inner
def _rounded(price: float) -> int:
    """Beyond `EXACT_PRICE` prices grow by their logarithm, so that they fit 32 bits and still differ."""
    if price > EXACT_PRICE:
        price = min(EXACT_PRICE * (1 + 0.5 * math.log(price / EXACT_PRICE)), MAX_PRICE)
    return int(price + 0.5)


@inner
def _congestion_increase(demand: int, capacity: float, added: int) -> float:
    """The increase in an edge's `CongestionCost`, at weight 1, if `demand` grows by `added` (1 or 2) half tracks."""
    if capacity > 2 * BLOCKED:
        return math.exp(min(0.25 * (demand - capacity), MAX_EXPONENT)) * (0.2840254 if added == 1 else 0.6487213)
    if capacity < 0:
        return 0.0
    first = 2.117 if added == 1 else 4.481689
    return math.exp(min(0.75 * demand, MAX_EXPONENT)) * (first - 1) if demand > 0 else first


@inner
def _surcharge(over: float, params: Array, history: float) -> float:
    """The extra price of a wire under `OverflowLimit`, if its edge ends up `over` tracks beyond capacity."""
    if over > 0:
        return float(history + params[PENALTY] * (1 + params[SLOPE] * (over - 1)))
    return float(params[LAST_TRACK] / (1 - over) + history / (1 - 0.5 * over))


@inner
def _reprice_run(state: GridState, layer: int, track: int, begin: int, end: int) -> None:
    """Reprice the cells from `begin` up to `end` along one track of a layer."""
    wire, held_wire, via, demand, capacity, history, layers, weights, step_prices, _, params = state
    _, width, height = wire.shape
    along_x = layers[layer, AXIS] == X
    length, stride = (width, height) if along_x else (height, as_int(1))
    first = layer * width * height + (track if along_x else track * height)
    use, weight = layers[layer, WIDTH] + layers[layer, SPACING], weights[layer]
    for at in range(begin, min(end, length)):
        here, base = first + at * stride, step_prices[at if along_x else width + at]
        taken, room = as_int(demand.flat[here]), capacity.flat[here]
        if params[VIA_DEMAND] and not params[CONGESTION]:
            share, stack = 1 if 0 < at < length - 1 else 2, 0.0
            for side in range(max(at - 1, 0), min(at + 1, length - 1)):
                edge = first + side * stride
                over = (demand.flat[edge] + share - capacity.flat[edge]) / use  # A closed edge adds nothing.
                stack += share / use * _surcharge(over, params, history.flat[edge])
            via.flat[here] = layers[layer, VIA_PRICE] + _rounded(stack)
        if room == np.inf:
            held_wire.flat[here] = base + int(params[CLOSED_PRICE] or min(params[PENALTY], MAX_PRICE))
            wire.flat[here] = base + int(params[CLOSED_PRICE]) if params[CLOSED_PRICE] else -1
            continue
        if params[CONGESTION]:
            extra = weight * _congestion_increase(taken, room, as_int(2))
            held = weight * _congestion_increase(taken - use, room, as_int(2))
            share, stack = 1 if 0 < at < length - 1 else 2, 0.0
            for side in range(max(at - 1, 0), min(at + 1, length - 1)):
                edge = first + side * stride
                stack += weight * _congestion_increase(as_int(demand.flat[edge]), capacity.flat[edge], share)
            via.flat[here] = layers[layer, VIA_PRICE] + _rounded(stack)
        else:
            over = (taken - room) / use
            extra = _surcharge(over + 1, params, history.flat[here])
            held = _surcharge(over, params, history.flat[here])
        wire.flat[here], held_wire.flat[here] = base + _rounded(extra), base + _rounded(held)


def reprice(state: GridState, history: float) -> None:
    """Add `history` to that of every edge that overflows, and recompute all prices."""
    _, width, _ = state.wire.shape
    grain = max(4 * _PRICED_STEPS * width // state.wire.size, 1)
    for_slices(lambda rows: _reprice(state, history, rows.start, rows.stop), width, grain)


@jit
def _reprice(state: GridState, history: float, begin: int, end: int) -> None:
    layers, width, height = state.wire.shape
    for layer in range(layers):
        for cell in range((layer * width + begin) * height, (layer * width + end) * height if history else 0):
            if state.demand.flat[cell] > state.capacity.flat[cell]:
                state.history.flat[cell] += history
        if state.layers[layer, AXIS] == X:
            for x in range(begin, end, _ROWS):
                for y in range(height):
                    _reprice_run(state, layer, y, x, min(x + _ROWS, end))
        elif state.layers[layer, AXIS] != NO_WIRES:
            for x in range(begin, end):
                _reprice_run(state, layer, x, as_int(0), height)


@inner
def occupy_steps(state: GridState, steps: Array, sign: int) -> None:
    """Add steps to the demand, `sign` times. With a `sign` of 0, update the prices around them instead."""
    demand, layers, net_widths, via_demand = state.demand, state.layers, state.net_widths, state.params[VIA_DEMAND] != 0
    _, width, height = demand.shape
    for index in range(len(steps)):
        step, kind = steps[index], steps[index] & 3
        if kind == VIA or (kind == STACKED_VIA and not via_demand):
            continue
        layer, x, y = point_of(step >> 2, demand.shape)
        track, at, length, stride = (y, x, width, height) if layers[layer, AXIS] == X else (x, y, height, as_int(1))
        if kind != STACKED_VIA:
            begin, end = at, at + 1
            use = max(net_widths[step >> NET_SHIFT], layers[layer, WIDTH]) + layers[layer, SPACING]
        elif layers[layer, AXIS] != NO_WIRES:
            begin, end, use = max(at - 1, 0), min(at + 1, length - 1), 1 if 0 < at < length - 1 else 2
        else:
            continue
        if sign:
            for edge in range(begin, end):
                cell = (step >> 2 & CELL_MASK) + (edge - at) * stride
                if kind != STACKED_VIA or state.capacity.flat[cell] != np.inf:
                    atomic_add(demand, cell, sign * use)
        else:
            _reprice_run(state, layer, track, as_int(begin), end + via_demand)


def occupy(state: GridState, steps: Array, sign: int) -> None:
    """`occupy_steps`, on several threads."""
    for_slices(lambda part: _occupy(state, steps[part], sign), len(steps), PART_STEPS if sign else _PRICED_STEPS)


@jit
def _occupy(state: GridState, steps: Array, sign: int) -> None:
    occupy_steps(state, steps, sign)


def occupy_segments(state: GridState, segments: Array, nets: Array, sign: int) -> None:
    """Add the steps of segments to the demand, `sign` times, and update the prices."""
    steps = expand(segments, nets, state.wire.shape, True)
    occupy(state, steps, sign)
    occupy(state, steps, 0)


@inner
def price_of(state: GridState, step: int) -> int:
    """The current price of a step that is already on the grid."""
    cell, kind = step >> 2 & CELL_MASK, step & 3
    if kind == VIA:
        return as_int(state.layers[point_of(cell, state.via.shape)[0], VIA_PRICE])  # type: ignore[no-any-return]
    return as_int(state.via.flat[cell] if kind == STACKED_VIA else state.held_wire.flat[cell])  # type: ignore[no-any-return]


@inner
def overflows(state: GridState, step: int) -> bool:
    """Whether a step takes capacity from an open edge that is too full."""
    cell, demand, capacity = step >> 2 & CELL_MASK, state.demand, state.capacity
    if step & 3 == STACKED_VIA and state.params[VIA_DEMAND]:
        layer, x, y = point_of(cell, demand.shape)
        before = cell - (demand.shape[2] * (x > 0) if state.layers[layer, AXIS] == X else y > 0)
        return bool(demand.flat[cell] > capacity.flat[cell] or demand.flat[before] > capacity.flat[before])
    return axis_of(step) != VIA and bool(demand.flat[cell] > capacity.flat[cell])


def measure(state: GridState, scoring: Scoring, steps: Array, crowded: Array) -> Array:
    """The `FIGURES` of each layer in parts, on the host. Sets `crowded` for the nets with a step that `overflows`.

    Each part also takes a share of the steps. The parts do not depend on the threads, and so neither does their sum.
    """
    figures = np.zeros((len(state.layers), figure_parts(state.wire.shape), len(FIGURES)))
    count = figures[..., 0].size
    threads = min((state.wire.size + len(steps)) // (4 * PART_STEPS) + 1, thread_count())

    def measure_share(first: int) -> None:
        _measure_parts(state, scoring, steps, crowded, figures, np.arange(first, count, threads))

    map_parts(measure_share, threads)
    return figures


@jit
def _measure_parts(
    state: GridState, scoring: Scoring, steps: Array, crowded: Array, figures: Array, parts: Array
) -> None:
    for part in parts:
        _measure(state, scoring, steps, crowded, figures, part)


@inner
def _measure(state: GridState, scoring: Scoring, steps: Array, crowded: Array, figures: Array, part: int) -> None:
    shape, parts, demand = state.wire.shape, figures.shape[1], state.demand
    (layer, share), plane = divmod(part, parts), shape[1] * shape[2]
    total = worst = on_open = congestion = 0.0
    has_wires, is_charged = state.layers[layer, AXIS] != NO_WIRES, state.params[CONGESTION] and layer > 0
    for cell in range(layer * plane + plane * share // parts, layer * plane + plane * (share + 1) // parts):
        tracks, room = demand.flat[cell] * scoring.demand_unit, scoring.capacity.flat[cell]
        if has_wires and tracks > room:
            total, worst = total + tracks - room, max(worst, tracks - room)
            on_open += (tracks - room) * (demand.flat[cell] > state.capacity.flat[cell])
        if is_charged and (room > BLOCKED or (tracks > 0 and room >= 0)):
            congestion += math.exp(min(0.5 * (tracks - room) if room > BLOCKED else 1.5 * tracks, MAX_EXPONENT))
    length = vias = 0
    for index in range(len(steps) * part // (shape[0] * parts), len(steps) * (part + 1) // (shape[0] * parts)):
        step = steps[index]
        level, x, y = point_of(step >> 2, shape)
        if axis_of(step) == VIA:
            vias += scoring.via_counts[level]
        else:
            length += scoring.lengths[x if step & 3 == X else shape[1] + y]
        if overflows(state, step):
            crowded[step >> NET_SHIFT] = True
    for column, figure in enumerate((total, worst, on_open, congestion, float(length), float(vias))):
        figures[layer, share, column] = figure
