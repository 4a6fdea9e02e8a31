// One pass of a stable least-significant-digit radix sort of keys with int32 values.
//
// `count_digits` builds a histogram of the digits in each tile. A prefix sum over the counts, in digit-major order,
// gives the end of each tile's keys with each digit in the output. `scatter` sorts a tile in shared memory first, so
// that its writes coalesce. No block waits for another.
//
// Why not a library? On an H100, milliseconds to order 2^26 keys, and seconds for the first call of a process:
//
//                         30 bits   48 bits   63 bits   first call
//     this file              2.7       6.8       9.1     0.05 (0.9 once, until CuPy has cached it)
//     cupy.argsort           4.0       9.0       9.7     0.16
//     cuda.compute 1.2       2.6       5.3       6.6     6.4 (it compiles CUB in every process)
//
// cupy.argsort sorts every bit of the type and carries 64-bit positions. CUB's gain on wide keys would pay for its
// first call only after some 2,500 such sorts.
#include "primitives/warp.cuh"

#ifndef KEY
#define KEY u32
#define THREADS 512
#define ITEMS 16
#define BLOCKS 2
#endif

constexpr int DIGIT_BITS = 8;
constexpr int DIGITS = 1 << DIGIT_BITS;
constexpr int WARPS = THREADS / WARP;
constexpr int TILE = THREADS * ITEMS;
static_assert(THREADS >= DIGITS && TILE < 1 << 16, "a thread for each digit, and places in a tile fit a u16");

__device__ inline u32 digit_of(KEY key, int shift) { return u32(key >> shift) & (DIGITS - 1); }
__device__ inline i64 tile_start() { return i64(blockIdx.x) * TILE; }
__device__ inline int tile_size(i64 count) { return int(min(count - tile_start(), i64(TILE))); }
__device__ inline i64 slot_of(int digit) { return i64(digit) * gridDim.x + blockIdx.x; }

extern "C" __global__ void __launch_bounds__(THREADS)
count_digits(const KEY* __restrict__ keys, i64 count, i64 shift, int* __restrict__ counts) {
    __shared__ int histogram[DIGITS];
    const int size = tile_size(count);
    keys += tile_start();
    KEY mine[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) mine[item] = keys[min(item * THREADS + int(threadIdx.x), size - 1)];
    if (threadIdx.x < DIGITS) histogram[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
        if (item * THREADS + threadIdx.x < size) atomicAdd(&histogram[digit_of(mine[item], int(shift))], 1);
    __syncthreads();
    if (threadIdx.x < DIGITS) counts[slot_of(threadIdx.x)] = histogram[threadIdx.x];
}

// The lanes that hold the same digit as this one.
__device__ inline u32 peers_of(u32 digit) {
    u32 peers = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < DIGIT_BITS; bit++) {
        const bool set = digit & 1u << bit;
        const u32 votes = __ballot_sync(ALL_LANES, set);
        peers &= set ? votes : ~votes;
    }
    return peers;
}

// An exclusive scan of `value` over the first DIGITS threads. The whole block calls it.
__device__ inline int sum_below(int value) {
    __shared__ int warp_sums[WARPS];
    const int warp = threadIdx.x / WARP;
    int sum = warp_prefix_sum(value);
    if (lane() == WARP - 1) warp_sums[warp] = sum;
    __syncthreads();
#pragma unroll
    for (int lower = 0; lower < DIGITS / WARP; lower++) sum += lower < warp ? warp_sums[lower] : 0;
    return sum - value;
}

// Without `values`, each key's position is its value. Without `next_keys`, only the values are written.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
scatter(const KEY* __restrict__ keys, const int* __restrict__ values, i64 count, i64 shift,
        const int* __restrict__ running_counts, KEY* __restrict__ next_keys, int* __restrict__ next_values) {
    __shared__ u16 cursors[WARPS][DIGITS];
    __shared__ int to_output[DIGITS];  // Add to an index in the sorted tile to get its index in the output.
    __shared__ union {
        KEY keys[TILE];
        int values[TILE];
    } sorted;
    const int size = tile_size(count), warp = threadIdx.x / WARP;
    const int first = warp * WARP * ITEMS + lane();

    // The last tile is padded with the greatest key, which stays at its end.
    KEY mine[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
        mine[item] = first + item * WARP < size ? (keys + tile_start() + first)[item * WARP] : static_cast<KEY>(-1);
    const bool owns_digit = threadIdx.x < DIGITS;
    const int output_start = owns_digit && slot_of(threadIdx.x) > 0 ? running_counts[slot_of(threadIdx.x) - 1] : 0;

    // Rank each key among its warp's keys with the same digit.
    for (int digit = lane(); digit < DIGITS; digit += WARP) cursors[warp][digit] = 0;
    __syncwarp();
    u16 places[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const u32 digit = digit_of(mine[item], int(shift)), peers = peers_of(digit);
        places[item] = cursors[warp][digit] + __popc(peers & lower_lanes());
        __syncwarp();
        if (peers >> lane() == 1) cursors[warp][digit] = places[item] + 1;
        __syncwarp();
    }
    __syncthreads();

    // Turn each warp's count of each digit into the start of those keys in the sorted tile.
    int total = 0;
    if (owns_digit)
        for (int each = 0; each < WARPS; each++) total += cursors[each][threadIdx.x];
    int run_start = sum_below(total);
    if (owns_digit) {
        to_output[threadIdx.x] = output_start - run_start;
        for (int each = 0; each < WARPS; each++) {
            const int run = cursors[each][threadIdx.x];
            cursors[each][threadIdx.x] = run_start;
            run_start += run;
        }
    }
    __syncthreads();

#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        places[item] += cursors[warp][digit_of(mine[item], int(shift))];
        sorted.keys[places[item]] = mine[item];
    }
    int my_values[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const i64 row = tile_start() + first + item * WARP;
        my_values[item] = values && first + item * WARP < size ? values[row] : int(row);
    }
    __syncthreads();

    u8 digits[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const int place = item * THREADS + threadIdx.x;
        const KEY key = sorted.keys[place];
        digits[item] = digit_of(key, int(shift));
        if (place < size && next_keys) next_keys[to_output[digits[item]] + place] = key;
    }
    __syncthreads();
#pragma unroll
    for (int item = 0; item < ITEMS; item++) sorted.values[places[item]] = my_values[item];
    __syncthreads();
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const int place = item * THREADS + threadIdx.x;
        if (place < size) next_values[to_output[digits[item]] + place] = sorted.values[place];
    }
}
