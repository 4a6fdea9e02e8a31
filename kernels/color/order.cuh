// The order among vertices of equal degree. order.py describes it, and has the same constants.
#include "primitives/warp.cuh"

constexpr int RUN_BITS = 8;
constexpr int HUB_DEGREE = WARP;
constexpr u32 LANE_FIELD = WARP - 1;
constexpr u32 RUN_FIELD = (1u << RUN_BITS) - WARP;
constexpr u32 HIGH_FIELD = ~0u << RUN_BITS;

// The id of `bits` bits that has the rank `place`.
__device__ inline u32 id_at(u32 place, int bits, u32 salt) {
    const u32 low = __brev(place & LANE_FIELD) >> 27;
    const u32 run = __brev(place & RUN_FIELD) >> (27 - RUN_BITS);
    const u32 high = u64(__brev(place & HIGH_FIELD)) << RUN_BITS >> (32 - bits);
    return (high | run | low) ^ (salt & ((1u << bits) - 1));
}

// Reversal makes a field's lowest bit its most significant one.
__device__ inline bool comes_before(u32 a, u32 b, u32 salt) {
    const u32 differ = a ^ b;
    const u32 field = differ & (differ & HIGH_FIELD ? HIGH_FIELD : differ & RUN_FIELD ? RUN_FIELD : LANE_FIELD);
    return ((a ^ salt) & field & -field) == 0;
}
