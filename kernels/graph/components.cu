// Connected components by concurrent union-find. See connected_components in cpu.py.
#include "primitives/union_find.cuh"

extern "C" __global__ void link_edges(const int* __restrict__ sources, const int* __restrict__ targets, i64 edges,
                                      u32* parent) {
    for (i64 edge = thread_rank(); edge < edges; edge += thread_count()) unite(parent, sources[edge], targets[edge]);
}

// The labels have an array of their own: in `parent`, another thread's path halving could overwrite a root.
extern "C" __global__ void find_roots(u32* parent, i64 vertices, int* __restrict__ labels) {
    for (i64 vertex = thread_rank(); vertex < vertices; vertex += thread_count())
        labels[vertex] = find_root(parent, vertex);
}
