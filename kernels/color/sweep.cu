// Largest-degree-first coloring of the vertices below HUB_DEGREE, a thread each.
//
// This is Jones-Plassmann coloring: a vertex takes the lowest free color once its earlier neighbors have theirs. But
// instead of trying all vertices round after round, a counting sort queues them in the order of their priority, and
// the grid sweeps the queue once. Nearly every earlier neighbor is then done already, and a row is read only once.
//
// Waiting cannot deadlock: all warps are resident and take their tiles in queue order, so the first uncolored vertex
// of the queue is always being worked on, and it waits for nothing.
//
// With PACKED the graph has several parts, and the order runs through the ids of each part in turn. So every part gets
// the colors that it would get alone.
#include "primitives/barrier.cuh"
#include "color/order.cuh"
#include "color/colors.cuh"
#include "color/structs.py"

#ifndef PACKED
#define PACKED 0
#endif

// Three blocks per multiprocessor leave 40 registers per thread. With 32 the kernel spills, and is up to 8% slower on
// an H100.
constexpr int BLOCK = 512;
constexpr int BLOCKS_PER_PROCESSOR = __CUDA_ARCH__ >= 800 ? 3 : 2;
constexpr int WARPS = BLOCK / WARP;

// The queue has a group for each lane of a warp: the hubs, then degree 31 down to 1. Isolated vertices stay out.
constexpr int GROUPS = WARP;
constexpr int NO_GROUP = GROUPS;

struct __align__(2 * sizeof(Offset)) Queued {
    Offset begin;
    int vertex;
};

// A step is WARP places of the order.
struct Parts {
    const int* __restrict__ first_vertex;
    const int* __restrict__ of_vertex;
    const int* __restrict__ first_step;
    const int* __restrict__ of_step;
};

struct Problem {
    const Offset* __restrict__ indptr;
    const int* __restrict__ indices;
    int vertices;
    u32 salt;
    Queued* queue;
    u8* state;
    Totals* totals;
    Parts parts;
};

// This lane's vertex in a step of the order. A number that is past the last vertex means none.
__device__ inline u32 vertex_at(const Problem& problem, u32 step, u32 steps) {
    const auto id_in = [&](u32 step, u32 steps) { return id_at(step * WARP + lane(), __ffs(steps) + 4, problem.salt); };
    if (!PACKED) return id_in(step, steps);
    const Parts& parts = problem.parts;
    const int part = parts.of_step[step], first_step = parts.first_step[part], first = parts.first_vertex[part];
    const u32 id = id_in(step - first_step, parts.first_step[part + 1] - first_step);
    return id < parts.first_vertex[part + 1] - first ? first + id : ~0u;
}

// Calls visit(vertex, begin, degree, group) with all lanes, over this warp's share of the order.
template <class Visit>
__device__ inline void for_each_in_order(const Problem& problem, u32 steps, Visit visit) {
    constexpr int AHEAD = 4;
    const u32 share = (steps + u32(warp_count()) - 1) / u32(warp_count());
    const u32 first = u32(warp_rank()) * share, last = min(first + share, steps);
    for (u32 step = first; step < last; step += AHEAD) {
        u32 vertex[AHEAD];
        Offset begin[AHEAD], end[AHEAD];
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            vertex[i] = step + i < last ? vertex_at(problem, step + i, steps) : ~0u;
            const bool exists = vertex[i] < problem.vertices;
            begin[i] = exists ? __ldg(problem.indptr + vertex[i]) : 0;
            end[i] = exists ? __ldg(problem.indptr + vertex[i] + 1) : 0;
        }
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            const int degree = end[i] - begin[i];
            visit(vertex[i], begin[i], degree, max(HUB_DEGREE - degree, 0));
        }
    }
}

