// The length of the longest path to each vertex of an acyclic graph, by policy iteration.
//
// Every vertex follows one predecessor, and pointer jumping gives its depth in that forest. A vertex then switches to
// its deepest predecessor, unless it is below all of them already. Depths only grow, and a chain takes one such step
// where removing sources would take one for each vertex.
#include "primitives/rounds.cuh"

// A distance and a vertex share a word, so that they are read and written together.
__device__ inline u64 path(u32 length, u32 start) { return u64(length) << 32 | start; }
__device__ inline u32 length_of(u64 path) { return path >> 32; }

// `choices`, `depths` and the three `flags` start as zeros.
extern "C" __global__ void __launch_bounds__(BLOCK)
    longest_paths(const int* __restrict__ sources, const int* __restrict__ targets, i64 edges, i64 vertices,
                  u64* choices, u64* paths, u32* flags, int* depths) {
    Rounds<u32> rounds(flags);
    while (true) {
        bool switched = false;
        for (i64 edge = thread_rank(); edge < edges; edge += thread_count()) {
            const int source = sources[edge], target = targets[edge];
            if (depths[source] < depths[target]) continue;
            const u64 choice = path(depths[source] + 1, source);
            if (choice > choices[target]) atomicMax(choices + target, choice);
            switched = true;
        }
        if (!rounds.any(switched)) return;

        for (i64 vertex = thread_rank(); vertex < vertices; vertex += thread_count())
            paths[vertex] = choices[vertex] ? path(1, u32(choices[vertex])) : path(0, vertex);
        rounds.finish();
        for (bool jumped = true; jumped; jumped = rounds.any(jumped)) {
            jumped = false;
            for (i64 vertex = thread_rank(); vertex < vertices; vertex += thread_count()) {
                const u64 own = paths[vertex], before = paths[u32(own)];  // Old or new, it is a true path.
                depths[vertex] = length_of(own);
                if (length_of(before) == 0) continue;
                paths[vertex] = path(length_of(own) + length_of(before), u32(before));
                jumped = true;
            }
        }
    }
}
