// The steps of a maze search, which one block takes together: preparing a window, finding the nearest target, and
// tracing the path back.
#include "maze/sweeps.cuh"

[[maybe_unused]] constexpr int BLOCK = 256;  // or a multiple
[[maybe_unused]] constexpr int BLOCKS_PER_PROCESSOR = sizeof(Label) == 4 && MAX_LAYERS <= 12 ? 3 : 1;
// Keys and tile slots are read before every sweep, so they are kept in shared memory when they fit.
constexpr int SHARED_WORDS = 20 * 1024 / sizeof(Label);

struct Terminals {
    const Cell* points;
    const Span* spans;
    int count;
    Label* joined;
    const int* extras;  // null, or what a path costs more if it ends at each point

    __device__ Cell cell(const Window& window, int point) const {
        return points[point].moved(X, -window.x0).moved(Y, -window.y0);
    }

    __device__ Label extra(int point) const { return extras ? extras[point] : 0; }

    // Calls visit(terminal, point, cell, distance) for the open points of the terminals that are not yet joined.
    template <class Visit>
    __device__ void for_each_target(const Window& window, Visit visit) const {
        const int team = count <= 2 ? blockDim.x : count <= blockDim.x / WARP ? WARP : 1;
        for (int terminal = threadIdx.x / team; terminal < count; terminal += blockDim.x / team) {
            if (joined[terminal]) continue;
            for (int point = spans[terminal].begin + threadIdx.x % team; point < spans[terminal].end; point += team) {
                const Cell at = cell(window, point);
                if (const Label* label = window.find(at)) visit(terminal, point, at, (*label >> 3) + extra(point));
            }
        }
    }
};

// The state that a block shares.
struct BlockState {
    Box targets;
    Label best;
    u64 nearest;  // terminal << 32 | point
    int job, open_tiles, unreached;
};

// The window's labels go to the start of `slot`. Its keys, followed by a word for each terminal, go to shared memory
// or to the end of `slot`.
__device__ inline Window place_window(Box box, int layers, int terminals, Label* slot, i64 slot_words) {
    __shared__ Label shared_words[SHARED_WORDS];
    Window window = {box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0, layers};
    window.tiles_x = (window.width + TILE - 1) / TILE, window.tiles_y = (window.height + TILE - 1) / TILE;
    const i64 key_words = i64(layers + 2) * window.tiles() + terminals;
    window.wire_keys = key_words <= SHARED_WORDS ? shared_words : slot + slot_words - key_words;
    window.via_keys = window.wire_keys + i64(layers) * window.tiles();
    window.tile_slots = reinterpret_cast<int*>(window.via_keys + window.tiles());
    window.labels = slot;
    return window;
}

__device__ inline void open_tiles(const Window& window, const Box* corridors, int corridor_count, BlockState& shared) {
    for (int tile = threadIdx.x; tile < window.tiles(); tile += blockDim.x)
        window.tile_slots[tile] = corridor_count ? CLOSED : tile;
    if (threadIdx.x == 0) shared.open_tiles = corridor_count ? 0 : window.tiles();
    __syncthreads();
    if (corridor_count) {
        for (int corridor = threadIdx.x / WARP; corridor < corridor_count; corridor += blockDim.x / WARP) {
            const Box box = corridors[corridor];
            const int height = box.y1 - box.y0;
            for (int i = lane(); i < (box.x1 - box.x0) * height; i += WARP)
                window.tile_slots[(box.x0 + i / height) * window.tiles_y + box.y0 + i % height] = 0;
        }
        __syncthreads();
        for (int tile = threadIdx.x; tile < window.tiles(); tile += blockDim.x)
            if (window.tile_slots[tile] != CLOSED) window.tile_slots[tile] = atomicAdd(&shared.open_tiles, 1);
        __syncthreads();
    }
    for (i64 i = threadIdx.x; i < i64(window.layers + 1) * window.tiles(); i += blockDim.x)
        window.wire_keys[i] = INFINITE;
    const i64 words = i64(shared.open_tiles) * window.layers * TILE_CELLS;
    for (i64 i = threadIdx.x; i < words; i += blockDim.x) window.labels[i] = INFINITE << 3;
    __syncthreads();
}

