// Balancing lists of uneven length across the lanes of a warp.
#include "primitives/warp.cuh"

// Each lane has `count` entries. The whole warp calls visit(valid, owner, position), 32 entries at a time, until all
// are visited. `owner` is the lane that the entry belongs to, and `position` is its index among that lane's entries.
template <class Count, class Visit>
__device__ inline void load_balance(Count count, Visit visit) {
    const Count end = warp_prefix_sum(count);
    const Count total = __shfl_sync(ALL_LANES, end, WARP - 1);
    for (Count first = 0; first < total; first += WARP) {
        const Count entry = first + lane();
        int owner = 0;
        for (int step = WARP / 2; step > 0; step /= 2)
            if (__shfl_sync(ALL_LANES, end, owner + step - 1) <= entry) owner += step;
        visit(entry < total, owner, entry - __shfl_sync(ALL_LANES, end - count, owner));
    }
}
