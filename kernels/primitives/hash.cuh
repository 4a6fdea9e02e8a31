// An invertible hash of 32 bits, so that a random priority also names its owner. It is MurmurHash3's finalizer.
#include "primitives/warp.cuh"

__device__ inline u32 hash(u32 x) {
    x = (x ^ x >> 16) * 0x85ebca6bu;
    x = (x ^ x >> 13) * 0xc2b2ae35u;
    return x ^ x >> 16;
}

__device__ inline u32 unhash(u32 x) {
    x = (x ^ x >> 16) * 0x7ed1b41du;
    x = (x ^ x >> 13 ^ x >> 26) * 0xa5cb9243u;
    return x ^ x >> 16;
}

// A number strictly between 0 and 1 that depends on both arguments.
__device__ inline float uniform(u32 item, u32 salt) { return ((hash(hash(item) + salt) >> 9) + 0.5f) / (1 << 23); }
