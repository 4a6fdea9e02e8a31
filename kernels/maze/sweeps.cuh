// Shortest paths in a window by alternating sweeps, after GAMER (Lin, Liu, Young and Wong, IEEE TCAD 2023).
//
// A window is stored in tiles. Each tile has a key for its vias and one for each layer's wires: the least distance that
// has changed in the tile and has not been propagated yet. A tile is active, and is swept, only while its key could
// still lead to a target more cheaply than the best path so far. A skipped tile keeps its key for later targets.
//
// Within a phase only one warp may write each label, so results do not depend on timing.
#include "maze/grid.cuh"

#ifndef LABEL
#define LABEL unsigned int
#endif
#ifndef MAX_LAYERS
#define MAX_LAYERS 12
#endif

// distance << 3 | origin. Only a strictly shorter distance replaces one, so origins form no cycle, even at zero cost.
using Label = LABEL;
// Unreached or blocked. Sums saturate here, and the prices of a tile's row can be added without overflow.
constexpr Label INFINITE = Label(1) << (8 * sizeof(Label) - 4);
constexpr int TREE = 0, SEED = 1;
constexpr int TILE = 8, TILE_CELLS = TILE * TILE;
constexpr int CLOSED = -1;
constexpr int NO_VIAS = 2, MASKS = 3;

__device__ inline int origin_of_step(int axis, bool down) { return 2 + 2 * axis + down; }
__device__ inline Label min_label(Label a, Label b) { return a < b ? a : b; }
__device__ inline Label price_of(int entry) { return entry < 0 ? INFINITE : min_label(entry, INFINITE); }

struct Box {
    int x0, y0, x1, y1;
};

// Coordinates are relative to the window.
struct Window {
    int x0, y0, width, height, layers, tiles_x, tiles_y;
    Label* labels;
    Label* wire_keys;
    Label* via_keys;
    int* tile_slots;  // each tile's slot in `labels`, or CLOSED
    // Null if the job holds no steps. Otherwise three masks of cells for each tile and layer: those that a held step
    // enters going up, those that one enters going down, and those that no via may touch.
    u64* held;

    __device__ int tiles() const { return tiles_x * tiles_y; }
    __device__ int tile_of(Cell cell) const { return cell.x / TILE * tiles_y + cell.y / TILE; }
    __device__ Cell on_grid(Cell cell) const { return {cell.layer, x0 + cell.x, y0 + cell.y}; }

    __device__ Label* tile_labels(int slot, int layer) const {
        return labels + (i64(slot) * layers + layer) * TILE_CELLS;
    }

    __device__ u64* held_word(int slot, int layer, int mask) const {
        return held + (i64(slot) * layers + layer) * MASKS + mask;
    }

    __device__ void set_bit(Cell cell, int mask) const {
        const u64 bit = u64(1) << (cell.x % TILE * TILE + cell.y % TILE);
        atomicOr(held_word(tile_slots[tile_of(cell)], cell.layer, mask), bit);
    }

    // Null outside the window or its corridors.
    __device__ Label* find(Cell cell) const {
        if (u32(cell.layer) >= u32(layers) || u32(cell.x) >= u32(width) || u32(cell.y) >= u32(height)) return nullptr;
        const int slot = tile_slots[tile_of(cell)];
        return slot == CLOSED ? nullptr : tile_labels(slot, cell.layer) + cell.x % TILE * TILE + cell.y % TILE;
    }

    __device__ void make_source(Cell cell, int origin, Label distance = 0) const {
        *find(cell) = distance << 3 | origin;
        via_keys[tile_of(cell)] = wire_keys[i64(cell.layer) * tiles() + tile_of(cell)] = 0;
    }
};

struct Goal {
    Box targets;  // both ends included
    Label best;
    u32 least_wire;

    __device__ bool is_active(Label key, int tile_x, int tile_y) const {
        if (key >= best) return false;
        const int x = tile_x * TILE, y = tile_y * TILE;
        const u32 steps = max(max(targets.x0 - (x + TILE - 1), x - targets.x1), 0) +
                          max(max(targets.y0 - (y + TILE - 1), y - targets.y1), 0);
        return key + u64(steps) * least_wire < best;
    }
};

// The TILE tracks that run through one row of tiles on one layer. A warp takes four tiles at a time, with each lane
// holding one track of one tile in registers.
template <int AXIS>
struct Band {
    const Grid& grid;
    const Window& window;
    const Goal& goal;
    int layer, band;

    __device__ int length() const { return AXIS == X ? window.tiles_x : window.tiles_y; }
    __device__ int tile(int at) const { return AXIS == X ? at * window.tiles_y + band : band * window.tiles_y + at; }
    __device__ Label& key(int at) const { return window.wire_keys[i64(layer) * window.tiles() + tile(at)]; }

