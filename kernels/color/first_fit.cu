// First-fit coloring in any given order, with a team of threads (a warp or a block) for each vertex.
//
// The teams take the vertices in order. A team records the colors of its vertex's neighbors, and lists the earlier
// neighbors that are still uncolored. While it waits for those, it publishes a lower bound on its own color. That
// allows the shortcut of Alabandi and Burtscher: a vertex need not wait for a neighbor whose color will be higher than
// its own lowest free one. The result is still that of the sequential algorithm.
//
// Waiting cannot deadlock: all teams are resident, so the first uncolored vertex is always being worked on.
#include "color/colors.cuh"

constexpr int WIDE_TEAM = 512;
constexpr int NARROW_BLOCK = 256;

struct Coloring {
    const int* __restrict__ order;
    // By vertex: its color; else ~rank if it is in the order; else INT_MIN.
    int* colors;
    // By rank: its color; else ~bound, where the color will be at least `bound`.
    int* progress;
    // By vertex, for sweep.cu. May be null.
    u8* state;
};

// A team looks for a free color in one window of colors at a time. The first window nearly always has one.
template <int TEAM>
struct TeamState {
    static constexpr int WORDS = TEAM == WARP ? WARP : 4 * WARP;
    static constexpr int WINDOW = 32 * WORDS;
    static constexpr int MAX_AWAITED = TEAM == WARP ? 256 : 2048;

    u32 taken[WORDS];
    int awaited[MAX_AWAITED];
    int awaited_count;
    bool done;

    __device__ void take(u32 color) {
        // Loading first avoids most of the atomics, which would serialize on the words of the common colors.
        const u32 bit = 1u << color % 32;
        if (color < WINDOW && !(load_volatile(taken + color / 32) & bit)) atomicOr(taken + color / 32, bit);
    }
};

template <int TEAM>
__device__ inline void team_sync() {
    if (TEAM == WARP) __syncwarp();
    else __syncthreads();
}

// One warp polls the awaited vertices until the color is final. Returns -1 if the window at `base` has no free color.
template <int TEAM>
__device__ inline int await_color(TeamState<TEAM>& team, int* progress, int rank, int base) {
    int count = min(team.awaited_count, team.MAX_AWAITED), published = -1;
    while (true) {
        int kept = 0, lowest_bound = 0x7fffffff;
        for (int first = 0; first < count; first += WARP) {
            const bool listed = first + lane() < count;
            const int other = listed ? team.awaited[first + lane()] : 0;
            const int polled = listed ? load_volatile(progress + other) : 0;
            if (polled < 0) lowest_bound = min(lowest_bound, ~polled);
            else if (listed) team.take(polled - base);
            const u32 waiting = __ballot_sync(ALL_LANES, polled < 0);
            if (polled < 0) team.awaited[kept + __popc(waiting & lower_lanes())] = other;
            kept += __popc(waiting);
        }
        count = kept;
        __syncwarp();
        const int free = first_clear_bit(team.taken, team.WORDS);
        if (free == team.WINDOW) return -1;
        if (__all_sync(ALL_LANES, base + free < lowest_bound)) return base + free;
        if (free != published && lane() == 0) store_volatile(progress + rank, ~(base + free));
        published = free;
        // Back off while many neighbors are pending, to leave memory bandwidth to vertices that are nearly ready.
        if (count > 4) __nanosleep(10 * count);
    }
}

