// The two color reductions of Alabandi and Burtscher. recolor_cpu.py states each move and why it is safe.
//
// Top vertices have the highest color, and the boundary is the set of their neighbors, called its members. The order of
// the two lists depends on timing, but no result does.
//
// A packed graph passes `part_of`, and each part has its own top color in `top_colors`: -1 leaves the part alone.
#include "primitives/barrier.cuh"
#include "color/colors.cuh"
#include "color/structs.py"
#include "primitives/queue.cuh"
#include "primitives/union_find.cuh"

constexpr int BLOCK = 512;
constexpr int NO_OWNER = -1;
constexpr int WIDE_DEGREE = 128;
constexpr int NARROW_TEAM = 8;

struct Problem {
    const Offset* __restrict__ indptr;
    const int* __restrict__ indices;
    int vertices;
    int* colors;
    int top_color;
    int* tops;
    // Has room for all vertices. Members below WIDE_DEGREE fill it from the front, and the others from the back.
    int* boundary;
    // By vertex: the place in `tops` of one of its top neighbors.
    int* owner;
    ReduceCounters* counters;
    const int* __restrict__ part_of;
    const int* __restrict__ top_colors;

    __device__ int part_at(int vertex) const { return part_of ? part_of[vertex] : 0; }
    __device__ int top_color_of(int part) const { return part_of ? top_colors[part] : top_color; }
    __device__ int top_color_at(int vertex) const { return top_color_of(part_at(vertex)); }
};

// Lists the top vertices. Returns their number, which may be more than the `most` that were stored.
__device__ inline int list_tops(const Problem& problem, i64 most) {
    constexpr int LOADS = 4;
    const i64 vertices = problem.vertices;
    for (i64 first = warp_rank() * WARP * LOADS; first < vertices; first += thread_count() * LOADS) {
        bool is_top[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            const i64 vertex = first + i * WARP + lane();
            is_top[i] = vertex < vertices && problem.colors[vertex] == problem.top_color_at(vertex);
            if (vertex < vertices) problem.owner[vertex] = NO_OWNER;
        }
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            const int slot = claim_slot(&problem.counters->tops, is_top[i]);
            if (is_top[i] && slot < most) problem.tops[slot] = first + i * WARP + lane();
        }
    }
    grid_sync();
    return load_volatile(&problem.counters->tops);
}

// Lists the boundary, and calls share(a, b) for places in `tops` whose vertices have a neighbor in common.
template <class Share>
__device__ inline void list_boundary(const Problem& problem, int tops, Share share) {
    // If there are few top vertices, they are probably hubs, so split each row among the spare warps.
    const int slices = max(int(warp_count()) / max(tops, 1), 1);
    for (i64 task = warp_rank(); task < i64(tops) * slices; task += warp_count()) {
        const int place = int(task) / slices, top = problem.tops[place];
        const i64 end = problem.indptr[top + 1];
        for (i64 first = problem.indptr[top] + i64(int(task) % slices * WARP); first < end; first += slices * WARP) {
            const int member = first + lane() < end ? problem.indices[first + lane()] : -1;
            const int other_owner = member < 0 ? place : atomicCAS(problem.owner + member, NO_OWNER, place);
            const bool is_new = other_owner == NO_OWNER;
            const bool wide = is_new && problem.indptr[member + 1] - problem.indptr[member] >= WIDE_DEGREE;
            const int front = claim_slot(&problem.counters->narrow_members, is_new && !wide);
            const int back = claim_slot(&problem.counters->wide_members, wide);
            if (is_new) problem.boundary[wide ? problem.vertices - 1 - back : front] = member;
            else if (other_owner != place) share(place, other_owner);
        }
    }
    grid_sync();
}

// Calls visit(member, position in the team, size of the team) on a team of threads for each member of the boundary.
template <class Visit>
__device__ inline void visit_members(const Problem& problem, Visit visit) {
    const int narrow = load_volatile(&problem.counters->narrow_members);
    const int wide = load_volatile(&problem.counters->wide_members);
    for (int place = blockIdx.x; place < wide; place += gridDim.x)
        visit(problem.boundary[problem.vertices - 1 - place], threadIdx.x, blockDim.x);
    for (i64 place = thread_rank() / NARROW_TEAM; place < narrow; place += thread_count() / NARROW_TEAM)
        visit(problem.boundary[place], threadIdx.x % NARROW_TEAM, NARROW_TEAM);
}

// Calls visit(member, neighbor) for every neighbor of every member of the boundary.
template <class Visit>
__device__ inline void visit_boundary(const Problem& problem, Visit visit) {
    visit_members(problem, [&](int member, int position, int team) {
        const i64 end = problem.indptr[member + 1];
        for (i64 entry = problem.indptr[member] + i64(position); entry < end; entry += team)
            visit(member, problem.indices[entry]);
    });
    grid_sync();
}

// A move is the color to vacate and the color to go to, or -1 twice. of_member takes a vertex, and of_top an index into
// `tops`.
template <class OfMember, class OfTop>
__device__ inline void make_moves(const Problem& problem, int top_count, OfMember of_member, OfTop of_top) {
    visit_members(problem, [&](int member, int position, int) {
        if (position != 0) return;
        const int2 move = of_member(member);
        if (problem.colors[member] == move.x) problem.colors[member] = move.y;
    });
    for (i64 place = thread_rank(); place < top_count; place += thread_count()) {
        const int from = of_top(place).x;
        if (from >= 0) problem.colors[problem.tops[place]] = from;
        else problem.counters->failed = 1;
    }
}

// The pairs of one part's highest colors below the top one.
struct Pairs {
    int lowest, span;
    u8* blocked;
    int* best;  // The number of pairs minus the best one's index, so that zero means none.

