// Pattern routing by the dynamic program of patterns_cpu.py. A warp takes a tree, and each lane a layer.
#include "route/field.cuh"
#include "route/trees.cuh"

constexpr i64 NEVER = i64(1) << 52;

// One node and layer of the table.
struct Entry {
    i64 subtree;
    int foot;
    u8 lander, anchor, leaves, lands;  // the root, which is nobody's child, stands for no lander
};

struct Pick {
    u32 used_layers;
    u8 anchor, lander;
};

struct Offer {
    i64 price;
    int layer;
};

struct Planner {
    const GridState& field;
    const Node* nodes;
    int count;
    Entry* table;
    int layer;  // lanes beyond the top repeat it, and write nothing
    Layer facts;
    i64 vias_below;

    __device__ bool is_real() const { return lane() == layer; }
    __device__ Entry& entry(int node, int at) const { return table[node * field.layer_count + at]; }
    __device__ int foot_at(Cell cell) const { return field.foot_price({layer, cell.x, cell.y}); }

    // The best of each layer's `start` and the vias from there to this lane's layer, which pay for the feet between.
    __device__ Offer spread(i64 start, int foot) const {
        const i64 through = vias_below + warp_prefix_sum(foot), before = through - foot;
        const i64 upward = start - through, downward = start + before;
        Offer best = {start, layer};
        for (int from = 0; from < field.layer_count; from++) {
            const i64 up = __shfl_sync(ALL_LANES, upward, from) + before;
            const i64 down = __shfl_sync(ALL_LANES, downward, from) - through;
            const i64 price = from < layer ? up : down;
            if (from != layer && price < best.price) best = {price, from};
        }
        return best;
    }

    // Along this lane's layer from `from` until level with `to`.
    __device__ i64 run(Cell from, Cell to) const {
        const bool along_x = facts.axis == X;
        const int length = along_x ? abs(to.x - from.x) : abs(to.y - from.y), stride = along_x ? field.height : 1;
        const Cell low = {layer, along_x ? min(from.x, to.x) : from.x, along_x ? from.y : min(from.y, to.y)};
        const int* __restrict__ prices = field.wire + field.index(low);
        i64 total = 0;
#pragma unroll 8
        for (int step = 0; step < length; step++) total += prices[step * stride];
        return total;
    }

    __device__ void fold_into_parent(int node) const {
        const int parent = nodes[node].parent;
        const Cell from = nodes[node].cell, to = nodes[parent].cell;
        const bool needs_x = from.x != to.x, needs_y = from.y != to.y;
        const bool is_leg = (facts.axis == X && needs_x) || (facts.axis == Y && needs_y);
        Entry mine = is_real() ? entry(node, layer) : Entry{NEVER};
        Offer leaving = spread(mine.subtree + mine.foot, foot_at(from));
        if (mine.subtree <= leaving.price) leaving = {mine.subtree, layer};
        mine.anchor = leaving.layer;
        Offer landing = {is_leg ? leaving.price + run(from, to) : needs_x || needs_y ? NEVER : leaving.price, layer};
        if (needs_x && needs_y) {
            const Offer after_x = spread(facts.axis == X ? landing.price : NEVER, foot_at({0, to.x, from.y}));
            const Offer after_y = spread(facts.axis == Y ? landing.price : NEVER, foot_at({0, from.x, to.y}));
            if (is_leg) {
                landing = facts.axis == X ? after_y : after_x;
                landing.price += run(to, from);
            }
        }
        const Offer anchored = spread(landing.price, foot_at(to));
        if (!is_real()) return;
        mine.leaves = landing.layer, mine.lands = anchored.layer;
        entry(node, layer) = mine;
        Entry& above = entry(parent, layer);
        above.subtree += anchored.price;
        if (landing.price - anchored.price < above.foot)
            above.foot = landing.price - anchored.price, above.lander = node;
    }

    // Returns the root's anchor.
    __device__ int fill_table() const {
        for (int node = 0; node < count; node++) {
            const Cell cell = nodes[node].cell;
            const int foot = foot_at(cell);
            const i64 price = cell.layer == STEINER ? 0 : spread(cell.layer == layer ? 0 : NEVER, foot).price;
            if (is_real()) entry(node, layer) = {price, foot};
        }
        for (int node = count - 1; node > 0; node--) fold_into_parent(node);
        const i64 price = is_real() ? entry(0, layer).subtree + entry(0, layer).foot : NEVER;
        return warp_min(price * WARP + lane()) % WARP;
    }

    // The choices follow one another from the root, so one lane makes them. Then all write.
    __device__ void write_choices(int root_anchor, Pick* picks, int part, const SegmentList& segments) const {
        const auto landing_layer = [&](int node) -> int {
            const Pick& above = picks[nodes[node].parent];
            return above.lander == node ? above.anchor : entry(node, above.anchor).lands;
        };
        __syncwarp();
        if (lane() == 0) {
            picks[0] = {0, u8(root_anchor), entry(0, root_anchor).lander};
            for (int node = 1; node < count; node++) {
                const int lands = landing_layer(node), leaves = entry(node, lands).leaves;
                const u8 anchor = entry(node, leaves).anchor;
                picks[node] = {1u << leaves, anchor, anchor == leaves ? u8(0) : entry(node, anchor).lander};
                picks[nodes[node].parent].used_layers |= 1u << lands;
            }
        }
        __syncwarp();
        for (int node = lane(); node < count; node += WARP) {
            const Cell from = nodes[node].cell;
            u32 used = picks[node].used_layers | (from.layer == STEINER ? 0 : 1u << from.layer);
            for (; used & (used - 1); used &= used - 1)
                segments.add(part, {__ffs(used) - 1, from.x, from.y}, {__ffs(used & (used - 1)) - 1, from.x, from.y});
            if (node == 0) continue;
            const Cell to = nodes[nodes[node].parent].cell;
            const int lands = landing_layer(node), leaves = entry(node, lands).leaves;
            const bool x_first = field.layers[leaves].axis == X;
            const int x = x_first ? to.x : from.x, y = x_first ? from.y : to.y;
            segments.add(part, {leaves, from.x, from.y}, {leaves, x, y});
            segments.add(part, {leaves, x, y}, {lands, x, y});
            segments.add(part, {lands, x, y}, {lands, to.x, to.y});
        }
        __syncwarp();
    }
};

extern "C" __global__ void route_patterns(FIELD_PARAMETERS, const int* nodes, const int* offsets, const int* counts,
                                          const int* parts, i64 part_count, i64* tables, int* rows, i64 row_count,
                                          u64* counters) {
    __shared__ Pick picks[WARPS][PART_NODES];
    const GridState field = FIELD;
    const SegmentList segments = {reinterpret_cast<Segment*>(rows), counters, row_count};
    Entry* table = reinterpret_cast<Entry*>(tables) + warp_rank() * PART_NODES * layer_count;
    const int layer = min(lane(), field.layer_count - 1);
    const Layer facts = field.layers[layer];
    const i64 vias_below = warp_prefix_sum(facts.via_price) - facts.via_price;
    for (i64 turn = warp_rank(); turn < part_count; turn += warp_count()) {
        const int part = parts[turn];
        const Node* tree = reinterpret_cast<const Node*>(nodes) + 2 * i64(offsets[part]);
        const Planner planner = {field, tree, counts[part], table, layer, facts, vias_below};
        planner.write_choices(planner.fill_table(), picks[threadIdx.x / WARP], part, segments);
    }
}
