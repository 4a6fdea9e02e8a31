// The least and the greatest finite value of each column, in one pass.
#include "hilbert/columns.cuh"

// Maps a double to a positive integer with the same order, so that atomicMax works on doubles.
__device__ inline u64 ordered(double value) {
    const u64 bits = __double_as_longlong(value);
    return bits >> 63 ? ~bits : bits | 1ull << 63;
}

struct Extent {
    double negated_low = -__longlong_as_double(0x7ffll << 52);
    double high = negated_low;

    __device__ void include(double value) {
        if (!isfinite(value)) return;
        if (-value > negated_low) negated_low = -value;
        if (value > high) high = value;
    }

    __device__ void merge_into(u64* maxima) const {
        const u64 mine[2] = {ordered(warp_max(negated_low)), ordered(warp_max(high))};
        for (int end = 0; end < 2; end++)
            if (lane() == 0 && mine[end] > load_volatile(maxima + end)) atomicMax(maxima + end, mine[end]);
    }
};

// `maxima` starts as zeros, and ends as ordered(-low) and ordered(high) for each column.
extern "C" __global__ void extents(COLUMN_PARAMETERS, i64 count, u64* maxima) {
    Extent found[3];
#pragma unroll 4
    for (i64 row = thread_rank(); row < count; row += thread_count()) {
        found[0].include(x[row * x_stride]);
        found[1].include(y[row * y_stride]);
        if (DIMS == 3) found[2].include(z[row * z_stride]);
    }
#pragma unroll
    for (int axis = 0; axis < DIMS; axis++) found[axis].merge_into(maxima + 2 * axis);
}
