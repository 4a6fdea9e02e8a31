// The matching that a matrix's diagonal is. See find_diagonal in cpu.py.
#include "graph/entries.cuh"

constexpr int BLOCK = 256;

// The mates start as -1, and `size` as 0. Ascending rows get a thread each. `shifts` may be null.
//
// If `sampled_rows` is not 0, the rows ascend, and nothing is done unless an eighth of a sample of that many first rows
// have their diagonal entry. All blocks draw the same sample.
extern "C" __global__ void __launch_bounds__(BLOCK)
    find_diagonal(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 rows, i64 entries,
                  i64 ascending, i64 sampled_rows, const int* __restrict__ shifts, int* row_to_col, int* col_to_row,
                  int* size) {
    const auto diagonal_of = [&](i64 row) { return row + (shifts ? shifts[row] : 0); };
    const auto search = [&](i64 row) -> i64 {
        const i64 diagonal = diagonal_of(row);
        i64 low = indptr[row], high = indptr[row + 1] - 1;
        while (low < high) {
            const i64 middle = (low + high) / 2;
            if (indices[middle] < diagonal) low = middle + 1;
            else high = middle;
        }
        return low == high && indices[low] == diagonal ? low : -1;
    };
    if (sampled_rows) {
        const u32 draw = threadIdx.x * 0x9e3779b9u, scrambled = (draw ^ draw >> 15) * 0x85ebca6bu;
        if (__syncthreads_count(search(__umulhi(scrambled, u32(sampled_rows))) >= 0) < BLOCK / 8) return;
    }

    int found = 0;
    const auto visit = [&](int row, i64 entry) {
        const int col = indices[entry];
        // The exchange counts a repeated entry once.
        if (col != diagonal_of(row) || atomicExch(row_to_col + row, col) >= 0) return;
        col_to_row[col] = row;
        found++;
    };
    if (!ascending) for_each_entry(indptr, rows, entries, visit);
    for (i64 row = thread_rank(); ascending && row < rows; row += thread_count())
        if (const i64 entry = search(row); entry >= 0) visit(row, entry);
    found = warp_sum(found);
    if (lane() == 0 && found) atomicAdd(size, found);
}
