// One thread adds up each segment from left to right, so that floats round exactly as they do on the CPU.
#include "primitives/warp.cuh"

#ifndef VALUE
#define VALUE double
#endif

extern "C" __global__ void segmented_sum(const VALUE* __restrict__ values, i64 count, const i64* __restrict__ starts,
                                         i64 segments, VALUE* __restrict__ sums) {
    for (i64 segment = thread_rank(); segment < segments; segment += thread_count()) {
        const i64 end = segment + 1 < segments ? starts[segment + 1] : count;
        VALUE sum = values[starts[segment]];
        for (i64 i = starts[segment] + 1; i < end; i++) sum += values[i];
        sums[segment] = sum;
    }
}
