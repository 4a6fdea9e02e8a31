// A vertex's state is one byte, so that all states stay in L2 and one gather tells all that a neighbor needs:
// its color, cut off at HIGH_COLOR, or UNCOLORED plus its degree.
#include "common.cuh"

[[maybe_unused]] constexpr u32 UNCOLORED = 128;
[[maybe_unused]] constexpr int HIGH_COLOR = UNCOLORED - 1;

// The bit of a color below 32, else 0.
__device__ inline u32 color_bit(u32 color) { return __funnelshift_lc(0, 1, color); }
