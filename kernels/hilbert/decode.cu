// Curve codes to cells, with the range check in the same pass.
#ifndef DIMS
#define DIMS 3
#define CELL int
#endif
#include "hilbert/walk.cuh"

__device__ inline void cell_of(Word code, const Table& table, u32 entry, u32 (&cell)[3]) {
#pragma unroll
    for (int step = STEPS - 1; step >= 0; step--) {
        entry = table.after(entry, u32(code >> step * STEP_BITS));
#pragma unroll
        for (int axis = 0; axis < DIMS; axis++)
            cell[axis] = cell[axis] << LEVELS | (entry >> (DIMS - 1 - axis) * LEVELS & LEVEL_MASK);
    }
}

constexpr int WARP_ROWS = WARP * ITEMS;

struct __align__(16) Rows {
    u32 cells[WARP_ROWS * DIMS];
};

__device__ inline void store_rows(const Rows& staged, int rows, CELL* __restrict__ target) {
    if (rows == WARP_ROWS && sizeof(CELL) == sizeof(u32)) {
        const uint4* source = reinterpret_cast<const uint4*>(staged.cells) + lane();
#pragma unroll
        for (int i = 0; i < sizeof(Rows) / sizeof(uint4); i += WARP)
            reinterpret_cast<uint4*>(target)[lane() + i] = source[i];
    } else {
        for (int i = lane(); i < rows * DIMS; i += WARP) target[i] = staged.cells[i];
    }
}

// A warp decodes consecutive rows and stages them in shared memory, so that its stores coalesce.
extern "C" __global__ void __launch_bounds__(THREADS)
decode(const CODE* __restrict__ codes, i64 stride, i64 x_column, i64 y_column, i64 z_column, CELL* __restrict__ points,
       WALK_PARAMETERS) {
    __shared__ Table table;
    __shared__ Rows staged[THREADS / WARP];
    table.load(curve);
    const Word last_code = ~Word(0) >> (8 * sizeof(Word) - DIMS * bits);
    const int warp = threadIdx.x / WARP;
    const int columns[3] = {int(x_column), int(y_column), int(z_column)};

    for (int round = 0; round < ROUNDS; round++) {
        const i64 first = (i64(blockIdx.x) * ROUNDS + round) * TILE + warp * WARP_ROWS;
        if (first >= count) return;
        const int rows = int(min(count - first, i64(WARP_ROWS)));
        CODE mine[ITEMS] = {};
#pragma unroll
        for (int item = 0; item < ITEMS; item++)
            if (item * WARP + lane() < rows) mine[item] = (codes + (first + lane()) * stride)[item * WARP * stride];
        int first_bad = WARP_ROWS;
#pragma unroll
        for (int item = ITEMS - 1; item >= 0; item--) {
            const int row = item * WARP + lane();
            if (!within(mine[item], last_code)) first_bad = row;
            u32 cell[3] = {};
            cell_of(Word(mine[item]), table, u32(start), cell);
#pragma unroll
            for (int axis = 0; axis < DIMS; axis++) staged[warp].cells[row * DIMS + columns[axis]] = cell[axis];
        }
        if (first_bad < rows) report_bad_row(first + first_bad, count, any_bad, rows_left);
        __syncwarp();
        store_rows(staged[warp], rows, points + first * DIMS);
        __syncwarp();
    }
}
