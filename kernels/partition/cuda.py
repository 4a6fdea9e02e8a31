"""Multilevel k-way partitioning on the GPU. `partition` is documented in cpu.py, and the kernels are in refine.cu."""

import cupy as cp
import numpy as np

from gpuflow.kernels.graph.cuda import ROUNDS_BLOCK, entry_rows, offsets_of_sorted, threads_for_entries
from gpuflow.kernels.partition import cpu
from gpuflow.kernels.partition.coarsen_cuda import hierarchy
from gpuflow.kernels.partition.level import Level
from gpuflow.kernels.partition.structs import Counters, Move, Ties
from gpuflow.kernels.runtime.arrays import Array, to_host
from gpuflow.kernels.runtime.program import Program

_REFINE = Program("partition/refine.cu", cooperative=True)

_BUCKETS, _STALE = 128, 1  # As in refine.cu.
_COARSEST_PER_PART, _MIN_COARSEST = 8, 512
_FIRST_DEGREE = 16
"""Without small cuts, the coarsest graph is nearly complete. METIS then took 92 ms for 64 parts, and gave the same
final cut in half that time from each vertex's heaviest edges."""
_FIRST_TRIES = 32
"""Over the square of the parts. One unlucky cut is all of a bisection, and with eight tries the worst median fell from
1.18 of METIS's to 0.99. Over more parts the luck evens out."""
_MIN_TABLE_DEGREE = 16
"""A vertex with fewer neighbors than this, or than a quarter of the parts, counts its ties anew when they change."""
_COARSE_TOLERANCE, _FINEST_TOLERANCE = 0.75, 0.25
_PATIENCE = {1: 12, 2: 60}
"""By effort. For the same rounds, more patience gave smaller cuts than coarsening again within the parts."""


def partition(level: Level, parts: int, limit: int, effort: int, seed: int, connected: bool) -> Array:
    rng, total, patience = np.random.default_rng(seed), int(level.weights.sum()), _PATIENCE[effort]
    size = max(_COARSEST_PER_PART * parts, _MIN_COARSEST)
    labels: Array = None
    for graph, _, coarse in hierarchy(level, None, cp.full(1, max(2 * total // size, 1), cp.int64), size, rng):
        if labels is None:
            labels = _first_labels(graph, parts, limit, seed)
        if coarse is not None:
            # With less room than half a vertex, a level would spend its rounds on failing to balance.
            loose_limit = max(limit, total // parts + total // graph.size // 2)
            labels = _refine(graph, labels, parts, loose_limit, total, _COARSE_TOLERANCE, patience, rng).take(coarse)
        del graph  # Its memory serves the next.
    return _refine(level, labels, parts, limit, total, _FINEST_TOLERANCE, patience, rng)


def part_weights(weights: Array, labels: Array, parts: int) -> Array:
    return to_host(_loads(weights, labels, parts))


def _loads(weights: Array, labels: Array, parts: int) -> Array:
    loads = cp.zeros(parts, cp.int64)
    _REFINE.launch("add_loads", len(labels), weights, labels, len(labels), parts, loads)
    return loads


def _first_labels(coarsest: Level, parts: int, limit: int, seed: int) -> Array:
    indptr, indices, edge_weights, weights = coarsest
    rows = entry_rows(indptr, len(indices))
    order = cp.argsort(rows.astype(cp.int64) << 32 | indices)  # METIS depends on the order within a row.
    if edge_weights is not None and len(indices) > _FIRST_DEGREE * coarsest.size:
        order = order[_are_heaviest(indptr, rows, indices.take(order), edge_weights.take(order))]
        indptr = offsets_of_sorted(rows.take(order), coarsest.size)
    edges = (None if column is None else column.take(order) for column in (indices, edge_weights))
    on_host = Level(*map(to_host, (indptr, *edges, weights)))
    return cp.asarray(cpu.best_of(max(_FIRST_TRIES // parts**2, 1), on_host, parts, limit, seed, False))


def _are_heaviest(indptr: Array, rows: Array, cols: Array, weights: Array) -> Array:
    """A mask of the edges that are among the `_FIRST_DEGREE` heaviest of either end. The rows ascend."""
    kept, by_weight = cp.empty(len(rows), cp.bool_), cp.argsort((rows.astype(cp.int64) << 32) - weights)
    kept[by_weight] = cp.arange(len(rows), dtype=cp.int32) - indptr.take(rows) < _FIRST_DEGREE
    return kept | kept.take(cp.argsort(cols))  # A stable sort by column finds each entry's reverse.


def _refine(
    level: Level,
    labels: Array,
    parts: int,
    limit: int,
    total: int,
    tolerance: float,
    patience: int,
    rng: np.random.Generator,
) -> Array:
    """Overwrites `labels`. refine.cu describes `tolerance` and `patience`."""
    size = level.size
    has_table = level.indptr[1:] - level.indptr[:-1] >= max(_MIN_TABLE_DEGREE, parts // 4)
    through = cp.cumsum(has_table, dtype=cp.int32)
    tables, table_of = cp.zeros((int(through[-1]), parts), cp.int32), through * has_table - 1
    if len(tables):
        graph = *level[:3], size, len(level.indices)
        _REFINE.launch("fill_tables", threads_for_entries(len(level.indices)), *graph, parts, table_of, labels, tables)
    state = *level, size, parts, table_of, tables, labels, _loads(level.weights, labels, parts)

    margin = (limit - total // parts) // 10  # Parts this close to the limit take no evicted vertices.
    options = limit, margin, total / size, tolerance, patience, np.uint32(rng.integers(2**32))
    best, queues = cp.empty(size, cp.int32), cp.empty((2, size), cp.int32)
    by_vertex = cp.zeros(size, Ties), cp.empty(size, Move), cp.full(size, _STALE, cp.uint8), cp.zeros(size, cp.int32)
    by_part = cp.zeros((parts, _BUCKETS), cp.uint64), cp.empty(parts, cp.float32)
    scratch = *by_vertex, queues[0], queues[1], *by_part, cp.zeros(3, Counters)
    _REFINE.launch("refine", size + len(level.indices) // 8, *state, *options, *scratch, best, block=ROUNDS_BLOCK)
    return best
