"""Launchers for maze.cu. The functions are documented in cpu.py."""

import functools
from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np

from gpuflow.kernels.maze.jobs import MAX_LAYERS, TILE, Grid, Jobs, Sizes
from gpuflow.kernels.maze.structs import Counters
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import Program, processor_count

_MAZE = Program("maze/maze.cu")
BLOCK = 256
BLOCKS_PER_PROCESSOR = 3
# A via sweep keeps all layers in registers, so grids with few layers get a build of their own.
_FEW_LAYERS = 12
_HELD_WORDS = 6


def search(
    grid: Grid, jobs: Jobs, sizes: Sizes, chosen: Array, outcomes: Array, costs: Array, wide: bool, scratch_bytes: int
) -> Array:
    macros = search_macros(len(grid.axes), wide)
    label, words = macros["LABEL"], scratch_words(len(grid.axes), Sizes(*(each[chosen] for each in sizes)))
    # The largest jobs go first, so that none is left to run alone at the end.
    order = np.argsort(-words)
    queue, words = cp.asarray(chosen[order].astype(np.int32)), words[order]
    inputs = grid.wire, grid.via, grid.axes, *grid.wire.shape, grid.least_wire, *jobs

    def launch(begin: int, end: int, scratch: Array, rows: Array, counters: Array) -> None:
        slot = int(words[begin])
        work = queue[begin:end], end - begin, scratch, slot, outcomes, costs, rows, len(rows), counters
        blocks = min(len(scratch) // slot, resident, end - begin)
        _MAZE.launch("search", blocks * BLOCK, *inputs, *work, block=BLOCK, **macros)

    if not len(chosen):
        return cp.empty((0, 7), cp.int32)
    resident = min(BLOCKS_PER_PROCESSOR * processor_count(queue.device.id), len(chosen))
    # Round up to a power of two. Otherwise each slightly larger batch would leave another block in CuPy's pool.
    wanted = 1 << (int(words[0]) * resident - 1).bit_length()
    scratch = allocate(int(words[0]), min(wanted, scratch_bytes // label.itemsize), label)
    parts, begin = [], 0
    while begin < len(chosen):
        # If the scratch memory has too few slots of this size to fill the GPU, smaller jobs get their own launch.
        slots = len(scratch) // int(words[begin])
        similar = int(np.count_nonzero(words[begin:] * 2 > words[begin]))
        end = len(chosen) if slots >= resident else min(begin + max(similar, slots), len(chosen))
        guess = 16 * int(sizes.terminals[chosen[order[begin:end]]].sum()) + 1024
        parts.append(collect_segments(functools.partial(launch, begin, end, scratch), guess))
        begin = end
    return parts[0] if len(parts) == 1 else cp.concatenate(parts)


def search_macros(layers: int, wide: bool) -> dict[str, Any]:
    """The macros of search.cuh."""
    most_layers = _FEW_LAYERS if layers <= _FEW_LAYERS else MAX_LAYERS
    return {"LABEL": np.dtype(np.uint64 if wide else np.uint32), "MAX_LAYERS": most_layers}


def scratch_words(layers: int, sizes: Sizes) -> Array:
    """The scratch memory of each job, in labels."""
    words = sizes.open_tiles * layers * (TILE * TILE + _HELD_WORDS) + sizes.tiles * (layers + 2) + sizes.terminals
    return (words + 63) // 64 * 64


def coarsen(grid: Grid) -> tuple[Array, Array]:
    layers, width, height = grid.wire.shape
    wire, via = (cp.empty((layers, -(-width // TILE), -(-height // TILE)), cp.int64) for _ in range(2))
    macros = search_macros(layers, False)
    _MAZE.launch("coarsen", wire.size, grid.wire, grid.via, grid.axes, layers, width, height, wire, via, **macros)
    return wire, via


def collect_segments(launch: Callable[[Array, Array], None], capacity: int) -> Array:
    """The rows that `launch(rows, counters)` adds to a `SegmentList`. Launches again if they exceed `capacity`."""
    rows, counters = cp.empty((capacity, 7), cp.int32), cp.zeros(1, Counters)
    launch(rows, counters)
    count = int(counters.get()[0]["segments"])
    return rows[:count] if count <= capacity else collect_segments(launch, count)


def allocate(least: int, wanted: int, dtype: np.dtype[Any]) -> Array:
    """Allocate `wanted` items, or fewer if the GPU runs out of memory, but at least `least`."""
    while wanted > least:
        try:
            return cp.empty(wanted, dtype)
        except MemoryError:  # That of CuPy's pool, or of RMM.
            wanted //= 4
    return cp.empty(least, dtype)
