// Ordering the smallest pieces by minimum degree, a block for each, on rows of bits in shared memory.
//
// Degrees include the separator vertices around the piece, as in halo AMD (Pellegrini, Roman and Amestoy, 2000). Those
// are hashed into the bits that the piece's own vertices leave, so a collision makes a degree too low by one.
#include "primitives/hash.cuh"

constexpr int LEAF = 128;
constexpr int WORDS = 32, STRIDE = WORDS + 1;  // The padding keeps the threads' rows in different banks.
constexpr u32 ELIMINATED = ~0u;

// Leaf i has the `sizes[i]` vertices from `order[starts[i]]` on, at most LEAF. `places` is the inverse of `order`.
extern "C" __global__ void __launch_bounds__(LEAF)
    order_leaves(const int* __restrict__ indptr, const int* __restrict__ indices, const int* __restrict__ order,
                 const int* __restrict__ places, const int* __restrict__ starts, const int* __restrict__ sizes,
                 i64 leaves, int* __restrict__ new_order) {
    __shared__ u32 rows[LEAF * STRIDE], keys[LEAF], least[LEAF];
    for (i64 leaf = blockIdx.x; leaf < leaves; leaf += gridDim.x) {
        const int start = starts[leaf], size = sizes[leaf];
        const auto update_key = [&](int row) {
            int degree = 0;
            for (int word = 0; word < WORDS; word++) degree += __popc(rows[row * STRIDE + word]);
            keys[row] = degree * LEAF + row;
        };
        for (int row = threadIdx.x; row < size; row += blockDim.x) {
            u32* bits = rows + row * STRIDE;
            for (int word = 0; word < WORDS; word++) bits[word] = 0;
            const int vertex = order[start + row];
            for (int entry = indptr[vertex]; entry < indptr[vertex + 1]; entry++) {
                u32 col = places[indices[entry]] - start;
                if (col >= size) col = size + hash(col) % (32 * WORDS - size);
                bits[col / 32] |= 1u << col % 32;
            }
            bits[row / 32] |= 1u << row % 32;
            update_key(row);
            least[row] = ELIMINATED;
        }
        __syncthreads();

        for (int step = 0; step < size; step++) {
            u32 key = ELIMINATED;
            for (int row = threadIdx.x; row < size; row += blockDim.x) key = min(key, keys[row]);
            key = warp_min(key);
            if (lane() == 0) atomicMin(least + step, key);
            __syncthreads();
            const int pivot = least[step] % LEAF;
            for (int row = threadIdx.x; row < size; row += blockDim.x) {
                u32* bits = rows + row * STRIDE;
                if (row == pivot) {
                    keys[row] = ELIMINATED, new_order[start + step] = order[start + row];
                } else if (keys[row] != ELIMINATED && bits[pivot / 32] >> pivot % 32 & 1) {
                    for (int word = 0; word < WORDS; word++) bits[word] |= rows[pivot * STRIDE + word];
                    bits[pivot / 32] ^= 1u << pivot % 32;
                    update_key(row);
                }
            }
        }
        __syncthreads();
    }
}
