"""Launchers for the vertex orderings. The functions are documented in ordering_cpu.py."""

import cupy as cp

from gpuflow.kernels.color.structs import PeelCounters
from gpuflow.kernels.graph.cuda import threads_for_entries
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import WARP, Program

_BIPARTITE = Program("color/bipartite.cu")
_PEEL = Program("color/peel.cu", cooperative=True)
_DSATUR = Program("color/dsatur.cu")

_BLOCK = 1024
# Most rounds are small, so their cost is one grid barrier, which is faster with fewer blocks.
_MAX_PEEL_THREADS = 128 * _BLOCK


def bipartition(indptr: Array, indices: Array) -> Array | None:
    vertices, entries = len(indptr) - 1, len(indices)
    parent = cp.arange(2 * vertices, dtype=cp.uint32)
    odd_cycle, sides = cp.zeros(1, cp.int32), cp.empty(vertices, cp.int32)
    arguments = indptr, indices, vertices, entries, parent, odd_cycle
    _BIPARTITE.launch("link_sides", threads_for_entries(entries), *arguments, OFFSET=indptr.dtype)
    _BIPARTITE.launch("read_sides", vertices, vertices, parent, odd_cycle, sides, OFFSET=indptr.dtype)
    return None if odd_cycle[0] else sides


def peel(indptr: Array, indices: Array, exact_rounds: int, share: int) -> tuple[Array, Array]:
    vertices = len(indptr) - 1
    degrees = cp.diff(indptr).astype(cp.int32, copy=False)
    rounds, limits, queue = cp.full(vertices, -1, cp.int32), cp.empty_like(degrees), cp.empty_like(degrees)
    counters = cp.zeros(3, PeelCounters)
    arguments = indptr, indices, vertices, exact_rounds, share, degrees, queue, counters, rounds, limits
    _PEEL.launch("peel", min(4 * vertices, _MAX_PEEL_THREADS), *arguments, block=_BLOCK, OFFSET=indptr.dtype)
    return rounds, limits


def dsatur_order(indptr: Array, indices: Array, members: Array) -> Array:
    count = len(members)
    places = cp.full(len(indptr) - 1, -1, cp.int32)
    places[members] = cp.arange(count, dtype=cp.int32)
    words = -(-count // (32 * WARP)) * WARP
    order = cp.empty_like(members)
    arguments = indptr, indices, members, count, places, cp.zeros(count * words, cp.uint32), words, order
    _DSATUR.launch("dsatur_order", _BLOCK, *arguments, block=_BLOCK, OFFSET=indptr.dtype)
    return order
