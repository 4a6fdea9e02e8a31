"""Updating demand and prices as routes are added and removed."""

import math

import numpy as np

from gpuflow.kernels.maze.jobs import NO_WIRES, X
from gpuflow.kernels.route.grid_state import (
    AXIS,
    CELL_MASK,
    CLOSED_PRICE,
    CONGESTION,
    LAST_TRACK,
    MAX_PRICE,
    NET_SHIFT,
    PENALTY,
    SPACING,
    STACKED_VIA,
    VIA,
    VIA_PRICE,
    WIDTH,
    GridState,
    Shape,
)
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, inner, jit


def expand(segments: Array, nets: Array, shape: Shape) -> tuple[Array, Array]:
    """The steps of segments, in any order, and the job of each. Job `j` belongs to net `nets[j]`.

    Every via of a stack but the lowest is marked `STACKED_VIA`.
    """
    total = int(segments[:, 4:].sum() - segments[:, 1:4].sum())
    steps, owners = np.empty(total, np.int64), np.empty(total, np.int32)
    _expand(segments, nets, shape[1], shape[2], steps, owners)
    return steps, owners


@jit
def _expand(segments: Array, nets: Array, width: int, height: int, steps: Array, owners: Array) -> None:
    count = 0
    for row in range(len(segments)):
        job, layer, x, y = segments[row, 0], segments[row, 1], segments[row, 2], segments[row, 3]
        first = as_int(nets[job]) << NET_SHIFT | ((layer * width + x) * height + y) << 2
        for axis, stride in enumerate((width * height, height, as_int(1))):
            for step in range(segments[row, 4 + axis] - segments[row, 1 + axis]):
                steps[count], owners[count] = (
                    first + (step * stride << 2) + (axis or (STACKED_VIA if step else VIA)),
                    job,
                )
                count += 1


@inner
def _capped_exp(exponent: float) -> float:
    """exp, extended linearly above 9, so that heavily congested edges stay below `MAX_PRICE` and still differ."""
    return math.exp(exponent) if exponent < 9 else math.exp(9) * (exponent - 8)


@inner
def _congestion_increase(demand: int, capacity: float, added: int) -> float:
    """The increase in an edge's `CongestionCost`, at weight 1, if `demand` grows by `added` (1 or 2) half tracks."""
    if capacity > 0.002:
        return _capped_exp(0.25 * (demand - capacity)) * (0.2840254 if added == 1 else 0.6487213)
    if capacity < 0:
        return 0.0
    return _capped_exp(0.75 * demand) * ((2.117 if added == 1 else 4.481689) - (demand > 0))


@inner
def _surcharge(over: float, penalty: float, last_track: float, history: float) -> float:
    """The extra price of a wire under `OverflowLimit`, if its edge ends up `over` tracks beyond capacity."""
    return (
        history + penalty * (0.75 + 0.25 * over) if over > 0 else last_track / (1 - over) + history / (1 - 0.5 * over)
    )


@inner
def _reprice_run(state: GridState, layer: int, track: int, begin: int, end: int) -> None:
    """Reprice the cells from `begin` up to `end` along one track of a layer."""
    wire, held_wire, via, demand, capacity, history, layers, weights, step_prices, _, params = state
    along_x = layers[layer, AXIS] == X
    length = wire.shape[1] if along_x else wire.shape[2]
    use = layers[layer, WIDTH] + layers[layer, SPACING]
    for at in range(begin, min(end, length)):
        here = (layer, at, track) if along_x else (layer, track, at)
        base = step_prices[at if along_x else wire.shape[1] + at]
        if capacity[here] == np.inf:
            held_wire[here] = base + int(params[CLOSED_PRICE] or min(params[PENALTY], MAX_PRICE))
            wire[here] = held_wire[here] if params[CLOSED_PRICE] else -1
            continue
        if params[CONGESTION]:
            extra = weights[layer] * _congestion_increase(demand[here], capacity[here], as_int(2))
            held = weights[layer] * _congestion_increase(demand[here] - use, capacity[here], as_int(2))
            share, stack = 1 if 0 < at < length - 1 else 2, 0.0
            for side in range(max(at - 1, 0), min(at + 1, length - 1)):
                edge = (layer, side, track) if along_x else (layer, track, side)
                stack += weights[layer] * _congestion_increase(demand[edge], capacity[edge], share)
            via[here] = layers[layer, VIA_PRICE] + int(min(stack + 0.5, MAX_PRICE))
        else:
            over, penalty = (demand[here] - capacity[here]) / use, params[PENALTY]
            extra = _surcharge(over + 1, penalty, params[LAST_TRACK], history[here])
            held = _surcharge(over, penalty, params[LAST_TRACK], history[here])
        wire[here], held_wire[here] = base + int(min(extra + 0.5, MAX_PRICE)), base + int(min(held + 0.5, MAX_PRICE))


