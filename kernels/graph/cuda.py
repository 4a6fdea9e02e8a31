"""Launchers for csr.cu, bfs.cu and components.cu. The functions are documented in cpu.py."""

from collections.abc import Callable, Iterator

import cupy as cp
import numpy as np

from gpuflow.kernels.graph.inspection import HASH_KEY, SHORT_ROW, Inspection
from gpuflow.kernels.graph.structs import Inspected
from gpuflow.kernels.primitives.cuda import sort_pairs
from gpuflow.kernels.runtime.arrays import Array, offset_dtype
from gpuflow.kernels.runtime.program import Program

_CSR = Program("graph/csr.cu")
_BFS = Program("graph/bfs.cu", cooperative=True)
_COMPONENTS = Program("graph/components.cu")

ROUNDS_BLOCK = 512  # BLOCK in rounds.cuh
_MAX_INSPECT_THREADS = 1 << 20  # Each warp ends with atomics on the same addresses.


def threads_for_entries(entries: int) -> int:
    """The threads to launch for a kernel that uses `for_each_entry`."""
    return -(-entries // 16)


def threads_for_rounds(vertices: int, entries: int) -> int:
    """How many threads a cooperative traversal gets. A small graph leaves most of the GPU to other streams."""
    return (2 * vertices + entries) // 8 + 1


def entry_rows(indptr: Array, entries: int) -> Array:
    rows = cp.empty(entries, cp.int32)
    _CSR.launch("entry_rows", threads_for_entries(entries), indptr, len(indptr) - 1, entries, rows, OFFSET=indptr.dtype)
    return rows


def concatenate_shifted(arrays: list[Array], starts: Array, shifts: Array, out: Array) -> None:
    arrays = [each if each.dtype == out.dtype else each.astype(out.dtype) for each in arrays]
    addresses = cp.asarray(np.array([each.data.ptr for each in arrays], np.uint64))
    macros = {"OFFSET": starts.dtype} | ({} if out.dtype == cp.int32 else {"VALUE": out.dtype})
    arguments = addresses, starts, shifts, len(arrays), len(out), out
    _CSR.launch("concatenate_shifted", threads_for_entries(len(out)), *arguments, **macros)


def offsets_of_sorted(sorted_rows: Array, row_count: int) -> Array:
    indptr = cp.empty(row_count + 1, offset_dtype(len(sorted_rows)))
    _CSR.launch("offsets_of_sorted", len(indptr), sorted_rows, len(sorted_rows), row_count, indptr, OFFSET=indptr.dtype)
    return indptr


def group_by_row(rows: Array, row_count: int, *columns: Array) -> tuple[Array, ...]:
    bits = (row_count - 1).bit_length()
    if len(columns) == 1 and columns[0].dtype == cp.int32:  # The sort carries this column itself, which saves a gather.
        rows, column = sort_pairs(rows, columns[0], bits)
        return offsets_of_sorted(rows, row_count), column
    rows, order = sort_pairs(rows, None, bits)
    return offsets_of_sorted(rows, row_count), *(column[order] for column in columns)


def group_parts_by_row(parts: Callable[[], Iterator[list[Array]]], row_count: int, most: int) -> tuple[Array, ...]:
    """`group_by_row` for at most `most` entries, which each call of `parts` yields in parts: rows, and then columns.

    Only one part is sorted at a time. A sort of all would need four times their memory.
    """
    dtype = offset_dtype(most)
    offsets = cp.zeros(row_count + 2, dtype)
    for rows, *_ in parts():
        _CSR.launch("count_rows", len(rows), rows, len(rows), offsets[2:], OFFSET=dtype)
    # Each row's cursor starts at its first place and ends at that of the next row, which makes it that row's offset.
    cursors = cp.cumsum(offsets, dtype=dtype, out=offsets)[1:]
    grouped = [cp.empty(int(cursors[-1]), column.dtype) for column in next(parts())[1:]]
    for rows, *columns in parts():
        rows, order = sort_pairs(rows, None, (row_count - 1).bit_length())
        places = cp.empty(len(rows), dtype)
        _CSR.launch("place_entries", len(rows), rows, order, len(rows), cursors, places, OFFSET=dtype)
        _CSR.launch("count_rows", len(rows), rows, len(rows), cursors, OFFSET=dtype)
        for target, column in zip(grouped, columns, strict=True):
            target[places] = column
        del rows, order, places
    return offsets[:-1], *grouped


def sort_short_rows(indptr: Array, indices: Array, with_order: bool) -> tuple[Array, Array | None]:
    ascending, order = cp.empty_like(indices), cp.empty(len(indices), indptr.dtype) if with_order else None
    arguments = indptr, indices, len(indptr) - 1, len(indices), ascending, order
    _CSR.launch("sort_short_rows", threads_for_entries(len(indices)), *arguments, OFFSET=indptr.dtype)
    return ascending, order


def inspect(indptr: Array, indices: Array, cols: int) -> Inspection:
    rows, found = len(indptr) - 1, cp.zeros(1, Inspected)
    threads = min(threads_for_entries(max(len(indices), len(indptr))), _MAX_INSPECT_THREADS)
    arguments = indptr, indices, rows, cols, len(indices), SHORT_ROW, HASH_KEY, found
    _CSR.launch("inspect", threads, *arguments, OFFSET=indptr.dtype)
    invalid, unsorted, long_row, loop, imbalance = found.get().item()
    return Inspection(not invalid, not unsorted, not long_row, not loop, not imbalance)


def bfs_levels(indptr: Array, indices: Array, sources: Array, row_of: Array | None = None) -> Array:
    rows = len(sources)
    levels = sources.astype(cp.int32) - 1 if row_of is None else cp.full(len(row_of), -1, cp.int32)
    arguments = indptr, indices, sources, row_of, rows, cp.empty(rows, cp.int32), cp.zeros(3, cp.uint32), levels
    _BFS.launch(
        "bfs_levels", threads_for_rounds(rows, len(indices)), *arguments, block=ROUNDS_BLOCK, OFFSET=indptr.dtype
    )
    return levels


def connected_components(vertices: int, sources: Array, targets: Array) -> Array:
    parent = cp.arange(vertices, dtype=cp.uint32)
    _COMPONENTS.launch("hook_to_least", len(sources), sources, targets, len(sources), parent)
    parent = forest_roots(parent).view(cp.uint32)
    _COMPONENTS.launch("link_edges", len(sources), sources, targets, len(sources), parent)
    return forest_roots(parent)


def forest_roots(parent: Array) -> Array:
    """The int32 root of each member of a forest that union_find.cuh has built."""
    roots = cp.empty(len(parent), cp.int32)
    _COMPONENTS.launch("find_roots", len(parent), parent, len(parent), roots)
    return roots
