// Breadth-first search from the unmatched rows, along any entry to a column and then back along its pair.
#include "primitives/rounds.cuh"

// `queue` has room for all rows, and `reached`, by column, starts as zero.
extern "C" __global__ void __launch_bounds__(BLOCK)
    reach(const Offset* __restrict__ indptr, const int* __restrict__ indices, const int* __restrict__ row_to_col,
          const int* __restrict__ col_to_row, i64 rows, int* queue, int* reached, u32* tallies) {
    Rounds<u32> rounds(tallies);
    int* tail = queue;
    const auto push = [&](bool wanted, int row) {
        const u32 pushers = __ballot_sync(ALL_LANES, wanted);
        const u32 first = lane() == 0 && pushers ? atomicAdd(&rounds.counters(), u32(__popc(pushers))) : 0;
        const u32 place = __shfl_sync(ALL_LANES, first, 0) + __popc(pushers & lower_lanes());
        if (wanted) tail[place] = row;
    };

    for (i64 row = thread_rank(); row - lane() < rows; row += thread_count())
        push(row < rows && row_to_col[row] < 0, row);
    while (const u32 count = rounds.finish()) {
        const int* level = tail;
        tail += count;
        distribute(count, [&](bool valid, u32 i) {
            const i64 first = valid ? indptr[level[i]] : 0, end = valid ? indptr[level[i] + 1] : 0;
            share_entries(end - first, [&](bool valid, int owner, i64 position) {
                const i64 entry = __shfl_sync(ALL_LANES, first, owner) + position;
                const int col = valid ? indices[entry] : 0;
                const int mate = valid && !reached[col] && !atomicExch(&reached[col], 1) ? col_to_row[col] : -1;
                push(mate >= 0, mate);
            });
        });
    }
}
