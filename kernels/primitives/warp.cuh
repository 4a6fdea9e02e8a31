// Integer types, thread indices and warp operations for every kernel.

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;

// The type of a graph's row offsets. Launchers pass OFFSET=indptr.dtype.
#ifndef OFFSET
#define OFFSET int
#endif
using Offset = OFFSET;

constexpr int WARP = 32;
[[maybe_unused]] constexpr u32 ALL_LANES = 0xffffffffu;

__device__ inline i64 thread_rank() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline i64 thread_count() { return i64(gridDim.x) * blockDim.x; }
__device__ inline i64 warp_rank() { return thread_rank() / WARP; }
__device__ inline i64 warp_count() { return thread_count() / WARP; }
__device__ inline int lane() { return threadIdx.x % WARP; }
__device__ inline u32 lower_lanes() { return (1u << lane()) - 1; }

// Loads and stores that bypass L1, so that blocks see each other's writes while the kernel runs. They are no fence.
template <class T>
__device__ inline T load_volatile(const T* address) {
    return *static_cast<const volatile T*>(address);
}

template <class T, class V>
__device__ inline void store_volatile(T* address, V value) {
    *static_cast<volatile T*>(address) = value;
}

// atomicMax after a plain load: most callers would change nothing, and atomics on one address serialize.
__device__ inline void atomic_max(int* maximum, int value) {
    if (value > load_volatile(maximum)) atomicMax(maximum, value);
}

// Every lane of the warp must call these, and every lane gets the result.
template <class T, class Combine>
__device__ inline T warp_reduce(T value, Combine combine) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

template <class T>
__device__ inline T warp_sum(T value) {
    return warp_reduce(value, [](T a, T b) { return a + b; });
}

template <class T>
__device__ inline T warp_min(T value) {
    return warp_reduce(value, [](T a, T b) { return a < b ? a : b; });
}

template <class T>
__device__ inline T warp_max(T value) {
    return warp_reduce(value, [](T a, T b) { return a < b ? b : a; });
}

// An inclusive scan.
template <class T>
__device__ inline T warp_prefix_sum(T value) {
    for (int distance = 1; distance < WARP; distance *= 2) {
        const T below = __shfl_up_sync(ALL_LANES, value, distance);
        if (lane() >= distance) value += below;
    }
    return value;
}
