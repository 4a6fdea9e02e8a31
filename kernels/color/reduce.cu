// The two color reductions of Alabandi and Burtscher. cpu.py states each move and why it is safe.
//
// "Top" vertices have the highest color, and the "ring" is their neighbors. The order of the two lists depends on
// timing, but nothing that is computed from them does.
#include "primitives/barrier.cuh"
#include "color/colors.cuh"
#include "primitives/queue.cuh"
#include "primitives/union_find.cuh"

constexpr int BLOCK = 512;
constexpr int NO_OWNER = -1;
constexpr int WIDE_DEGREE = 128;
constexpr int NARROW_TEAM = 8;

struct Counters {
    int tops;
    int narrow_members;
    int wide_members;
    int failed;
    int best_pair;  // Counted down from the number of pairs, so that zero means none.
};

struct Problem {
    const Offset* __restrict__ indptr;
    const int* __restrict__ indices;
    int vertices;
    int* colors;
    int top_color;
    int* tops;
    // Has room for all vertices. Members below WIDE_DEGREE fill it from the front, and the others from the back.
    int* ring;
    // By vertex: the place in `tops` of one of its top neighbors.
    int* owner;
    Counters* counters;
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
            is_top[i] = vertex < vertices && problem.colors[vertex] == problem.top_color;
            if (vertex < vertices) problem.owner[vertex] = NO_OWNER;
        }
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            const int slot = claim_slot(&problem.counters->tops, is_top[i]);
            if (is_top[i] && slot < most) problem.tops[slot] = first + i * WARP + lane();
        }
    }
    grid_sync();
    return load_fresh(&problem.counters->tops);
}

// Lists the ring, and calls share(a, b) for places in `tops` whose vertices have a neighbor in common.
template <class Share>
__device__ inline void list_ring(const Problem& problem, int tops, Share share) {
    // Few top vertices are likely to be hubs, so the spare warps take slices of their rows.
    const int slices = max(int(warp_count()) / max(tops, 1), 1);
    for (i64 task = warp_rank(); task < i64(tops) * slices; task += warp_count()) {
        const int place = int(task) / slices, top = problem.tops[place];
        const i64 end = problem.indptr[top + 1];
        for (i64 first = problem.indptr[top] + i64(int(task) % slices * WARP); first < end; first += slices * WARP) {
            const int member = first + lane() < end ? problem.indices[first + lane()] : -1;
            const int rival = member < 0 ? place : atomicCAS(problem.owner + member, NO_OWNER, place);
            const bool is_new = rival == NO_OWNER;
            const bool wide = is_new && problem.indptr[member + 1] - problem.indptr[member] >= WIDE_DEGREE;
            const int front = claim_slot(&problem.counters->narrow_members, is_new && !wide);
            const int back = claim_slot(&problem.counters->wide_members, wide);
            if (is_new) problem.ring[wide ? problem.vertices - 1 - back : front] = member;
            else if (rival != place) share(place, rival);
        }
    }
    grid_sync();
}

// Calls visit(member, position in the team, size of the team) on a team of threads for each member of the ring.
template <class Visit>
__device__ inline void visit_members(const Problem& problem, Visit visit) {
    const int narrow = load_fresh(&problem.counters->narrow_members);
    const int wide = load_fresh(&problem.counters->wide_members);
    for (int place = blockIdx.x; place < wide; place += gridDim.x)
        visit(problem.ring[problem.vertices - 1 - place], threadIdx.x, blockDim.x);
    for (i64 place = thread_rank() / NARROW_TEAM; place < narrow; place += thread_count() / NARROW_TEAM)
        visit(problem.ring[place], threadIdx.x % NARROW_TEAM, NARROW_TEAM);
}

// Calls visit(member, neighbor) for every neighbor of every member of the ring.
template <class Visit>
__device__ inline void visit_ring(const Problem& problem, Visit visit) {
    visit_members(problem, [&](int member, int position, int team) {
        const i64 end = problem.indptr[member + 1];
        for (i64 entry = problem.indptr[member] + i64(position); entry < end; entry += team)
            visit(member, problem.indices[entry]);
    });
    grid_sync();
}

