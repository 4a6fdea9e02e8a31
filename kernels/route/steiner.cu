// Steiner trees by edge substitution, as in steiner_cpu.py and with the same results. A warp builds a tree in shared
// memory: its lanes search together, and the first one makes the changes.
#include "route/trees.cuh"

constexpr int ROOT = -1, UNUSED = -2;

// A sort key that orders by `value`, and breaks ties by the lower index.
__device__ inline i64 ranked(int value, int index) { return i64(value) * SUBNET_NODES + index; }

struct Tree {
    Cell cells[SUBNET_NODES];
    int parents[SUBNET_NODES], degrees[SUBNET_NODES], scratch[SUBNET_NODES];

    __device__ int distance(Cell a, Cell b) const { return abs(a.x - b.x) + abs(a.y - b.y); }

    __device__ void spanning_tree(const Cell* pins, int count) {
        for (int node = lane(); node < count; node += WARP)
            cells[node] = pins[node], parents[node] = ROOT, degrees[node] = 0, scratch[node] = node ? 1 << 30 : -1;
        __syncwarp();
        for (int joined = 1, newest = 0; joined < count; joined++) {
            i64 nearest = ranked(1 << 30, 0);
            for (int node = lane(); node < count; node += WARP) {
                if (const int gap = distance(cells[node], cells[newest]); gap < scratch[node])
                    parents[node] = newest, scratch[node] = gap;
                if (scratch[node] >= 0) nearest = min(nearest, ranked(scratch[node], node));
            }
            newest = warp_min(nearest) % SUBNET_NODES;
            if (lane() == newest % WARP) scratch[newest] = -1, degrees[newest]++, degrees[parents[newest]]++;
            __syncwarp();
        }
    }

    __device__ void reroot(int node, int parent, int last) {
        while (node != ROOT && parent != last) {
            const int above = parents[node];
            parents[node] = parent;
            parent = node, node = above;
        }
    }

    __device__ void splice_out(int used, int node) {
        for (int child = 0; child < used; child++)
            if (parents[child] == node) parents[child] = parents[node];
        parents[node] = UNUSED;
    }

    __device__ Cell nearest_in_box(int node, int child) const {
        const Cell from = cells[node], a = cells[child], b = cells[parents[child]];
        const auto clamp = [](int at, int p, int q) { return min(max(at, min(p, q)), max(p, q)); };
        return {STEINER, clamp(from.x, a.x, b.x), clamp(from.y, a.y, b.y)};
    }

    __device__ int reconnect(int used, int node, int split, int dropped) {
        int added = 0;
        while (added < used && parents[added] != UNUSED) added++;
        used = max(used, added + 1);
        cells[added] = nearest_in_box(node, split), parents[added] = node, degrees[added] = 3, degrees[node]++;
        const int loosened[] = {dropped, parents[dropped]};
        reroot(parents[split], added, dropped);
        parents[split] = added;
        reroot(0, ROOT, UNUSED);
        for (const int end : loosened)
            if (--degrees[end] == 2 && cells[end].layer == STEINER) splice_out(used, end);
        return used;
    }

    __device__ int substitute(int used, int node) {
        const bool exists = parents[node] != UNUSED;
        __syncwarp();
        if (!exists) return 0;
        if (lane() == 0) reroot(node, ROOT, UNUSED);
        __syncwarp();
        int longest = 0;
        for (int child = lane(); child < used; child += WARP) {
            scratch[child] = parents[child] >= 0 ? distance(cells[child], cells[parents[child]]) : 0;
            longest = max(longest, scratch[child]);
        }
        longest = warp_max(longest);
        __syncwarp();
        int gain = 0, split = 0, dropped = 0;
        for (int child = lane(); child < used; child += WARP) {
            if (parents[child] < 0) continue;
            const int reach = distance(nearest_in_box(node, child), cells[node]);
            for (int above = parents[child]; above != node && longest - reach > gain; above = parents[above])
                if (scratch[above] - reach > gain) gain = scratch[above] - reach, split = child, dropped = above;
        }
        const i64 best = warp_min(ranked(-gain, split));
        if (best >= 0) return 0;
        const int winner = (best & (SUBNET_NODES - 1)) % WARP;
        __syncwarp();
        if (lane() == winner) used = reconnect(used, node, split, dropped);
        __syncwarp();
        return __shfl_sync(ALL_LANES, used, winner);
    }

    __device__ int write(int used, Node* nodes) {
        if (lane() == 0) {
            reroot(0, ROOT, UNUSED);
            for (int node = 0; node < used; node++) {
                const int above = parents[node];
                if (above < 0 || distance(cells[node], cells[above]) > 0) continue;
                if (min(cells[node].layer, cells[above].layer) != STEINER) continue;
                cells[above].layer = max(cells[node].layer, cells[above].layer);
                splice_out(used, node);
            }
            scratch[0] = 0, nodes[0] = {cells[0], ROOT};
        }
        int count = 1;
        for (int done = 0; done < count; done++) {
            __syncwarp();
            for (int child = lane(); child - lane() < used; child += WARP) {
                const bool is_child = child < used && parents[child] == scratch[done];
                const u32 children = __ballot_sync(ALL_LANES, is_child);
                const int place = count + __popc(children & lower_lanes());
                if (is_child) scratch[place] = child, nodes[place] = {cells[child], done};
                count += __popc(children);
            }
        }
        return count;
    }
};

extern "C" __global__ void steiner_trees(const int* pins, const int* offsets, i64 subnets, int* nodes, int* counts) {
    __shared__ Tree trees[WARPS];
    Tree& tree = trees[threadIdx.x / WARP];
    const i64 subnet = warp_rank();
    if (subnet >= subnets) return;
    const int first = offsets[subnet], count = offsets[subnet + 1] - first;
    tree.spanning_tree(reinterpret_cast<const Cell*>(pins) + first, count);
    int used = count;
    for (int node = 0, idle = 0; idle < used && count > 2; node = (node + 1) % used) {
        const int grown = tree.substitute(used, node);
        used = max(used, grown), idle = grown ? 0 : idle + 1;
    }
    const int written = tree.write(used, reinterpret_cast<Node*>(nodes) + 2 * i64(first));
    if (lane() == 0) counts[subnet] = written;
}
