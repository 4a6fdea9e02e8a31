"""Launchers for rcm.cu. The functions are documented in cpu.py."""

import cupy as cp

from gpuflow.kernels.graph.cuda import ROUNDS_BLOCK, threads_for_entries, threads_for_rounds
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array
from gpuflow.kernels.runtime.program import Program, processor_count

_RCM = Program("rcm/rcm.cu", cooperative=True)


def visit_order(indptr: Array, indices: Array, sources: Array) -> Array:
    vertices = len(indptr) - 1
    order, owners = cp.empty(vertices, cp.int32), cp.full(vertices, INT32_MAX, cp.int32)
    order[: len(sources)] = sources
    owners[sources] = -1
    blocks = processor_count(cp.cuda.runtime.getDevice())  # More would only make each level's barriers slower.
    threads = min(threads_for_rounds(vertices, len(indices)), blocks * ROUNDS_BLOCK)
    arguments = indptr, indices, len(sources), owners, cp.empty(blocks, cp.int32), cp.empty(2, cp.int32), order
    _RCM.launch("visit_order", threads, *arguments, block=ROUNDS_BLOCK, OFFSET=indptr.dtype)
    return order


def row_widths(indptr: Array, indices: Array, places: Array) -> Array:
    widths = cp.zeros(len(places), cp.int32)
    arguments = indptr, indices, len(places), len(indices), places, widths
    _RCM.launch("row_widths", threads_for_entries(len(indices)), *arguments, OFFSET=indptr.dtype)
    return widths
