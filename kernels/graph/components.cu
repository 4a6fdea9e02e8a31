// Connected components by concurrent union-find. See connected_components in cpu.py.
//
// Each vertex first hangs under its least neighbor, and those trees are flattened. Most edges then join two children of
// one root, which cached loads can see. Otherwise all threads would queue for the root of a large component.
#include "primitives/union_find.cuh"

extern "C" __global__ void hook_to_least(const int* __restrict__ sources, const int* __restrict__ targets, i64 edges,
                                         u32* parent) {
    for (i64 edge = thread_rank(); edge < edges; edge += thread_count()) {
        const u32 low = min(sources[edge], targets[edge]), high = max(sources[edge], targets[edge]);
        if (low < parent[high]) atomicMin(parent + high, low);
    }
}

// A stale parent is still in the vertex's set.
extern "C" __global__ void link_edges(const int* __restrict__ sources, const int* __restrict__ targets, i64 edges,
                                      u32* parent) {
    for (i64 edge = thread_rank(); edge < edges; edge += thread_count()) {
        const u32 a = parent[sources[edge]], b = parent[targets[edge]];
        if (a != b && parent[a] != parent[b]) unite(parent, a, b);
    }
}

// The labels have an array of their own: in `parent`, another thread's path halving could overwrite a root.
extern "C" __global__ void find_roots(u32* parent, i64 vertices, int* __restrict__ labels) {
    for (i64 vertex = thread_rank(); vertex < vertices; vertex += thread_count())
        labels[vertex] = parent[vertex] = find_root(parent, vertex);
}
