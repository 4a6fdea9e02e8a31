"""Launchers for csr.cu, bfs.cu and components.cu. The functions are documented in cpu.py."""

import cupy as cp
import numpy as np

from gpuflow.kernels.graph.structs import Structure
from gpuflow.kernels.primitives.cuda import sort_pairs
from gpuflow.kernels.runtime.arrays import Array, offset_dtype
from gpuflow.kernels.runtime.program import Program

_CSR = Program("graph/csr.cu")
_BFS = Program("graph/bfs.cu", cooperative=True)
_COMPONENTS = Program("graph/components.cu")

ROUNDS_BLOCK = 512  # BLOCK in rounds.cuh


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


def inspect(indptr: Array, indices: Array, square: bool) -> tuple[bool, bool, bool]:
    found = cp.zeros(1, Structure)
    arguments = indptr, indices, len(indptr) - 1, len(indices), int(square), found
    _CSR.launch("inspect", threads_for_entries(len(indices)), *arguments, OFFSET=indptr.dtype)
    found = found.get()[0]
    ascending = not found["unsorted"]
    return ascending, not found["loop"], square and ascending and not (found["asymmetric"] or found["surplus"])


def bfs_levels(indptr: Array, indices: Array, sources: Array, row_of: Array | None = None) -> Array:
    rows = len(sources)
    levels = sources.astype(cp.int32) - 1 if row_of is None else cp.full(len(row_of), -1, cp.int32)
    arguments = indptr, indices, sources, row_of, rows, cp.empty(rows, cp.int32), cp.zeros(3, cp.uint32), levels
    _BFS.launch(
        "bfs_levels", threads_for_rounds(rows, len(indices)), *arguments, block=ROUNDS_BLOCK, OFFSET=indptr.dtype
    )
    return levels


def connected_components(vertices: int, sources: Array, targets: Array) -> Array:
    parent, labels = cp.arange(vertices, dtype=cp.uint32), cp.empty(vertices, cp.int32)
    _COMPONENTS.launch("link_edges", len(sources), sources, targets, len(sources), parent)
    _COMPONENTS.launch("find_roots", vertices, parent, vertices, labels)
    return labels