    __device__ bool is_active(int at) const {
        return u32(at) < u32(length()) && goal.is_active(key(at), AXIS == X ? at : band, AXIS == X ? band : at);
    }

    // With S the prefix sums of the prices, d[i] = min over j <= i of d[j] + S[i] - S[j]. A stretch of track is
    // summarized by its total price and the distance at its end. These pairs combine associatively, so the lanes scan
    // them. Nothing is subtracted, so a blockage can be a saturated price. Returns whether the next tiles may change.
    template <bool DOWN>
    __device__ bool scan_tiles(int first, Label& carry) const {
        const int track = lane() % TILE, part = lane() / TILE, at = DOWN ? first - part : first + part;
        const int across = band * TILE + track, cells = AXIS == X ? window.width : window.height;
        const bool inside = u32(at) < u32(length()) && across < (AXIS == X ? window.height : window.width);
        const int slot = inside ? window.tile_slots[tile(at)] : CLOSED;
        constexpr int LABEL_STRIDE = AXIS == X ? TILE : 1;
        Label* labels = window.tile_labels(max(slot, 0), layer) + track * (TILE / LABEL_STRIDE);
        const i64 stride = AXIS == X ? grid.height : 1;
        const i64 start = grid.index(layer, window.x0 + (AXIS == X ? 0 : across), window.y0 + (AXIS == X ? across : 0));
        const u64 held = window.held && slot != CLOSED ? *window.held_word(slot, layer, DOWN) : 0;

        Label distance[TILE], price[TILE];
#pragma unroll
        for (int k = 0; k < TILE; k++) {
            const int cell = DOWN ? TILE - 1 - k : k, edge = at * TILE + cell - !DOWN;
            distance[k] = slot == CLOSED ? INFINITE : labels[cell * LABEL_STRIDE] >> 3;
            price[k] = price_of(slot != CLOSED && u32(edge) < u32(cells - 1) ? grid.wire[start + edge * stride] : -1);
        }
        if (held) {
            const u64 mine = held >> track * (TILE / LABEL_STRIDE);
#pragma unroll
            for (int k = 0; k < TILE; k++) {
                const int cell = DOWN ? TILE - 1 - k : k, edge = at * TILE + cell - !DOWN;
                if (mine >> cell * LABEL_STRIDE & 1) price[k] = price_of(grid.held_wire[start + edge * stride]);
            }
        }
        Label total = 0, last = INFINITE;
#pragma unroll
        for (int k = 0; k < TILE; k++) {
            total += price[k];
            last = min_label(distance[k], last + price[k]);
        }
        total = min_label(total, INFINITE);
        if (part == 0) last = min_label(last, carry + total);
#pragma unroll
        for (int gap = TILE; gap < WARP; gap *= 2) {
            const Label last_before = __shfl_up_sync(ALL_LANES, last, gap);
            const Label total_before = __shfl_up_sync(ALL_LANES, total, gap);
            if (lane() < gap) continue;
            last = min_label(last, last_before + total);
            total = min_label(total + total_before, INFINITE);
        }
        Label running = __shfl_up_sync(ALL_LANES, last, TILE), lowest = INFINITE;
        if (part == 0) running = carry;
        carry = __shfl_sync(ALL_LANES, last, WARP - TILE + track);
#pragma unroll
        for (int k = 0; k < TILE; k++) {
            running = min_label(running + price[k], distance[k]);
            if (running == distance[k]) continue;
            labels[(DOWN ? TILE - 1 - k : k) * LABEL_STRIDE] = running << 3 | origin_of_step(AXIS, DOWN);
            lowest = min_label(lowest, running);
        }
        if (lowest < INFINITE) atomicMin(&window.via_keys[tile(at)], lowest);
        const bool spills = part == WARP / TILE - 1 && last < INFINITE && (last < distance[TILE - 1] || is_active(at));
        return __any_sync(ALL_LANES, spills);
    }

    template <bool DOWN>
    __device__ bool sweep_one_way() const {
        constexpr int STEP = DOWN ? -1 : 1;
        bool worked = false;
        for (int at = DOWN ? length() - 1 : 0; u32(at) < u32(length());) {
            const u32 active = __ballot_sync(ALL_LANES, is_active(at + STEP * lane()));
            at += STEP * (active ? __ffs(active) - 1 : WARP);
            Label carry = INFINITE;
            for (bool spills = active; spills && u32(at) < u32(length()); at += STEP * WARP / TILE)
                spills = scan_tiles<DOWN>(at, carry);
            worked |= active != 0;
        }
        __syncwarp();
        return worked;
    }

