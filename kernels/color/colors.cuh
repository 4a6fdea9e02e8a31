// Sets of colors, and the one-byte state of a vertex.
#include "primitives/warp.cuh"

// A state is one byte, so that all of them fit L2. It is the color, capped at HIGH_COLOR, or else UNCOLORED plus the
// degree: all that a neighbor needs to know.
[[maybe_unused]] constexpr u32 UNCOLORED = 128;
[[maybe_unused]] constexpr int HIGH_COLOR = UNCOLORED - 1;

// The bit of a color below 32, else 0.
__device__ inline u32 color_bit(u32 color) { return __funnelshift_lc(0, 1, color); }

// The index of the lowest clear bit, or 32 * words if there is none. `words` is a multiple of 32. A whole warp calls
// it.
__device__ inline int first_clear_bit(const u32* bits, int words) {
    for (int first = 0; first < words; first += WARP) {
        const u32 word = bits[first + lane()];
        const int open = __ffs(__ballot_sync(ALL_LANES, word != ~0u)) - 1;
        if (open >= 0) return 32 * (first + open) + __ffs(~__shfl_sync(ALL_LANES, word, open)) - 1;
    }
    return 32 * words;
}
