// 64-bit sort keys that order vertices by a descending key, and ties by a hash. The hash is the same as in cpu.py.
#include "primitives/warp.cuh"

// The hash is invertible, so no two vertices tie, and the vertex can be recovered from its sort key.
__device__ inline u32 scramble(u32 vertex, u32 salt) {
    u32 bits = (vertex ^ salt) * 0x2c1b3c6du;
    bits = (bits ^ bits >> 16) * 0x297a2d39u;
    return bits ^ bits >> 16;
}

__device__ inline u32 unscramble(u32 bits, u32 salt) {
    bits = (bits ^ bits >> 16) * 0xcf0b109u;
    return (bits ^ bits >> 16) * 0x64ea2d65u ^ salt;
}

extern "C" __global__ void encode(const int* __restrict__ vertices, const int* __restrict__ keys, i64 count, i64 salt,
                                  i64* __restrict__ codes) {
    for (i64 i = thread_rank(); i < count; i += thread_count())
        codes[i] = -i64(keys[i]) * (1ll << 32) + scramble(vertices[i], salt);
}

// For the hubs at the head of the queue of sweep.cu. Their key is their degree.
extern "C" __global__ void encode_hubs(const Offset* __restrict__ indptr, const Offset* __restrict__ queue, i64 count,
                                       i64 salt, i64* __restrict__ codes) {
    for (i64 i = thread_rank(); i < count; i += thread_count()) {
        const int hub = int(queue[2 * i + 1]);
        codes[i] = i64(indptr[hub] - indptr[hub + 1]) * (1ll << 32) + scramble(hub, salt);
    }
}

extern "C" __global__ void decode(const i64* __restrict__ codes, i64 count, i64 salt, int* __restrict__ vertices) {
    for (i64 i = thread_rank(); i < count; i += thread_count()) vertices[i] = unscramble(u32(codes[i]), salt);
}
