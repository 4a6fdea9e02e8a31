"""Launchers for csr.cu. The functions are documented in cpu.py."""

import cupy as cp

from gpuflow.kernels.graph.structs import Structure
from gpuflow.kernels.runtime.arrays import Array, offset_dtype
from gpuflow.kernels.runtime.program import Program

_CSR = Program("graph/csr.cu")


def threads_for_entries(entries: int) -> int:
    """How many threads a kernel built on `for_each_entry` wants."""
    return -(-entries // 16)


def entry_rows(indptr: Array, entries: int) -> Array:
    rows = cp.empty(entries, cp.int32)
    _CSR.launch("entry_rows", threads_for_entries(entries), indptr, len(indptr) - 1, entries, rows, OFFSET=indptr.dtype)
    return rows


def offsets_of_sorted(sorted_rows: Array, row_count: int) -> Array:
    indptr = cp.empty(row_count + 1, offset_dtype(len(sorted_rows)))
    _CSR.launch("offsets_of_sorted", len(indptr), sorted_rows, len(sorted_rows), row_count, indptr, OFFSET=indptr.dtype)
    return indptr


def group_by_row(rows: Array, row_count: int, *columns: Array) -> tuple[Array, ...]:
    order = cp.argsort(rows)
    return offsets_of_sorted(rows[order], row_count), *(column[order] for column in columns)


def inspect(indptr: Array, indices: Array, square: bool) -> tuple[bool, bool, bool]:
    found = cp.zeros(1, Structure)
    arguments = indptr, indices, len(indptr) - 1, len(indices), int(square), found
    _CSR.launch("inspect", threads_for_entries(len(indices)), *arguments, OFFSET=indptr.dtype)
    found = found.get()[0]
    ascending = not found["unsorted"]
    return ascending, not found["loop"], square and ascending and not (found["asymmetric"] or found["surplus"])


def sum_runs(values: Array, starts: Array) -> Array:
    sums = cp.empty(len(starts), values.dtype)
    _CSR.launch("sum_runs", len(starts), values, len(values), starts, len(starts), sums, WEIGHT=values.dtype)
    return sums
