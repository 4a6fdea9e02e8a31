// Kernels that can also serve many small problems in one launch. crew.py describes the whole.
//
// In the CREW build each row of the grid is a member, which runs the kernel on its own row of a table of arguments.
// Thread arithmetic looks at x alone, so a member takes its row for the whole grid.
#include "primitives/warp.cuh"

#ifndef CREW
#define CREW_KERNEL(name, bounds, ...) extern "C" __global__ void bounds name(__VA_ARGS__)
#else
#define CREW_KERNEL(name, bounds, ...)                                                          \
    __device__ __forceinline__ void name##_member(__VA_ARGS__);                                 \
    extern "C" __global__ void bounds name(Argument* table) { run_member(name##_member, table); } \
    __device__ __forceinline__ void name##_member(__VA_ARGS__)

struct Argument {
    u64 bits;

    __device__ operator i64() const { return bits; }
    // NVRTC 13.0 never finishes compiling __cvta_global_to_generic here.
    template <class T>
    __device__ operator T*() const {
        return reinterpret_cast<T*>(bits);
    }
};

// How often the member's blocks have come to a barrier. A row of the table ends with this count, at first zero.
__shared__ u64* member_arrivals;

template <class... Parameters, class... Taken>
__device__ __forceinline__ void run_member(void (*kernel)(Parameters...), Argument* table, Taken... taken) {
    Argument* const next = table + blockIdx.y * (sizeof...(Parameters) + 1) + sizeof...(Taken);
    if constexpr (sizeof...(Taken) < sizeof...(Parameters)) {
        run_member(kernel, table, taken..., *next);
    } else {
        if (threadIdx.x == 0) member_arrivals = &next->bits;
        kernel(taken...);
    }
}
#endif
