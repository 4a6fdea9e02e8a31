// Waiting for all blocks of a cooperative launch.
#include "primitives/warp.cuh"

#include <cooperative_groups.h>

__device__ inline void grid_sync() { cooperative_groups::this_grid().sync(); }