// Colors the ranks first..last-1. neighbors(vertex, member, see) calls see() with each neighbor's entry in `colors`.
template <int TEAM, class Neighbors>
__device__ inline void first_fit(const Coloring& coloring, i64 first, i64 last, Neighbors neighbors) {
    __shared__ TeamState<TEAM> team_states[TEAM == WARP ? NARROW_BLOCK / WARP : 1];
    TeamState<TEAM>& team = team_states[threadIdx.x / TEAM];
    const int member = threadIdx.x % TEAM;
    for (i64 rank = first + thread_rank() / TEAM; rank < last; rank += thread_count() / TEAM) {
        const int vertex = coloring.order[rank];
        for (int base = 0;; base += team.WINDOW) {
            if (member < team.WORDS) team.taken[member] = 0;
            if (member == 0) team.awaited_count = 0;
            team_sync<TEAM>();
            // Both races are harmless. A later neighbor that took the shortcut has a color that this vertex had already
            // ruled out. A stale line in L1 shows a rank in place of a color, and polling then finds the color.
            neighbors(vertex, member, [&](int seen) {
                if (seen < 0) {
                    const int other = ~seen;
                    if (other >= rank) return;
                    const int slot = atomicAdd(&team.awaited_count, 1);
                    if (slot < team.MAX_AWAITED) team.awaited[slot] = other;
                    else while ((seen = load_volatile(coloring.progress + other)) < 0) __nanosleep(100);
                }
                if (seen >= 0) team.take(seen - base);
            });
            team_sync<TEAM>();
            if (member < WARP) {
                const int color = await_color(team, coloring.progress, rank, base);
                if (member == 0) team.done = color >= 0;
                if (member == 0 && color >= 0) {
                    store_volatile(coloring.progress + rank, color);
                    store_volatile(coloring.colors + vertex, color);
                    if (coloring.state) coloring.state[vertex] = min(color, HIGH_COLOR);
                }
            }
            team_sync<TEAM>();
            if (team.done) break;
        }
    }
}

// Calls see() with the color of each column of a row, with several loads in flight.
template <int TEAM, class See>
__device__ inline void scan_row(const Offset* __restrict__ indptr, const int* __restrict__ indices, const int* colors,
                                int row, int member, See see) {
    constexpr int LOADS = 4, NOTHING = ~0x7fffffff;
    const int* const columns = indices + indptr[row];
    const u32 length = indptr[row + 1] - indptr[row];
    for (u32 first = member; first < length; first += LOADS * TEAM) {
        int seen[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) seen[i] = first + i * TEAM < length ? __ldcs(columns + first + i * TEAM) : -1;
#pragma unroll
        for (int i = 0; i < LOADS; i++) seen[i] = seen[i] >= 0 ? colors[seen[i]] : NOTHING;
#pragma unroll
        for (int i = 0; i < LOADS; i++) see(seen[i]);
    }
}

extern "C" __global__ void __launch_bounds__(WIDE_TEAM)
    by_block(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 first, i64 last,
             const int* __restrict__ order, int* colors, int* progress, u8* state) {
    first_fit<WIDE_TEAM>({order, colors, progress, state}, first, last, [&](int vertex, int member, auto see) {
        scan_row<WIDE_TEAM>(indptr, indices, colors, vertex, member, see);
    });
}

extern "C" __global__ void __launch_bounds__(NARROW_BLOCK)
    by_warp(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 first, i64 last,
            const int* __restrict__ order, int* colors, int* progress, u8* state) {
    first_fit<WARP>({order, colors, progress, state}, first, last, [&](int vertex, int member, auto see) {
        scan_row<WARP>(indptr, indices, colors, vertex, member, see);
    });
}

// The vertices are a matrix's columns, and those that share a row are neighbors. A warp reads several rows at once.
extern "C" __global__ void __launch_bounds__(NARROW_BLOCK)
    columns_by_warp(const Offset* __restrict__ indptr, const int* __restrict__ indices,
                    const Offset* __restrict__ column_indptr, const int* __restrict__ column_rows, i64 count,
                    const int* __restrict__ order, int* colors, int* progress) {
    constexpr int ROWS = 8, LANES_PER_ROW = WARP / ROWS;
    first_fit<WARP>({order, colors, progress, nullptr}, 0, count, [&](int column, int member, auto see) {
        const i64 end = column_indptr[column + 1];
        for (i64 entry = i64(column_indptr[column]) + member / LANES_PER_ROW; entry < end; entry += ROWS)
            scan_row<LANES_PER_ROW>(indptr, indices, colors, column_rows[entry], member % LANES_PER_ROW, see);
    });
}

extern "C" __global__ void assign_ranks(const int* __restrict__ order, i64 count, int* colors, int* progress) {
    for (i64 rank = thread_rank(); rank < count; rank += thread_count()) {
        colors[order[rank]] = ~int(rank);
        progress[rank] = ~0;
    }
}
