"""Launchers for strong.cu and topological.cu. The functions are documented in strong_cpu.py."""

import cupy as cp

from gpuflow.kernels.graph.cuda import ROUNDS_BLOCK, entry_rows, forest_roots, threads_for_rounds
from gpuflow.kernels.graph.roots import number_roots
from gpuflow.kernels.primitives.cuda import sort_pairs
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import Program

_STRONG = Program("graph/strong.cu", cooperative=True)
_TOPOLOGICAL = Program("graph/topological.cu", cooperative=True)


def strong_roots(indptr: Array, indices: Array) -> Array:
    return _roots(len(indptr) - 1, entry_rows(indptr, len(indices)), indices.copy())


def ordered_components(indptr: Array, indices: Array, keep: Array) -> tuple[Array, int]:
    vertices, rows = len(keep), entry_rows(indptr, len(indices))
    inside = cp.flatnonzero(keep.take(rows) & keep.take(cp.maximum(indices, 0)))
    sources, targets = rows.take(inside), indices.take(inside)
    del rows, inside
    roots = _roots(vertices, sources.copy(), targets.copy())
    roots[~keep] = -1  # No longer their own roots, so they are not counted.
    labels, count = number_roots(roots)
    sources, targets = labels.take(sources), labels.take(targets)
    if (sources <= targets).all():
        return labels, count
    between = cp.flatnonzero(sources != targets)
    depths = _longest_paths(count, sources.take(between), targets.take(between))
    places = cp.empty(count, cp.int32)
    places[sort_pairs(depths, None, count.bit_length(), False)[1]] = cp.arange(count, dtype=cp.int32)
    return places.take(cp.maximum(labels, 0)), count


def _roots(vertices: int, sources: Array, targets: Array) -> Array:
    """Overwrites the edges."""
    parent, priorities = cp.arange(vertices, dtype=cp.uint32), cp.empty((2, vertices), cp.uint32)
    arguments = sources, targets, len(sources), parent, priorities[0], priorities[1], cp.zeros(3, cp.uint32)
    _STRONG.launch("strong_components", -(-len(sources) // 4), *arguments, block=ROUNDS_BLOCK)
    return forest_roots(parent)


def _longest_paths(vertices: int, sources: Array, targets: Array) -> Array:
    depths, scratch = cp.zeros(vertices, cp.int32), cp.zeros((2, vertices), cp.uint64)
    arguments = sources, targets, len(sources), vertices, scratch[0], scratch[1], cp.zeros(3, cp.uint32), depths
    _TOPOLOGICAL.launch("longest_paths", threads_for_rounds(vertices, len(sources)), *arguments, block=ROUNDS_BLOCK)
    return depths
