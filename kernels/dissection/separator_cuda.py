"""Multilevel vertex separators for all pieces of a graph at once, on the GPU. The kernel is in separator.cu."""

import cupy as cp
import numpy as np

from gpuflow.kernels.graph.cuda import ROUNDS_BLOCK, offsets_of_sorted
from gpuflow.kernels.partition.coarsen_cuda import hierarchy
from gpuflow.kernels.partition.level import Level
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import Program

_SEPARATOR = Program("dissection/separator.cu", cooperative=True)

_IN_SEPARATOR = 2
_COARSEST = 40
"""Pieces are coarsened to about this many vertices."""
_TRIALS, _ITEMS_PER_VERTEX, _MIN_ITEMS = 16, 4, 1 << 19
"""The worse trials drop out when a level has no room for them all. A coarse separator says little about the fine one:
with room for only one trial on the finest level, grids and meshes had 3 to 10% more fill. There are no more
items than entries, which keeps their memory in proportion to a very sparse graph."""
_QUICK, _THOROUGH = (60, 0.08), (120, 0.16)
"""Rounds of annealing, and the heat at their start."""
_TOP_SHARE = 1 / 32
"""The separators of pieces with this share of the graph cause the most fill, and so get the thorough search."""


def separators(level: Level, pieces: Array, sizes: Array, whole: int, rng: np.random.Generator) -> Array:
    """A mask with a separator for each connected piece of a graph that had `whole` vertices.

    `pieces` ascends, and `sizes` counts their vertices.
    """
    cooling = _THOROUGH if int(sizes.max()) >= _TOP_SHARE * whole else _QUICK
    caps = cp.maximum(2 * sizes.astype(cp.int64) // _COARSEST, 2)
    budget = max(min(_ITEMS_PER_VERTEX * level.size, len(level.indices)), _MIN_ITEMS)
    best: Array = None
    for graph, groups, coarse in hierarchy(level, pieces, caps, _COARSEST * len(sizes), rng):
        if best is None:
            sides = _seeds(groups, len(sizes), min(_TRIALS, budget // graph.size), rng)
            # Until a trial has grown a balanced side, the whole piece counts as its separator.
            best = cp.full(sides.shape, _IN_SEPARATOR, cp.uint8)
        else:
            sides = best.astype(cp.int32)
        costs = _anneal(graph, groups, sizes, sides, best, cooling, rng)
        del graph, sides  # Their memory serves the next level.
        trials = 1 if coarse is None else budget // len(coarse)
        if trials < len(best):
            best = _cheapest(best, costs, groups, trials)
        if coarse is not None:
            best = cp.ascontiguousarray(best.take(coarse, axis=1))
    return best[0] == _IN_SEPARATOR


def _cheapest(sides: Array, costs: Array, pieces: Array, trials: int) -> Array:
    """The sides in the best `trials` of each piece."""
    places = (cp.argsort(costs, axis=0)[:trials].astype(cp.int32) * np.int32(len(pieces))).take(pieces, axis=1)
    places += cp.arange(len(pieces), dtype=cp.int32)
    return sides.take(places)


def _seeds(pieces: Array, count: int, trials: int, rng: np.random.Generator) -> Array:
    """For each trial, the sides of the vertices: one in each piece is the separator, and the others are on side 1."""
    offsets, sides = offsets_of_sorted(pieces, count), cp.ones((trials, len(pieces)), cp.int32)
    draws = cp.asarray(rng.integers(2**31, size=(trials, 1), dtype=np.int32))
    sides[cp.arange(trials)[:, None], offsets[:-1] + draws % cp.diff(offsets)] = _IN_SEPARATOR
    return sides


def _anneal(
    level: Level,
    pieces: Array,
    sizes: Array,
    sides: Array,
    best: Array,
    cooling: tuple[int, float],
    rng: np.random.Generator,
) -> Array:
    """Improves `best`, and returns its cost by trial and piece."""
    trials, items, (rounds, heat) = len(sides), sides.size, cooling
    costs = cp.tile(sizes.astype(cp.float32) * 3, (2, trials, 1))
    graph = level.indptr, level.indices, level.weights, pieces, level.size, len(sizes)
    options = trials, rounds, heat, np.uint32(rng.integers(2**32))
    by_item = sides, cp.empty(items, cp.uint32), cp.zeros(items, cp.uint8), cp.empty(items, cp.uint8)
    counts = cp.zeros((trials, len(sizes), 3), cp.int32), cp.zeros(3, cp.uint32)
    _SEPARATOR.launch("anneal", items, *graph, *options, *by_item, *counts, best, costs, block=ROUNDS_BLOCK)
    return costs[rounds % 2]
