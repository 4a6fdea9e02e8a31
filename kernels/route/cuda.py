"""Launchers for the global router's kernels. The `*_cpu.py` modules document the functions."""

from typing import Any

import cupy as cp

from gpuflow.kernels.maze.cuda import allocate
from gpuflow.kernels.route.grid_state import SEGMENTS_PER_PIN, SUBNET_PINS, GridState, Shape, Trees
from gpuflow.kernels.route.structs import Entry
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import WARP, Program, processor_count

_DEMAND = Program("route/demand.cu")
_PATTERNS = Program("route/patterns.cu")
_STEINER = Program("route/steiner.cu")
_TREE_BLOCK = 4 * WARP
_TREE_BLOCKS_PER_PROCESSOR = 6


def _parameters(state: GridState) -> tuple[Any, ...]:
    return *state, *state.wire.shape


def steiner_trees(pins: Array, offsets: Array) -> Trees:
    subnets = len(offsets) - 1
    trees = Trees(cp.zeros((2 * len(pins), 4), cp.int32), offsets, cp.empty(subnets, cp.int32))
    _STEINER.launch(
        "steiner_trees", subnets * WARP, pins, offsets, subnets, trees.nodes, trees.counts, block=_TREE_BLOCK
    )
    return trees


def route_patterns(state: GridState, trees: Trees, subnets: Array, pins: int) -> Array:
    per_block = _TREE_BLOCK // WARP * 2 * SUBNET_PINS * len(state.layers)
    blocks = min(
        -(-len(subnets) * WARP // _TREE_BLOCK), _TREE_BLOCKS_PER_PROCESSOR * processor_count(subnets.device.id)
    )
    tables = allocate(per_block, blocks * per_block, Entry)
    # Allocate the upper bound, to avoid reading the count back. Unused rows stay segments of length 0.
    rows, counter = cp.zeros((SEGMENTS_PER_PIN * pins, 7), cp.int32), cp.zeros(1, cp.uint64)
    arguments = *_parameters(state), *trees, subnets, len(subnets), tables, rows, len(rows), counter
    _PATTERNS.launch("route_patterns", len(tables) // per_block * _TREE_BLOCK, *arguments, block=_TREE_BLOCK)
    return rows


def expand(segments: Array, nets: Array, shape: Shape) -> tuple[Array, Array]:
    count = len(segments)
    places = cp.zeros(count + 1, cp.uint64)
    _DEMAND.launch("place_steps", count, segments, count, places)
    total = int(places[count])
    steps, owners = cp.empty(total, cp.int64), cp.empty(total, cp.int32)
    _DEMAND.launch("expand", count, segments, count, places, nets, *shape[1:], steps, owners)
    return steps, owners


def reprice(state: GridState) -> None:
    _DEMAND.launch("reprice", state.wire.size, *_parameters(state))


def occupy(state: GridState, steps: Array, sign: int, owners: Array, chosen: Array, priced: bool) -> None:
    for action in (sign, 0) if priced else (sign,):
        _DEMAND.launch(
            "occupy", len(steps), *_parameters(state), steps, len(steps), action, owners, chosen, len(owners)
        )


def occupy_segments(state: GridState, segments: Array, nets: Array, sign: int) -> None:
    for action in (sign, 0):
        _DEMAND.launch("occupy_segments", len(segments), *_parameters(state), segments, len(segments), nets, action)


def add_prices(state: GridState, steps: Array, owners: Array, totals: Array) -> None:
    _DEMAND.launch("add_prices", len(steps), *_parameters(state), steps, len(steps), owners, totals)


def find_overflow(state: GridState, steps: Array, owners: Array, cells: Array) -> None:
    _DEMAND.launch("find_overflow", len(steps), state.demand, state.capacity, steps, len(steps), owners, cells)
