// Picks a smaller color class for each of some vertices, with a warp each. See pick_open_colors in recolor_cpu.py.
#include "color/colors.cuh"

extern "C" __global__ void pick_open_colors(const Offset* __restrict__ indptr, const int* __restrict__ indices,
                                            const int* __restrict__ colors, const int* __restrict__ movers, i64 count,
                                            const int* __restrict__ slots, i64 open_count,
                                            int* __restrict__ picks) {
    for (i64 place = warp_rank(); place < count; place += warp_count()) {
        const int mover = movers[place];
        u32 taken = 0;
        for (i64 entry = indptr[mover] + i64(lane()); entry < indptr[mover + 1]; entry += WARP)
            taken |= color_bit(slots[colors[indices[entry]]]);
        taken = warp_reduce(taken, [](u32 a, u32 b) { return a | b; });
        const u32 free = ~taken & (color_bit(open_count) - 1);
        const u32 preferred = free & ~0u << place % open_count;
        if (lane() == 0) picks[place] = __ffs(preferred ? preferred : free) - 1;
    }
}
