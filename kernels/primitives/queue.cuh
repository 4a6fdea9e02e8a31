// Appending to a queue that all threads share.
#include "primitives/warp.cuh"

// Returns a slot to each lane that `wants` one, with one atomic for the warp. Every lane must call it.
template <class Count>
__device__ inline Count claim_slot(Count* length, bool wants) {
    const u32 claims = __ballot_sync(ALL_LANES, wants);
    if (claims == 0) return 0;
    const Count first = lane() == 0 ? atomicAdd(length, Count(__popc(claims))) : 0;
    return __shfl_sync(ALL_LANES, first, 0) + __popc(claims & lower_lanes());
}
