// Reshaping a Steiner tree around congestion, as detours_cpu.py explains. A warp takes a tree. Its lanes are the layers
// while they price an edge as it is, and the candidates while they look for a better place.
#include "route/grid_state.cuh"
#include "route/trees.cuh"

constexpr i64 INFINITE = i64(1) << 52;
constexpr int DETOUR_GAIN = 128;

struct Reshaper {
    const GridState& state;
    int subnet;
    i64 allowance;

    // The price of a straight wire from `from` to the row or column of `to`. It may stop once `limit` is reached.
    __device__ i64 run(int layer, int axis, Cell from, Cell to, i64 limit) const {
        const int length = axis == X ? abs(to.x - from.x) : abs(to.y - from.y), stride = axis == X ? state.height : 1;
        const Cell low = {layer, axis == X ? min(from.x, to.x) : from.x, axis == X ? from.y : min(from.y, to.y)};
        const int* __restrict__ prices = state.wire + state.index(low);
        i64 total = 0;
        for (int first = 0; first < length && total < limit; first += 16) {
#pragma unroll
            for (int step = first; step < first + 16; step++) total += step < length ? prices[step * stride] : 0;
        }
        return total;
    }

    // The price of the cheaper L shape, given leg(axis, from, to, limit).
    template <class Leg>
    __device__ i64 edge(Cell one, Cell other, i64 limit, Leg leg) const {
        for (int axis = X; axis <= (one.x != other.x && one.y != other.y ? Y : X); axis++) {
            const i64 first = (axis == X ? one.x == other.x : one.y == other.y) ? 0 : leg(axis, one, other, limit);
            const bool is_there = axis == X ? one.y == other.y : one.x == other.x;
            limit = min(limit, first + (is_there ? 0 : leg(X + Y - axis, other, one, limit - first)));
        }
        return limit;
    }

    __device__ i64 edge_by_lane(Cell one, Cell other, i64 limit) const {
        return edge(one, other, limit, [&](int axis, Cell from, Cell to, i64 best) {
            for (int layer = 0; layer < state.layer_count; layer++)
                if (state.layers[layer].axis == axis) best = min(best, run(layer, axis, from, to, best));
            return best;
        });
    }

    __device__ i64 edge_by_warp(Cell one, Cell other) const {
        return edge(one, other, INFINITE, [&](int axis, Cell from, Cell to, i64) {
            const bool is_mine = lane() < state.layer_count && state.layers[lane()].axis == axis;
            return warp_min(is_mine ? run(lane(), axis, from, to, INFINITE) : INFINITE);
        });
    }

    __device__ bool is_costly(i64 price, Cell one, Cell other) const {
        return price > (abs(one.x - other.x) + abs(one.y - other.y)) * allowance + 2 * DETOUR_GAIN;
    }

    __device__ Cell candidate(Cell center, int number) const {
        const int ring = number / 4, shift = (ring * (ring + 1) / 2 + 1 + subnet % (ring + 1)) * (number & 1 ? -1 : 1);
        const Cell place = center.moved(number & 2 ? Y : X, shift);
        return {STEINER, min(max(place.x, 0), state.width - 1), min(max(place.y, 0), state.height - 1)};
    }

    // Given the price of each lane's candidate, the cheapest one if it is below `limit`, or else -1.
    __device__ int cheapest(i64 price, i64 limit) const {
        const i64 best = warp_min(min(price, limit) * WARP + lane());
        return best / WARP < limit ? best % WARP : -1;
    }

    __device__ void shift(Node* nodes, int count, int node) const {
        const Cell center = nodes[node].cell;
        const auto for_each_neighbor = [&](auto visit) {
            for (int first = 0; first < count; first += WARP) {
                const int mine = first + lane();
                const bool is_neighbor = mine < count && (nodes[mine].parent == node || nodes[node].parent == mine);
                for (u32 lanes = __ballot_sync(ALL_LANES, is_neighbor); lanes; lanes &= lanes - 1)
                    visit(nodes[first + __ffs(lanes) - 1].cell);
            }
        };
        i64 limit = -DETOUR_GAIN, total = 0;
        bool has_costly = false;
        for_each_neighbor([&](Cell other) {
            const i64 price = edge_by_warp(center, other);
            limit += price, has_costly |= is_costly(price, center, other);
        });
        if (!has_costly) return;
        for_each_neighbor([&](Cell other) { total += edge_by_lane(candidate(center, lane()), other, limit - total); });
        if (cheapest(total, limit) == lane()) nodes[node].cell = candidate(center, lane());
        __syncwarp();
    }

    // A place through which the edge is cheaper, or `one`.
    __device__ Cell waypoint(Cell one, Cell other) const {
        const i64 price = edge_by_warp(one, other), limit = price - DETOUR_GAIN;
        if (!is_costly(price, one, other)) return one;
        const Cell middle = {STEINER, (one.x + other.x) / 2, (one.y + other.y) / 2}, place = candidate(middle, lane());
        const i64 first = edge_by_lane(one, place, limit);
        const int number = cheapest(first + edge_by_lane(place, other, limit - first), limit);
        return number < 0 ? one : candidate(middle, number);
    }

    // `nodes` has `room` rows. The tree is shifted in the last of them, and each node is read before it is overwritten.
    // `rows` gets each node's new row.
    __device__ int reshape(const Node* tree, int count, Node* nodes, int room, u8* rows) const {
        Node* const shifted = nodes + room - count;
        __syncwarp();
        for (int node = lane(); node < count; node += WARP) shifted[node] = tree[node];
        __syncwarp();
        for (int node = 0; node < count; node++)
            if (tree[node].cell.layer == STEINER) shift(shifted, count, node);
        int used = 0;
        for (int node = 0; node < count; node++) {
            const Cell here = shifted[node].cell;
            const int parent = node ? rows[tree[node].parent] : -1;
            const Cell place = node && used - node < room - count ? waypoint(here, nodes[parent].cell) : here;
            const bool bends = place.x != here.x || place.y != here.y;
            __syncwarp();
            if (lane() == 0) {
                if (bends) nodes[used] = {place, parent};
                nodes[used + bends] = {here, bends ? used : parent}, rows[node] = used + bends;
            }
            used += 1 + bends;
            __syncwarp();
        }
        return used;
    }
};