    __device__ int count() const { return span * span; }
};

// `blocked` has a byte for each of `pair_count` pairs, of which a part's begin at `first_pairs[part]`. `best_pairs`, by
// part, starts as zero.
extern "C" __global__ void __launch_bounds__(BLOCK)
    move_pair(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 vertices, int* colors,
              i64 top_color, i64 max_tops, int* tops, int* boundary, int* owner, ReduceCounters* counters,
              const int* part_of, const int* top_colors, i64 parts, i64 max_span, i64 pair_count,
              const i64* first_pairs, u8* blocked, int* best_pairs) {
    const Problem problem{indptr, indices, int(vertices), colors, int(top_color), tops, boundary, owner, counters,
                          part_of, top_colors};
    const int top_count = list_tops(problem, max_tops);
    if (top_count > max_tops) {
        counters->failed = 1;
        return;
    }
    const auto pairs_of = [&](int part) {
        const int top = max(problem.top_color_of(part), 0), span = min(top, int(max_span));
        return Pairs{top - span, span, blocked + (part_of ? first_pairs[part] : 0), best_pairs + part};
    };
    for (i64 pair = thread_rank(); pair < pair_count; pair += thread_count()) blocked[pair] = 0;
    list_boundary(problem, top_count, [](int, int) {});
    visit_boundary(problem, [&](int member, int neighbor) {
        const Pairs pairs = pairs_of(problem.part_at(member));
        const u32 span = pairs.span, from = colors[member] - pairs.lowest, to = colors[neighbor] - pairs.lowest;
        if (from < span && to < span && !pairs.blocked[from * span + to]) pairs.blocked[from * span + to] = 1;
    });

    // Each part has a block to search its pairs, and a single graph has the whole grid.
    const int first = part_of ? threadIdx.x : thread_rank(), stride = part_of ? blockDim.x : thread_count();
    for (i64 part = part_of ? blockIdx.x : 0; part < parts; part += gridDim.x) {
        const Pairs pairs = pairs_of(part);
        for (int pair = first; pair < pairs.count(); pair += stride)
            if (pair / pairs.span != pair % pairs.span && !pairs.blocked[pair])
                atomic_max(pairs.best, pairs.count() - pair);
    }
    grid_sync();

    const auto move_at = [&](int vertex) {
        const Pairs pairs = pairs_of(problem.part_at(vertex));
        const int pair = pairs.count() - load_volatile(pairs.best);
        if (pair == pairs.count()) return make_int2(-1, -1);
        return make_int2(pairs.lowest + pair / pairs.span, pairs.lowest + pair % pairs.span);
    };
    make_moves(problem, top_count, move_at, [&](int place) { return move_at(tops[place]); });
}

// `blocked` has 32 words for each place in `tops`: word i of a group's root marks where its color i cannot move.
extern "C" __global__ void __launch_bounds__(BLOCK)
    move_groups(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 vertices, int* colors,
                i64 top_color, i64 max_tops, int* tops, int* boundary, int* owner, ReduceCounters* counters,
                const int* part_of, const int* top_colors, u32* parent, u32* blocked) {
    const Problem problem{indptr, indices, int(vertices), colors, int(top_color), tops, boundary, owner, counters,
                          part_of, top_colors};
    const int top_count = list_tops(problem, max_tops);
    if (top_count > max_tops) {
        counters->failed = 1;
        return;
    }
    for (i64 word = thread_rank(); word < 32 * i64(top_count); word += thread_count()) {
        const int top = problem.top_color_at(tops[word / 32]);
        const u32 unusable = top < 32 ? ~0u << top : 0;
        blocked[word] = word % 32 < top ? unusable | 1u << word % 32 : ~0u;
        if (word % 32 == 0) parent[word / 32] = word / 32;
    }
    grid_sync();

    list_boundary(problem, top_count, [&](int a, int b) { unite(parent, a, b); });
    visit_boundary(problem, [&](int member, int neighbor) {
        if (member < neighbor && owner[neighbor] != NO_OWNER && owner[neighbor] != owner[member])
            unite(parent, owner[member], owner[neighbor]);
    });
    visit_boundary(problem, [&](int member, int neighbor) {
        if (colors[member] >= 32) return;
        u32* const word = blocked + 32 * i64(find_root(parent, owner[member])) + colors[member];
        if (color_bit(colors[neighbor]) & ~load_volatile(word)) atomicOr(word, color_bit(colors[neighbor]));
    });

    // The lowest color that a group can vacate, and the lowest that it can go to.
    const auto move_of = [&](int place) {
        const u32* const words = blocked + 32 * i64(find_root(parent, place));
        for (int from = 0, span = min(problem.top_color_at(tops[place]), 32); from < span; from++)
            if (words[from] != ~0u) return make_int2(from, __ffs(~words[from]) - 1);
        return make_int2(-1, -1);
    };
    make_moves(problem, top_count, [&](int member) { return move_of(owner[member]); }, move_of);
}

// `counts` and `top_sizes`, by part, start as zero. A top class is counted only in a part of more than two colors.
extern "C" __global__ void __launch_bounds__(BLOCK)
    top_classes(const int* __restrict__ colors, const int* __restrict__ part_of, i64 vertices, int* counts,
                int* top_sizes) {
    for (i64 v = thread_rank(); v < vertices; v += thread_count()) atomic_max(counts + part_of[v], colors[v] + 1);
    grid_sync();
    for (i64 v = thread_rank(); v < vertices; v += thread_count())
        if (colors[v] >= 2 && colors[v] + 1 == __ldcg(counts + part_of[v])) atomicAdd(top_sizes + part_of[v], 1);
}