// `blocked` is a square with a side of `span`, for the highest colors below the top one.
extern "C" __global__ void __launch_bounds__(BLOCK)
    move_pair(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 vertices, int* colors,
              i64 top_color, i64 most_tops, int* tops, int* ring, int* owner, Counters* counters, i64 span,
              u8* blocked) {
    const Problem problem{indptr, indices, int(vertices), colors, int(top_color), tops, ring, owner, counters};
    const int top_count = list_tops(problem, most_tops);
    if (top_count > most_tops) {
        counters->failed = 1;
        return;
    }
    for (i64 pair = thread_rank(); pair < span * span; pair += thread_count()) blocked[pair] = 0;
    list_ring(problem, top_count, [](int, int) {});
    const int lowest = top_color - span;
    visit_ring(problem, [&](int member, int neighbor) {
        const u32 from = colors[member] - lowest, to = colors[neighbor] - lowest;
        if (from < span && to < span && !blocked[from * span + to]) blocked[from * span + to] = 1;
    });

    for (i64 pair = thread_rank(); pair < span * span; pair += thread_count())
        if (pair / span != pair % span && !blocked[pair]) raise_to(&counters->best_pair, span * span - pair);
    grid_sync();

    const int pair = span * span - load_fresh(&counters->best_pair);
    if (pair == span * span) {
        counters->failed = 1;
        return;
    }
    const int from = lowest + pair / span, to = lowest + pair % span;
    visit_members(problem, [&](int member, int position, int) {
        if (position == 0 && colors[member] == from) colors[member] = to;
    });
    for (i64 place = thread_rank(); place < top_count; place += thread_count()) colors[tops[place]] = from;
}

// `blocked` has 32 words for each place in `tops`: word i of a group's root marks where its color i cannot move.
extern "C" __global__ void __launch_bounds__(BLOCK)
    move_groups(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 vertices, int* colors,
                i64 top_color, i64 most_tops, int* tops, int* ring, int* owner, Counters* counters, u32* parent,
                u32* blocked) {
    const Problem problem{indptr, indices, int(vertices), colors, int(top_color), tops, ring, owner, counters};
    const int top_count = list_tops(problem, most_tops);
    if (top_count > most_tops) {
        counters->failed = 1;
        return;
    }
    const u32 unusable = top_color < 32 ? ~0u << top_color : 0;
    for (i64 word = thread_rank(); word < 32 * i64(top_count); word += thread_count()) {
        blocked[word] = word % 32 < top_color ? unusable | 1u << word % 32 : ~0u;
        if (word % 32 == 0) parent[word / 32] = word / 32;
    }
    grid_sync();

    list_ring(problem, top_count, [&](int a, int b) { unite(parent, a, b); });
    visit_ring(problem, [&](int member, int neighbor) {
        if (member < neighbor && owner[neighbor] != NO_OWNER && owner[neighbor] != owner[member])
            unite(parent, owner[member], owner[neighbor]);
    });
    visit_ring(problem, [&](int member, int neighbor) {
        if (colors[member] >= 32) return;
        u32* const word = blocked + 32 * i64(find_root(parent, owner[member])) + colors[member];
        if (color_bit(colors[neighbor]) & ~load_fresh(word)) atomicOr(word, color_bit(colors[neighbor]));
    });

    // The lowest color that a group can vacate, and the lowest that it can go to.
    const auto move_of = [&](int place) {
        const u32* const words = blocked + 32 * i64(find_root(parent, place));
        for (int from = 0; from < min(top_color, 32ll); from++)
            if (words[from] != ~0u) return make_int2(from, __ffs(~words[from]) - 1);
        return make_int2(-1, -1);
    };
    visit_members(problem, [&](int member, int position, int) {
        if (position != 0) return;
        const int2 move = move_of(owner[member]);
        if (colors[member] == move.x) colors[member] = move.y;
    });
    for (i64 place = thread_rank(); place < top_count; place += thread_count()) {
        const int from = move_of(place).x;
        if (from >= 0) colors[tops[place]] = from;
        else counters->failed = 1;
    }
}
