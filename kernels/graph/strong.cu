// Strongly connected components, by spreading random priorities along and against the edges.
//
// Each vertex learns the highest priority among its ancestors, and among its descendants. If both name the same vertex,
// it lies on a cycle with that one. Once nothing spreads any further, an edge whose ends disagree joins two components
// and is dropped, and the rest starts again. That much is ECL-SCC (Alabandi, Sands, Biros and Burtscher, SC 2023).
//
// Two additions cut the number of sweeps on deep graphs. An ancestor's ancestors are adopted at once, which crosses a
// chain in logarithmic time. And cycles are contracted as soon as they are seen, so a large component shrinks long
// before any priority has crossed it. The priorities race, but the components that they prove are always the same.
#include "primitives/hash.cuh"
#include "primitives/rounds.cuh"
#include "primitives/union_find.cuh"

constexpr int SWEEPS_PER_CONTRACTION = 3;

// Passes the priority of `from` on to `to`, and returns whether that of `to` was lower. A stale read delays this by a
// sweep, but the last sweep writes nothing and so reads nothing stale.
__device__ inline bool spread(u32* highest, const u32* parent, int from, int to) {
    const u32 old = highest[to];
    u32 priority = max(highest[from], old);
    for (u32 further; (further = highest[parent[unhash(priority)]]) > priority;) priority = further;
    if (priority > old) atomicMax(highest + to, priority);
    return priority > old;
}

// `parent` starts as the identity and ends as a union-find forest of the components. The edges are overwritten: each
// thread owns every thread_count()-th one, and compacts its own. `flags` is three zeros.
extern "C" __global__ void __launch_bounds__(BLOCK)
    strong_components(int* sources, int* targets, i64 edges, u32* parent, u32* ancestors, u32* descendants,
                      u32* flags) {
    Rounds<u32> rounds(flags);
    i64 end = edges;
    const auto for_each_edge = [&](auto visit) {
        for (i64 edge = thread_rank(); edge < end; edge += thread_count()) visit(sources[edge], targets[edge]);
    };
    const auto for_each_end = [&](auto visit) { for_each_edge([&](int a, int b) { visit(a), visit(b); }); };

    bool settled = true;
    do {
        if (settled) {
            for_each_end([&](int vertex) { ancestors[vertex] = descendants[vertex] = hash(vertex); });
            rounds.finish();
        }
        settled = false;
        for (int sweep = 0; sweep < SWEEPS_PER_CONTRACTION && !settled; sweep++) {
            bool changed = false;
            for_each_edge([&](int a, int b) {
                changed |= spread(ancestors, parent, a, b);
                changed |= spread(descendants, parent, b, a);
            });
            settled = !rounds.any(changed);
        }

        for_each_end([&](int vertex) {
            const u32 priority = ancestors[vertex], other = unhash(priority);
            if (priority == descendants[vertex] && parent[vertex] != parent[other]) unite(parent, vertex, other);
        });
        rounds.finish();

        // A root takes over the priorities of its members. If they have settled, they are equal already.
        const auto contract = [&](int vertex) {
            const u32 above = parent[vertex];  // Cached loads suffice to see a root, since no sets merge in this step.
            const int root = parent[above] == above ? above : find_root(parent, vertex);
            if (ancestors[vertex] > ancestors[root]) atomicMax(ancestors + root, ancestors[vertex]);
            if (descendants[vertex] > descendants[root]) atomicMax(descendants + root, descendants[vertex]);
            return root;
        };
        i64 kept = thread_rank();
        for_each_edge([&](int a, int b) {
            if (settled && (ancestors[a] != ancestors[b] || descendants[a] != descendants[b])) return;
            a = contract(a), b = contract(b);
            if (a == b) return;
            sources[kept] = a, targets[kept] = b;
            kept += thread_count();
        });
        end = kept;
    } while (rounds.any(end > thread_rank()));
}
