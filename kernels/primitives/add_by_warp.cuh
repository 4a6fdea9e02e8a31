// Sums by key, where neighboring items mostly share their key.
#include "primitives/warp.cuh"

// Calls add(key, amount) for each lane whose key is not negative, but only once, with their sum, for those that agree
// with the first lane. Every lane must call this.
template <class Key, class T, class Add>
__device__ inline void add_by_warp(Key key, T amount, Add add) {
    const bool agrees = key == __shfl_sync(ALL_LANES, key, 0);
    const T shared = warp_sum(agrees ? amount : T(0));
    if (key >= 0 && (lane() == 0 || !agrees)) add(key, agrees ? shared : amount);
}
