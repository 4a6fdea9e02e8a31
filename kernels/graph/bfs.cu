// Top-down breadth-first search from many sources, with all levels in one launch. See bfs_levels in cpu.py.
#include "primitives/queue.cuh"
#include "primitives/rounds.cuh"

// `queue` has room for all rows, and each level is a stretch of it. `level_sizes` is three zeros.
extern "C" __global__ void __launch_bounds__(BLOCK)
    bfs_levels(const Offset* __restrict__ indptr, const int* __restrict__ indices, const bool* __restrict__ sources,
               const int* __restrict__ row_of, i64 rows, int* queue, u32* level_sizes, int* levels) {
    Rounds<u32> rounds(level_sizes);
    int* tail = queue;
    const auto push = [&](bool wanted, int row) {
        const u32 slot = claim_slot(&rounds.counters(), wanted);
        if (wanted) tail[slot] = row;
    };

    for (i64 row = thread_rank(); row - lane() < rows; row += thread_count()) push(row < rows && sources[row], row);
    for (int level = 1; const u32 count = rounds.finish(); level++) {
        const int* frontier = tail;
        tail += count;
        distribute(count, [&](bool valid, u32 i) {
            const i64 first = valid ? indptr[frontier[i]] : 0, end = valid ? indptr[frontier[i] + 1] : 0;
            load_balance(end - first, [&](bool valid, int owner, i64 position) {
                const i64 entry = __shfl_sync(ALL_LANES, first, owner) + position;
                const int col = valid ? indices[entry] : 0;
                const bool is_new = valid && levels[col] < 0 && atomicCAS(&levels[col], -1, level) < 0;
                const int row = !is_new ? -1 : row_of ? row_of[col] : col;
                push(row >= 0, row);
            });
        });
    }
}
