// Maze search with one block per job. A block sweeps until the nearest terminal's distance is final, traces the path
// back, makes that path a source, and repeats. Blocks take jobs from a queue, and each reuses one slot of scratch.
#include "maze/structs.py"
#include "maze/sweeps.cuh"

constexpr int JOINED = -2, ENCLOSED = -3, SKIPPED = -4;
constexpr int FIRST_TERMINAL = -1;
constexpr int NONE = 0x7fffffff;
constexpr int BLOCK = 256;
// Keys and tile slots are read before every sweep, so they are kept in shared memory when they fit.
constexpr int SHARED_WORDS = 20 * 1024 / sizeof(Label);

struct Span {
    int begin, end;
};

struct Terminals {
    const Cell* points;
    const Span* spans;
    int count;
    Label* joined;

    __device__ Cell cell(const Window& window, int point) const {
        return points[point].moved(X, -window.x0).moved(Y, -window.y0);
    }

    // Calls visit(terminal, point, cell, distance) for the open points of the terminals that are not yet joined.
    template <class Visit>
    __device__ void for_each_target(const Window& window, Visit visit) const {
        const int team = count <= 2 ? BLOCK : count <= BLOCK / WARP ? WARP : 1;
        for (int terminal = threadIdx.x / team; terminal < count; terminal += BLOCK / team) {
            if (joined[terminal]) continue;
            for (int point = spans[terminal].begin + threadIdx.x % team; point < spans[terminal].end; point += team) {
                const Cell at = cell(window, point);
                if (const Label* label = window.find(at)) visit(terminal, point, at, *label >> 3);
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

__device__ inline void open_tiles(const Window& window, const Box* corridors, int corridor_count, BlockState& shared) {
    for (int tile = threadIdx.x; tile < window.tiles(); tile += BLOCK)
        window.tile_slots[tile] = corridor_count ? CLOSED : tile;
    if (threadIdx.x == 0) shared.open_tiles = corridor_count ? 0 : window.tiles();
    __syncthreads();
    if (corridor_count) {
        for (int corridor = threadIdx.x / WARP; corridor < corridor_count; corridor += BLOCK / WARP) {
            const Box box = corridors[corridor];
            const int height = box.y1 - box.y0;
            for (int i = lane(); i < (box.x1 - box.x0) * height; i += WARP)
                window.tile_slots[(box.x0 + i / height) * window.tiles_y + box.y0 + i % height] = 0;
        }
        __syncthreads();
        for (int tile = threadIdx.x; tile < window.tiles(); tile += BLOCK)
            if (window.tile_slots[tile] != CLOSED) window.tile_slots[tile] = atomicAdd(&shared.open_tiles, 1);
        __syncthreads();
    }
    for (i64 i = threadIdx.x; i < i64(window.layers + 1) * window.tiles(); i += BLOCK) window.wire_keys[i] = INFINITE;
    const i64 words = i64(shared.open_tiles) * window.layers * TILE_CELLS;
    for (i64 i = threadIdx.x; i < words; i += BLOCK) window.labels[i] = INFINITE << 3;
    __syncthreads();
}

__device__ inline void hold_steps(const Grid& grid, Window& window, const Cell* cells, int count, int open_tiles) {
    if (count == 0) return;
    const i64 stacks = i64(open_tiles) * window.layers;
    window.held = reinterpret_cast<u64*>(window.labels + stacks * TILE_CELLS);
    for (i64 i = threadIdx.x; i < 2 * stacks; i += BLOCK) window.held[i] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < 2 * count; i += BLOCK) {
        const bool down = i % 2;
        const Cell low = cells[i / 2].moved(X, -window.x0).moved(Y, -window.y0);
        const Cell entered = low.moved(grid.axes[low.layer], !down);
        const u64 bit = u64(1) << (entered.x % TILE * TILE + entered.y % TILE);
        if (window.find(entered))
            atomicOr(window.held_word(window.tile_slots[window.tile_of(entered)], low.layer, down), bit);
    }
}

// Sweeps until no tile can lead to a nearer target. Returns that target's distance, or INFINITE, and stores the target
// in shared.nearest.
__device__ inline Label find_nearest(const Grid& grid, const Window& window, const Terminals& terminals, u32 least_wire,
                                     BlockState& shared) {
    Box box = {window.width, window.height, 0, 0};
    if (threadIdx.x == 0) shared.targets = box, shared.best = INFINITE, shared.nearest = ~u64(0);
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

// Called by one warp, whose lanes read 32 cells of a straight segment at a time.
__device__ inline void trace_back(const Window& window, Cell at, int job, const SegmentList& segments) {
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
        if (lane() == 0) segments.add(job, window.on_grid(start), window.on_grid(at));
    }
    __syncwarp();
    if (lane() == 0) window.make_source(at, TREE);
}

// The first terminal's unused points are not part of the tree, so the distances from them must be forgotten.
__device__ inline void reset_labels(const Window& window, int open_tiles) {
    const i64 words = i64(open_tiles) * window.layers * TILE_CELLS;
    for (i64 i = threadIdx.x; i < words; i += BLOCK)
        if (window.labels[i] != TREE) window.labels[i] = INFINITE << 3;
}

__device__ inline int explain_failure(const Grid& grid, const Window& window, const Terminals& terminals,
                                      BlockState& shared) {
    if (threadIdx.x == 0) shared.unreached = NONE;
    __syncthreads();
    for (int terminal = threadIdx.x; terminal < terminals.count; terminal += BLOCK)
        if (!terminals.joined[terminal]) atomicMin(&shared.unreached, terminal);
    const auto reached = [&](Cell cell) {
        const Label* label = window.find(cell);
        return label && *label >> 3 < INFINITE;
    };
    bool at_border = false;
    for (int layer = 0; layer < grid.layers; layer++) {
        for (int y = threadIdx.x; y < window.height && grid.axes[layer] == X; y += BLOCK)
            at_border |= (window.x0 > 0 && reached({layer, 0, y})) ||
                      (window.x0 + window.width < grid.width && reached({layer, window.width - 1, y}));
        for (int x = threadIdx.x; x < window.width && grid.axes[layer] == Y; x += BLOCK)
            at_border |= (window.y0 > 0 && reached({layer, x, 0})) ||
                      (window.y0 + window.height < grid.height && reached({layer, x, window.height - 1}));
    }
    return __syncthreads_or(at_border) ? shared.unreached : ENCLOSED;
}

__device__ inline int grow_tree(const Grid& grid, const Window& window, const Terminals& terminals, int seed,
                                u32 least_wire, int job, const SegmentList& segments, BlockState& shared, i64& cost) {
    const bool from_terminal = seed == FIRST_TERMINAL;
    const Span seeds = from_terminal ? terminals.spans[0] : Span{seed, seed + 1};
    for (int terminal = threadIdx.x; terminal < terminals.count; terminal += BLOCK)
        terminals.joined[terminal] = terminal == 0 && from_terminal;
    for (int point = seeds.begin + threadIdx.x; point < seeds.end; point += BLOCK)
        if (window.find(terminals.cell(window, point))) window.make_source(terminals.cell(window, point), SEED);
    bool unused_seeds = seeds.end - seeds.begin > 1;
    for (int left = terminals.count - from_terminal; left > 0; left--) {
        const Label distance = find_nearest(grid, window, terminals, least_wire, shared);
        if (distance == INFINITE) return explain_failure(grid, window, terminals, shared);
        cost += distance;
        if (threadIdx.x < WARP) {
            const u64 nearest = shared.nearest;
            trace_back(window, terminals.cell(window, u32(nearest)), job, segments);
            terminals.joined[nearest >> 32] = true;
        }
        __syncthreads();
        if (unused_seeds && left > 1) reset_labels(window, shared.open_tiles);
        unused_seeds = false;
    }
    return JOINED;
}

extern "C" __global__ void __launch_bounds__(BLOCK, sizeof(Label) == 4 && MAX_LAYERS <= 12 ? 3 : 1)
    search(const int* wire, const int* via, const int* held_wire, const int* axes, i64 layers, i64 width, i64 height,
           i64 least_wire, const int* points, const int* spans, const int* offsets, const int* seeds,
           const int* windows, const int* corridor_offsets, const int* corridors, const int* held_offsets,
           const int* held, const int* queue, i64 queue_length, Label* scratch, i64 slot_words, int* outcomes,
           i64* costs, int* rows, i64 capacity, Counters* counters) {
    __shared__ BlockState shared;
    __shared__ Label shared_words[SHARED_WORDS];
    const Grid grid = {wire, via, held_wire, axes, int(layers), int(width), int(height)};
    const SegmentList segments = {reinterpret_cast<Segment*>(rows), &counters->segments, capacity};
    while (true) {
        __syncthreads();
        if (threadIdx.x == 0) {
            i64 turn;
            do turn = atomicAdd(&counters->jobs_taken, u64(1));
            while (turn < queue_length && outcomes[queue[turn]] == SKIPPED);
            shared.job = turn < queue_length ? queue[turn] : NONE;
        }
        __syncthreads();
        const int job = shared.job;
        if (job == NONE) return;

        const Box box = reinterpret_cast<const Box*>(windows)[job];
        Window window = {box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0, grid.layers};
        window.tiles_x = (window.width + TILE - 1) / TILE, window.tiles_y = (window.height + TILE - 1) / TILE;
        const int terminal_count = offsets[job + 1] - offsets[job];
        const i64 key_words = (layers + 2) * window.tiles() + terminal_count;
        Label* slot = scratch + blockIdx.x * slot_words;
        window.wire_keys = key_words <= SHARED_WORDS ? shared_words : slot + slot_words - key_words;
        window.via_keys = window.wire_keys + layers * window.tiles();
        window.tile_slots = reinterpret_cast<int*>(window.via_keys + window.tiles());
        window.labels = slot;
        const Terminals terminals = {reinterpret_cast<const Cell*>(points),
                                     reinterpret_cast<const Span*>(spans) + offsets[job], terminal_count,
                                     window.via_keys + 2 * i64(window.tiles())};
        int outcome = JOINED;
        i64 cost = 0;
        if (terminal_count > 1) {
            const int first = corridor_offsets[job], count = corridor_offsets[job + 1] - first;
            open_tiles(window, reinterpret_cast<const Box*>(corridors) + first, count, shared);
            const Cell* steps = reinterpret_cast<const Cell*>(held) + held_offsets[job];
            hold_steps(grid, window, steps, held_offsets[job + 1] - held_offsets[job], shared.open_tiles);
            outcome = grow_tree(grid, window, terminals, seeds[job], least_wire, job, segments, shared, cost);
        }
        if (threadIdx.x == 0) outcomes[job] = outcome, costs[job] = cost;
    }
}

extern "C" __global__ void coarsen(const int* wire, const int* via, const int* axes, i64 layers, i64 width, i64 height,
                                   i64* coarse_wire, i64* coarse_via) {
    constexpr i64 BLOCKED = i64(1) << 58;
    const Grid grid = {wire, via, wire, axes, int(layers), int(width), int(height)};
    const i64 tiles_x = (width + TILE - 1) / TILE, tiles_y = (height + TILE - 1) / TILE;
    for (i64 tile = thread_rank(); tile < layers * tiles_x * tiles_y; tile += thread_count()) {
        const int layer = tile / tiles_y / tiles_x, x0 = tile / tiles_y % tiles_x * TILE, y0 = tile % tiles_y * TILE;
        i64 best = BLOCKED;
        for (int x = x0; x < min(x0 + TILE, grid.width); x++)
            for (int y = y0; y < min(y0 + TILE, grid.height); y++)
                if (const i64 price = via[grid.index(layer, x, y)]; price >= 0) best = min(best, price);
        coarse_via[tile] = best < BLOCKED ? best : -1;

        const bool along_x = axes[layer] == X;
        const int start = (along_x ? x0 : y0) + TILE / 2, first = along_x ? y0 : x0;
        const int length = along_x ? width : height, breadth = along_x ? height : width;
        i64 summed = 0, tracks = 0;
        best = BLOCKED;
        for (int track = first; track < min(first + TILE, breadth); track++) {
            i64 total = 0;
            for (int at = start; at < min(start + TILE, length - 1); at++) {
                const int price = wire[along_x ? grid.index(layer, at, track) : grid.index(layer, track, at)];
                total += price < 0 ? BLOCKED : price;
            }
            if (total < BLOCKED) best = min(best, total), summed += total, tracks++;
        }
        coarse_wire[tile] = tracks ? (best + summed / tracks) / 2 : -1;
    }
}
