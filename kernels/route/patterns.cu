// Pattern routing by the dynamic program of patterns_cpu.py. A warp takes a tree, and each lane a layer.
#include "route/detours.cuh"
#include "route/structs.py"

struct Choice {
    u32 used_layers;
    u8 anchor, lander;
};

struct Candidate {
    i64 price;
    int layer;
};

struct TreeSolver {
    const GridState& state;
    const Node* nodes;
    int count;
    Entry* table;
    int layer;  // this lane's; lanes beyond the top layer repeat it, and write nothing
    Layer spec;
    i64 vias_below;

    __device__ bool is_real() const { return lane() == layer; }
    __device__ Entry& entry(int node, int at) const { return table[node * state.layer_count + at]; }
    __device__ int stack_at(Cell cell) const { return state.stack_price({layer, cell.x, cell.y}); }

    // The minimum over all layers of that layer's `start` plus the price of the vias from there to this lane's layer.
    // Each layer in between adds its `stack` price.
    __device__ Candidate relax_vias(i64 start, int stack) const {
        const i64 through = vias_below + warp_prefix_sum(i64(stack)), before = through - stack;
        const i64 upward = start - through, downward = start + before;
        Candidate best = {start, layer};
        for (int from = 0; from < state.layer_count; from++) {
            const i64 up = __shfl_sync(ALL_LANES, upward, from) + before;
            const i64 down = __shfl_sync(ALL_LANES, downward, from) - through;
            const i64 price = from < layer ? up : down;
            if (from != layer && price < best.price) best = {price, from};
        }
        return best;
    }

    // The price of a straight wire on this lane's layer, from `from` to the row or column of `to`.
    __device__ i64 run(Cell from, Cell to) const {
        const bool along_x = spec.axis == X;
        const int length = along_x ? abs(to.x - from.x) : abs(to.y - from.y), stride = along_x ? state.height : 1;
        const Cell low = {layer, along_x ? min(from.x, to.x) : from.x, along_x ? from.y : min(from.y, to.y)};
        const int* __restrict__ prices = state.wire + state.index(low);
        i64 total = 0;
#pragma unroll 8
        for (int step = 0; step < length; step++) total += prices[step * stride];
        return total;
    }

    __device__ void fold_into_parent(int node) const {
        const int parent = nodes[node].parent;
        const Cell from = nodes[node].cell, to = nodes[parent].cell;
        const bool needs_x = from.x != to.x, needs_y = from.y != to.y;
        const bool is_leg = (spec.axis == X && needs_x) || (spec.axis == Y && needs_y);
        Entry mine = is_real() ? entry(node, layer) : Entry{INFINITE};
        Candidate leaving = relax_vias(mine.subtree + mine.stack, stack_at(from));
        if (mine.subtree <= leaving.price) leaving = {mine.subtree, layer};
        mine.anchor = leaving.layer;
        Candidate landing = {is_leg ? leaving.price + run(from, to) : needs_x || needs_y ? INFINITE : leaving.price,
                             layer};
        if (needs_x && needs_y) {
            const Candidate after_x =
                relax_vias(spec.axis == X ? landing.price : INFINITE, stack_at({0, to.x, from.y}));
            const Candidate after_y =
                relax_vias(spec.axis == Y ? landing.price : INFINITE, stack_at({0, from.x, to.y}));
            if (is_leg) {
                landing = spec.axis == X ? after_y : after_x;
                landing.price += run(to, from);
            }
        }
        const Candidate anchored = relax_vias(landing.price, stack_at(to));
        if (!is_real()) return;
        mine.leaves = landing.layer, mine.lands = anchored.layer;
        entry(node, layer) = mine;
        Entry& above = entry(parent, layer);
        above.subtree += anchored.price;
        if (landing.price - anchored.price < above.stack)
            above.stack = landing.price - anchored.price, above.lander = node;
    }

