// The elimination tree, by divide and conquer over the order of elimination.
//
// A vertex's parent is the first later vertex that touches its component among the vertices up to itself. Each step
// halves the ranges of rows. The entries in the first half of a range are united, and each entry in the second half has
// its column replaced by the last vertex of that column's set. When the ranges are single rows, every entry names a
// child of its row.
//
// A column before its row's range is the last vertex of its component so far. It then occurs in that range only, apart
// from its own, where it must not be mixed up with this use. So each vertex is two members of the union-find forest.
#include "primitives/union_find.cuh"

// Later vertices are lower members, since a root is the least of its set.
__device__ inline u32 member(int col, int row, i64 vertices, i64 bit) {
    return ((col ^ row) >> bit > 1 ? 2 * vertices : vertices) - 1 - col;
}

// `parent` is the identity on twice the vertices.
extern "C" __global__ void unite_first_halves(const int* __restrict__ rows, const int* __restrict__ cols, i64 entries,
                                              i64 vertices, i64 bit, u32* parent) {
    for (i64 entry = thread_rank(); entry < entries; entry += thread_count()) {
        const int row = rows[entry];
        if ((row >> bit & 1) == 0) unite(parent, vertices - 1 - row, member(cols[entry], row, vertices, bit));
    }
}

extern "C" __global__ void advance_second_halves(const int* __restrict__ rows, int* __restrict__ cols, i64 entries,
                                                 i64 vertices, i64 bit, u32* parent) {
    for (i64 entry = thread_rank(); entry < entries; entry += thread_count()) {
        const int row = rows[entry];
        if ((row >> bit & 1) == 0) continue;
        const u32 root = find_root(parent, member(cols[entry], row, vertices, bit));
        if (root < vertices) cols[entry] = vertices - 1 - root;
    }
}
