// Coarsening a graph: matching vertices along heavy edges, and contracting the pairs.
//
// In each round every single vertex picks its best edge to another, and an edge that both ends pick is matched. Only
// the order within a contracted row depends on timing.
#include "graph/entries.cuh"
#include "primitives/hash.cuh"

// A choice has the edge's rating above a tie-breaker, from which either end can recover the other. 0 is no choice.
__device__ inline u64 choice_of(float rating, u32 tie) { return u64(__float_as_uint(rating)) << 32 | tie; }

// `mates` has -1 for single vertices. Pairs stay within a group, and weigh at most its cap. `groups` may be null.
extern "C" __global__ void choose_mates(const int* __restrict__ indptr, const int* __restrict__ indices,
                                        const int* __restrict__ edge_weights, const i64* __restrict__ weights,
                                        i64 vertices, i64 entries, const int* __restrict__ groups,
                                        const i64* __restrict__ caps, const int* __restrict__ mates, u32 salt,
                                        u64* choices) {
    for_each_entry(indptr, vertices, entries, [&](int vertex, i64 entry) {
        if (mates[vertex] >= 0) return;
        const int other = indices[entry], group = groups ? groups[vertex] : 0;
        if (mates[other] >= 0 || (groups && groups[other] != group)) return;
        const i64 a = weights ? weights[vertex] : 1, b = weights ? weights[other] : 1;
        if (a + b > caps[group]) return;
        // Dividing by the weights keeps the coarse vertices even in size, and compact.
        const float weight = edge_weights ? edge_weights[entry] : 1;
        const float rating = weight * weight / (float(max(a, 1ll)) * float(max(b, 1ll)));
        const u64 choice = choice_of(rating, hash(hash(vertex ^ salt) + hash(other ^ salt)));
        if (choice > choices[vertex]) atomicMax(choices + vertex, choice);
    });
}

// Also clears `next_choices` for the next round.
extern "C" __global__ void match_mutual(const u64* __restrict__ choices, i64 vertices, u32 salt,
                                        int* __restrict__ mates, u64* __restrict__ next_choices) {
    for (i64 vertex = thread_rank(); vertex < vertices; vertex += thread_count()) {
        next_choices[vertex] = 0;
        if (choices[vertex] == 0) continue;
        const int other = unhash(unhash(u32(choices[vertex])) - hash(u32(vertex) ^ salt)) ^ salt;
        if (choices[other] == choices[vertex]) mates[vertex] = other;
    }
}

// The heaviest edge of each single vertex. Its tie-breaker names the neighbor alone, so twins make the same choice.
extern "C" __global__ void choose_neighbors(const int* __restrict__ indptr, const int* __restrict__ indices,
                                            const int* __restrict__ edge_weights, i64 vertices, i64 entries,
                                            const int* __restrict__ mates, u64* choices) {
    for_each_entry(indptr, vertices, entries, [&](int vertex, i64 entry) {
        if (mates[vertex] >= 0) return;
        const u64 choice = choice_of(edge_weights ? edge_weights[entry] : 1, hash(indices[entry] + 1));
        if (choice > choices[vertex]) atomicMax(choices + vertex, choice);
    });
}

// Sums the weights of each coarse vertex, and the size of its hash table, which is written one place further on.
extern "C" __global__ void sum_members(const int* __restrict__ indptr, const i64* __restrict__ weights, i64 vertices,
                                       const int* __restrict__ coarse, i64* coarse_weights, int* table_sizes) {
    for (i64 vertex = thread_rank(); vertex < vertices; vertex += thread_count()) {
        const int degree = indptr[vertex + 1] - indptr[vertex];
        atomicAdd(reinterpret_cast<u64*>(coarse_weights + coarse[vertex]), u64(weights ? weights[vertex] : 1));
        atomicAdd(table_sizes + coarse[vertex] + 1, degree + degree / 4);
    }
}

// Merges parallel edges in the hash table of each coarse row. A slot is a neighbor plus one, and a weight. All start as
// zeros, as do the `degrees`, which are written one place further on.
extern "C" __global__ void merge_edges(const int* __restrict__ indptr, const int* __restrict__ indices,
                                       const int* __restrict__ edge_weights, i64 vertices, i64 entries,
                                       const int* __restrict__ coarse, const int* __restrict__ tables, int* slots,
                                       int* degrees) {
    for_each_entry(indptr, vertices, entries, [&](int vertex, i64 entry) {
        const int row = coarse[vertex], col = coarse[indices[entry]];
        if (row == col) return;
        const int first = tables[row], size = tables[row + 1] - first;
        for (int probe = hash(col) % size;; probe = probe + 1 < size ? probe + 1 : 0) {  // There is a slot per entry.
            int* slot = slots + 2 * i64(first + probe);
            const int found = atomicCAS(slot, 0, col + 1);
            if (found == 0) atomicAdd(degrees + row + 1, 1);
            if (found == 0 || found == col + 1) {
                atomicAdd(slot + 1, edge_weights ? edge_weights[entry] : 1);
                return;
            }
        }
    });
}

// `cursors` starts as the offsets of the coarse rows.
extern "C" __global__ void gather_edges(const int* __restrict__ tables, const int* __restrict__ slots, i64 rows,
                                        int* cursors, int* __restrict__ indices, int* __restrict__ edge_weights) {
    for_each_entry(tables, rows, tables[rows], [&](int row, i64 slot) {
        if (slots[2 * slot] == 0) return;
        const int entry = atomicAdd(cursors + row, 1);
        indices[entry] = slots[2 * slot] - 1, edge_weights[entry] = slots[2 * slot + 1];
    });
}
