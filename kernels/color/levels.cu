// An order of a matrix's columns in which first-fit gives the colors of the natural order, but need seldom wait.
//
// A column depends on the one before it in each of its rows, and any topological order of that relation gives the same
// colors. This is Kahn's algorithm, a level in each round. The rows must ascend.
#include "primitives/queue.cuh"
#include "primitives/rounds.cuh"

// `cursors` starts as `indptr`, `waiting` as each column's number of rows, and `level_sizes` as three zeros. `ordered`
// gets the number of columns in the first `max_levels` levels.
extern "C" __global__ void __launch_bounds__(BLOCK)
    order_by_level(const Offset* __restrict__ indptr, const int* __restrict__ indices,
                   const Offset* __restrict__ column_indptr, const int* __restrict__ column_rows, i64 rows, i64 cols,
                   i64 max_levels, Offset* cursors, int* waiting, u32* level_sizes, int* order, int* ordered) {
    Rounds<u32> rounds(level_sizes);
    int* tail = order;
    const auto push = [&](bool wanted, int column) {
        const u32 slot = claim_slot(&rounds.counters(), wanted);
        if (wanted) tail[slot] = column;
    };
    // A level has at most one column of each row, so a row's cursor has one writer.
    const auto advance = [&](bool valid, i64 row) {
        valid = valid && cursors[row] < indptr[row + 1];
        const int column = valid ? indices[cursors[row]++] : 0;
        push(valid && atomicSub(waiting + column, 1) == 1, column);
    };

    for (i64 row = thread_rank(); row - lane() < rows; row += thread_count()) advance(row < rows, row);
    for (i64 column = thread_rank(); column - lane() < cols; column += thread_count())
        push(column < cols && column_indptr[column] == column_indptr[column + 1], column);
    for (i64 level = 0; level < max_levels; level++) {
        const u32 count = rounds.finish();
        if (count == 0) break;
        const int* const columns = tail;
        tail += count;
        distribute(count, [&](bool valid, u32 i) {
            const i64 first = valid ? column_indptr[columns[i]] : 0, end = valid ? column_indptr[columns[i] + 1] : 0;
            load_balance(end - first, [&](bool valid, int owner, i64 position) {
                const i64 entry = __shfl_sync(ALL_LANES, first, owner) + position;
                advance(valid, valid ? column_rows[entry] : 0);
            });
        });
    }
    if (thread_rank() == 0) *ordered = tail - order;
}
