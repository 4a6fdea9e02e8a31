// The matching that a matrix's diagonal is. See find_diagonal in cpu.py.
#include "graph/entries.cuh"

// The mates start as -1, and `size` as 0. Ascending rows get a thread each. `shifts` may be null.
extern "C" __global__ void find_diagonal(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 rows,
                                         i64 entries, i64 ascending, const int* __restrict__ shifts, int* row_to_col,
                                         int* col_to_row, int* size) {
    int found = 0;
    const auto diagonal_of = [&](i64 row) { return row + (shifts ? shifts[row] : 0); };
    const auto visit = [&](int row, i64 entry) {
        const int col = indices[entry];
        // The exchange counts a repeated entry once.
        if (col != diagonal_of(row) || atomicExch(row_to_col + row, col) >= 0) return;
        col_to_row[col] = row;
        found++;
    };
    if (!ascending) for_each_entry(indptr, rows, entries, visit);
    for (i64 row = thread_rank(); ascending && row < rows; row += thread_count()) {
        const i64 diagonal = diagonal_of(row);
        i64 low = indptr[row], high = indptr[row + 1] - 1;
        while (low < high) {
            const i64 middle = (low + high) / 2;
            if (indices[middle] < diagonal) low = middle + 1;
            else high = middle;
        }
        if (low == high) visit(row, low);
    }
    found = warp_sum(found);
    if (lane() == 0 && found) atomicAdd(size, found);
}
