// Maze search with one block per job. A block sweeps until the nearest terminal's distance is final, traces the path
// back, makes that path a source, and repeats. Blocks take jobs from a queue, and each reuses one slot of scratch.
#include "maze/search.cuh"
#include "maze/structs.py"

constexpr int JOINED = -2, ENCLOSED = -3;
constexpr int FIRST_TERMINAL = -1;
constexpr int NONE = 0x7fffffff;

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
        const Label distance = find_nearest(grid, window, terminals, least_wire, INFINITE, shared);
        if (distance == INFINITE) return explain_failure(grid, window, terminals, shared);
        cost += distance;
        if (threadIdx.x < WARP) {
            const u64 nearest = shared.nearest;
            trace_back(window, terminals.cell(window, u32(nearest)), [&](Cell one, Cell other, int) {
                if (lane() == 0) segments.add(job, one, other);
            });
            terminals.joined[nearest >> 32] = true;
        }
        __syncthreads();
        if (unused_seeds && left > 1) reset_labels(window, shared.open_tiles);
        unused_seeds = false;
    }
    return JOINED;
}

extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_PER_PROCESSOR)
    search(const int* wire, const int* via, const int* axes, i64 layers, i64 width, i64 height, i64 least_wire,
           const int* points, const int* spans, const int* offsets, const int* seeds, const int* windows,
           const int* corridor_offsets, const int* corridors, const int* queue, i64 queue_length, Label* scratch,
           i64 slot_words, int* outcomes, i64* costs, int* rows, i64 capacity, Counters* counters) {
    __shared__ BlockState shared;
    const Grid grid = {wire, via, wire, nullptr, axes, int(layers), int(width), int(height)};
    const SegmentList segments = {reinterpret_cast<Segment*>(rows), &counters->segments, capacity};
    while (true) {
        __syncthreads();
        if (threadIdx.x == 0) {
            const i64 turn = atomicAdd(&counters->jobs_taken, u64(1));
            shared.job = turn < queue_length ? queue[turn] : NONE;
        }
        __syncthreads();
        const int job = shared.job;
        if (job == NONE) return;

        const int terminal_count = offsets[job + 1] - offsets[job];
        Window window = place_window(reinterpret_cast<const Box*>(windows)[job], grid.layers, terminal_count,
                                     scratch + blockIdx.x * slot_words, slot_words);
        const Terminals terminals = {reinterpret_cast<const Cell*>(points),
                                     reinterpret_cast<const Span*>(spans) + offsets[job], terminal_count,
                                     window.via_keys + 2 * i64(window.tiles())};
        int outcome = JOINED;
        i64 cost = 0;
        if (terminal_count > 1) {
            const int first = corridor_offsets[job], count = corridor_offsets[job + 1] - first;
            open_tiles(window, reinterpret_cast<const Box*>(corridors) + first, count, shared);
            outcome = grow_tree(grid, window, terminals, seeds[job], least_wire, job, segments, shared, cost);
        }
        if (threadIdx.x == 0) outcomes[job] = outcome, costs[job] = cost;
    }
}

extern "C" __global__ void coarsen(const int* wire, const int* via, const int* axes, i64 layers, i64 width, i64 height,
                                   i64* coarse_wire, i64* coarse_via) {
    constexpr i64 BLOCKED = i64(1) << 58;
    const Grid grid = {wire, via, wire, nullptr, axes, int(layers), int(width), int(height)};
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