@jit
def reprice(state: GridState) -> None:
    """Recompute all prices."""
    layers, width, height = state.wire.shape
    for layer in range(layers):
        if state.layers[layer, AXIS] == X:
            for begin in range(0, width, 16):
                for y in range(height):
                    _reprice_run(state, layer, y, begin, begin + 16)
        elif state.layers[layer, AXIS] != NO_WIRES:
            for x in range(width):
                _reprice_run(state, layer, x, as_int(0), height)


@jit
def occupy(state: GridState, steps: Array, sign: int, owners: Array, chosen: Array, priced: bool) -> None:
    """Add steps to the demand, `sign` times, and if `priced`, update the prices around them.

    If there are `owners`, only the steps of the `chosen` ones count.
    """
    demand, layers, net_widths, congestion = state.demand, state.layers, state.net_widths, state.params[CONGESTION] != 0
    _, width, height = demand.shape
    for index, step in enumerate(steps):
        kind = step & 3
        if (len(owners) and not chosen[owners[index]]) or kind == VIA or (kind == STACKED_VIA and not congestion):
            continue
        row, y = divmod(step >> 2 & CELL_MASK, height)
        layer, x = divmod(row, width)
        along_x = layers[layer, AXIS] == X
        track, at, length = (y, x, width) if along_x else (x, y, height)
        if kind != STACKED_VIA:
            begin, end = at, at + 1
            use = max(net_widths[step >> NET_SHIFT], layers[layer, WIDTH]) + layers[layer, SPACING]
        elif layers[layer, AXIS] != NO_WIRES:
            begin, end, use = max(at - 1, 0), min(at + 1, length - 1), 1 if 0 < at < length - 1 else 2
        else:
            continue
        for edge in range(begin, end):
            demand[(layer, edge, track) if along_x else (layer, track, edge)] += sign * use
        if priced:
            _reprice_run(state, layer, track, begin, end + congestion)


def occupy_segments(state: GridState, segments: Array, nets: Array, sign: int) -> None:
    """`occupy` with prices, for all steps of segments."""
    steps, owners = expand(segments, nets, state.wire.shape)
    occupy(state, steps, sign, owners[:0], np.empty(0, np.bool_), True)


@jit
def add_prices(state: GridState, steps: Array, owners: Array, totals: Array) -> None:
    """Add to each owner's total the current price of its steps, which are already on the grid."""
    wire, via, layers = state.held_wire.reshape(-1), state.via.reshape(-1), state.layers
    plane = state.wire.shape[1] * state.wire.shape[2]
    for index, step in enumerate(steps):
        cell, kind = step >> 2 & CELL_MASK, step & 3
        price = layers[cell // plane, VIA_PRICE] if kind == VIA else via[cell] if kind == STACKED_VIA else wire[cell]
        totals[owners[index]] += price


@jit
def find_overflow(state: GridState, steps: Array, owners: Array, cells: Array) -> None:
    """Set `cells[owner]` to the maximum of itself and the cells where the owner's wires use an overflowing edge."""
    demand, capacity = state.demand.reshape(-1), state.capacity.reshape(-1)
    for index, step in enumerate(steps):
        cell, kind = step >> 2 & CELL_MASK, step & 3
        if VIA < kind < STACKED_VIA and demand[cell] > capacity[cell]:
            cells[owners[index]] = max(cells[owners[index]], cell)