// low_end(i) is the lower end of the job's step i. Those outside the window are ignored.
template <class LowEnd>
__device__ inline void hold_steps(const Grid& grid, Window& window, int count, int open_tiles, LowEnd low_end) {
    const i64 stacks = i64(open_tiles) * window.layers;
    window.held = reinterpret_cast<u64*>(window.labels + stacks * TILE_CELLS);
    for (i64 i = threadIdx.x; i < MASKS * stacks; i += blockDim.x) window.held[i] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < 2 * count; i += blockDim.x) {
        const bool down = i % 2;
        const Cell low = low_end(i / 2).moved(X, -window.x0).moved(Y, -window.y0);
        const Cell entered = low.moved(grid.axes[low.layer], !down);
        if (window.find(entered)) window.set_bit(entered, down);
    }
}

// Sweeps until no tile can lead to a nearer target. Returns that target's distance and stores the target in
// shared.nearest, or returns `limit` if none is nearer than that.
__device__ inline Label find_nearest(const Grid& grid, const Window& window, const Terminals& terminals, u32 least_wire,
                                     Label limit, BlockState& shared) {
    Box box = {window.width, window.height, 0, 0};
    if (threadIdx.x == 0) shared.targets = box, shared.best = limit, shared.nearest = ~u64(0);
    __syncthreads();
    Label best = INFINITE;
    terminals.for_each_target(window, [&](int, int, Cell at, Label distance) {
        box = {min(box.x0, at.x), min(box.y0, at.y), max(box.x1, at.x), max(box.y1, at.y)};
        best = min_label(best, distance);
    });
    if (box.x0 <= box.x1) {
        atomicMin(&shared.targets.x0, box.x0), atomicMin(&shared.targets.y0, box.y0);
        atomicMax(&shared.targets.x1, box.x1), atomicMax(&shared.targets.y1, box.y1);
        atomicMin(&shared.best, best);
    }
    __syncthreads();
    Goal goal = {shared.targets, shared.best, least_wire};
    while (goal.best > 0) {
        bool worked = sweep_vias(grid, window, goal);
        __syncthreads();
        worked |= sweep_wires(grid, window, goal);
        if (!__syncthreads_or(worked)) break;
        terminals.for_each_target(window, [&](int, int, Cell, Label distance) {
            if (distance < goal.best) atomicMin(&shared.best, distance);
        });
        __syncthreads();
        goal.best = shared.best;
    }
    terminals.for_each_target(window, [&](int terminal, int point, Cell, Label distance) {
        if (distance == goal.best) atomicMin(&shared.nearest, u64(terminal) << 32 | point);
    });
    __syncthreads();
    return goal.best;
}

// Called by one warp, whose lanes read 32 cells of a straight segment at a time. All its lanes call
// add(one end, other end, axis) for each segment. Returns the distance at which the path began.
template <class Add>
__device__ inline Label trace_back(const Window& window, Cell at, Add add) {
    for (int origin; (origin = *window.find(at) & 7) > SEED;) {
        const int axis = origin / 2 - 1, back = origin % 2 ? 1 : -1;
        const Cell start = at;
        for (int run = WARP; run == WARP; at = at.moved(axis, back * run)) {
            const Cell mine = at.moved(axis, back * lane());
            const Label* label = window.find(mine);
            const u32 turns = __ballot_sync(ALL_LANES, !label || int(*label & 7) != origin);
            run = turns ? __ffs(turns) - 1 : WARP;
            if (lane() < run) window.make_source(mine, TREE);
        }
        add(window.on_grid(start), window.on_grid(at), axis);
    }
    const Label start = *window.find(at) >> 3;
    __syncwarp();
    if (lane() == 0) window.make_source(at, TREE);
    return start;
}
