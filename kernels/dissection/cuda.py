"""Nested dissection on the GPU. All pieces of one depth share their launches. See cpu.py for the contract."""

import cupy as cp
import numpy as np

from gpuflow.kernels.dissection.separator_cuda import separators
from gpuflow.kernels.graph.cuda import connected_components, entry_rows, group_by_row
from gpuflow.kernels.partition.level import Level
from gpuflow.kernels.primitives.cuda import sort_pairs
from gpuflow.kernels.primitives.runs import run_starts
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import Program

_LEAVES = Program("dissection/leaves.cu")
_TREE = Program("dissection/tree.cu")

_LEAF = 128  # As in leaves.cu.


def dissection_order(indptr: Array, indices: Array, seed: int) -> Array:
    rng, size = np.random.default_rng(seed), len(indptr) - 1
    # Each piece has a stretch of `order`. The pieces that are still too large make up the graph of `rows` and `cols`,
    # whose vertex i is at `order[slots[i]]`.
    order, slots = cp.arange(size, dtype=cp.int32), cp.arange(size, dtype=cp.int32)
    rows, cols = entry_rows(indptr, len(indices)), indices
    keys = connected_components(size, rows, cols).view(cp.uint32) * np.uint32(2)
    leaf_starts, leaf_sizes = [], []
    while True:
        # A component has twice its least vertex as its key, and a separator an odd key that puts it last in its piece.
        keys, moved = sort_pairs(keys, None, (2 * len(slots)).bit_length())
        order[slots] = order.take(slots.take(moved))
        is_first = run_starts(keys)
        starts, runs = cp.flatnonzero(is_first).astype(cp.int32), cp.cumsum(is_first, dtype=cp.int32) - 1
        sizes = cp.diff(starts, append=cp.full(1, len(slots), cp.int32))
        is_piece = keys.take(starts) % 2 == 0
        leaves = cp.flatnonzero(is_piece & (sizes > 1) & (sizes <= _LEAF))
        leaf_starts.append(slots.take(starts.take(leaves)))
        leaf_sizes.append(sizes.take(leaves))

        is_large = is_piece & (sizes > _LEAF)
        kept = cp.flatnonzero(is_large.take(runs))
        if len(kept) == 0:
            return _order_leaves(indptr, indices, order, cp.concatenate(leaf_starts), cp.concatenate(leaf_sizes))
        renamed = cp.full(len(slots), -1, cp.int32)
        renamed[moved.take(kept)] = cp.arange(len(kept), dtype=cp.int32)
        slots, sizes = slots.take(kept), sizes[is_large]
        pieces = (cp.cumsum(is_large, dtype=cp.int32) - 1).take(runs.take(kept))
        del keys, moved, is_first, starts, runs, kept
        rows = renamed.take(rows)
        inside = rows >= 0
        cols = renamed.take(cols[inside])
        rows = rows[inside]
        del renamed, inside
        offsets, cols = group_by_row(rows, len(slots), cols)
        del rows

        separates = separators(Level(offsets, cols, None, None), pieces, sizes, size, rng)
        rows, cols = _entries_without(separates, offsets, cols)
        last = (cp.cumsum(sizes, dtype=cp.int32) - 1).take(pieces)
        keys = cp.where(separates, last, connected_components(len(slots), rows, cols)).view(cp.uint32)
        keys = keys * np.uint32(2) + separates
        del offsets, pieces, separates, last


def _entries_without(removed: Array, indptr: Array, indices: Array) -> tuple[Array, Array]:
    """The rows and columns of the entries between vertices that are not in the mask `removed`."""
    rows = entry_rows(indptr, len(indices))
    inside = ~(removed.take(rows) | removed.take(indices))
    return rows[inside], indices[inside]


def _order_leaves(indptr: Array, indices: Array, order: Array, starts: Array, sizes: Array) -> Array:
    places, new_order = cp.empty_like(order), order.copy()
    places[order] = cp.arange(len(order), dtype=cp.int32)
    arguments = indptr, indices, order, places, starts, sizes, len(starts), new_order
    _LEAVES.launch("order_leaves", len(starts) * _LEAF, *arguments, block=_LEAF)
    return new_order


def elimination_tree(vertices: int, rows: Array, cols: Array) -> Array:
    cols = cols.copy()
    for bit in reversed(range((vertices - 1).bit_length())):
        arguments = rows, cols, len(rows), vertices, bit, cp.arange(2 * vertices, dtype=cp.uint32)
        _TREE.launch("unite_first_halves", len(rows), *arguments)
        _TREE.launch("advance_second_halves", len(rows), *arguments)
    parents = cp.full(vertices + 1, vertices, cp.int32)
    parents[cols] = rows
    return parents
