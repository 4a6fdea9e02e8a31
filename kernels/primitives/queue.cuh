// Appending to a list that all threads share.
#include "primitives/warp.cuh"

// The slot for each lane that `wants` one, at one atomic for the warp. Every lane must call it.
__device__ inline int claim_slot(int* length, bool wants) {
    const u32 claims = __ballot_sync(ALL_LANES, wants);
    if (claims == 0) return 0;
    const int first = lane() == 0 ? atomicAdd(length, __popc(claims)) : 0;
    return __shfl_sync(ALL_LANES, first, 0) + __popc(claims & lower_lanes());
}
