// Points to curve codes, with the range check, the scaling to cells and the batch number in the same pass.
#include "hilbert/columns.cuh"
#include "hilbert/structs.py"
#include "hilbert/walk.cuh"

#ifndef SCALED
#define SCALED 0
#define CLIP 0
#endif

#ifdef BATCH
constexpr bool BATCHED = true;
#else
constexpr bool BATCHED = false;
#define BATCH int
#endif

// The cell of a coordinate, always in 0..last. Clears `good` if the coordinate is invalid.
template <class T>
__device__ inline u32 cell_of(T coordinate, const Span& span, u32 last, bool& good) {
    if constexpr (SCALED) {
        const double value = coordinate, position = (value - span.low) * span.scale;
        good &= CLIP ? !isnan(value) : span.low <= value && value <= span.high;
        return position > 0 ? min(__double2uint_rz(position), last) : 0;
    } else if constexpr (CLIP) {
        return within(coordinate, last) ? u32(coordinate) : coordinate > 0 ? last : 0;
    } else {
        good &= within(coordinate, last);
        return u32(coordinate) & last;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
encode(COLUMN_PARAMETERS, const BATCH* __restrict__ batch, i64 batch_stride, i64 last_batch, Spans spans,
       CODE* __restrict__ codes, WALK_PARAMETERS) {
    __shared__ Table table;
    table.load(curve);
    const u32 last = ~0u >> (32 - bits);
    const int batch_shift = min(DIMS * int(bits), 63);  // With a 64-bit code, the batch number can only be 0.

    for (int round = 0; round < ROUNDS; round++) {
        const i64 first = (i64(blockIdx.x) * ROUNDS + round) * TILE + threadIdx.x;
        if (first >= count) return;
        const int rows = int(min(count - first, i64(TILE)));
        X_TYPE xs[ITEMS] = {};
        Y_TYPE ys[ITEMS] = {};
        Z_TYPE zs[ITEMS] = {};
        BATCH batches[ITEMS] = {};
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            if (item * THREADS >= rows) continue;
            xs[item] = (x + first * x_stride)[item * THREADS * x_stride];
            ys[item] = (y + first * y_stride)[item * THREADS * y_stride];
            if (DIMS == 3) zs[item] = (z + first * z_stride)[item * THREADS * z_stride];
            if (BATCHED) batches[item] = (batch + first * batch_stride)[item * THREADS * batch_stride];
        }
        int first_bad = TILE;
#pragma unroll
        for (int item = ITEMS - 1; item >= 0; item--) {
            bool good = within(batches[item], u64(last_batch));
            const u32 cell[3] = {cell_of(xs[item], spans.axis[0], last, good),
                                 cell_of(ys[item], spans.axis[1], last, good),
                                 DIMS == 3 ? cell_of(zs[item], spans.axis[2], last, good) : 0};
            const CODE code = static_cast<CODE>(u64(batches[item]) << batch_shift | code_of(cell, table, u32(start)));
            if (item * THREADS < rows) codes[first + item * THREADS] = code;
            if (!good) first_bad = item * THREADS;
        }
        if (first_bad < rows) report_bad_row(first + first_bad, count, any_bad, rows_left);
    }
}
