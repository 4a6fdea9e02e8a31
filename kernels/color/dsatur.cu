// Brélaz's DSATUR on up to 8,192 vertices. The method is sequential, so one block shares the work of each step.
#include "color/colors.cuh"

constexpr int BLOCK = 1024;
constexpr int PLACE_BITS = 13;
constexpr int PLACES = 1 << PLACE_BITS;
constexpr int COLORED = -1;

// `places` gives each vertex's place in `members`, or -1. `seen` has `words` zeroed words for each member: the colors
// of its neighbors.
extern "C" __global__ void __launch_bounds__(BLOCK)
    dsatur_order(const Offset* __restrict__ indptr, const int* __restrict__ indices, const int* __restrict__ members,
                 i64 count, const int* __restrict__ places, u32* seen, i64 words, int* __restrict__ order) {
    // Saturation in the high bits, and the reversed place below, so that the largest key is the next to be colored.
    __shared__ int keys[PLACES];
    __shared__ int best_of_warp[BLOCK / WARP];
    for (int place = threadIdx.x; place < count; place += BLOCK) keys[place] = PLACES - 1 - place;
    __syncthreads();

    for (int step = 0; step < count; step++) {
        int best = COLORED;
        for (int place = threadIdx.x; place < count; place += BLOCK) best = max(best, keys[place]);
        best = warp_max(best);
        if (lane() == 0) best_of_warp[threadIdx.x / WARP] = best;
        __syncthreads();
        const int place = PLACES - 1 - warp_max(best_of_warp[lane()]) % PLACES;
        const int vertex = members[place];
        if (threadIdx.x == 0) order[step] = vertex, keys[place] = COLORED;

        const int color = first_clear_bit(seen + place * words, words);
        // A simple graph lists each neighbor once, so no two threads update the same one.
        for (i64 entry = indptr[vertex] + i64(threadIdx.x); entry < indptr[vertex + 1]; entry += BLOCK) {
            const int other = places[indices[entry]];
            if (other < 0 || keys[other] == COLORED) continue;
            u32& word = seen[other * words + color / 32];
            if (!(word >> color % 32 & 1)) word |= 1u << color % 32, keys[other] += PLACES;
        }
        __syncthreads();
    }
}
