// Lock-free union-find. parent[x] <= x always, so a set's root is its least member, whatever the timing.
#include "primitives/warp.cuh"

// Find with path halving. The stores race with other threads, which is harmless: every value written is an ancestor.
__device__ inline u32 find_root(u32* parent, u32 member) {
    u32 above = load_volatile(parent + member);
    while (above != member) {
        const u32 further = load_volatile(parent + above);
        if (further != above) store_volatile(parent + member, further);
        member = above;
        above = further;
    }
    return member;
}

__device__ inline void unite(u32* parent, u32 a, u32 b) {
    while ((a = find_root(parent, a)) != (b = find_root(parent, b))) {
        const u32 higher = max(a, b);
        if (atomicCAS(parent + higher, higher, min(a, b)) == higher) return;
    }
}
