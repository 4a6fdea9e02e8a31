// Point Transformer V3's four curves in one pass over the points: z, z_trans, hilbert and hilbert_trans.
//
// A cloud is so small that launches cost more than the work. So the curves also share one sort, of keys that have the
// curve's number in their top two bits.
#include "hilbert/columns.cuh"
#include "hilbert/walk.cuh"

#ifndef BATCH
#define BATCH int
#endif

// Moves bit i of 21 to bit 3 * i.
__device__ inline u64 spread(u64 bits) {
    bits = (bits | bits << 32) & 0x1f00000000ffffull;
    bits = (bits | bits << 16) & 0x1f0000ff0000ffull;
    bits = (bits | bits << 8) & 0x100f00f00f00f00full;
    bits = (bits | bits << 4) & 0x10c30c30c30c30c3ull;
    return (bits | bits << 2) & 0x1249249249249249ull;
}

__device__ inline u64 morton_code(const u32 (&cell)[3]) {
    return spread(cell[0]) << 2 | spread(cell[1]) << 1 | spread(cell[2]);
}

// `codes` and `keys` have four rows of `count`. `batch` and `keys` may be null. Every finite point is inside the grid.
// `*highest` rises from zero to the largest batch number, read as unsigned, or to all ones if a point is not finite.
extern "C" __global__ void __launch_bounds__(THREADS)
four_codes(COLUMN_PARAMETERS, const BATCH* __restrict__ batch, i64 batch_stride, i64 count, double low_x, double low_y,
           double low_z, double side, i64 bits, const u16* __restrict__ curve, i64 start, i64* __restrict__ codes,
           u64* __restrict__ keys, u64* highest) {
    __shared__ Table table;
    table.load(curve);
    const u32 last = ~0u >> (32 - bits);
    u64 mine = 0;
    for (i64 row = thread_rank(); row < count; row += thread_count()) {
        const double offsets[3] = {double(x[row * x_stride]) - low_x, double(y[row * y_stride]) - low_y,
                                   double(z[row * z_stride]) - low_z};
        const u64 number = batch ? u64(batch[row * batch_stride]) : 0;
        if (number > mine) mine = number;
        u32 cell[3];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            if (!isfinite(offsets[axis])) mine = ~0ull;
            cell[axis] = __double2uint_rz(offsets[axis] / side) & last;
        }
        const u32 swapped[3] = {cell[1], cell[0], cell[2]};
        const u64 found[4] = {morton_code(cell), morton_code(swapped), code_of(cell, table, u32(start)),
                              code_of(swapped, table, u32(start))};
#pragma unroll
        for (int which = 0; which < 4; which++) {
            const u64 code = number << 3 * bits | found[which];
            codes[which * count + row] = i64(code);
            if (keys) keys[which * count + row] = u64(which) << 62 | code;
        }
    }
    mine = warp_max(mine);
    if (lane() == 0 && mine > load_volatile(highest)) atomicMax(highest, mine);
}

// `sorted` has four rows of `count` positions, each within its own row or within all four.
extern "C" __global__ void orders_and_inverses(const int* __restrict__ sorted, i64 count, i64* __restrict__ order,
                                               i64* __restrict__ inverse) {
    for (i64 at = thread_rank(); at < 4 * count; at += thread_count()) {
        const i64 place = at % count, point = sorted[at] % count;
        order[at] = point;
        inverse[at - place + point] = place;
    }
}