// A stable counting sort. `block_sizes` has GROUPS counters for each block.
__device__ inline void fill_queue(const Problem& problem, u32 steps, int wide_degree, int* block_sizes) {
    __shared__ int cursors[WARPS][GROUPS + 1];
    __shared__ int group_size[GROUPS], before_block[GROUPS];
    const int warp = threadIdx.x / WARP;
    int* const cursor = cursors[warp];

    cursor[lane()] = 0;
    __syncwarp();
    for_each_in_order(problem, steps, [&](u32, Offset, int, int group) { atomicAdd(&cursor[group], 1); });
    __syncthreads();
    for (int group = warp; group < GROUPS; group += WARPS) {
        const int size = lane() < WARPS ? cursors[lane()][group] : 0;
        const int up_to_here = warp_prefix_sum(size);
        if (lane() < WARPS) cursors[lane()][group] = up_to_here - size;
        if (lane() == WARP - 1) block_sizes[group * gridDim.x + blockIdx.x] = up_to_here;
    }
    grid_sync();

    for (int group = warp; group < GROUPS; group += WARPS) {
        int all = 0, before = 0;
        for (int block = lane(); block < gridDim.x; block += WARP) {
            const int size = block_sizes[group * gridDim.x + block];
            all += size;
            before += block < blockIdx.x ? size : 0;
        }
        all = warp_sum(all), before = warp_sum(before);
        if (lane() == 0) group_size[group] = all, before_block[group] = before;
    }
    __syncthreads();
    const int size = group_size[lane()];
    cursor[lane()] += warp_prefix_sum(size) - size + before_block[lane()];
    if (warp_rank() == 0) problem.totals->group_size[lane()] = size;
    __syncwarp();

    for_each_in_order(problem, steps, [&](u32 vertex, Offset begin, int degree, int group) {
        const u32 peers = __match_any_sync(ALL_LANES, group);
        const int slot = group == NO_GROUP ? 0 : cursor[group] + __popc(peers & lower_lanes());
        __syncwarp();
        if (peers >> lane() == 1) cursor[group] = slot + 1;
        __syncwarp();
        if (group != NO_GROUP) problem.queue[slot] = {begin, int(vertex)};
        if (vertex < problem.vertices) problem.state[vertex] = degree == 0 ? 0 : UNCOLORED | min(degree, HUB_DEGREE);
        if (degree >= wide_degree) atomicAdd(&problem.totals->wide_hubs, 1);
    });
}

// Colors 32 vertices of one degree. A lane without a vertex passes -1.
__device__ inline void color_tile(const Problem& problem, Queued mine, int degree) {
    constexpr int LOADS = 4;
    const int* const row = problem.indices + mine.begin;
    const u32 same_degree = UNCOLORED | degree;
    u32 taken = 0, awaited = 0;
    bool uncolored = mine.vertex >= 0;
    if (uncolored) {
        const int base = PACKED ? problem.parts.first_vertex[problem.parts.of_vertex[mine.vertex]] : 0;
        for (int first = 0; first < degree; first += LOADS) {
            int neighbor[LOADS];
            u32 seen[LOADS];
#pragma unroll
            for (int i = 0; i < LOADS; i++) neighbor[i] = first + i < degree ? __ldg(row + first + i) : -1;
            // A stale line in L1 is harmless here: it can only make a colored vertex look uncolored.
#pragma unroll
            for (int i = 0; i < LOADS; i++) seen[i] = neighbor[i] >= 0 ? problem.state[neighbor[i]] : UNCOLORED;
#pragma unroll
            for (int i = 0; i < LOADS; i++) {
                taken |= color_bit(seen[i]);
                const bool wins_tie =
                    seen[i] == same_degree && comes_before(neighbor[i] - base, mine.vertex - base, problem.salt);
                if (seen[i] > same_degree || wins_tie) awaited |= 1u << (first + i);
            }
        }
    }
    // Lanes may wait for each other, so each must store its color inside the loop, which they all leave together.
    while (true) {
        if (uncolored && awaited == 0) {
            store_volatile(problem.state + mine.vertex, __ffs(~taken) - 1);
            uncolored = false;
        }
        if (!__any_sync(ALL_LANES, uncolored)) return;
        for (u32 rest = awaited; rest != 0;) {
            // Two polls in flight; they are the same one when only one is left.
            const int low = __ffs(rest) - 1, high = 31 - __clz(rest);
            const int low_neighbor = __ldg(row + low), high_neighbor = __ldg(row + high);
            const u32 low_seen = load_volatile(problem.state + low_neighbor);
            const u32 high_seen = low == high ? low_seen : load_volatile(problem.state + high_neighbor);
            rest &= ~(1u << low | 1u << high);
            taken |= color_bit(low_seen) | color_bit(high_seen);
            awaited &= ~(u32(low_seen < UNCOLORED) << low | u32(high_seen < UNCOLORED) << high);
        }
    }
}