    // Returns the root's anchor.
    __device__ int fill_table() const {
        for (int node = 0; node < count; node++) {
            const Cell cell = nodes[node].cell;
            const int stack = stack_at(cell);
            const i64 price = cell.layer == STEINER ? 0 : relax_vias(cell.layer == layer ? 0 : INFINITE, stack).price;
            if (is_real()) entry(node, layer) = {price, stack};
        }
        for (int node = count - 1; node > 0; node--) fold_into_parent(node);
        const i64 price = is_real() ? entry(0, layer).subtree + entry(0, layer).stack : INFINITE;
        return warp_min(price * WARP + lane()) % WARP;
    }

    // Backtracking from the root is sequential, so lane 0 does it. Then all lanes write segments.
    __device__ void write_choices(int root_anchor, Choice* choices, int subnet, const SegmentList& segments) const {
        const auto landing_layer = [&](int node) -> int {
            const Choice& above = choices[nodes[node].parent];
            return above.lander == node ? above.anchor : entry(node, above.anchor).lands;
        };
        __syncwarp();
        if (lane() == 0) {
            choices[0] = {0, u8(root_anchor), entry(0, root_anchor).lander};
            for (int node = 1; node < count; node++) {
                const int lands = landing_layer(node), leaves = entry(node, lands).leaves;
                const u8 anchor = entry(node, leaves).anchor;
                choices[node] = {1u << leaves, anchor, anchor == leaves ? u8(0) : entry(node, anchor).lander};
                choices[nodes[node].parent].used_layers |= 1u << lands;
            }
        }
        __syncwarp();
        for (int node = lane(); node < count; node += WARP) {
            const Cell from = nodes[node].cell;
            u32 used = choices[node].used_layers | (from.layer == STEINER ? 0 : 1u << from.layer);
            for (; used & (used - 1); used &= used - 1)
                segments.add(subnet, {__ffs(used) - 1, from.x, from.y}, {__ffs(used & (used - 1)) - 1, from.x, from.y});
            if (node == 0) continue;
            const Cell to = nodes[nodes[node].parent].cell;
            const int lands = landing_layer(node), leaves = entry(node, lands).leaves;
            const bool x_first = state.layers[leaves].axis == X;
            const int x = x_first ? to.x : from.x, y = x_first ? from.y : to.y;
            segments.add(subnet, {leaves, from.x, from.y}, {leaves, x, y});
            segments.add(subnet, {leaves, x, y}, {lands, x, y});
            segments.add(subnet, {lands, x, y}, {lands, to.x, to.y});
        }
        __syncwarp();
    }
};

extern "C" __global__ void route_patterns(STATE_PARAMETERS, const int* nodes, const int* offsets, const int* counts,
                                          const int* subnets, i64 subnet_count, i64 allowance, Entry* tables,
                                          int* rows, i64 row_count, u64* counters) {
    __shared__ Choice choices[WARPS][SUBNET_NODES];
    __shared__ Node reshaped[WARPS][SUBNET_NODES];
    __shared__ u8 new_rows[WARPS][SUBNET_NODES];
    const int warp = threadIdx.x / WARP;
    const GridState state = STATE;
    const SegmentList segments = {reinterpret_cast<Segment*>(rows), counters, row_count};
    Entry* table = tables + warp_rank() * SUBNET_NODES * layer_count;
    const int layer = min(lane(), state.layer_count - 1);
    const Layer spec = state.layers[layer];
    const i64 vias_below = warp_prefix_sum(spec.via_price) - spec.via_price;
    for (i64 turn = warp_rank(); turn < subnet_count; turn += warp_count()) {
        const int subnet = subnets[turn];
        const Node* tree = reinterpret_cast<const Node*>(nodes) + 2 * i64(offsets[subnet]);
        const int room = 2 * (offsets[subnet + 1] - offsets[subnet]);
        const Reshaper reshaper = {state, subnet, allowance};
        const int count = reshaper.reshape(tree, counts[subnet], reshaped[warp], room, new_rows[warp]);
        const TreeSolver solver = {state, reshaped[warp], count, table, layer, spec, vias_below};
        solver.write_choices(solver.fill_table(), choices[warp], subnet, segments);
    }
}
