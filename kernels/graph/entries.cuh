// Visiting every entry of a graph, with a load per thread that does not depend on the degrees.
#include "primitives/warp.cuh"

// Launch one thread for every ENTRIES_PER_THREAD entries.
constexpr int ENTRIES_PER_THREAD = 16;

// The row that holds `entry`, which lies in rows low..high.
template <class Position>
__device__ inline int row_of(const Position* indptr, i64 entry, int low, int high) {
    while (low < high) {
        const int middle = high - (high - low) / 2;
        if (indptr[middle] <= entry) low = middle;
        else high = middle - 1;
    }
    return low;
}

// Calls visit(row, entry). A warp takes a tile of consecutive entries, and searches only the rows that the tile spans.
template <class Position, class Visit>
__device__ inline void for_each_entry(const Position* indptr, i64 rows, i64 entries, Visit visit) {
    constexpr int TILE = WARP * ENTRIES_PER_THREAD;
    for (i64 first = warp_rank() * TILE; first < entries; first += warp_count() * TILE) {
        const i64 last = min(first + TILE, entries) - 1;
        const int bound = row_of(indptr, lane() == 0 ? first : last, 0, int(rows - 1));
        int row = __shfl_sync(ALL_LANES, bound, 0);
        const int last_row = __shfl_sync(ALL_LANES, bound, 1);
        for (i64 entry = first + lane(); entry <= last; entry += WARP) {
            row = row_of(indptr, entry, row, last_row);
            visit(row, entry);
        }
    }
}
