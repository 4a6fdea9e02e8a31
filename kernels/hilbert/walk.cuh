// Running a curve's table (see curves.py) from shared memory: STEPS look-ups, each for LEVELS bits per axis.
//
// A block processes ROUNDS tiles of consecutive rows, to amortize loading the table. In a tile each thread has ITEMS
// rows, and issues all their loads before it uses the first.
#include "primitives/warp.cuh"

#ifndef STEPS
#define STEPS 5
#define LEVELS 2
#define TABLE_SIZE 1536
#define CODE u32
#define WORD u32
#define THREADS 256
#define ITEMS 4
#define ROUNDS 4
#endif

[[maybe_unused]] constexpr int TILE = THREADS * ITEMS;
constexpr int STEP_BITS = DIMS * LEVELS;
constexpr u32 STEP_MASK = (1u << STEP_BITS) - 1;
constexpr u32 LEVEL_MASK = (1u << LEVELS) - 1;

using Word = WORD;  // holds the code of a cell, without a batch number

struct __align__(16) Table {
    u16 entries[TABLE_SIZE];

    __device__ void load(const u16* __restrict__ source) {
        for (int i = threadIdx.x; i < sizeof(Table) / sizeof(uint4); i += THREADS)
            reinterpret_cast<uint4*>(entries)[i] = reinterpret_cast<const uint4*>(source)[i];
        __syncthreads();
    }

    // The entry for the low STEP_BITS of `input`, in the state that the `previous` entry holds.
    __device__ u32 after(u32 previous, u32 input) const {
        return entries[(previous & ~STEP_MASK) | (input & STEP_MASK)];
    }
};

__device__ inline Word code_of(const u32 (&cell)[3], const Table& table, u32 entry) {
    Word code = 0;
#pragma unroll
    for (int step = STEPS - 1; step >= 0; step--) {
        u32 corners = 0;
#pragma unroll
        for (int axis = 0; axis < DIMS; axis++)
            corners = corners << LEVELS | (cell[axis] >> step * LEVELS & LEVEL_MASK);
        entry = table.after(entry, corners);
        code = code << STEP_BITS | (entry & STEP_MASK);
    }
    return code;
}

// The last parameters of every kernel. `start` is the state to begin in. For the other two see report_bad_row.
#define WALK_PARAMETERS i64 count, i64 bits, const u16* __restrict__ curve, i64 start, u32* any_bad, u64* rows_left

// Without `rows_left`, sets the flag `any_bad`, which is in host memory. With it, raises `*rows_left` from zero to the
// number of rows from the first invalid one to the end.
__device__ inline void report_bad_row(i64 row, i64 count, u32* any_bad, u64* rows_left) {
    if (!rows_left) *any_bad = 1;
    else if (u64(count - row) > load_volatile(rows_left)) atomicMax(rows_left, u64(count - row));
}

// Whether an integer of any type lies in 0..most.
template <class T, class Most>
__device__ inline bool within(T value, Most most) {
    return (value > 0 || value == 0) && u64(value) <= most;
}