    __device__ bool sweep() const {
        if (!sweep_one_way<false>()) return false;
        sweep_one_way<true>();
        for (int at = lane(); at < length(); at += WARP)
            if (is_active(at)) key(at) = INFINITE;
        return true;
    }
};

// A whole block calls sweep_wires and sweep_vias. They return whether the calling warp found work.
__device__ inline bool sweep_wires(const Grid& grid, const Window& window, const Goal& goal) {
    const int warps = blockDim.x / WARP;
    bool worked = false;
    int band = threadIdx.x / WARP;
    for (int layer = 0; layer < grid.layers; layer++) {
        const int axis = grid.axes[layer], bands = axis == X ? window.tiles_y : axis == Y ? window.tiles_x : 0;
        for (; band < bands; band += warps)
            worked |= axis == X ? Band<X>{grid, window, goal, layer, band}.sweep()
                                : Band<Y>{grid, window, goal, layer, band}.sweep();
        band -= bands;
    }
    return worked;
}

__device__ inline void sweep_tile_vias(const Grid& grid, const Window& window, int tile) {
    Label lowest = INFINITE;
    u32 changed = 0;
    for (int cell = lane(); cell < TILE_CELLS; cell += WARP) {
        const int x = tile / window.tiles_y * TILE + cell / TILE, y = tile % window.tiles_y * TILE + cell % TILE;
        if (x >= window.width || y >= window.height) continue;
        Label* labels = window.tile_labels(window.tile_slots[tile], 0) + cell;
        const int* prices = grid.via + grid.index(0, window.x0 + x, window.y0 + y);
        Label distance[MAX_LAYERS], price[MAX_LAYERS];
        u32 rising = 0, falling = 0;  // the layers that are reached by a via, from below and from above
        u32 barred = 0;
#pragma unroll
        for (int layer = 0; layer < MAX_LAYERS; layer++) {
            const Label label = layer < grid.layers ? labels[layer * TILE_CELLS] : INFINITE << 3;
            distance[layer] = label >> 3;
            if (grid.plain_via && layer < grid.layers)
                barred |= (*window.held_word(window.tile_slots[tile], layer, NO_VIAS) >> cell & 1) << layer;
            rising |= u32((label & 7) == origin_of_step(LAYER, false)) << layer;
            falling |= u32((label & 7) == origin_of_step(LAYER, true)) << layer;
            price[layer] = price_of(layer + 1 < grid.layers ? prices[layer * grid.plane()] : -1);
        }
        const auto plain = [&](int layer) {
            return grid.plain_via && layer + 1 < grid.layers ? price_of(grid.plain_via[layer]) : price[layer];
        };
        const auto relax = [&](int layer, Label offer, bool down) {
            if (offer >= distance[layer] || barred >> (down ? layer : layer - 1) & 3) return;
            distance[layer] = offer;
            labels[layer * TILE_CELLS] = offer << 3 | origin_of_step(LAYER, down);
            lowest = min_label(lowest, offer);
            changed |= 1u << layer;
            (down ? falling : rising) |= 1u << layer;
        };
#pragma unroll
        for (int from = 0; from + 1 < MAX_LAYERS; from++)
            relax(from + 1, distance[from] + (rising >> from & 1 ? price[from] : plain(from)), false);
#pragma unroll
        for (int from = MAX_LAYERS - 1; from > 0; from--) {
            const Label passing = falling >> from & 1 ? price[from] - plain(from) : 0;
            relax(from - 1, distance[from] + plain(from - 1) + passing, true);
        }
    }
    if (__any_sync(ALL_LANES, changed)) {
        lowest = warp_min(lowest);
        changed = warp_reduce(changed, [](u32 a, u32 b) { return a | b; });
        if (changed >> lane() & 1) {
            Label& key = window.wire_keys[i64(lane()) * window.tiles() + tile];
            key = min_label(key, lowest);
        }
    }
    if (lane() == 0) window.via_keys[tile] = INFINITE;
}

__device__ inline bool sweep_vias(const Grid& grid, const Window& window, const Goal& goal) {
    const int warps = blockDim.x / WARP;
    bool worked = false;
    // Neighboring tiles tend to be active together, so they go to different warps.
    for (int first = threadIdx.x / WARP; first < window.tiles(); first += blockDim.x) {
        const int tile = first + lane() * warps;
        const bool is_active = tile < window.tiles() &&
                               goal.is_active(window.via_keys[tile], tile / window.tiles_y, tile % window.tiles_y);
        for (u32 active = __ballot_sync(ALL_LANES, is_active); active; active &= active - 1) {
            sweep_tile_vias(grid, window, first + (__ffs(active) - 1) * warps);
            worked = true;
        }
    }
    return worked;
}
