// Waiting for all blocks of a cooperative launch, or in a crew for those of one member.
#include "crew.cuh"

#ifndef CREW
#include <cooperative_groups.h>

__device__ inline void grid_sync() { cooperative_groups::this_grid().sync(); }
#else
__device__ inline void grid_sync() {
    __syncthreads();
    if (threadIdx.x == 0 && gridDim.x > 1) {
        __threadfence();
        const u64 complete = (atomicAdd(member_arrivals, 1) / gridDim.x + 1) * gridDim.x;
        while (load_fresh(member_arrivals) < complete) {
        }
        __threadfence();
    }
    __syncthreads();
}
#endif