// Splits each group into tiles of 32 vertices, so that a warp's rows have equal lengths. Lane g holds group g's
// offsets.
__device__ inline void sweep_queue(const Problem& problem) {
    const int size = problem.totals->group_size[lane()];
    const int queue_end = warp_prefix_sum(size);
    const int tiles = lane() == 0 ? 0 : (size - 1 + i64(WARP)) / WARP;
    const int tiles_end = warp_prefix_sum(tiles);
    const u32 slot_shift = u32(queue_end - size) - u32(tiles_end - tiles) * WARP;

    const auto fetch = [&](int tile, int& group) {
        group = __popc(__ballot_sync(ALL_LANES, tiles_end <= tile));
        const u32 slot = __shfl_sync(ALL_LANES, slot_shift, group) + u32(tile) * WARP + lane();
        const u32 end = __shfl_sync(ALL_LANES, queue_end, group);
        return group < GROUPS && slot < end ? problem.queue[slot] : Queued{0, -1};
    };
    int tile = warp_rank(), group;
    Queued next = fetch(tile, group);
    while (group < GROUPS) {
        const Queued mine = next;
        const int degree = HUB_DEGREE - group;
        next = fetch(tile += int(warp_count()), group);
        color_tile(problem, mine, degree);
    }
}

// Converts the states to colors. A hub whose color does not fit a state has already written it to `colors`.
__device__ inline void widen_colors(const Problem& problem, int* colors) {
    int top = 0;
    const auto color_of = [&](i64 vertex, int state) {
        const int color = state == HIGH_COLOR ? colors[vertex] : state;
        top = max(top, color);
        return color;
    };
    const int quads = problem.vertices / 4;
    for (i64 quad = thread_rank(); quad < quads; quad += thread_count()) {
        const uchar4 states = __ldcg(reinterpret_cast<const uchar4*>(problem.state) + quad);
        const i64 first = 4 * quad;
        reinterpret_cast<int4*>(colors)[quad] = make_int4(color_of(first, states.x), color_of(first + 1, states.y),
                                                          color_of(first + 2, states.z), color_of(first + 3, states.w));
    }
    const i64 leftover = 4 * i64(quads) + thread_rank();
    if (leftover < problem.vertices) colors[leftover] = color_of(leftover, load_volatile(problem.state + leftover));
    top = warp_max(top);
    if (lane() == 0) atomic_max(&problem.totals->top_color, top);
}

// If `steps` is not 0, fills the queue first, and returns if there are hubs. The launcher colors those, and launches
// again with `steps` 0.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_PER_PROCESSOR)
    sweep(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 vertices, i64 salt, i64 steps,
          i64 wide_degree, Offset* queue, u8* state, int* block_sizes, Totals* totals, int* colors,
          const int* first_vertex, const int* part_of_vertex, const int* first_step, const int* part_of_step) {
    const Parts parts{first_vertex, part_of_vertex, first_step, part_of_step};
    const Problem problem{indptr, indices, int(vertices), u32(salt), reinterpret_cast<Queued*>(queue), state, totals,
                          parts};
    if (steps != 0) {
        fill_queue(problem, steps, wide_degree, block_sizes);
        grid_sync();
        if (totals->group_size[0] != 0) return;
    }
    sweep_queue(problem);
    grid_sync();
    widen_colors(problem, colors);
}
