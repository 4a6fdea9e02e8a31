// Two-coloring by union-find, in one pass whatever the diameter. See bipartition in ordering_cpu.py.
#include "graph/entries.cuh"
#include "primitives/union_find.cuh"

extern "C" __global__ void link_sides(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 vertices,
                                      i64 entries, u32* parent, int* odd_cycle) {
    if (__any_sync(ALL_LANES, load_volatile(odd_cycle))) return;
    for_each_entry(indptr, vertices, entries, [&](u32 vertex, i64 entry) {
        const u32 neighbor = indices[entry];
        if (neighbor > vertex) return;
        unite(parent, 2 * vertex, 2 * neighbor + 1);
        unite(parent, 2 * vertex + 1, 2 * neighbor);
        // Only an early exit: read_sides finds the cycles that this misses.
        if (load_volatile(parent + 2 * vertex) == load_volatile(parent + 2 * vertex + 1)) *odd_cycle = 1;
    });
}

extern "C" __global__ void read_sides(i64 vertices, u32* parent, int* odd_cycle, int* __restrict__ sides) {
    if (load_volatile(odd_cycle)) return;
    for (i64 vertex = thread_rank(); vertex < vertices; vertex += thread_count()) {
        const u32 root = find_root(parent, 2 * vertex);
        if (root == find_root(parent, 2 * vertex + 1)) *odd_cycle = 1;
        sides[vertex] = root % 2;
    }
}
