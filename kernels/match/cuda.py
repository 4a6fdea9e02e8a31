"""Launchers for diagonal.cu, first_matching.cu and search.cu. The functions are documented in cpu.py."""

import cupy as cp

from gpuflow.kernels.graph.cuda import ROUNDS_BLOCK, threads_for_entries, threads_for_rounds
from gpuflow.kernels.match.structs import FrontierEntry, Meeting, Node, RowChunk, Totals
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import WARP, Program

_DIAGONAL = Program("match/diagonal.cu")
_FIRST_MATCHING = Program("match/first_matching.cu", cooperative=True)
_SEARCH = Program("match/search.cu", cooperative=True)

_MIN_CHUNK = 128
# Each warp ends with an atomic on one counter.
_MAX_DIAGONAL_THREADS = 1 << 18

Pattern = tuple[Array, Array]
Mates = tuple[Array, Array]


def find_diagonal(
    by_row: Pattern, cols: int, shifts: Array | None, ascending: bool, only_if_common: bool
) -> tuple[Array, Array, int]:
    rows, entries = len(by_row[0]) - 1, len(by_row[1])
    row_to_col, col_to_row = cp.full(rows, -1, cp.int32), cp.full(cols, -1, cp.int32)
    size = cp.zeros(1, cp.int32)
    threads = min(rows, _MAX_DIAGONAL_THREADS) if ascending else threads_for_entries(entries)
    sampled_rows = min(rows, cols) if only_if_common and ascending else 0
    arguments = *by_row, rows, entries, int(ascending), sampled_rows, shifts, row_to_col, col_to_row, size
    _DIAGONAL.launch("find_diagonal", threads, *arguments, OFFSET=by_row[0].dtype)
    return row_to_col, col_to_row, int(size.get()[0])


def maximum_matching(by_row: Pattern, by_col: Pattern, start: Mates | None = None) -> tuple[Array, Array, int]:
    (row_ptr, row_cols), (col_ptr, col_rows) = by_row, by_col
    rows, cols, entries = len(row_ptr) - 1, len(col_ptr) - 1, len(row_cols)
    if entries == 0:
        return cp.full(rows, -1, cp.int32), cp.full(cols, -1, cp.int32), 0
    vertices = rows + cols
    row_to_col, col_to_row = start or (cp.empty(rows, cp.int32), cp.empty(cols, cp.int32))
    graph = row_ptr, row_cols, col_ptr.astype(row_ptr.dtype, copy=False), col_rows, row_to_col, col_to_row, rows, cols
    symmetric = row_ptr is col_ptr and row_cols is col_rows
    if symmetric and start:
        symmetric = bool((row_to_col == col_to_row).all())

    # Chunks grow with the average degree, so that their number is linear in the vertices. The entries of 32 chunks must
    # fit an int. Each side has `entries`, and rounding up at most doubles a long row's number of chunks.
    chunk_size = min(max(_MIN_CHUNK, 16 * entries // vertices), 2**30 // WARP)
    max_chunks = 4 * entries // chunk_size
    status, frontier = cp.empty(vertices, cp.uint8), cp.empty(2 * vertices, FrontierEntry)
    forest = cp.empty(vertices, Node), cp.empty(vertices // 16 + 1, cp.uint32), cp.empty(vertices // 32 + 1, cp.uint32)
    chunks = cp.empty(2 * max_chunks, RowChunk), max_chunks, chunk_size
    meetings, totals = cp.empty(min(rows, cols), Meeting), cp.zeros(1, Totals)

    threads, options = threads_for_rounds(vertices, entries), {"block": ROUNDS_BLOCK, "OFFSET": row_ptr.dtype}
    flags = int(symmetric), int(start is not None)
    _FIRST_MATCHING.launch("first_matching", threads, *graph, *flags, status, frontier, totals, **options)
    _SEARCH.launch("search", threads, *graph, status, *forest, frontier, *chunks, meetings, totals, **options)
    found = totals.get()[0]
    return row_to_col, col_to_row, int(found["first_pairs"] + found["added_pairs"])
