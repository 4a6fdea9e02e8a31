// Waiting for all blocks of a cooperative launch.
#include "primitives/warp.cuh"

// Leaves out libcu++, which grid synchronization does not need, and which takes NVRTC over a second for each file.
#define _CG_LIMIT_INCLUDED_DEPENDENCIES
#include <cooperative_groups.h>

__device__ inline void grid_sync() { cooperative_groups::this_grid().sync(); }
